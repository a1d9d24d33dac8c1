"""The cases with which a target runs a layer, or its objection."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

from ..model.ranges import format_ranges
from ..oracles.case import rules_of
from ..oracles.dtypes import INTEGER_RANGES
from ..oracles.fields import Fields
from ..strategies import Operator, UsageError
from ..strategies.bundled import BUILT_IN
from ..strategies.space import REJECTED, TOO_LARGE, Space
from ..targets.examples import completed
from .layer import Form, Layer

# How many settings of a target's knobs and other own fields are offered to a where= that rejects the simplest.
MOST_SETTINGS = 512


@dataclass(frozen=True)
class Match:
    """`changes` says how the case differs from the model's layer."""

    case: Fields
    changes: tuple[str, ...]


@dataclass(frozen=True, order=True)
class Objection:
    """`distance` counts the fields that are outside the target's limits."""

    distance: int
    text: str


def implements(own: Operator, operator: Operator) -> bool:
    """A user's case type may extend a built-in one. That of a transposed convolution does too, but is another operator."""
    known = {operator.case_type, *(each.case_type for each in BUILT_IN.values())}
    return next((kind for kind in own.case_type.__mro__ if kind in known), None) is operator.case_type


def _outside(space: Space, fields: Fields) -> list[str]:
    found, tied = [], dict[str, str]()
    for name, value in fields.items():
        first = tied.setdefault(space.leaders[name], name)
        if fields[first] != value:
            found.append(f"{name}={value!r} is tied to {first}={fields[first]!r}")
        elif not space.allows(name, value):
            values = space.domains[name].values or ()
            allowed = repr(values) if isinstance(values, range) else format_ranges(values, between="|")
            found.append(f"{name}={value!r} is not {'' if len(values) == 1 else 'in '}{allowed}")
    return found


def _case(space: Space, fields: Fields) -> Any:
    led = {space.leaders[name]: value for name, value in fields.items()}
    return space.case_type(**{n: led.get(to, space.domains[n].floor) for n, to in space.leaders.items()})


def _settings(space: Space, fields: Fields, preferred: Fields) -> Iterator[Fields]:
    """The fields with each setting of the target's own ones, best first."""
    taken, best = {space.leaders[name] for name in fields}, dict(fields)
    for name, value in preferred.items():
        free = space.leaders[name] not in {space.leaders[each] for each in best}
        if free and space.allows(name, value) and space.applies(_case(space, best), name):
            best[name] = value
    yield best
    yield fields
    own = {
        n: space.domains[n].values or () for n in space.free if n not in taken and space.domains[n].limited
    }
    if math.prod(map(len, own.values())) <= MOST_SETTINGS:
        settings = list(itertools.product(*own.values()))
    else:
        rng = Random(0)
        settings = [tuple(map(rng.choice, own.values())) for _ in range(MOST_SETTINGS)]
    best = {name: value for name, value in best.items() if name in fields or space.leaders[name] not in own}
    yield from (best | dict(zip(own, setting, strict=True)) for setting in settings)


def _fitted(space: Space, fields: Fields, preferred: Fields) -> Fields | Objection:
    if outside := _outside(space, fields):
        return Objection(len(outside), ", ".join(outside))
    problems = []
    for setting in _settings(space, fields, preferred):
        case = _case(space, setting)
        if not (problem := space.problem(case)):
            try:
                return completed(space, case.fields())
            except UsageError as error:
                problem = str(error).rstrip(".")
        problems.append(problem)
        if problem == TOO_LARGE:
            break
    return Objection(0, REJECTED if REJECTED in problems else problems[0])


def _values(space: Space, name: str) -> Sequence[Any]:
    """[None] if the operator has no such field."""
    return (space.domains[name].values or [None]) if name in space.rules else [None]


def _tensor_types(space: Space, layer: Layer, fields: Fields) -> dict[str, str]:
    """The model's type for each tensor of this case that has a field NAME_dtype."""
    names = (name for name in rules_of(layer.operator.case_type) if name.endswith("_dtype"))
    tensors = (name.removesuffix("_dtype") for name in names if space.applies(_case(space, fields), name))
    return {tensor: layer.dtypes.get(tensor, layer.dtype) for tensor in tensors}


def _adapted(space: Space, layer: Layer, fields: Fields) -> Fields | Objection:
    """With each of the model's tensor types and adaptable values that the target has, if it takes them together."""
    wanted = dict(layer.adaptable)
    for tensor, dtype in _tensor_types(space, layer, fields).items():
        usual = dtype == fields.get("dtype") and space.allows(f"{tensor}_dtype", None)
        wanted[f"{tensor}_dtype"] = None if usual else dtype
    allowed = {name: value for name, value in wanted.items() if space.allows(name, value)}
    if allowed and not isinstance(result := _fitted(space, fields | allowed, layer.preferred), Objection):
        return result
    return _fitted(space, fields, allowed | layer.preferred)


def _changes(space: Space, layer: Layer, case: Fields) -> list[str]:
    usual = (case.get("dtype", layer.dtype), layer.dtype)
    types = {t: (case[f"{t}_dtype"] or usual[0], own) for t, own in _tensor_types(space, layer, case).items()}
    shown = {"": usual} if not types or usual in types.values() else {}
    shown |= {f"{tensor} ": pair for tensor, pair in types.items() if pair != usual}
    changes = [f"{tensor}{ours} for {theirs}" for tensor, (ours, theirs) in shown.items() if ours != theirs]
    best = layer.fused[0] if layer.fused else {}
    changes += [f"{name} not fused" for name in ("bias", "activation") if best.get(name) and not case[name]]
    return changes + [f"{n}={case[n]!r} for {own!r}" for n, own in layer.adaptable.items() if case[n] != own]


def _in_form(space: Space, layer: Layer, fields: Fields, form: Form) -> Match | Objection:
    result, changes = _adapted(space, layer, fields | form.fields), form.changes
    if result == Objection(0, TOO_LARGE) and fields.get("batch", 1) > 1 and space.allows("batch", 1):
        changes += (f"batch 1 for {fields['batch']}, to fit the size cap",)
        # With one item there is nothing to share, and no batch to fold into another axis.
        single = {name: 1 for name in ("batch", "share_b") if name in fields}
        result = _adapted(space, layer, fields | ({} if "batch" in form.fields else form.fields) | single)
    if isinstance(result, Objection):
        return result
    return Match(result, (*_changes(space, layer, result), *changes))


def _in_layout(space: Space, layer: Layer, layout: str | None) -> Match | Objection:
    objections, integer = list[Objection](), layer.dtype in INTEGER_RANGES
    dtypes = sorted(
        _values(space, "dtype"), key=lambda d: (d != layer.dtype, (d in INTEGER_RANGES) != integer)
    )
    for dtype, ending in itertools.product(dtypes, [*layer.fused, layer.unfused]):
        own = {name: value for name, value in (("layout", layout), ("dtype", dtype)) if value}
        latest = []
        for form in layer.forms:
            if isinstance(result := _in_form(space, layer, own | layer.fields | ending, form), Match):
                return result
            latest.append(result)
        objections = latest + objections
    # Of equals, the first is now the node alone in its best form, whose objection is the one that must be met.
    return min(objections, key=lambda objection: objection.distance)


def match(space: Space, layer: Layer) -> list[Match] | Objection:
    """A case for each layout in which a target of the layer's operator takes it."""
    results = [_in_layout(space, layer, layout) for layout in _values(space, "layout")]
    matches = [result for result in results if isinstance(result, Match)]
    return matches or min(result for result in results if isinstance(result, Objection))
