"""The rules by which errors pass through sums and products.

A kernel may add a sum's terms in any order, and apply a factor to the terms or to their total. So a sum stays open,
with the magnitude and the number of its terms, until something needs its value. docs/bounds.md has the derivation.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .blocks import dequantised
from .bounds import all_integers, below
from .dtypes import BLOCK, BLOCK_TYPES, FLOATS, Array, name_of
from .numerics import Numerics

Bilinear = Callable[[Array, Array], Array]


class Sum(NamedTuple):
    """magnitude: of all the terms together. carried: the error that they bring, and that of underflow.

    steps: the roundings that one term has taken. grain: a power of two that divides every term, if they are exact.
    """

    value: Array
    magnitude: Array
    carried: Any = 0.0
    terms: int = 1
    steps: float = 0
    grain: float = 0.0

    def moved(self, move: Callable[[Array], Array]) -> "Sum":
        carried = (
            move(np.broadcast_to(self.carried, self.value.shape)) if np.ndim(self.carried) else self.carried
        )
        return Sum(move(self.value), move(self.magnitude), carried, *self[3:])


def _none(carried: Any) -> bool:
    return type(carried) is float and not carried


def _checked(total: Sum, numerics: Numerics) -> Sum:
    """In some order, a correct kernel may overflow."""
    largest = FLOATS[numerics.arithmetic].largest
    if not total.value.size or total.magnitude.item(total.magnitude.argmax()) < largest / 2:
        return total
    beyond = (total.magnitude + bound_of(total, numerics) > largest) & np.isfinite(total.value)
    return (
        total._replace(carried=np.where(beyond, np.inf, total.carried), grain=0.0) if beyond.any() else total
    )


def given(values: Array, numerics: Numerics) -> Sum:
    """Numbers as a kernel reads them: rounded if its arithmetic is narrower, and flushed if they are denormal."""
    if name_of(values.dtype) in BLOCK_TYPES:
        (value, magnitude), steps, scales = dequantised(values), 2, values["d"].astype(np.float64)
        flushed = below(np.abs(scales), FLOATS["f16"].tiny)
        carried: Any = 0.0 if flushed is None else magnitude * np.repeat(flushed > 0, BLOCK, -1)
        return _checked(Sum(value, magnitude, carried, 1, steps, float(all_integers(scales))), numerics)
    value, kind = values.astype(np.float64, copy=False), FLOATS.get(name_of(values.dtype))
    magnitude, arithmetic = np.abs(value), FLOATS[numerics.arithmetic]
    steps = not kind or kind.unit < arithmetic.unit
    if all_integers(value):
        return _checked(Sum(value, magnitude, 0.0, 1, steps, 1.0), numerics)
    small = below(magnitude, max(arithmetic.tiny, kind.tiny if kind else 0))
    return _checked(Sum(value, magnitude, 0.0 if small is None else small, 1, steps), numerics)


@functools.lru_cache(256)
def constant(number: float, numerics: Numerics) -> Sum:
    total, kind = given(np.array(number), numerics), FLOATS[numerics.arithmetic]
    if not kind.tiny <= abs(number) <= kind.largest:
        return total
    numerator, denominator = number.as_integer_ratio()
    grain = (numerator & -numerator) / denominator
    fits = grain >= kind.tiny and abs(number) <= grain * kind.exact_up_to
    return total._replace(steps=0, grain=min(grain, 1.0)) if fits else total


def _carried(total: Sum) -> Any:
    """A plain number is only the floor for underflow, which a sum of exact zeros does not have."""
    carried, magnitude = total.carried, total.magnitude
    if type(carried) is float and carried and magnitude.size and not magnitude.item(magnitude.argmin()):
        return carried * (magnitude > 0)
    return carried


def bound_of(total: Sum, numerics: Numerics) -> Any:
    """An array that broadcasts to the value's shape, or one number."""
    if not (roundings := total.terms - 1 + total.steps):
        return _carried(total)
    growth = numerics.growth(roundings)
    bound = total.magnitude * growth
    if total.grain:
        inexact = total.magnitude > total.grain * FLOATS[numerics.arithmetic].exact_up_to
        return np.where(inexact, bound, 0.0) if inexact.any() else 0.0
    bound += _carried(total) * (1 + growth)
    return bound


def closed(total: Sum, numerics: Numerics) -> Sum:
    """As one term, which later steps cannot get inside."""
    if total.terms == 1:
        return total
    bound = bound_of(total, numerics)
    return Sum(total.value, np.abs(total.value), bound, grain=total.grain * _none(bound))


def computed(value: Array, bound: Any, numerics: Numerics) -> Sum:
    return _checked(Sum(value, np.abs(value), bound), numerics)


def _grain(grain: float, numerics: Numerics) -> float:
    return grain if grain >= numerics.tiny else 0.0


def added(a: Sum, b: Sum, numerics: Numerics) -> Sum:
    value = a.value + b.value
    # A sum that serves many results is finished before any of them begins.
    a, b = (each if each.value.size == value.size else closed(each, numerics) for each in (a, b))
    grain = min(a.grain, b.grain)
    carried = 0.0 if grain else a.carried + b.carried + numerics.tiny
    magnitude = a.magnitude + b.magnitude
    return _checked(Sum(value, magnitude, carried, a.terms + b.terms, max(a.steps, b.steps), grain), numerics)


def summed(a: Sum, add: Callable[[Array], Array], numerics: Numerics) -> Sum:
    value = add(a.value)
    count = max(a.value.size // max(value.size, 1), 1)
    carried = add(np.broadcast_to(a.carried, a.value.shape)) if np.ndim(a.carried) else a.carried * count
    carried = 0.0 if a.grain else carried + count * numerics.tiny
    return _checked(Sum(value, add(a.magnitude), carried, a.terms * count, a.steps, a.grain), numerics)


def _products(function: Bilinear, a: Sum, b: Sum, terms: int, numerics: Numerics) -> Sum:
    grain = _grain(a.grain * b.grain, numerics)
    carried: Any = 0.0 if grain else (2 * terms - 1) * numerics.tiny
    if not _none(a.carried):
        reach = b.magnitude if _none(b.carried) else b.magnitude + b.carried
        carried = carried + function(np.broadcast_to(a.carried, a.value.shape), reach)
    if not _none(b.carried):
        carried = carried + function(a.magnitude, np.broadcast_to(b.carried, b.value.shape))
    value, magnitude = function(a.value, b.value), function(a.magnitude, b.magnitude)
    return _checked(Sum(value, magnitude, carried, terms, a.steps + b.steps + 1, grain), numerics)


def multiplied(a: Sum, b: Sum, numerics: Numerics) -> Sum:
    """A factor may be applied to each term of a sum. Two sums are never multiplied out."""
    if a.terms > 1 and b.terms > 1:
        a, b = closed(a, numerics), closed(b, numerics)
    whole, factor = (a, b) if a.terms > 1 else (b, a)
    if whole.terms == 1 or _none(factor.carried):
        return _products(np.multiply, a, b, whole.terms, numerics)
    # Every term meets the same wrong factor, so that error cancels as the terms do.
    product = _products(
        np.multiply, whole._replace(magnitude=np.abs(whole.value)), factor, whole.terms, numerics
    )
    return _checked(
        product._replace(magnitude=whole.magnitude * (factor.magnitude + factor.carried)), numerics
    )


def contracted(function: Bilinear, a: Sum, b: Sum, terms: int, numerics: Numerics) -> Sum:
    return _products(function, closed(a, numerics), closed(b, numerics), max(terms, 1), numerics)
