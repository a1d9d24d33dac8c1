"""The user's own pytest run, when this process is in one: what it collected, and how a worker repeats it."""

import dataclasses
import itertools
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType

import pytest

from . import options, project
from .catalogue import Entry, Invocation
from .collection import Variant

_key = pytest.StashKey["OuterRun"]()


class OuterRun:
    def __init__(self, config: pytest.Config, environ: Mapping[str, str]):
        self._config, self._environ = config, environ
        self._given: dict[Path, tuple[str, ...]] = {}
        # By source, name and options.
        self.entries: dict[tuple[str, str, tuple[str, ...]], Entry] = {}

    @classmethod
    def of(cls, config: pytest.Config, environ: Mapping[str, str]) -> "OuterRun":
        return config.stash.setdefault(_key, cls(config, environ))

    def given(self, file: Path) -> tuple[str, ...]:
        if file not in self._given:
            self._given[file] = options.given_options(self._config, file)
        return self._given[file]

    def governs(self, file: Path) -> bool:
        """Whether the file lies in this run's project, and not in one with an ini file of its own."""
        root, ini = self._config.rootpath.resolve(), project.project_of(file).ini
        return file.is_relative_to(root) and not (ini and root in ini.parents[1:])

    def has_prepared(self, file: Path) -> bool:
        """Whether this run has loaded the conftests that come before the file's import."""
        loaded = {Path(plugin.__file__ or "").resolve() for plugin in self.plugins_for(file)}
        conftests = project.conftests_of(file, self._config.rootpath.resolve())
        return loaded.issuperset(conftests)

    def plugins_for(self, file: Path) -> list[ModuleType]:
        return options.plugins_for(self._config, file)

    def invocation(self, file: Path, saved: tuple[str, ...] = ()) -> Invocation:
        """The run's own command line, so that the same conftests load and every option is parsed as it was."""
        config, started = self._config, self._config.invocation_params
        # It also ends any option before it that takes as many values as it can get.
        root = f"--rootdir={config.rootpath}"
        arguments = [
            *options.not_overridden(saved, self.given(file)),
            root,
            *itertools.takewhile(lambda word: word != "--", map(str, started.args)),
            *(f"-p{plugin}" for plugin in started.plugins or () if isinstance(plugin, str)),
            *([f"--config-file={config.inipath}"] if config.inipath else []),
            root,
            *config.args,
        ]
        return Invocation(str(file), str(started.dir), tuple(arguments), self._environ)

    def enter(self, variant: Variant) -> tuple[str, str, tuple[str, ...]]:
        """Note a collected target, and give its source, name and options."""
        file, invocation = variant.test.path, None
        if variant.has_habits or self.plugins_for(file):
            invocation = dataclasses.replace(self.invocation(file), fixtures=tuple(variant.test.fixturenames))
        key = str(file.resolve()), variant.name, self.given(file) if invocation else ()
        self.entries[key] = Entry.named(variant.name, variant.target, invocation)
        return key
