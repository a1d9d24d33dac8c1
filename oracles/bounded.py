"""An array that carries the error which a correct kernel may have made in it."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from . import accuracy, sums
from .bounds import Expected, finite_only, stored
from .dispatch import Dispatching, refuse
from .dtypes import Array
from .errors import UsageError
from .numerics import Numerics, storing
from .sums import Sum

Map = Callable[[Array], Array]
Axes = int | tuple[int, ...] | None
Operand: TypeAlias = "Bounded | ArrayLike"

# A kernel may take exp(x - m) as exp2(x * c - m * c), or exp(x - (m + log(total))). Each rounds at the size of x.
LOGIT_ROUNDINGS = 3
# Infinities and NaN are part of the arithmetic here. This decorates; it is never entered as a block.
_quietly = np.errstate(all="ignore")


def _erf(x: Array) -> Array:
    return np.fromiter(map(math.erf, np.ravel(x).data), np.float64, np.size(x)).reshape(np.shape(x))


def _erf_slope(least: Array) -> Array:
    return np.asarray(2 / math.sqrt(math.pi) * np.exp(-(least**2)))


def _rsqrt(x: Array) -> Array:
    return 1 / np.sqrt(x)


class Bounded(Dispatching):
    """A float64 `value`, and the `bound` within which a kernel with these `numerics` must have it.

    Write the formula as for a NumPy array. Numbers and plain arrays may be operands. `bound` gives the values an
    error to start with. Block-quantised weights become their numbers, 32 for each block of the last axis.
    """

    __slots__ = ("_sum", "numerics")

    @_quietly
    def __init__(self, values: ArrayLike, numerics: Numerics, bound: ArrayLike | None = None):
        if not isinstance(numerics, Numerics):
            raise UsageError(f"Bounded needs the reference's numerics after the values, not {numerics!r}.")
        self.numerics = numerics
        self._sum = total = self._operand(values)
        if bound is not None:
            extra = np.broadcast_to(np.asarray(bound, np.float64), total.value.shape)
            self._sum = total._replace(carried=total.carried + extra, grain=0.0)

    def _operand(self, other: object) -> Sum:
        if isinstance(other, Bounded):
            return other._sum
        if isinstance(other, int | float):
            return sums.constant(float(other), self.numerics)
        array = np.asarray(other)
        if array.dtype.kind not in "biufV":
            off = " A tensor that is off is None." * (other is None)
            raise UsageError(f"Bounded computes with real numbers, not with {type(other).__name__}.{off}")
        return sums.given(array, self.numerics)

    def _of(self, total: Sum) -> "Bounded":
        result = object.__new__(Bounded)
        result.numerics, result._sum = self.numerics, total
        return result

    def _computed(self, value: Array, bound: Array) -> "Bounded":
        return self._of(sums.computed(np.asarray(value), np.asarray(bound), self.numerics))

    @property
    def value(self) -> Array:
        return self._sum.value

    @property
    @_quietly
    def bound(self) -> Array:
        """Infinite where a correct kernel may give anything. An infinite value is exact."""
        value, bound = self.value, sums.bound_of(self._sum, self.numerics)
        if np.ndim(bound) and bound.size and not bound.item(bound.argmax()) < np.inf:
            return np.where(np.isinf(value), 0.0, np.where(np.isnan(bound), np.inf, bound))
        return np.broadcast_to(bound, value.shape) if np.shape(bound) != value.shape else np.asarray(bound)

    @_quietly
    def expected(self, dtype: str | None = None) -> Expected:
        """The result, stored as `dtype` or in the output's type. What is not finite is left unspecified."""
        value, bound = self.value, self.bound
        if not np.isfinite(value.sum()):
            value, bound = finite_only(value, bound)
        return stored(value, bound, storing(self.numerics, dtype) if dtype else self.numerics)

    def __repr__(self) -> str:
        return f"Bounded({self.value!r}, bound={self.bound!r})"

    # Moving elements

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.shape

    @property
    def ndim(self) -> int:
        return self.value.ndim

    @property
    def size(self) -> int:
        return self.value.size

    def __len__(self) -> int:
        return len(self.value)

    @property
    def T(self) -> "Bounded":
        return self.transpose()

    def moved(self, move: Map) -> "Bounded":
        """Apply a function of plain arrays that only moves, repeats or picks elements, or adds zeros."""
        # No sum, multiple or usual function of these is among them.
        marks = (self.size + math.pi + np.arange(self.size)).reshape(self.shape)
        with np.errstate(all="ignore"):
            if not np.isin(move(marks.copy()), np.append(marks, 0)).all():
                refuse("moved() with a function that computes")
        return self._moved(move)

    def _moved(self, move: Map) -> "Bounded":
        return self._of(self._sum.moved(lambda array: np.asarray(move(array))))

    def __getitem__(self, index: Any) -> "Bounded":
        return self._moved(lambda array: array[index])

    def reshape(self, *shape: Any) -> "Bounded":
        return self._moved(lambda array: array.reshape(*shape))

    def transpose(self, *axes: Any) -> "Bounded":
        return self._moved(lambda array: array.transpose(*axes))

    def swapaxes(self, first: int, second: int) -> "Bounded":
        return self._moved(lambda array: array.swapaxes(first, second))

    def repeat(self, repeats: int, axis: int) -> "Bounded":
        return self if repeats == 1 else self._moved(lambda array: array.repeat(repeats, axis))

    def _gathered(self, gather: Callable[[list[Array]], Array], parts: Sequence[object]) -> "Bounded":
        each = [self._of(self._operand(part)) for part in parts]
        return self._computed(gather([part.value for part in each]), gather([part.bound for part in each]))

    # Sums and products

    def __neg__(self) -> "Bounded":
        return self._of(self._sum._replace(value=-self.value))

    def __abs__(self) -> "Bounded":
        return self._of(self._sum._replace(value=np.abs(self.value)))

    @_quietly
    def __add__(self, other: Operand) -> "Bounded":
        return self._of(sums.added(self._sum, self._operand(other), self.numerics))

    def __sub__(self, other: Operand) -> "Bounded":
        return self + -Bounded(other, self.numerics)

    def __rsub__(self, other: Operand) -> "Bounded":
        return -self + other

    @_quietly
    def __mul__(self, other: Operand) -> "Bounded":
        if isinstance(other, int | float) and other == 1:
            return self
        return self._of(sums.multiplied(self._sum, self._operand(other), self.numerics))

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: Operand) -> "Bounded":
        return self * Bounded(other, self.numerics)._reciprocal()

    def __rtruediv__(self, other: Operand) -> "Bounded":
        return self._reciprocal() * other

    @_quietly
    def _reciprocal(self) -> "Bounded":
        """A quotient is bounded as a product with this, which covers both ways to compute it."""
        size, bound, numerics = np.abs(self.value), self.bound, self.numerics
        value = np.where(size > 0, 1 / self.value, np.nan)
        carried = np.where(size > bound, bound / size / (size - bound), np.inf) + numerics.tiny
        steps = accuracy.relative_error("divide", numerics) / math.log1p(numerics.unit)
        return self._of(sums.computed(value, carried, numerics)._replace(steps=steps))

    def __pow__(self, exponent: float) -> "Bounded":
        if exponent in (0.5, -0.5):
            return self.sqrt() if exponent > 0 else self.rsqrt()
        if exponent == -1:
            return 1 / self
        if exponent not in range(1, 17):
            raise UsageError(
                f"Bounded takes powers of 1 to 16, -1, 0.5 and -0.5, not {exponent!r}. Use exp and log."
            )
        return self if exponent == 1 else self ** (exponent - 1) * self

    @_quietly
    def sum(self, axis: Axes = None, keepdims: bool = False) -> "Bounded":
        def add(array: Array) -> Array:
            return np.asarray(array.sum(axis, keepdims=keepdims))

        return self._of(sums.summed(self._sum, add, self.numerics))

    def mean(self, axis: Axes = None, keepdims: bool = False) -> "Bounded":
        total = self.sum(axis, keepdims)
        return total / (self.value.size // max(total.value.size, 1))

    def var(self, axis: Axes = None, keepdims: bool = False) -> "Bounded":
        """Divided by the number of elements, and computed as `numerics.variance` says."""
        if self.numerics.variance == "one-pass":
            return (self**2).mean(axis, keepdims) - self.mean(axis, keepdims) ** 2
        return ((self - self.mean(axis, keepdims=True)) ** 2).mean(axis, keepdims)

    @_quietly
    def products(self, other: Operand, function: sums.Bilinear, *, terms: int) -> "Bounded":
        """`function(self, other)`, whose every result adds up to `terms` products of an element from each."""
        return self._of(sums.contracted(function, self._sum, self._operand(other), terms, self.numerics))

    def __matmul__(self, other: Operand) -> "Bounded":
        return self.products(other, np.matmul, terms=self.shape[-1])

    def __rmatmul__(self, other: Operand) -> "Bounded":
        return Bounded(other, self.numerics) @ self

    # Choosing

    @_quietly
    def max(self, axis: Axes = None, keepdims: bool = False) -> "Bounded":
        value = self.value.max(axis, keepdims=keepdims)
        return self._computed(value, (self.value + self.bound).max(axis, keepdims=keepdims) - value)

    def min(self, axis: Axes = None, keepdims: bool = False) -> "Bounded":
        return -(-self).max(axis, keepdims)

    @_quietly
    def maximum(self, other: Operand) -> "Bounded":
        second = Bounded(other, self.numerics)
        value = np.maximum(self.value, second.value)
        return self._computed(value, np.maximum(self.value + self.bound, second.value + second.bound) - value)

    def minimum(self, other: Operand) -> "Bounded":
        return -(-self).maximum(-Bounded(other, self.numerics))

    def clip(self, low: "Operand | None", high: "Operand | None") -> "Bounded":
        raised = self if low is None else self.maximum(low)
        return raised if high is None else raised.minimum(high)

    # Functions

    @_quietly
    def _function(self, name: str, function: Map, slope: Map | None = None) -> "Bounded":
        """The ends of an interval map to the ends of the new one, unless `slope` gives the steepest past a magnitude."""
        x, slack = self.value, self.bound
        value, spread = function(x), slack
        if slope:
            spread = slack * slope(np.maximum(np.abs(x) - slack, 0))
        elif slack.any():
            spread = np.maximum(np.abs(function(x + slack) - value), np.abs(function(x - slack) - value))
            spread = np.where(slack < np.inf, spread, np.inf)
            # Only an infinity that is certain may go on to give a finite result, as exp(-inf) does.
            value = np.where(np.isinf(value) & (slack > 0), np.nan, value)
        own = accuracy.error(name, x, slack, np.abs(value) + spread, self.numerics)
        return self._computed(value, spread + own + self.numerics.tiny)

    def sqrt(self) -> "Bounded":
        return self._function("sqrt", np.sqrt)

    def rsqrt(self) -> "Bounded":
        return self._function("rsqrt", _rsqrt)

    def exp(self) -> "Bounded":
        return self._function("exp", np.exp)

    def log(self) -> "Bounded":
        return self._function("log", np.log)

    def expm1(self) -> "Bounded":
        return self._function("expm1", np.expm1)

    def log1p(self) -> "Bounded":
        return self._function("log1p", np.log1p)

    def tanh(self) -> "Bounded":
        return self._function("tanh", np.tanh)

    def erf(self) -> "Bounded":
        return self._function("erf", _erf, _erf_slope)

    def sin(self) -> "Bounded":
        return self._function("sin", np.sin, np.ones_like)

    def cos(self) -> "Bounded":
        return self._function("cos", np.cos, np.ones_like)

    @_quietly
    def _logits(self, axis: int) -> tuple["Bounded", "Bounded"]:
        """Each row less its maximum, and the exponentials. The shift cancels, so its own error does not count."""
        x, numerics, length = self.value, self.numerics, self.shape[axis]
        lowered = x - x.max(axis, keepdims=True)
        slack = self.bound + accuracy.relative_error("log", numerics) * math.log(length)
        shifted = self._computed(lowered, slack + LOGIT_ROUNDINGS * numerics.unit * (np.abs(x) - lowered))
        terms = shifted.exp()
        if numerics.softmax == "online":
            # A term is rescaled whenever a greater one turns up, and the row's total limits how many those are.
            greater = np.fmin(terms.value.sum(axis, keepdims=True) / terms.value, length) - 1
            rescaling = np.expm1(greater * (accuracy.relative_error("exp", numerics) + numerics.unit))
            terms = self._computed(terms.value, terms.bound + (terms.value + terms.bound) * rescaling)
        return shifted, terms

    def softmax(self, axis: int = -1) -> "Bounded":
        """exp(x) / sum(exp(x)), computed as `numerics.softmax` says. A row of nothing but -inf is unspecified."""
        _, terms = self._logits(axis)
        return terms / terms.sum(axis, keepdims=True)

    def log_softmax(self, axis: int = -1) -> "Bounded":
        shifted, terms = self._logits(axis)
        return shifted - terms.sum(axis, keepdims=True).log()
