"""Error bounds, derived from what OpenCL allows a correct kernel. docs/bounds.md has the derivations."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from .accuracy import relative_error
from .dtypes import DTYPES, FLOATS, Array
from .errors import UsageError
from .magnitudes import Trace
from .numerics import Numerics

HIDDEN_SIGNS = (
    "sum_of_products cannot bound this function: its terms have both signs after their values were copied into "
    "a plain array. Subtract before copying, or make that array with np.zeros_like(x, shape=...) from an input x."
)


@dataclass(frozen=True)
class Expected:
    """One output's float64 value, and how far each element may lie from it.

    A finite value with an infinite bound is unspecified. Where several answers are right, `accepts`
    maps the kernel's output to a mask of the right elements, and `value` holds one right answer.
    """

    value: Array
    bound: Array | float = 0.0
    accepts: Callable[[Array], Array] | None = None

    def transposed(self, axes: Sequence[int]) -> "Expected":
        bound = self.bound.transpose(axes) if isinstance(self.bound, np.ndarray) else self.bound
        if (accepts := self.accepts) is None:
            return Expected(self.value.transpose(axes), bound)
        back = np.argsort(axes)
        return Expected(
            self.value.transpose(axes), bound, lambda got: accepts(got.transpose(back)).transpose(axes)
        )


def exact(value: Array) -> Expected:
    """For operators that only move or select elements."""
    value = np.asarray(value)
    # float64 cannot tell such integers from their neighbours.
    wide = value.dtype == np.int64 and not -(2**53) < value.min(initial=0) <= value.max(initial=0) < 2**53
    return Expected(np.asarray(value, np.float64), accepts=value.__eq__ if wide else None)


def all_integers(*arrays: Array | None) -> bool:
    """Where there are fractions, the first element is nearly always one."""
    given = (a for a in arrays if a is not None and a.size)
    return not any(a.item(0) % 1 > 0 or np.count_nonzero(np.rint(a) != a) for a in given)


def denormals(array: Array, numerics: Numerics) -> Array | None:
    """The magnitudes of the elements that a device may flush to zero, or None if there are none."""
    return below(np.abs(array), max(numerics.tiny, FLOATS.get(numerics.storage, FLOATS["f32"]).tiny))


def below(magnitude: Array, tiny: float) -> Array | None:
    if not magnitude.size or magnitude.item(magnitude.argmin()) >= tiny:
        return None
    small = (magnitude < tiny) & (magnitude > 0)
    return np.where(small, magnitude, 0.0) if small.any() else None


def finite_only(value: Array, bound: Array) -> tuple[Array, Array]:
    """Leave the elements that NaN or infinity reached unspecified."""
    finite = np.isfinite(value) & np.isfinite(bound)
    return np.where(finite, value, 0.0), np.where(finite, bound, np.inf)


def sum_bound(
    magnitude: Array, terms: float, numerics: Numerics, *, integers: bool = False, gain: float = 1
) -> Array:
    """The error of adding `terms` rounded products, whose magnitudes sum to `magnitude`, in any order.

    `gain` is how far a later factor may enlarge the error of a flush.
    """
    bound: Array = numerics.growth(terms) * magnitude + 2 * terms * gain * numerics.tiny * (magnitude > 0)
    if integers:
        bound *= magnitude > FLOATS[numerics.arithmetic].exact_up_to
    return bound


def stored(value: Array, bound: Array | float, numerics: Numerics) -> Expected:
    """Add the rounding from the accumulator to an f16 or bf16 output."""
    if numerics.storage not in ("f16", "bf16") or numerics.arithmetic == numerics.storage:
        return Expected(value, bound)
    half = FLOATS[numerics.storage]
    reach = np.abs(value) + bound
    # Half a unit in the last place of the largest value that the accumulator may hold.
    truncates = numerics.toward_zero or numerics.stores_toward_zero
    rounding = np.ldexp(half.unit * (2 if truncates else 1), np.frexp(reach)[1] - 1)
    flushing = half.tiny * ((np.abs(value) - bound < half.tiny) & (reach > 0))
    representable = (bound == 0) & (value.astype(DTYPES[numerics.storage]) == value) & (flushing == 0)
    return Expected(value, np.where(representable, 0.0, bound + np.maximum(rounding, flushing)))


@np.errstate(invalid="ignore", over="ignore")
def sum_of_products(
    function: Callable[..., Array], *inputs: Array, terms: int, numerics: Numerics
) -> Expected:
    """Evaluate and bound a `function` whose every output adds up to `terms` products of input elements.

    `function` may add, subtract and multiply elements and constants, and divide by constants. Each input may
    appear at most once in a product. It is called again on magnitudes. Where no step can round, the bound is zero.
    """
    inputs = tuple(np.asarray(x, np.float64) for x in inputs)
    value, kind = np.asarray(function(*inputs), np.float64), FLOATS[numerics.arithmetic]
    trace, magnitudes = (
        Trace(kind, numerics.unit, relative_error("divide", numerics)),
        [np.abs(x) for x in inputs],
    )
    magnitude = trace.magnitude(function, magnitudes)
    if trace.lost:
        if (np.abs(value) > magnitude * (1 + 1e-6)).any():
            raise UsageError(HIDDEN_SIGNS)
        trace.probe(function, [x.shape for x in inputs], terms)
    constants = trace.constants
    roundings = terms + max(len(inputs) - 2, 0) + len(inputs) * numerics.conversions + constants.roundings
    # What a small factor has flushed may then be multiplied by the other inputs.
    later = (
        math.prod(m.max(initial=1, where=m < np.inf) for m in magnitudes)
        if constants.shrinks and len(inputs) > 1
        else 1
    )
    bound = sum_bound(magnitude, roundings, numerics, gain=constants.gain * later)
    if 2.0**-constants.bits >= kind.tiny and all_integers(*inputs):
        bound = bound * (magnitude > kind.exact_up_to / 2**constants.bits)
    flushable = [denormals(x, numerics) for x in inputs]
    if any(small is not None for small in flushable):
        kept = [m if small is None else m - small for m, small in zip(magnitudes, flushable, strict=True)]
        bound = bound + np.abs(magnitude - trace.magnitude(function, kept))
    if not magnitude.max(initial=0) < kind.largest / 2:
        # In some order, a correct kernel may overflow.
        bound = np.where(magnitude + bound > kind.largest, np.inf, bound)
    return stored(value, bound, numerics)
