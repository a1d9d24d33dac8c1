"""Lets NumPy's own functions work on a Bounded, and refuses whatever would lose its bound."""

from typing import Any, NoReturn

import numpy as np

from .errors import UsageError

_OPERATORS = {
    "add": "__add__",
    "subtract": "__sub__",
    "multiply": "__mul__",
    "divide": "__truediv__",
    "negative": "__neg__",
    "absolute": "__abs__",
    "reciprocal": "_reciprocal",
    "power": "__pow__",
    "matmul": "__matmul__",
}
_MOVES = (
    *(np.reshape, np.transpose, np.swapaxes, np.moveaxis, np.expand_dims, np.squeeze, np.broadcast_to),
    *(np.repeat, np.tile, np.roll, np.flip, np.take, np.take_along_axis),
)


def refuse(what: str) -> NoReturn:
    raise UsageError(
        f"Bounded cannot carry an error through {what}. docs/bounded.md lists what it can, and `.value` "
        "is the plain array."
    )


class Dispatching:
    __slots__ = ()

    def __array_ufunc__(self: Any, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if ufunc is np.square and not options:
            return self**2
        name = _OPERATORS.get(ufunc.__name__, ufunc.__name__)
        if method != "__call__" or options or not hasattr(self, name):
            refuse(f"np.{ufunc.__name__}" if not options else "`out=`, or `+=` on a plain array")
        return getattr(type(self)(operands[0], self.numerics), name)(*operands[1:])

    def __array_function__(self: Any, function: Any, types: object, operands: Any, options: Any) -> Any:
        if function is np.where:
            return self._gathered(lambda parts: np.where(operands[0], *parts), operands[1:])
        if function in (np.concatenate, np.stack):
            return self._gathered(lambda parts: function(parts, *operands[1:], **options), operands[0])
        if function in _MOVES:
            return self._moved(lambda array: function(array, *operands[1:], **options))
        if function not in (np.sum, np.mean, np.var, np.max, np.min, np.clip):
            refuse(f"np.{function.__name__}")
        return getattr(type(self)(operands[0], self.numerics), function.__name__)(*operands[1:], **options)

    def __array__(self, *arguments: object, **options: object) -> NoReturn:
        refuse("a conversion to a plain array")

    def __lt__(self, other: object) -> NoReturn:
        refuse("a comparison, which a kernel may decide either way")

    __le__ = __gt__ = __ge__ = __eq__ = __ne__ = __lt__

    def __bool__(self) -> NoReturn:
        refuse("a truth test")
