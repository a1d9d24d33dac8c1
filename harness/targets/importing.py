"""Imports a file or a module of targets without pytest."""

import hashlib
import importlib
import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType

from ..errors import TargetError, Untestable
from ..strategies import UsageError


def import_root(path: Path) -> Path:
    return next(folder for folder in path.parents if not (folder / "__init__.py").exists())


def _import_file(path: Path) -> ModuleType:
    """Import a file as its neighbours expect: as part of its package, or with its folder on the path."""
    root = import_root(path)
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


def import_source(source: str) -> ModuleType:
    try:
        return _import_file(Path(source)) if source.endswith(".py") else importlib.import_module(source)
    except UsageError as error:
        raise UsageError(f"{source}: {error}") from None
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # pytest's outcomes are not Exceptions
        pytest = sys.modules.get("pytest")
        if pytest and isinstance(error, pytest.skip.Exception):
            raise Untestable(error.msg) from None
        raise TargetError.describing(f"{source} could not be imported", error) from None
