"""The base of every operator's case type: one configuration, without tensor values."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from .dtypes import Array
from .fields import FieldRule
from .numerics import Numerics
from .tensors import TensorSpec as TensorSpec

# Filling, placing and judging one element takes about as long as this many multiply-adds.
WORK_PER_ELEMENT = 32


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


def work_of(case: Case) -> int:
    """A user's `work` may count only the multiply-adds, and leave out the filling and judging of elements."""
    return max(case.work(), WORK_PER_ELEMENT * case.elements())


_RULES: dict[type[Case], dict[str, FieldRule]] = {}


def _rule(field: dataclasses.Field[Any]) -> FieldRule:
    rule: FieldRule = field.metadata.get("rule", FieldRule(field.default))
    # `alpha: float = field(1)` is a float, though its default is written as a whole number.
    if field.type in (float, "float") and type(rule.default) is int and not (rule.choices or rule.role):
        return dataclasses.replace(rule, default=float(rule.default))
    return rule


def rules_of(case_type: type[Case]) -> dict[str, FieldRule]:
    """Each field's rule, in declaration order."""
    if case_type not in _RULES:
        _RULES[case_type] = {each.name: _rule(each) for each in dataclasses.fields(case_type)}
    return _RULES[case_type]
