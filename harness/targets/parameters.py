"""Tells which of a launcher's parameters take tensors, which pytest fills, and which are the launcher's own."""

import dataclasses
import inspect
from collections.abc import Callable, Collection, Mapping
from functools import partial
from inspect import Parameter
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from ..oracles import Case
from ..strategies import UsageError
from .target import Target

# The first parameter of a launcher that is written as a method.
RECEIVERS = ("self", "cls")
# A name this short that starts as a tensor's does is taken for that tensor's: `b` for `bias`, `idx` for `indices`.
LONGEST_ABBREVIATION = 3
# `indices_out` is the tensor `indices`, and `indices_scale` is not.
TENSOR_SUFFIXES = ("_in", "_out", "_buf", "_buffer", "_ptr", "_tensor")


class _Route(NamedTuple):
    """How many tensors go by place, and which go by name. `guesses` tells of any whose parameter is in doubt."""

    placed: int
    named: list[str]
    guesses: list[str]


# By each tensor's name, and whether it is on.
_routes: WeakKeyDictionary[Target, dict[tuple[tuple[str, bool], ...], _Route]] = WeakKeyDictionary()


def _parameters(function: Callable[..., Any]) -> list[Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:  # a function written in C may have no signature
        return []


def _positional(parameters: list[Parameter]) -> list[str]:
    return [each.name for each in parameters if each.kind <= Parameter.POSITIONAL_OR_KEYWORD]


def route_of(target: Target, case: Case, tensors: Mapping[str, Any]) -> _Route:
    offered = tuple([(name, tensor is not None) for name, tensor in tensors.items()])
    routes = _routes.get(target) or _routes.setdefault(target, {})
    if offered not in routes:
        routes[offered] = _route(target, case, dict(offered))
    return routes[offered]


def call_of(target: Target, device: object, case: Case, tensors: Mapping[str, Any]) -> Callable[[], Any]:
    """The launcher with its arguments. A tensor that is off is None."""
    placed, named, _ = route_of(target, case, tensors)
    keywords = {name: tensors[name] for name in named}
    return partial(target.function, device, case, *list(tensors.values())[:placed], **keywords)


def _off_by_default(case: Case) -> set[str]:
    fields = dataclasses.fields(case)
    defaults = {f.name: f.default for f in fields if f.init and f.default is not dataclasses.MISSING}
    try:
        plain = dataclasses.replace(case, **defaults)
        return {name for name, spec in (*plain.inputs().items(), *plain.outputs().items()) if spec is None}
    except Exception:  # a user's defaults need not make a valid case
        return set()


def _stands_for(parameter: Parameter, tensor: str, parameters: list[Parameter]) -> bool:
    name = parameter.name.strip("_")
    alike = name.endswith(f"_{tensor}") or name in (tensor + suffix for suffix in TENSOR_SUFFIXES)
    alike |= len(name) <= LONGEST_ABBREVIATION and name[:1] == tensor[:1]
    alike &= all(each.name != tensor for each in parameters)
    return parameter.default is Parameter.empty or name == tensor or (parameter.default is None and alike)


def _route(target: Target, case: Case, on: Mapping[str, bool]) -> _Route:
    """Tensors go by place, up to a parameter that has a default and is not named for the optional tensor there."""
    if not (parameters := _parameters(target.function)):
        return _Route(len(on), [], [])
    places = [each for each in parameters if each.kind <= Parameter.POSITIONAL_OR_KEYWORD][2:]
    names, optional = list(on), _off_by_default(case) | {name for name in on if not on[name]}
    placed = len(names) if any(each.kind is Parameter.VAR_POSITIONAL for each in parameters) else len(places)
    guessed: list[str] = []
    for at, (parameter, name) in enumerate(zip(places, names, strict=False)):
        foreign = name in optional and not _stands_for(parameter, name, parameters)
        # Whatever its name, `argmax=None` is how a launcher takes a tensor that has nowhere else to go.
        if foreign and on[name] and parameter.default is None and all(p.name != name for p in parameters):
            guessed.append(f"The launcher's parameter {parameter.name!r} was given the tensor {name!r}.")
            continue
        if foreign and optional.issuperset(names[at:]):
            placed = at
            break
        # A launcher that leaves out an optional tensor would get each later one in the wrong place.
        spare = places[len(names) - 1 :] and places[len(names) - 1].default is not Parameter.empty
        skipped = name in optional and parameter.name in names[at + 1 :] and spare
        if skipped or (foreign and parameter.default is not None):
            raise _misfit(target, names, f"has {parameter.name!r} in the place of {name!r}")
    taken = {each.name for each in places[:placed]}
    free = {each.name for each in parameters if each.kind is not Parameter.POSITIONAL_ONLY} - taken
    if missing := [name for name in names[placed:] if on[name] and name not in free]:
        raise _misfit(target, names, f"has no parameter for the tensor {missing[0]!r}")
    return _Route(placed, [name for name in names[placed:] if name in free], guessed)


def _misfit(target: Target, names: list[str], problem: str) -> UsageError:
    return UsageError(
        f"The launcher of target {target.name!r} {problem}. It must take (device, case, {', '.join(names)}). "
        "A parameter whose default is not None gets an optional tensor only if it has that tensor's name."
    )


def receiver(target: Target) -> str | None:
    first = _positional(_parameters(target.function))[:1]
    return first[0] if first and first[0] in RECEIVERS and target.origin.within else None


def _tensors(target: Target) -> tuple[list[str], list[str]]:
    """The names of all tensors that the launcher may be given, and of those that it always is."""
    try:
        space = target.space
        case: Any = space.repair({name: domain.floor for name, domain in space.domains.items()})
        specs = dict(case.inputs()) if target.tensors == "numpy" else {**case.inputs(), **case.outputs()}
    except Exception:  # the search reports what is wrong with the operator
        return [], []
    always = list(specs)
    while target.tensors != "numpy" and always and specs[always[-1]] is None:
        always.pop()
    return list(specs), always


def extras(target: Target, parametrised: Collection[str] = ()) -> list[str]:
    """The parameters that may be pytest's to fill. Any that no fixture or mark answers stay the launcher's.

    A fixture named `device` or `weights` must not displace the argument that kerneldiff passes in that place.
    """
    parameters = _parameters(target.function)[bool(receiver(target)) :]
    positional = _positional(parameters)
    required = {each.name for each in parameters if each.default is Parameter.empty}
    wanted = required | set(parametrised)
    keywords = [each.name for each in parameters if each.kind is Parameter.KEYWORD_ONLY]
    # The first case of a user's operator takes time to make, which a launcher with nothing to spare can go without.
    inputs = _positional(_parameters(target.operator.reference))[2:]
    if not parametrised and len(required.intersection(positional)) <= 2 + len(inputs) + (
        target.tensors != "numpy" and "dst" not in inputs
    ):
        return [name for name in keywords if name in wanted]
    tensors, always = _tensors(target)
    ours = {"device", "case", *tensors}
    others = [name for name in positional if name in ours or name not in parametrised]
    by_place = others[: 2 if set(always) <= set(others) else 2 + len(always)]
    names = [name for name in positional if name not in by_place] + keywords
    if any(each.kind is Parameter.VAR_KEYWORD for each in parameters):
        names += [name for name in parametrised if name not in (*positional, *keywords)]
    return [name for name in names if name in wanted and name not in ours]


def bound(target: Target, name: str, values: Mapping[str, Any]) -> Target:
    """The target under another name, with a launcher that takes only the parameters that `values` leaves."""
    if not values:
        return dataclasses.replace(target, name=name)
    parameters = _parameters(target.function)
    positional = _positional(parameters)

    def launch(*given: Any, **named: Any) -> Any:
        __tracebackhide__ = True
        arguments, keywords = list(given), {**values, **named}
        for place, each in enumerate(positional):
            if each in keywords and place <= len(arguments):
                arguments.insert(place, keywords.pop(each))
        return target.function(*arguments, **keywords)

    vars(launch)["__wrapped__"] = target.function
    vars(launch)["__signature__"] = inspect.Signature(
        [each for each in parameters if each.name not in values]
    )
    return dataclasses.replace(target, name=name, function=launch)
