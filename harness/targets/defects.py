"""Defects are patches against installed targets. They are applied to a copy, never to the original."""

import importlib.metadata
import importlib.util
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from ..strategies import UsageError
from .loading import TargetRef


@dataclass(frozen=True)
class Defect:
    name: str
    summary: str
    target: TargetRef
    patch: str

    def planted(self, folder: Path) -> TargetRef:
        """The target in a patched copy of its package, made under `folder`."""
        copy = copy_package(self.target, folder / self.name)
        apply_patch(self.patch, Path(copy.source).parent)
        return copy


def _file_of(module: str) -> Path:
    spec = importlib.util.find_spec(module)
    assert spec and spec.origin
    return Path(spec.origin)


def copy_package(target: TargetRef, folder: Path) -> TargetRef:
    original = _file_of(target.source)
    ignored = shutil.ignore_patterns("__pycache__", "defects")
    copy = folder / f"patched_{original.parent.name}"
    shutil.copytree(original.parent, copy, ignore=ignored, dirs_exist_ok=True, copy_function=shutil.copyfile)
    return TargetRef(str((copy / original.name).resolve()), target.name)


def apply_patch(patch: str, package: Path) -> None:
    """Apply a unified diff, whose paths start with b/PACKAGE/, by content and not by line number."""
    for name, hunks in re.findall(r"^\+\+\+ b/[^/]+/(\S+)\n(.*?)(?=^--- a/|\Z)", patch, re.M | re.S):
        path = package / name
        text = path.read_text(encoding="utf-8")
        for hunk in re.split(r"^@@.*\n", hunks, flags=re.M)[1:]:
            lines = [line if line != "\n" else " \n" for line in hunk.splitlines(keepends=True)]
            old, new = ("".join(line[1:] for line in lines if line[0] in marks) for marks in (" -", " +"))
            if text.count(old) != 1:
                raise UsageError(f"A patch no longer applies to {name}:\n{old}")
            text = text.replace(old, new)
        path.write_text(text, encoding="utf-8")


def installed_defects() -> dict[str, Defect]:
    """Each `defects/NAME.patch` beside a module of installed targets, in natural order.

    A patch starts with a line of summary and a line `Target: NAME`.
    """
    defects = {}
    for point in importlib.metadata.entry_points(group="kerneldiff.targets"):
        paths = (_file_of(point.module).parent / "defects").glob("*.patch")
        for path in sorted(paths, key=lambda p: (len(p.stem), p.stem)):
            summary, target, patch = path.read_text(encoding="utf-8").split("\n", 2)
            ref = TargetRef(point.module, target.removeprefix("Target: "))
            defects[path.stem] = Defect(path.stem, summary, ref, patch)
    return defects
