"""Faulty copies of the bundled kernels, of those that `kerneldiff init` writes, and of `narrow` and `compiled`."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kerneldiff.cli import starting
from kerneldiff.targets.defects import apply_patch, copy_package
from kerneldiff.targets.loading import TargetRef

PLAIN = ("conv2d", "pool2d")
STARTERS = Path(starting.__file__).parent / "starters"


@dataclass(frozen=True)
class Subject:
    """Each edit is (file, old text, new text). The old text occurs once, unless `line` says where to look.

    A target that is not kerneldiff's own is TARGET.py and TARGET.cl in `folder`, or is in that folder's targets.py.
    With `breaks_build`, a build error is the fault. Otherwise it means that the edit is no use.
    A bundled defect has a `patch` in place of edits.
    """

    name: str
    target: str
    edits: tuple[tuple[str, str, str], ...]
    line: int | None = None
    folder: Path | None = None
    chosen: str | None = None
    witness: tuple[dict[str, Any], ...] = ()
    breaks_build: bool = False
    patch: str = ""

    def unedited(self) -> "Subject":
        return Subject(self.target, self.target, (), folder=self.folder)

    def plant(self, folder: Path) -> TargetRef:
        if self.folder and (self.folder / "targets.py").exists():
            for source in (*self.folder.glob("*.cl"), *self.folder.glob("*.h")):
                shutil.copy(source, folder)
            ref = TargetRef(str(shutil.copy(self.folder / "targets.py", folder)), self.target)
        elif self.folder:
            shutil.copy(self.folder / f"{self.target}.cl", folder)
            ref = TargetRef(str(shutil.copy(self.folder / f"{self.target}.py", folder)), self.target)
        elif self.target in PLAIN:
            ref = TargetRef(str(folder / f"{self.target}.py"), self.target)
            Path(ref.source).write_text((STARTERS / f"{self.target}.py.txt").read_text())
            (folder / f"{self.target}.cl").write_text((STARTERS / f"{self.target}.cl").read_text())
        else:
            ref = copy_package(TargetRef("kerneldiff.kernels.targets", self.target), folder)
        apply_patch(self.patch, Path(ref.source).parent)
        for name, old, new in self.edits:
            path = Path(ref.source).parent / name
            parts = [path.read_text()] if self.line is None else path.read_text().splitlines(keepends=True)
            at = (self.line or 1) - 1
            if parts[at].count(old) != 1:
                raise ValueError(f"{self.name}: {old!r} occurs {parts[at].count(old)} times in {name}")
            parts[at] = parts[at].replace(old, new)
            path.write_text("".join(parts))
        return ref
