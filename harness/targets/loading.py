"""Finding targets by file or by name, in any process."""

import functools
import importlib.metadata
import os
import re
import shlex
import sys
import threading
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from ..errors import Untestable
from ..strategies import UsageError
from ..strategies.limits import unknown
from . import declared, project
from .catalogue import Entry, Invocation
from .importing import import_source
from .target import Target

if TYPE_CHECKING:
    from .outer_run import OuterRun

Options = tuple[str, ...]

_loading = threading.RLock()
# Options follow the name, as in `test_pool.py::pool[2.0] --gain=2`. A parameter's id may hold anything.
_ADDRESS = re.compile(r"(.*?::[^\[]*?(?:\[.*?\])?|.*?\.py) (-(?:-\w|[A-Zop]).*)", re.S)


@dataclass(frozen=True)
class TargetRef:
    """A target's address. `source` is the absolute path of a file, or the name of an installed module.

    `options` are for the project's conftests and plugins, as on pytest's command line.
    """

    source: str
    name: str
    options: Options = ()

    @property
    def is_file(self) -> bool:
        return self.source.endswith(".py")

    @property
    def invocation(self) -> Invocation | None:
        """How a worker runs pytest to set the target up, or None if it need not."""
        return _entry(self, _outer_run()).invocation

    @property
    def process(self) -> Hashable:
        """Targets with the same value can share a worker."""
        invocation = self.invocation
        return (self, invocation.arguments) if invocation else self.source

    def load(self) -> Target:
        """Raises Untestable if pytest would skip the whole file."""
        return _entry(self, _outer_run()).target

    def relative_to(self, folder: Path) -> str:
        source = (
            Path(os.path.relpath(self.source, folder.resolve())).as_posix() if self.is_file else self.source
        )
        return " ".join([f"{source}::{self.name}", *map(shlex.quote, self.options)])

    def is_at(self, address: object, folder: Path) -> bool:
        """Whether the address is this target's, with whatever options."""
        bare = TargetRef(self.source, self.name).relative_to(folder)
        return isinstance(address, str) and (address == bare or address.startswith(f"{bare} -"))


def _outer_run() -> "OuterRun | None":
    # The plugin cannot announce a run: it must import nothing of ours in a project that has no targets.
    if runs := getattr(sys.modules.get("kerneldiff.plugin.hooks"), "runs", None):
        from .outer_run import OuterRun

        return OuterRun.of(*runs[-1])
    return None


def _named(source: str, module: ModuleType) -> dict[str, Target]:
    try:
        return declared.by_own_name(module)
    except UsageError as error:
        raise UsageError(f"{source}: {error}") from None


@functools.cache
def _imported(source: str) -> dict[str, Target]:
    return _named(source, import_source(source))


def load_plainly(ref: TargetRef) -> Target:
    """For a worker, whose parent has found that the target needs no pytest."""
    if ref.name not in (targets := _imported(ref.source)):
        raise unknown(f"target in {ref.source}:", ref.name, targets)
    return targets[ref.name]


def _alone(file: Path, options: Options) -> Invocation:
    """For a file that no pytest run of the user's governs."""
    root = project.project_of(file).root
    # The default mode would take the dots in a file's name for packages.
    mode = ["--import-mode=importlib"] * ("." in file.stem)
    return Invocation(str(file), os.getcwd(), (*options, f"--rootdir={root}", f"--confcutdir={root}", *mode))


def _collected(file: Path, options: Options, outer: "OuterRun | None") -> dict[str, Entry]:
    from . import inner_run

    return inner_run.collect(outer.invocation(file, options) if outer else _alone(file, options))


@functools.cache
def _catalogue(source: str, options: Options, outer: "OuterRun | None") -> dict[str, Entry]:
    is_file = source.endswith(".py")
    if is_file and not Path(source).is_file():
        raise UsageError(f"There is no target file {source}.")
    plugins = outer and outer.plugins_for(Path(source))
    if is_file and (plugins or options or project.project_of(Path(source)).has_say):
        entries = _collected(Path(source), options, outer)
    else:
        module = import_source(source)
        targets = _named(source, module)
        if options or project.has_habits(module):
            entries = _collected(Path(module.__file__ or source), options, outer)
        else:
            entries = {name: Entry(target) for name, target in targets.items()}
    if not entries:
        raise UsageError(f"{source} declares no target. Decorate a function with @kerneldiff.target(...).")
    return entries


def _as_prepared(ref: TargetRef, outer: "OuterRun") -> Entry | None:
    """The target, if importing its file is enough to find it: no conftest then runs twice in one process."""
    file = Path(ref.source)
    if not (file.is_file() and outer.has_prepared(file)):
        return None
    module = import_source(ref.source)
    targets = _named(ref.source, module)
    if not (outer.plugins_for(file) or project.has_habits(module)):
        return Entry(targets[ref.name]) if ref.name in targets else None
    for path, cls in declared.classes_in(module):
        targets |= {"::".join([*path, each.name]): each for each in declared.members(cls, module)}
    # The worker collects the file, and refuses ids that the target does not have.
    target = targets.get(ref.name) or targets.get(ref.name.partition("[")[0])
    return Entry.named(ref.name, target, outer.invocation(file, ref.options)) if target else None


def _governing(source: str, outer: "OuterRun | None") -> "OuterRun | None":
    return outer if outer and source.endswith(".py") and outer.governs(Path(source)) else None


@functools.cache
def _entry(ref: TargetRef, outer: "OuterRun | None") -> Entry:
    if outer and (collected := outer.entries.get((ref.source, ref.name, ref.options))):
        return collected
    with _loading:
        outer = _governing(ref.source, outer)
        if outer and (prepared := _as_prepared(ref, outer)):
            return prepared
        entries = _catalogue(ref.source, ref.options, outer)
    if ref.name not in entries:
        raise unknown(f"target in {ref.source}:", ref.name, entries)
    return entries[ref.name]


def targets_in(source: str, options: Options = ()) -> dict[str, Target]:
    with _loading:
        entries = _catalogue(source, options, _governing(source, _outer_run()))
    return {name: entry.target for name, entry in entries.items()}


def installed_targets() -> list[TargetRef]:
    """The targets that installed packages offer through the `kerneldiff.targets` entry point."""
    modules = sorted({point.module for point in importlib.metadata.entry_points(group="kerneldiff.targets")})
    return [ref for module in modules for ref in _refs(module, "", ())]


def _selected(wanted: str, names: Iterable[str]) -> list[str]:
    """A name without ids means all its parameters, and a class's name all its targets. The class may go unsaid."""
    pattern = re.compile(rf"(\w+::)*{re.escape(wanted)}(\[.*\]|::.*)?", re.S)
    return [name for name in names if pattern.fullmatch(name)]


def refs_of(target: Target) -> list[TargetRef]:
    """A target's addresses: one for each combination of its pytest parameters."""
    outer, origin = _outer_run(), target.origin
    collected = outer.entries if outer else {}
    if refs := [TargetRef(*key) for key, entry in collected.items() if entry.target.origin is origin]:
        return refs
    if refs := [ref for ref in installed_targets() if ref.load() is target]:
        return refs
    source, targets = os.path.realpath(origin.home or origin.file), {}
    # A script has no import that its targets could belong to.
    if origin.home or origin.file == getattr(sys.modules["__main__"], "__file__", None):
        targets = targets_in(source)
    # The file may have been imported again, and a namesake is another target.
    names = [name for name in _selected(target.name, targets) if targets[name].origin.line == origin.line]
    if not names:
        raise UsageError(
            f"A worker cannot import the target {target.name!r} ({origin}). Declare it at the top level of a file."
        )
    return [TargetRef(source, name) for name in names]


def _refs(source: str, name: str, options: Options) -> list[TargetRef]:
    ref = TargetRef(source, name or Path(source).stem, options)
    try:
        if not name:
            return [TargetRef(source, each, options) for each in targets_in(source, options)]
        try:
            ref.load()
        except UsageError:
            if not (names := _selected(name, targets_in(source, options))):
                raise
            return [TargetRef(source, each, options) for each in names]
    except Untestable:
        pass  # one address stands for the skipped file, so that the other files of a run are still tested
    return [ref]


def resolve(text: str, folder: Path) -> list[TargetRef]:
    """The targets meant by FILE.py, FILE.py::NAME, MODULE::NAME or an installed target's name."""
    options: Options = ()
    if parts := _ADDRESS.fullmatch(text):
        try:
            text, options = parts[1], tuple(shlex.split(parts[2]))
        except ValueError as error:
            raise UsageError(f"Cannot read the options in {text!r}: {error}.") from None
    source, _, name = text.partition("::")
    if source.endswith(".py"):
        source = str((folder / source).resolve())
    elif not name:
        installed = {ref.name: ref for ref in installed_targets()}
        names = [source] if source in installed else _selected(source, installed)
        if found := [ref for ref in installed_targets() if ref.name in names]:
            return found
        raise unknown("target (not a .py file or a bundled name)", source, installed)
    return _refs(source, name, options)
