"""The plugins of a pytest run that bear on a file, and those of their options that were given."""

import argparse
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

from . import project

# Options go into regression files, which are committed.
_SECRET = re.compile(r"token|secret|passw|credential|auth|api.?key", re.I)


def plugins_for(config: pytest.Config, file: Path) -> list[ModuleType]:
    """The file's conftests, and every other plugin that may set a launcher's state."""
    plugins = []
    for plugin in config.pluginmanager.get_plugins():
        if not isinstance(plugin, ModuleType) or project.is_tooling(plugin.__name__):
            continue
        path = Path(plugin.__file__ or "")
        if path.name != "conftest.py" or file.resolve().is_relative_to(path.parent.resolve()):
            plugins.append(plugin)
    return plugins


class _Declarations:
    """Stands in for pytest's parser, which does not say who added an option."""

    def __init__(self) -> None:
        self.counts: dict[str, int | str | None] = {"-p": None, "-o": None, "--override-ini": None}
        self.settings = {"pythonpath"}

    def getgroup(self, *arguments: object, **keywords: object) -> "_Declarations":
        return self

    def addoption(self, *flags: str, **keywords: Any) -> None:
        action = argparse.ArgumentParser(add_help=False).add_argument(*flags, **keywords)
        self.counts |= dict.fromkeys(action.option_strings, action.nargs)

    _addoption = addoption

    def addini(self, name: str, *arguments: object, **keywords: object) -> None:
        self.settings.add(name)


def given_options(config: pytest.Config, file: Path) -> tuple[str, ...]:
    """What the command line and PYTEST_ADDOPTS say to the file's plugins. The ini file speaks for itself."""
    declared, plugins = _Declarations(), plugins_for(config, file)
    offered = {"parser": declared, "pluginmanager": config.pluginmanager}
    for hook in config.hook.pytest_addoption.get_hookimpls():
        if hook.plugin in plugins:
            try:
                hook.function(*(offered[name] for name in hook.argnames))
            except AttributeError:  # it reaches into the real parser
                continue
    given: list[str] = []

    class Keep(argparse.Action):
        def __call__(self, parser: object, namespace: object, values: Any, flag: str | None = None) -> None:
            assert flag
            if flag == "-p":
                given.extend([f"-p{values}"] * (values[:3] != "no:" and not project.is_tooling(values)))
            elif flag in ("-o", "--override-ini"):
                name = values.partition("=")[0]
                given.extend([f"-o{values}"] * (name in declared.settings and not _SECRET.search(name)))
            elif not _SECRET.search(flag):
                joint = "=" * flag.startswith("--")
                given.extend(
                    [f"{flag}{joint}{values}"] if isinstance(values, str) else [flag, *(values or ())]
                )

    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, fromfile_prefix_chars="@")
    for flag, count in declared.counts.items():
        parser.add_argument(flag, action=Keep, nargs=count)
    parser.parse_known_args(
        [*shlex.split(os.environ.get("PYTEST_ADDOPTS", "")), *config.invocation_params.args]
    )
    return tuple(given)


def _flagged(options: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each word, after the option that it belongs to."""
    flag = ""
    for word in options:
        flag = word.partition("=")[0] if word.startswith("-") else flag
        yield flag, word


def not_overridden(saved: Sequence[str], given: Sequence[str]) -> tuple[str, ...]:
    flags = {flag for flag, _ in _flagged(given)}
    return tuple(word for flag, word in _flagged(saved) if flag not in flags)
