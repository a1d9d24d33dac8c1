"""The Hypothesis strategy that a case type's declarations give."""

import dataclasses
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar, cast

from hypothesis.strategies import SearchStrategy

from ..oracles.case import Case, rules_of
from ..oracles.fields import shown
from .choices import Data
from .limits import UsageError, unknown
from .proposals import Habits, Usual
from .sampling import Sampler
from .space import Space

C = TypeVar("C", bound=Case)


class Cases(SearchStrategy[C]):
    def __init__(self, case_type: type[C], habits: Habits, limits: Mapping[str, object]):
        super().__init__()
        self.case_type, self.habits, self.limits = case_type, habits, limits
        self._space = Space(case_type, limits, None)

    def limit(self, **limits: object) -> "Cases[C]":
        """The same strategy, with each keyword limiting a field as on a target."""
        return Cases(self.case_type, self.habits, {**self.limits, **limits})

    @cached_property
    def _strategy(self) -> SearchStrategy[Case]:
        return Sampler(self._space, self.habits).strategy()

    def do_draw(self, data: Data) -> C:
        return cast(C, self._strategy.do_draw(data))

    def __repr__(self) -> str:
        limits = ", ".join(f"{name}={shown(limit)}" for name, limit in self.limits.items())
        return f"cases({self.case_type.__name__})" + f".limit({limits})" * bool(limits)


def check_case_type(case_type: object, whose: str) -> None:
    if not (isinstance(case_type, type) and issubclass(case_type, Case)):
        raise UsageError(f"The case type {whose} must be a subclass of kerneldiff.Case.")
    if not dataclasses.fields(case_type):
        raise UsageError(f"The case type {whose} has no fields. Mark it @dataclass(frozen=True).")
    for name in rules_of(case_type).keys() & vars(Case).keys():
        raise UsageError(f"The field {name} of the case type {whose} would hide Case.{name}(). Rename it.")


def cases(
    case_type: type[C],
    *,
    usual: Mapping[str, Usual] | None = None,
    long: Sequence[str] = (),
    layers: Sequence[Mapping[str, Any]] = (),
) -> Cases[C]:
    """A Hypothesis strategy for the cases that the declarations of the fields allow.

    usual: for a field, its ordinary values, or a function `(rng, case)` that gives one. The function can read
        the fields that are listed before its own, and any that are not listed. For a window, these are the sizes
        of square ones.
    long: the windows that may be as long as an axis.
    layers: the fields of layers from real networks, which are run in turn.
    """
    check_case_type(case_type, shown(case_type))
    rules, usual = rules_of(case_type), dict(usual or {})
    for name, rule in rules.items():
        if rule.choices == ():
            raise UsageError(f"{name} has an empty list of choices.")
        if rule.default is dataclasses.MISSING and not rule.choices:
            raise UsageError(f"cases() needs a default for {name}, which is its simplest value.")
        if rule.default is not dataclasses.MISSING and (problem := rule.problem(rule.default)):
            raise UsageError(f"The simplest value of {name} {problem}.")
    if not all(isinstance(layer, Mapping) for layer in layers):
        raise UsageError(f"layers= must be a list of dicts of fields, not {shown(layers)}.")
    strategy = Cases(case_type, Habits(usual, tuple(long), tuple(layers)), {})
    for name in (*usual, *long, *(name for layer in layers for name in layer)):
        if name not in rules:
            raise unknown("field", name, rules)
    for name in set(long) - set(strategy._space.roles.windows):
        raise UsageError(f"long= names {name}, which is not declared with window().")
    for name, values in usual.items():
        if not callable(values) and (
            isinstance(values, str) or not isinstance(values, Sequence) or not values
        ):
            raise UsageError(
                f"usual= gives {shown(values)} for {name}. Give a list of values, or a function."
            )
        if not rules[name].choices and not isinstance(rules[name].default, int | float):
            raise UsageError(f"{name} is no number, so declare its values with field(choices=).")
    listed = [{name: v} for name, values in usual.items() if not callable(values) for v in values[:1000]]
    for name, value in (item for fields in (*listed, *layers) for item in fields.items()):
        if problem := rules[name].problem(value):
            raise UsageError(f"In usual= or layers=, {name} {problem}.")
    return strategy
