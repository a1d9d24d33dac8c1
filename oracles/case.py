"""The base of every operator's case type: one configuration, without tensor values."""

import dataclasses
import math
import reprlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from .bounds import Numerics
from .dtypes import Array
from .tensors import TensorSpec as TensorSpec

Scalar = int | float | bool | str | None

# Filling, placing and judging one element takes about as long as this many multiply-adds.
WORK_PER_ELEMENT = 32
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
    """The values that a field can take in any case."""

    default: Any = dataclasses.MISSING
    minimum: float | None = None
    maximum: float | None = None
    choices: tuple[Scalar, ...] | None = None
    feature: bool = False

    def problem(self, value: object) -> str | None:
        if self.choices is not None:
            if value in self.choices:
                return None
            return f"must be one of {', '.join(map(repr, self.choices))}, not {shown(value)}"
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


def field(
    default: Any = dataclasses.MISSING,
    *,
    minimum: float | None = None,
    maximum: float | None = None,
    choices: Sequence[Scalar] | None = None,
    feature: bool = False,
) -> Any:
    """Declare a case field. List `choices` simplest first.

    A `feature` keeps its default unless a target names it.
    """
    rule = FieldRule(default, minimum, maximum, None if choices is None else tuple(choices), feature)
    return dataclasses.field(default=default, metadata={"rule": rule})


def size() -> Any:
    return field(1, minimum=1)


def feature(*choices: Scalar) -> Any:
    return field(choices[0], choices=choices, feature=True)


@dataclass(frozen=True, kw_only=True)
class Case:
    """Subclass this as a frozen dataclass whose fields are numbers, strings, bools or None."""

    def inputs(self) -> Mapping[str, TensorSpec | None]:
        """The input tensors, in the order in which a target receives them. None is one that is off."""
        raise NotImplementedError(f"{type(self).__name__} must define inputs()")

    def outputs(self) -> Mapping[str, TensorSpec | None]:
        """The output tensors, in the order in which a target receives them."""
        raise NotImplementedError(f"{type(self).__name__} must define outputs()")

    def problem(self) -> str | None:
        """Why these fields do not fit together, or None if they do."""
        return None

    def peak(self, numerics: Numerics) -> float:
        """The largest input magnitude at which no partial result overflows."""
        return 8.0 if "f16" in (numerics.accumulator, numerics.storage) else 1e6

    def elements(self) -> int:
        specs = (*self.inputs().values(), *self.outputs().values())
        return sum(math.prod(spec.shape) for spec in specs if spec)

    def work(self) -> int:
        """The cost of running and judging this case, in multiply-adds."""
        return WORK_PER_ELEMENT * self.elements()

    def classes(self) -> dict[str, bool]:
        """The named classes of case that reports count, and whether this case is in each."""
        return {}

    def describe(self) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in self.fields().items())

    def misreadings(self, *inputs: Array | None) -> Iterator[tuple[str, Self, Sequence[Array | None]]]:
        """Other readings of this case that a mismatch may equal exactly: (advice, case, inputs)."""
        return iter(())

    def fields(self) -> dict[str, Any]:
        return {name: self.__dict__[name] for name in rules_of(type(self))}


_RULES: dict[type[Case], dict[str, FieldRule]] = {}


def rules_of(case_type: type[Case]) -> dict[str, FieldRule]:
    """Each field's rule, in declaration order."""
    if case_type not in _RULES:
        fields = dataclasses.fields(case_type)
        _RULES[case_type] = {f.name: f.metadata.get("rule", FieldRule(f.default)) for f in fields}
    return _RULES[case_type]
