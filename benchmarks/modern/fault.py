"""A fault, and how to plant it in a copy of benchmarks/variety."""

import importlib
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

VARIETY = Path(__file__).resolve().parent.parent / "variety"
SETS = ["seen", "unseen"]


@dataclass(frozen=True)
class Fault:
    """Edits that break one target, each a file, text that it holds once, and the text to put there.

    `witness` has the fields and knobs of a case that fails. Its inputs are normal random numbers, and `values` maps
    a tensor's name to a function that changes them. `reasoned` says why it fails, if a run need not show it.
    """

    name: str
    target: str
    when: str
    hard: bool
    edits: list[tuple[str, str, str]]
    witness: dict
    values: dict[str, Callable] = field(default_factory=dict)
    reasoned: str = ""

    def plant(self, folder):
        """Copy the correct kernels into `folder` and edit them. Gives the copy."""
        copy = shutil.copytree(
            VARIETY, Path(folder) / "variety", ignore=shutil.ignore_patterns("__pycache__")
        )
        for name, old, new in self.edits:
            text = (copy / name).read_text()
            if text.count(old) != 1:
                raise ValueError(f"{self.name}: {name} has {old!r} {text.count(old)} times, and not once.")
            (copy / name).write_text(text.replace(old, new))
        return copy


def load(name):
    return importlib.import_module(name).FAULTS
