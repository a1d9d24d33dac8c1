"""How a case type declares its fields: the values that each can take, and the part that it plays."""

import dataclasses
import math
import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from .errors import UsageError

Fields = dict[str, Any]
Scalar = int | float | bool | str | None
Role = Literal["axis", "window", "stride", "dilation", "pad"]
# Each is given the case, and may read any field that does not depend on its own.
When = Callable[[Any], object]
Within = Callable[[Any], tuple[float | None, float | None]]
Block = int | str | Callable[[Any], int]

# A larger integer is past what a float can hold, and so past any arithmetic on a case.
MAX_BITS = 1000


class _Brief(reprlib.Repr):
    def __init__(self) -> None:
        super().__init__()
        self.maxlevel, self.maxstring, self.maxother = 2, 120, 120

    def repr_int(self, x: int, level: int) -> str:
        return super().repr_int(x, level) if x.bit_length() <= MAX_BITS else f"<{x.bit_length():,} bits>"

    def repr_range(self, x: range, level: int) -> str:
        return f"range{self.repr((x.start, x.stop, x.step)[: 2 + (x.step != 1)])}"


def shown(value: object) -> str:
    """A repr that is short enough for a message, whatever the value."""
    return _Brief().repr(value)


@dataclass(frozen=True)
class FieldRule:
    """What the declaring functions below record."""

    default: Any = dataclasses.MISSING
    minimum: float | None = None
    maximum: float | None = None
    choices: tuple[Scalar, ...] | None = None
    feature: bool = False
    when: When | None = None
    within: Within | None = None
    role: Role | None = None
    along: str | None = None
    mirror: str | None = None
    block: Block = 1
    touches: bool = False
    fits: bool = True

    def block_in(self, case: Any) -> int:
        """The number that must divide this field in a case."""
        if callable(self.block):
            return self.block(case)
        return int(getattr(case, self.block)) if isinstance(self.block, str) else self.block

    def problem(self, value: object) -> str | None:
        if self.choices is not None:
            if value in self.choices:
                return None
            listed = ", ".join(map(repr, self.choices[:32])) + ", ..." * (len(self.choices) > 32)
            return f"must be one of {listed}, not {shown(value)}"
        if not isinstance(value, Scalar):
            return f"must be a number, a string, a bool or None, not {shown(value)}"
        if isinstance(value, int) and value.bit_length() > MAX_BITS:
            return f"must have at most {MAX_BITS:,} bits, not {value.bit_length():,}"
        if type(self.default) is int and type(value) is not int:
            return f"must be an integer, not {shown(value)}"
        if type(self.default) is str and type(value) is not str:
            return f"must be a string, not {shown(value)}"
        if type(self.default) is float or self.minimum is not None or self.maximum is not None:
            if not isinstance(value, int | float) or not math.isfinite(value):
                return f"must be a finite number, not {shown(value)}"
            if self.minimum is not None and value < self.minimum:
                return f"must be at least {self.minimum}, not {shown(value)}"
            if self.maximum is not None and value > self.maximum:
                return f"must be at most {self.maximum}, not {shown(value)}"
        return None


class Implying(str):
    """A preset's value that brings defaults for other fields.

    They are not keys of the preset, because a keyword that is given twice is a TypeError.
    """

    implies: ClassVar[Mapping[str, Scalar]] = {}


def implied_by(values: Iterable[object]) -> dict[str, Scalar]:
    return {name: v for value in values if isinstance(value, Implying) for name, v in value.implies.items()}


def _declared(rule: FieldRule) -> Any:
    for name, function in {"when": rule.when, "within": rule.within}.items():
        if not (function is None or callable(function)):
            raise UsageError(f"{name}= must be a function of the case, not {shown(function)}.")
    if not all(isinstance(name, str | None) for name in (rule.along, rule.mirror)):
        raise UsageError('Give an axis by its name in quotes, as in window("height").')
    return dataclasses.field(default=rule.default, metadata={"rule": rule})


def field(
    default: Any = dataclasses.MISSING,
    *,
    minimum: float | None = None,
    maximum: float | None = None,
    choices: Sequence[Scalar] | None = None,
    feature: bool = False,
    when: When | None = None,
    within: Within | None = None,
) -> Any:
    """Declare a case field. List `choices` simplest first.

    A `feature` keeps its default unless a target names it. Where `when(case)` is false, the field means nothing
    and takes its simplest value. `within(case)` gives its least and greatest value, or None for an open end.
    """
    listed = None if choices is None else tuple(choices)
    return _declared(FieldRule(default, minimum, maximum, listed, feature, when, within))


def feature(*choices: Scalar, when: When | None = None) -> Any:
    """Declare an option that keeps its first value unless a target names it."""
    return field(choices[0], choices=choices, feature=True, when=when)


def axis(
    *,
    minimum: int = 1,
    maximum: int | None = None,
    block: Block = 1,
    mirror: str | None = None,
    when: When | None = None,
    within: Within | None = None,
) -> Any:
    """Declare the length of an axis: a multiple of `block`, which is a number, a field's name or a function of the case.

    Exchanging it with its `mirror`, windows and pads included, gives a case that is just as valid.
    """
    if not (isinstance(block, str) or callable(block)):
        if type(block) is not int or block < 1:
            raise UsageError(
                f"block must be a positive integer or the name of a field, or a function, not {shown(block)}."
            )
        minimum += -minimum % block
    rule = FieldRule(minimum, minimum, maximum, None, False, when, within, "axis", mirror=mirror, block=block)
    return _declared(rule)


def window(along: str, *, touches: bool = False, fits: bool = True, maximum: int | None = None) -> Any:
    """Declare the taps of a window that slides along an axis, and fits in it once it is padded.

    With `touches`, no window lies wholly in padding. Without `fits`, it may have any size, as in a transposed
    convolution.
    """
    return _declared(FieldRule(1, 1, maximum, role="window", along=along, touches=touches, fits=fits))


def stride(along: str, *, maximum: int | None = None, feature: bool = False) -> Any:
    """Declare the step from one window to the next."""
    return _declared(FieldRule(1, 1, maximum, feature=feature, role="stride", along=along))


def dilation(along: str, *, maximum: int | None = None, feature: bool = False) -> Any:
    """Declare the step from one tap of a window to the next."""
    return _declared(FieldRule(1, 1, maximum, feature=feature, role="dilation", along=along))


def pad(along: str, *, maximum: int | None = None, feature: bool = False) -> Any:
    """Declare padding. An axis's first pad comes before it and its second after it. A lone pad is on both sides."""
    return _declared(FieldRule(0, 0, maximum, feature=feature, role="pad", along=along))
