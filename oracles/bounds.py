"""Error bounds, derived from what OpenCL allows a correct kernel. docs/bounds.md has the derivations."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from .caching import cached
from .dtypes import FLOATS, Array
from .errors import UsageError
from .magnitudes import Trace

# The OpenCL specification's limits, in ULP: (full profile float, embedded float, half).
DIVISION_ULPS = (2.5, 3.0, 1.0)
SQRT_ULPS = (3.0, 4.0, 1.5)
HIDDEN_SIGNS = (
    "sum_of_products cannot bound this function: its terms have both signs after their values were copied into "
    "a plain array. Subtract before copying, or make that array with np.zeros_like(x, shape=...) from an input x."
)


@dataclass(frozen=True, kw_only=True)
class Numerics:
    """How a target computes, as far as its error bound depends on it.

    accumulator: "f32" or "f16". By default, the type of the tensors.
    winograd: the output tile's side, if convolution uses Winograd's algorithm.
    winograd_points: its finite interpolation points, as in "0 1 -1 1/2 -1/2", if not the usual ones.
    toward_zero: float arithmetic may round toward zero. Set by the harness on embedded-profile devices.
    storage: the output's type. Set by the harness.
    stores_toward_zero: an f16 output may be rounded toward zero. Set by the harness for an image.
    """

    accumulator: str | None = None
    winograd: int | None = None
    winograd_points: str = ""
    toward_zero: bool = False
    storage: str = "f32"
    stores_toward_zero: bool = False

    def __post_init__(self) -> None:
        if self.accumulator not in (None, *FLOATS):
            raise ValueError(f"accumulator must be 'f32' or 'f16', not {self.accumulator!r}")
        if self.winograd is not None and (type(self.winograd) is not int or self.winograd < 2):
            raise ValueError(f"winograd must be the output tile's side, 2 or more, not {self.winograd!r}")

    @cached
    def arithmetic(self) -> str:
        return self.accumulator or (self.storage if self.storage in FLOATS else "f32")

    @cached
    def unit(self) -> float:
        """The relative error of one operation. Half arithmetic is always free to round toward zero."""
        nearest = FLOATS[self.arithmetic].unit
        return 2 * nearest if self.toward_zero or self.arithmetic == "f16" else nearest

    @cached
    def tiny(self) -> float:
        """The absolute error of flushing one denormal result."""
        return FLOATS[self.arithmetic].tiny

    @cached
    def conversions(self) -> int:
        """The roundings that an input takes on its way into the arithmetic: one from f32 to f16."""
        return int(self.storage == "f32" and self.arithmetic == "f16")

    def ulps(self, limits: tuple[float, float, float]) -> float:
        """The relative error of an operation with the given ULP limits."""
        count = limits[2] if self.arithmetic == "f16" else limits[self.toward_zero]
        return 2 * FLOATS[self.arithmetic].unit * count

    def growth(self, roundings: float) -> float:
        """The relative error after this many roundings: (1 + u)^n - 1."""
        return math.expm1(min(roundings * math.log1p(self.unit), 100.0))


@functools.cache
def storing(numerics: Numerics, dtype: str) -> Numerics:
    return dataclasses.replace(numerics, storage=dtype)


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
    return Expected(np.asarray(value, np.float64))


def all_integers(*arrays: Array | None) -> bool:
    """Where there are fractions, the first element is nearly always one."""
    given = (a for a in arrays if a is not None and a.size)
    return not any(a.item(0) % 1 > 0 or np.count_nonzero(np.rint(a) != a) for a in given)


def denormals(array: Array, numerics: Numerics) -> Array | None:
    """The magnitudes of the elements that a device may flush to zero, or None if there are none."""
    magnitude = np.abs(array)
    tiny = max(numerics.tiny, FLOATS.get(numerics.storage, FLOATS["f32"]).tiny)
    if not magnitude.size or magnitude.item(magnitude.argmin()) >= tiny:
        return None
    small = magnitude < tiny
    return np.where(small, magnitude, 0.0) if np.count_nonzero(magnitude[small]) else None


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
    """Add the rounding from the accumulator to an f16 output."""
    if numerics.storage != "f16" or numerics.arithmetic == "f16":
        return Expected(value, bound)
    half = FLOATS["f16"]
    reach = np.abs(value) + bound
    # Half a unit in the last place of the largest value that the accumulator may hold.
    truncates = numerics.toward_zero or numerics.stores_toward_zero
    rounding = np.ldexp(half.unit * (2 if truncates else 1), np.frexp(reach)[1] - 1)
    flushing = half.tiny * ((np.abs(value) - bound < half.tiny) & (reach > 0))
    representable = (bound == 0) & (value.astype(np.float16) == value) & (flushing == 0)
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
    trace, magnitudes = Trace(kind, numerics.unit, numerics.ulps(DIVISION_ULPS)), [np.abs(x) for x in inputs]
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
