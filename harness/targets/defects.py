"""Defects are patches against installed targets. They are applied to a copy, never to the original."""

import importlib.metadata
import importlib.util
import re
import shutil
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from ..strategies import UsageError
from ..strategies.limits import unknown
from .loading import TargetRef


@dataclass(frozen=True)
class Defect:
    name: str
    summary: str
    target: TargetRef
    patch: str
    by_name: bool = False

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


def every_defect() -> dict[str, Defect]:
    """Each `defects/NAME.patch` beside a module of installed targets, in natural order.

    A patch starts with a line of summary and a line `Target: NAME`. A third, `Demo: by name`, keeps it out of a
    demo that does not name it.
    """
    defects = {}
    for point in importlib.metadata.entry_points(group="kerneldiff.targets"):
        paths = (_file_of(point.module).parent / "defects").glob("*.patch")
        for path in sorted(paths, key=lambda p: (len(p.stem), p.stem)):
            summary, target, patch = path.read_text(encoding="utf-8").split("\n", 2)
            ref = TargetRef(point.module, target.removeprefix("Target: "))
            defects[path.stem] = Defect(path.stem, summary, ref, patch, patch.startswith("Demo: by name\n"))
    return defects


def installed_defects() -> dict[str, Defect]:
    """Those that a demo plants if it is given no names."""
    return {name: defect for name, defect in every_defect().items() if not defect.by_name}


def defects_named(names: Collection[str]) -> list[Defect]:
    """In the order of `every_defect`."""
    every = every_defect()
    for name in names:
        if name not in every:
            raise unknown("defect", name, installed_defects())
    return [defect for name, defect in every.items() if name in names]
