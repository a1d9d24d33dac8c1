"""The values that a target allows each case field to take."""

import dataclasses
import difflib
import math
import sys
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..oracles.errors import UsageError as UsageError
from ..oracles.fields import FieldRule, Implying, shown

# A longer list takes over a second to check, in every process that loads the target.
MAX_LISTED = 1 << 20
# Up to this many values, a scan is the quickest way to find one.
MOST_SCANNED = 64


@dataclass(frozen=True)
class Same:
    field: str


def same(field: str) -> Same:
    """Tie a field to another one, as in `kernel_w=same("kernel_h")`."""
    return Same(field)


def unknown(what: str, name: object, known: Iterable[str]) -> UsageError:
    known = list(known)
    close = difflib.get_close_matches(name if isinstance(name, str) else shown(name), known, n=1)
    advice = f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(known)}."
    return UsageError(f"Unknown {what} {shown(name)}. {advice}")


class Listed(tuple[Any, ...]):
    """Values that are found without a scan."""

    @cached_property
    def _places(self) -> dict[Any, int]:
        return dict(zip(self, range(len(self)), strict=True))

    def __contains__(self, value: object) -> bool:
        return value in self._places

    def index(self, value: Any, *span: Any) -> int:
        return self._places[value]


def _holds(values: Sequence[Any], value: object) -> bool:
    if type(value) is int or not isinstance(values, range):
        return value in values
    # A range compares anything but a plain int with each of its values in turn.
    if not isinstance(value, int | float | np.integer | np.floating):
        return False
    return float(value).is_integer() and int(value) in values


@dataclass(frozen=True)
class Domain:
    """A field's allowed `values`: ascending if `ordered`, else simplest first. None allows any number."""

    values: Sequence[Any] | None
    floor: Any  # the simplest one
    ordered: bool
    limited: bool  # by the target, or by being a feature

    @property
    def fixed(self) -> bool:
        return self.values is not None and len(self.values) == 1

    def __contains__(self, value: object) -> bool:
        values = self.values
        return values is None or (value in values if type(value) is int else _holds(values, value))

    def nearest(self, wanted: Any, low: Any = None, high: Any = None, multiple_of: int = 1) -> Any:
        """The allowed value closest to `wanted` that meets the conditions. If none does, any allowed value."""
        values = self.values
        if values is not None and not self.ordered:
            return wanted if wanted in self else self.floor
        target = wanted if high is None or wanted <= high else high
        target = target if low is None or target >= low else low
        if values is None:
            return target
        if type(target) is not int and isinstance(values, range) and len(values) > MOST_SCANNED:
            target = round(target)  # a range is scanned for anything else
        if target % multiple_of == 0 and target in values:
            return target
        if multiple_of == 1 and not values[0] < target < values[-1]:
            return values[0] if target <= values[0] else values[-1]
        at = bisect_left(values, target)
        reach = min(multiple_of, 4096)
        nearby = values[max(at - reach, 0) : at + reach]
        if isinstance(values, range) and values.step == 1:
            below = target // multiple_of * multiple_of
            nearby = [v for v in (below, below + multiple_of) if v in values] or nearby
        fitting = [
            v
            for v in nearby
            if v % multiple_of == 0 and (low is None or v >= low) and (high is None or v <= high)
        ]
        return min(fitting or nearby, key=lambda v: abs(v - target))

    def place(self, value: Any) -> int:
        """Where a value stands among the values. One that is not there stands where it would, or last."""
        values = self.values or ()
        if type(value) is int and isinstance(values, range) and value in values:
            return values.index(value)
        if self.ordered and isinstance(value, int | float):
            return bisect_left(values, value)
        return values.index(value) if value in values else len(values)

    def rank(self, value: Any) -> float:
        """How far from simplest the value is. Of unlisted numbers, those with fewer binary places are simpler."""
        if self.ordered and type(value) is int:
            return abs(value - self.floor)  # type: ignore[no-any-return]
        if not self.ordered and self.values is not None and value in self:
            return self.place(value)
        if value == self.floor:
            return 0
        if isinstance(value, int | float) and math.isfinite(value):
            size = value.as_integer_ratio()[1].bit_length() + math.atan(abs(value)) / 2
        else:
            size = len(repr(value))
        return len(self.values or ()) + size


def _open_domain(rule: FieldRule) -> Domain:
    if rule.feature:
        return Domain((rule.default,), rule.default, ordered=False, limited=True)
    if rule.choices:
        return Domain(rule.choices, rule.choices[0], ordered=False, limited=False)
    if type(rule.default) is bool:
        return Domain((rule.default, not rule.default), rule.default, ordered=False, limited=False)
    if type(rule.default) is not int:
        return Domain(None, rule.default, ordered=False, limited=False)
    low = min(rule.default, 0) if rule.minimum is None else math.ceil(rule.minimum)
    high = low + sys.maxsize - 1 if rule.maximum is None else min(int(rule.maximum), low + sys.maxsize - 1)
    return Domain(range(low, high + 1), rule.default, ordered=True, limited=False)


def _given(name: str, limit: object) -> Sequence[Any]:
    if isinstance(limit, range):
        values = limit if limit.step > 0 else limit[::-1]
        if values[sys.maxsize :]:
            raise UsageError(f"{name}={shown(limit)} has more than {sys.maxsize:,} values. End it sooner.")
        return values
    if not isinstance(limit, list | tuple | set | frozenset | np.ndarray):
        limit = [str(limit) if isinstance(limit, Implying) else limit]
    if len(limit) > MAX_LISTED:
        raise UsageError(
            f"{name} lists {len(limit):,} values, and the limit is {MAX_LISTED:,}. Give a range."
        )
    given = limit.tolist() if isinstance(limit, np.ndarray) else list(limit)
    if any(issubclass(kind, np.generic) for kind in set(map(type, given))):
        return [v.item() if isinstance(v, np.generic) else v for v in given]
    return given


def _limited_domain(name: str, rule: FieldRule, limit: object) -> Domain:
    if not (values := _given(name, limit)):
        raise UsageError(f"{name}={shown(limit)} is empty: it allows no value.")
    kinds = {int} if isinstance(values, range) else set(map(type, values))
    ordered = rule.choices is None and kinds == {int}
    # Numbers break a rule at their ends, if at all.
    checked = values
    if isinstance(values, range):
        checked = (values[0], values[-1])
    elif ordered or (rule.choices is None and kinds == {float} and all(map(math.isfinite, values))):
        checked = (min(values), max(values))
    if problem := next(filter(None, map(rule.problem, checked)), None):
        raise UsageError(f"{name} {problem}.")
    if rule.choices:
        values = tuple(choice for choice in rule.choices if _holds(values, choice))
    elif not isinstance(values, range):
        values = tuple(dict.fromkeys(sorted(values) if ordered else values))
    simplest = rule.default is not dataclasses.MISSING and _holds(values, rule.default)
    if simplest and not ordered:
        values = (rule.default, *(v for v in values if v != rule.default))
    floor = rule.default if simplest else values[0]
    if len(values) > MOST_SCANNED:
        values, floor = (values, int(floor)) if isinstance(values, range) else (Listed(values), floor)
    return Domain(values, floor, ordered, limited=True)


def parse_limits(
    rules: Mapping[str, FieldRule], limits: Mapping[str, object], knobs: Mapping[str, Sequence[Any]]
) -> tuple[dict[str, Domain], dict[str, str]]:
    """Each field's domain, and the field that it is tied to (itself if none)."""
    for name in limits:
        if name not in rules:
            raise unknown("field", name, rules)
    leaders = {}
    for name in rules:
        chain = [name]
        while isinstance(tie := limits.get(chain[-1]), Same):
            if tie.field not in rules:
                raise unknown(f"field in {chain[-1]}=same(...):", tie.field, rules)
            if tie.field in chain:
                raise UsageError(f"The ties {' -> '.join([*chain, tie.field])} form a circle. Remove one.")
            chain.append(tie.field)
        leaders[name] = chain[-1]
    own = {
        name: _limited_domain(name, rules[name], limits[name])
        if name in limits
        else _open_domain(rules[name])
        for name in set(leaders.values())
    }
    own |= {name: Domain(values, values[0], ordered=False, limited=True) for name, values in knobs.items()}
    for name, leader in leaders.items():
        floor = own[leader].floor
        if name != leader and floor is not dataclasses.MISSING and (problem := rules[name].problem(floor)):
            raise UsageError(f"{name}=same({leader!r}) cannot hold: {name} {problem}. Limit {leader}.")
    return {name: own[leader] for name, leader in leaders.items()}, leaders
