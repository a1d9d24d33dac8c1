"""An operator joins a case type, a strategy for its cases and a float64 reference."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hypothesis.strategies import SearchStrategy

from ..oracles import Bounded, Case, Expected
from .declared import Cases, check_case_type
from .knobs import Knobs
from .limits import UsageError, unknown
from .sampling import Sampler
from .space import Space, Where
from .steering import SteeredSampler, SteeredSpace
from .values import EVERY_STYLE


@dataclass(frozen=True)
class Operator:
    """A kind of kernel that targets can implement.

    `cases` is a Hypothesis strategy for instances of `case_type`. `reference(case, numerics, *inputs)`
    returns an `Expected` or a `Bounded` for the output, or a tuple with one for each output. `styles` names the value styles
    that its targets get beside the usual ones.
    """

    name: str
    case_type: type[Case]
    cases: SearchStrategy[Any]
    reference: Callable[..., Expected | Bounded | Sequence[Expected | Bounded | None]]
    styles: Sequence[str] = ()

    def __post_init__(self) -> None:
        check_case_type(self.case_type, f"of {self.name!r}")
        if not isinstance(self.cases, SearchStrategy):
            raise UsageError(f"The cases of {self.name!r} must be a Hypothesis strategy, not {self.cases!r}.")
        styles = (self.styles,) if isinstance(self.styles, str) else tuple(self.styles)
        for style in set(styles) - set(EVERY_STYLE):
            raise unknown("value style", style, EVERY_STYLE)
        object.__setattr__(self, "styles", styles)


def space_of(operator: Operator, limits: Mapping[str, object], where: Where, knobs: Knobs) -> Space:
    cases = operator.cases
    if isinstance(cases, Cases) and cases.case_type is operator.case_type:
        return Space(operator.case_type, {**cases.limits, **limits}, where, knobs)
    return SteeredSpace(operator.name, cases, operator.case_type, limits, where, knobs)


def sampler_of(operator: Operator, space: Space) -> Sampler | SteeredSampler:
    if isinstance(space, SteeredSpace):
        return SteeredSampler(space)
    assert isinstance(operator.cases, Cases)
    return Sampler(space, operator.cases.habits)
