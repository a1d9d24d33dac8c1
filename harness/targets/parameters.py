"""Tells a launcher's own parameters from those that pytest fills, and binds the latter."""

import dataclasses
import inspect
from collections.abc import Callable, Collection, Mapping
from inspect import Parameter
from typing import Any

from .target import Target

# The first parameter of a launcher that is written as a method.
RECEIVERS = ("self", "cls")


def _parameters(function: Callable[..., Any]) -> list[Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:  # a function written in C may have no signature
        return []


def _positional(parameters: list[Parameter]) -> list[str]:
    return [each.name for each in parameters if each.kind <= Parameter.POSITIONAL_OR_KEYWORD]


def receiver(target: Target) -> str | None:
    first = _positional(_parameters(target.function))[:1]
    return first[0] if first and first[0] in RECEIVERS and target.origin.within else None


def _tensors(target: Target) -> tuple[list[str], list[str]]:
    """The names of all tensors that the launcher may be given, and of those that it always is."""
    try:
        case = target.space.settle({})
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
    # The first case of a user's operator takes a survey, which a launcher with nothing to spare can go without.
    inputs = len(_positional(_parameters(target.operator.reference))[2:])
    if not parametrised and len(required.intersection(positional)) <= 2 + inputs + (
        target.tensors != "numpy"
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

    def launch(*given: Any) -> Any:
        __tracebackhide__ = True
        arguments, keywords = list(given), dict(values)
        for place, each in enumerate(positional):
            if each in keywords and place <= len(arguments):
                arguments.insert(place, keywords.pop(each))
        return target.function(*arguments, **keywords)

    vars(launch)["__signature__"] = inspect.Signature(
        [each for each in parameters if each.name not in values]
    )
    return dataclasses.replace(target, name=name, function=launch)
