"""Finding targets by file or by name, in any process."""

import functools
import hashlib
import importlib
import importlib.metadata
import importlib.util
import os
import sys
import threading
from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from ..errors import TargetError
from ..strategies import UsageError
from ..strategies.limits import unknown
from .target import Target

_importing = threading.RLock()


@dataclass(frozen=True)
class TargetRef:
    """A target's address. `source` is the absolute path of a file, or the name of an installed module."""

    source: str
    name: str

    @property
    def is_file(self) -> bool:
        return self.source.endswith(".py")

    @property
    def process(self) -> Hashable:
        """Targets with the same value can share a worker."""
        return self.source

    def load(self) -> Target:
        targets = targets_in(self.source)
        if self.name not in targets:
            raise unknown(f"target in {self.source}:", self.name, targets)
        return targets[self.name]

    def relative_to(self, folder: Path) -> str:
        source = (
            Path(os.path.relpath(self.source, folder.resolve())).as_posix() if self.is_file else self.source
        )
        return f"{source}::{self.name}"


def _import_file(path: Path) -> ModuleType:
    """Import a file as its neighbours expect: as part of its package, or with its folder on the path."""
    root = next(folder for folder in path.parents if not (folder / "__init__.py").exists())
    # First, even if it is there already: another target's folder may have a module of the same name.
    sys.path[:] = [str(root), *(entry for entry in sys.path if entry != str(root))]
    for module in list(sys.modules.values()):
        if getattr(module, "__dict__", {}).get("__file__") == str(path):
            return module
    # Two projects' files may share a name, so the top level gets a name that is unique to its place.
    first, *rest = path.relative_to(root).parts
    alias = f"{Path(first).stem.replace('.', '_')}_{hashlib.sha256(os.fsencode(root)).hexdigest()[:8]}"
    if alias not in sys.modules:
        spec = importlib.util.spec_from_file_location(alias, root / first / "__init__.py" if rest else path)
        assert spec and spec.loader
        sys.modules[alias] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[alias])
        except BaseException:
            del sys.modules[alias]
            raise
    return importlib.import_module(".".join([alias, *rest]).removesuffix(".py") if rest else alias)


@functools.cache
def targets_in(source: str) -> dict[str, Target]:
    if source.endswith(".py") and not Path(source).is_file():
        raise UsageError(f"There is no target file {source}.")
    try:
        with _importing:
            module = _import_file(Path(source)) if source.endswith(".py") else importlib.import_module(source)
    except UsageError as error:
        raise UsageError(f"{source}: {error}") from None
    except (Exception, SystemExit) as error:
        raise TargetError.describing(f"{source} could not be imported", error) from None
    targets: dict[str, Target] = {}
    for value in vars(module).values():
        if isinstance(value, Target) and targets.setdefault(value.name, value) is not value:
            raise UsageError(f"{source} has two targets named {value.name!r}. Give one a different name=.")
    if not targets:
        raise UsageError(f"{source} declares no target. Decorate a function with @kerneldiff.target(...).")
    return targets


def installed_targets() -> list[TargetRef]:
    """The targets that installed packages offer through the `kerneldiff.targets` entry point."""
    modules = sorted({point.module for point in importlib.metadata.entry_points(group="kerneldiff.targets")})
    return [TargetRef(module, name) for module in modules for name in targets_in(module)]


def resolve(text: str, folder: Path) -> list[TargetRef]:
    """The targets meant by FILE.py, FILE.py::NAME, MODULE::NAME or an installed target's name."""
    source, _, name = text.partition("::")
    if source.endswith(".py"):
        source = str((folder / source).resolve())
    elif not name:
        installed = installed_targets()
        if found := [ref for ref in installed if ref.name == source]:
            return found
        raise unknown("target (not a .py file or a bundled name)", source, (ref.name for ref in installed))
    refs = [TargetRef(source, each) for each in ([name] if name else targets_in(source))]
    for ref in refs:
        ref.load()
    return refs
