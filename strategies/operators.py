"""An operator joins a case type, a way to make cases and a float64 reference."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from hypothesis.strategies import SearchStrategy

from .. import oracles
from ..oracles import Case, Expected
from . import conv2d, pool2d, winograd_transforms
from .limits import UsageError
from .plan import Plan


@dataclass(frozen=True)
class Operator:
    """A kind of kernel that targets can implement.

    `cases` is a Hypothesis strategy for instances of `case_type`. `reference(case, numerics, *inputs)`
    returns an `Expected` for the output, or a tuple with one for each output.
    """

    name: str
    case_type: type[Case]
    cases: SearchStrategy[Any] | Plan
    reference: Callable[..., Expected | Sequence[Expected | None]]

    def __post_init__(self) -> None:
        if not (isinstance(self.case_type, type) and issubclass(self.case_type, Case)):
            raise UsageError(f"The case type of {self.name!r} must be a subclass of kerneldiff.Case.")
        if not dataclasses.fields(self.case_type):
            raise UsageError(
                f"The case type of {self.name!r} has no fields. Mark it @dataclass(frozen=True)."
            )
        if not isinstance(self.cases, SearchStrategy | Plan):
            raise UsageError(f"The cases of {self.name!r} must be a Hypothesis strategy, not {self.cases!r}.")


BUILT_IN = {
    operator.name: operator
    for operator in (
        Operator("conv2d", oracles.Conv2dCase, conv2d.PLAN, oracles.conv2d),
        Operator("pool2d", oracles.Pool2dCase, pool2d.PLAN, oracles.pool2d),
        Operator(
            "winograd_filter",
            oracles.WinogradFilterCase,
            winograd_transforms.FILTER_PLAN,
            oracles.winograd_filter,
        ),
        Operator(
            "winograd_input",
            oracles.WinogradInputCase,
            winograd_transforms.INPUT_PLAN,
            oracles.winograd_input,
        ),
        Operator(
            "winograd_output",
            oracles.WinogradOutputCase,
            winograd_transforms.OUTPUT_PLAN,
            oracles.winograd_output,
        ),
    )
}
