"""Whether pytest has a say in a file of targets. It is decided without importing pytest."""

import configparser
import functools
import importlib.metadata
import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from . import declared, parameters

# In pytest's order, each with the table that holds its settings. The first four count even without it.
INI_FILES = {
    "pytest.toml": "pytest",
    ".pytest.toml": "pytest",
    "pytest.ini": "pytest",
    ".pytest.ini": "pytest",
    "pyproject.toml": "tool.pytest",
    "tox.ini": "pytest",
    "setup.cfg": "tool:pytest",
}
# Packages whose plugins schedule, limit or report on a run. They have no place in a run within a run.
RUN_PLUGINS = frozenset({
    "_hypothesis_pytestplugin", "allure_pytest", "kerneldiff", "pytest_benchmark", "pytest_cov", "pytest_forked",
    "pytest_github_actions_annotate_failures", "pytest_html", "pytest_instafail", "pytest_jsonreport",
    "pytest_memray", "pytest_metadata", "pytest_randomly", "pytest_reportlog", "pytest_rerunfailures",
    "pytest_split", "pytest_sugar", "pytest_timeout", "testmon", "xdist",
})  # fmt: skip
# Packages whose plugins do nothing to a test that does not ask for their fixtures.
_IDLE_PLUGINS = frozenset({"anyio", "platformdirs", "pytest_asyncio", "pytest_mock", "pytest_subtests"})
_HOOKS = re.compile(r"pytestmark|pytest_\w+|(setup|teardown)_(module|function)|(setUp|tearDown)Module")

# For each file that pytest has collected here, what its ini file and conftests added to sys.path.
path_additions: dict[Path, list[str]] = {}


def is_tooling(module: str) -> bool:
    """Whether a plugin's module is one that sets no state of a launcher's."""
    return module.partition(".")[0] in RUN_PLUGINS | _IDLE_PLUGINS | {"_pytest"}


def _settings(path: Path) -> Mapping[str, Any] | None:
    table = INI_FILES[path.name]
    found: Any
    try:
        text = path.read_text(encoding="utf-8-sig")
        if path.suffix == ".toml":
            found = functools.reduce(lambda at, key: at.get(key, {}), table.split("."), tomllib.loads(text))
            found = found.get("ini_options", found or None)
        else:
            parser = configparser.ConfigParser(interpolation=None, strict=False)
            parser.read_string(text)
            found = dict(parser[table]) if table in parser else None
    except OSError:
        return None
    except (ValueError, configparser.Error):
        # pytest may read it all the same, or else says what is wrong with it.
        return {"pythonpath": ""} if "pytest" in path.name + path.read_text(errors="replace") else None
    return {} if found is None and "pytest" in path.name else found


@dataclass(frozen=True)
class Project:
    """What pytest would read for a file. It looks for no conftest.py above `root`."""

    root: Path
    ini: Path | None
    settings: Mapping[str, Any]
    conftests: list[Path]

    @property
    def has_say(self) -> bool:
        given = f"{self.settings.get('addopts', '')} {os.environ.get('PYTEST_ADDOPTS', '')}"
        return bool(
            self.conftests
            or "pythonpath" in self.settings
            or re.search(r"(?<![\w-])-p(?![\s'\",]*no:)|pythonpath", given)
            or os.environ.get("PYTEST_PLUGINS")
            or (not os.environ.get("PYTEST_DISABLE_PLUGIN_AUTOLOAD") and _has_installed_plugins())
        )


@functools.cache
def _has_installed_plugins() -> bool:
    return not all(is_tooling(point.module) for point in importlib.metadata.entry_points(group="pytest11"))


def project_of(file: Path) -> Project:
    candidates = (folder / name for folder in file.parents for name in INI_FILES)
    found = ((path, settings) for path in candidates if (settings := _settings(path)) is not None)
    ini, settings = next(found, (None, {}))
    marks = ("pyproject.toml", "setup.py", ".git")
    marked = (folder for folder in file.parents if any(os.path.exists(folder / mark) for mark in marks))
    shared = Path(os.path.commonpath([Path.cwd(), file.parent]))
    root = ini.parent if ini else next(marked, file.parent if shared == shared.parent else shared)
    return Project(root, ini, settings, conftests_of(file, root))


def conftests_of(file: Path, root: Path) -> list[Path]:
    paths = (folder / "conftest.py" for folder in file.parents if folder.is_relative_to(root))
    return [path for path in paths if os.path.isfile(path)]


def _is_fixture(value: object) -> bool:
    """pytest has no public test for one: it is a marked function up to 8.3, and an object of its own since."""
    kind = type(value)
    return kind.__name__ == "FixtureFunctionDefinition" or (
        kind.__name__ == "function" and "_pytestfixturefunction" in vars(value)
    )


def has_set_up(cls: type) -> bool:
    return any(
        _is_fixture(declared.unwrapped(value)) or re.fullmatch(r"setup_(class|method)|setUp(Class)?", name)
        for base in cls.__mro__
        for name, value in vars(base).items()
    )


def has_habits(module: ModuleType) -> bool:
    """Whether anything in the module itself may ask for pytest on behalf of its targets."""
    return (
        any(_HOOKS.fullmatch(name) or _is_fixture(value) for name, value in list(vars(module).items()))
        or any(each.marks or parameters.extras(each) for each in declared.targets_of(module))
        or any(declared.members(cls, module) for _, cls in declared.classes_in(module))
    )
