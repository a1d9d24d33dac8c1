"""Faulty copies of the bundled kernels and of the plain ones that `kerneldiff init` writes."""

from dataclasses import dataclass
from pathlib import Path

from kerneldiff.cli import starting
from kerneldiff.targets.defects import copy_package
from kerneldiff.targets.loading import TargetRef

PLAIN = ("conv2d", "pool2d")
STARTERS = Path(starting.__file__).parent / "starters"


@dataclass(frozen=True)
class Subject:
    """Each edit is (file, old text, new text). The old text occurs once, unless `line` says where to look."""

    name: str
    target: str
    edits: tuple[tuple[str, str, str], ...]
    line: int | None = None

    def plant(self, folder: Path) -> TargetRef:
        if self.target in PLAIN:
            ref = TargetRef(str(folder / f"{self.target}.py"), self.target)
            Path(ref.source).write_text((STARTERS / f"{self.target}.py.txt").read_text())
            (folder / f"{self.target}.cl").write_text((STARTERS / f"{self.target}.cl").read_text())
        else:
            ref = copy_package(TargetRef("kerneldiff.kernels.targets", self.target), folder)
        for name, old, new in self.edits:
            path = Path(ref.source).parent / name
            parts = [path.read_text()] if self.line is None else path.read_text().splitlines(keepends=True)
            at = (self.line or 1) - 1
            if parts[at].count(old) != 1:
                raise ValueError(f"{self.name}: {old!r} occurs {parts[at].count(old)} times in {name}")
            parts[at] = parts[at].replace(old, new)
            path.write_text("".join(parts))
        return ref
