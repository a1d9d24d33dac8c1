"""What a walk through one file finds: where probes can go, and what their cells would mean."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ..model.coverage import Branch, Operator
from .macros import Link
from .units import Macro

# The features that one cell stands for when it is set.
Cell = list[str]


@dataclass(eq=False)
class Probe:
    """Text to insert, in which `@` stands for the number of its first cell. It has `flags`, or else holds one value.

    owners: keys of the macros, arguments and constants that it lies in. It goes if one must be a constant expression.
    """

    opens: list[tuple[int, str]]
    closes: list[tuple[int, str]]
    flags: list[Cell]
    owners: tuple[str, ...]
    holds_value: bool = False


class Operands(NamedTuple):
    """Each side is a probe that holds a value, or a literal."""

    site: str
    operator: Operator
    left: Probe | int
    right: Probe | int
    numbers: tuple[int, ...]


class Guard(NamedTuple):
    """A feature, and the `#if` arms that its probe lies in. It says nothing about code outside them."""

    feature: str
    arm: tuple[str, ...]

    def covers(self, arm: tuple[str, ...]) -> bool:
        return arm[: len(self.arm)] == self.arm


@dataclass
class Question:
    """A run of tokens that the defines may decide. `function` is the place of the one that it lies in.

    ways: for an `if`, the guards that fail if it is false and if it is true.
    label: for a `switch`, the number that the run is compared with. constant: the variable that it is the value of.
    """

    macro: Macro | None
    function: int
    start: int
    end: int
    guards: tuple[str, ...]
    ways: tuple[str, ...] = ()
    label: int | None = None
    constant: str = ""


class Function(NamedTuple):
    """A definition, in the file's code or in a macro. Its head runs from `start` to the brace at `opener`."""

    macro: Macro | None
    start: int
    opener: int
    kernel: bool


@dataclass
class Sites:
    """A probe comes before those that lie inside it."""

    probes: list[Probe] = field(default_factory=list)
    comparisons: list[Operands] = field(default_factory=list)
    branches: list[Branch] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)
    # By number: the guards and the needs.
    lines: dict[int, tuple[tuple[str, ...], tuple[str, ...]]] = field(default_factory=dict)
    functions: list[Function] = field(default_factory=list)
    # From CONSTANT to what stands where the language wants a constant, and from each `const` variable to its value.
    links: list[Link] = field(default_factory=list)
