"""Notes each target as it is declared, with the module whose import declared it."""

import itertools
import sys
from collections import deque
from dataclasses import dataclass
from types import FrameType, ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .target import Target

# Only pytest reads the strays, so in any other process they must not pile up.
MOST_STRAYS = 100

clock = itertools.count()
# Targets that no import declared: a test, a fixture or a hook did.
strays: deque["Target"] = deque(maxlen=MOST_STRAYS)
# By the identity of a module's spec, which is new at each import. The entry keeps the spec, and so its id.
_by_import: dict[int, tuple[object, list["Target"]]] = {}


@dataclass(frozen=True)
class Origin:
    """`file` and `line` are where `kd.target` was called, and `home` is the file that was being imported.

    `within` is the qualified name of the class whose body was running, if any. `base` is the target that this
    one was made from, and it is `stacked` if both decorators stand on one function.
    """

    file: str
    line: int
    tick: int
    home: str
    within: str
    base: "Target | None"
    stacked: bool

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def _importing() -> tuple[FrameType | None, str]:
    """The frame of the innermost import that is under way, and the class body that runs inside it."""
    frame: FrameType | None = sys._getframe()
    within = ""
    # Beyond pluggy's frames lies whatever started pytest.
    while frame and frame.f_globals.get("__package__") != "pluggy":
        if frame.f_code.co_name == "<module>" and frame.f_globals.get("__spec__"):
            return frame, within
        if not within and not frame.f_code.co_flags & 1:  # CO_OPTIMIZED, which every function has
            within = frame.f_locals.get("__qualname__", "")
        frame = frame.f_back
    return None, ""


def origin(file: str, line: int, tick: int, base: "Target | None") -> Origin:
    frame, within = _importing()
    home = frame.f_globals.get("__file__", "") if frame else ""
    below = base.origin if base else None
    stacked = bool(below and below.tick > tick and below.file == file and below.line > line)
    return Origin(file, line, tick, home, within, base, stacked)


def note(target: "Target") -> None:
    if frame := _importing()[0]:
        spec = frame.f_globals["__spec__"]
        _by_import.setdefault(id(spec), (spec, []))[1].append(target)
    else:
        strays.append(target)


def declared_by(module: ModuleType) -> list["Target"]:
    return list(_by_import.get(id(module.__spec__), (None, []))[1])
