"""Knobs are a kernel's tuning parameters. They join its cases as further fields, which no oracle reads."""

import dataclasses
import keyword
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..oracles.case import Case, rules_of
from ..oracles.fields import FieldRule, shown
from .limits import Listed, UsageError

Knobs = Mapping[str, tuple[Any, ...]]
MOST_VALUES = 1 << 16
_SUBCLASSES: dict[tuple[type[Case], str], type[Case]] = {}


def plain(value: Any) -> Any:
    """A knob's value as Python's own numbers. A list, which is how JSON holds a tuple, becomes a tuple."""
    if isinstance(value, list | tuple):
        return tuple(map(plain, value))
    return value.item() if isinstance(value, np.generic) else value


def _values(name: str, given: object) -> tuple[Any, ...]:
    if isinstance(given, set | frozenset):
        raise UsageError(f"The knob {name} is a set, which has no first value to shrink to. Give a list.")
    listed = given if isinstance(given, range | list | tuple | np.ndarray) else [given]
    if not 0 < len(listed[: MOST_VALUES + 1]) <= MOST_VALUES:
        raise UsageError(f"The knob {name}={shown(given)} must have from 1 to {MOST_VALUES:,} values.")
    values = plain(listed.tolist() if isinstance(listed, np.ndarray) else list(listed))
    for value in values:
        for part in value if isinstance(value, tuple) else [value]:
            if FieldRule(0.0 if isinstance(part, float) else None).problem(part):
                raise UsageError(
                    f"The knob {name} has the value {shown(value)}. "
                    "A value is a finite number, a string, a bool, None or a tuple of those."
                )
    if len(set(values)) < len(set(map(repr, values))):
        raise UsageError(f"The knob {name} has values that are equal but not the same, such as 1 and True.")
    return Listed(dict.fromkeys(values))


def parse_knobs(case_type: type[Case], knobs: object) -> Knobs:
    if not isinstance(knobs, Mapping):
        raise UsageError(f"knobs must map names to values, as in {{'tile': [1, 2, 4]}}, not {shown(knobs)}.")
    for name in knobs:
        if not (isinstance(name, str) and name.isidentifier()) or keyword.iskeyword(name):
            raise UsageError(f"A knob is read as case.NAME, so {shown(name)} cannot name one.")
        if name in rules_of(case_type) or hasattr(case_type, name):
            raise UsageError(f"The knob {name} would hide {case_type.__name__}.{name}. Give it another name.")
    return {name: _values(name, values) for name, values in knobs.items()}


def with_knobs(case_type: type[Case], knobs: Knobs) -> type[Case]:
    """A subclass that has a field for each knob. It is the same class for the same knobs."""
    key = (case_type, repr({name: tuple(values) for name, values in knobs.items()}))
    return _SUBCLASSES.get(key) or _SUBCLASSES.setdefault(key, _subclass(case_type, knobs))


def _unpickled(case_type: type[Case], knobs: Knobs, fields: dict[str, Any]) -> Case:
    return with_knobs(case_type, knobs)(**fields)


def _subclass(case_type: type[Case], knobs: Knobs) -> type[Case]:
    def reduce(case: Case) -> tuple[Any, ...]:
        return _unpickled, (case_type, knobs, case.fields())

    def describe(case: Case) -> str:
        own = case_type(**{name: getattr(case, name) for name in rules_of(case_type)}).describe()
        return f"{own}; {', '.join(f'{name}={getattr(case, name)!r}' for name in knobs)}"

    rules = {name: FieldRule(values[0], choices=values, feature=True) for name, values in knobs.items()}
    return dataclasses.make_dataclass(
        case_type.__name__,
        [(n, Any, dataclasses.field(default=r.default, metadata={"rule": r})) for n, r in rules.items()],
        bases=(case_type,),
        namespace={"describe": describe, "__reduce__": reduce, "__module__": case_type.__module__},
        frozen=case_type.__dataclass_params__.frozen,  # type: ignore[attr-defined]
        kw_only=True,
    )
