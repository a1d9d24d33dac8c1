"""Evaluates a user's sum of products with every term positive, and notes what its constants add to the error."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .dtypes import Array, FloatFormat

# Functions other than ufuncs whose array arguments are multiplied with one another.
_PRODUCTS = {np.convolve, np.correlate, np.dot, np.einsum, np.inner, np.kron, np.outer, np.tensordot, np.vdot}
_UNSIGNED: dict[np.ufunc, np.ufunc] = {np.subtract: np.add, np.negative: np.positive}


@dataclass(frozen=True)
class Constants:
    """What the constants in one term do to it, at worst.

    roundings: how many they add. bits: on integer inputs, every partial result is a multiple of 2^-bits.
    gain: how far they can enlarge the error of an earlier flush. shrinks: whether one is below 1.
    """

    roundings: float = 0
    bits: float = 0
    gain: float = 1
    shrinks: bool = False

    def __mul__(self, other: "Constants") -> "Constants":
        roundings, bits = self.roundings + other.roundings, self.bits + other.bits
        return Constants(roundings, bits, self.gain * other.gain, self.shrinks or other.shrinks)

    def __or__(self, other: "Constants") -> "Constants":
        return self if other is NONE else Constants(*map(max, vars(self).values(), vars(other).values()))


NONE = Constants()


def _fraction_bits(values: Array) -> int:
    """How many binary digits the longest of them has after the point."""
    fractions, exponents = np.frexp(values[values != np.rint(values)])
    digits = np.ldexp(np.nan_to_num(fractions), 53).astype(np.int64)
    return int((54 - exponents - np.frexp(digits & -digits)[1]).max(initial=0))


class Trace:
    """`unit` is the relative error of one operation in the format `kind`, and `division` that of a division."""

    def __init__(self, kind: FloatFormat, unit: float, division: float):
        self._kind, self._unit, self._division = kind, unit, division / unit
        self.constants = NONE
        # Whether values passed through plain arrays, where the trace cannot see what is done to them.
        self.lost = False

    def constant(self, value: Array, operation: np.ufunc) -> Constants:
        """What it costs to add, to multiply by or to divide by these magnitudes."""
        self.lost |= value.ndim > 0
        if not (value := value[(value != 0) & np.isfinite(value)]).size:
            return NONE
        fractions = np.frexp(value)[0]
        # The kernel holds the constant in its own type, where a denormal one may be zero.
        held = (
            1 / self._unit if value.min() < self._kind.tiny else bool((fractions / self._kind.unit % 1).any())
        )
        if operation is np.add:
            return Constants(1 + held, _fraction_bits(value))
        rounds = bool((fractions != 0.5).any())
        if operation is np.divide:
            value, held = 1 / value, held + rounds * self._division
        return Constants(rounds + held, _fraction_bits(value), max(value.max(), 1), value.min() < 1)

    def follow(self, value: Any, constants: Constants) -> "_Traced":
        traced = np.asarray(value).view(_Traced)
        traced.tracer, traced.constants = self, constants
        self.constants |= constants
        return traced

    def unwrap(self, operands: Sequence[Any], operation: np.ufunc) -> tuple[list[Any], Constants]:
        """Plain arrays with no sign, and the constants in the result of the operation."""
        plain, carried, added = [], NONE, NONE
        for operand in operands:
            if isinstance(operand, _Traced):
                plain.append(operand.view(np.ndarray))
                if operand.constants is not NONE:
                    carried = (
                        carried | operand.constants if operation is np.add else carried * operand.constants
                    )
            else:
                plain.append(np.abs(np.asarray(operand, np.float64)))
                added = added * self.constant(plain[-1], operation)
        if added is NONE:
            return plain, carried
        if operation is np.add:
            return plain, (carried * Constants(added.roundings)) | added
        return plain, carried * added

    def _call(self, function: Callable[..., Array], inputs: Sequence[Array]) -> Array:
        result = function(*(self.follow(each, NONE) for each in inputs))
        self.lost |= not isinstance(result, _Traced)
        return np.asarray(result, np.float64)

    def magnitude(self, function: Callable[..., Array], inputs: Sequence[Array]) -> Array:
        """For each output, the sum of its terms' magnitudes. `inputs` have no sign."""
        result = self._call(function, inputs)
        if not self.lost:
            return result
        offset = self._call(function, [np.zeros(each.shape) for each in inputs])
        return np.asarray(np.abs(result - offset) + np.abs(offset))

    def probe(self, function: Callable[..., Array], shapes: Sequence[tuple[int, ...]], terms: int) -> None:
        """Look for constants that were applied out of sight. A plain sum counts its terms when given ones."""
        offset = self._call(function, [np.zeros(shape) for shape in shapes])
        counts = np.abs(self._call(function, [np.ones(shape) for shape in shapes]) - offset)
        # An average of ones is whole too, so its first element must differ.
        uneven = [1.0 + (np.arange(math.prod(shape)) == 0).reshape(shape) for shape in shapes]
        bits = max(map(_fraction_bits, (offset, counts, self._call(function, uneven))))
        if bits or offset.any() or counts.max(initial=0) > terms:
            # At most a factor, a divisor and an offset, each of which the kernel holds rounded.
            self.constants *= Constants(6 + self._division, bits, counts.max(initial=1), bits > 0)


class _Traced(np.ndarray[Any, Any]):
    tracer: Trace
    constants: Constants

    def __array_finalize__(self, source: Any) -> None:
        if type(source) is _Traced:
            self.tracer, self.constants = source.tracer, source.constants

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        ufunc, trace = _UNSIGNED.get(ufunc, ufunc), self.tracer
        if out := options.get("out"):
            options["out"] = tuple(map(np.asarray, out))
            trace.lost |= type(out[0]) is not _Traced
        if method != "__call__":
            # A reduction's further operands are indices.
            plain = [np.asarray(each) if type(each) is _Traced else each for each in operands]
            result, trace.lost = getattr(ufunc, method)(*plain, **options), trace.lost or method != "reduce"
            return result if result is None else trace.follow(result, self.constants)
        if out and operands[0] is out[0] and type(out[0]) is not _Traced:
            # A plain accumulator holds earlier terms, and is no constant.
            operands = (trace.follow(out[0], NONE), *operands[1:])
        plain, constants = trace.unwrap(operands, ufunc)
        if out and type(out[0]) is _Traced:
            out[0].constants = constants
        return trace.follow(ufunc(*plain, **options), constants)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if function not in _PRODUCTS:
            result = super().__array_function__(function, types, arguments, options)
            if type(result) is not np.ndarray or result.dtype.kind != "f":
                return result
            self.tracer.lost = True
            return self.tracer.follow(result, self.tracer.constants)
        # Besides its operands, einsum takes subscripts, and the others may take axes or a mode.
        places: Sequence[int] = (0, 1)
        if function is np.einsum:
            spelt = isinstance(arguments[0], str)
            places = range(1, len(arguments)) if spelt else range(0, len(arguments) - 1, 2)
        plain, constants = self.tracer.unwrap([arguments[place] for place in places], np.multiply)
        replaced = dict(enumerate(arguments)) | dict(zip(places, plain, strict=True))
        return self.tracer.follow(function(*replaced.values(), **options), constants)

    def dot(self, other: Any, out: Any = None) -> Any:
        """NumPy's own method bypasses both hooks."""
        return np.dot(self, other, out=out)
