"""What a case says of each of its tensors."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import RandomState
from numpy.typing import ArrayLike

from .dtypes import BLOCK_TYPES, DTYPES, FLOATS, INTEGER_RANGES, Array
from .errors import UsageError

_NUMBERS, _LETTERS = (int, float, np.integer, np.floating), (str, tuple, list)
Generator = Callable[[RandomState, Array], ArrayLike]


@dataclass(frozen=True, init=False)
class TensorSpec:
    """The shape and type of one tensor, in NumPy order. docs/targets.md has the details.

    `axes` gives each axis a letter. `degree` is 2 for a tensor that is added to products of two others,
    so that its values scale with them. Integer values lie about `zero_point`, most within `spread`.
    Every value lies in `range`, ends included. `generator(rng, values)` is given the values that the tensor
    would have had, and returns those that it has. `along` is the axis that the styles for rows follow.
    """

    shape: tuple[int, ...]
    dtype: str = "f32"
    axes: str = ""
    degree: int = 1
    zero_point: int = 0
    spread: int = 255
    range: tuple[float, float] | None = None
    generator: Generator | None = None
    along: int = -1

    def __init__(
        self,
        shape: Sequence[int],
        dtype: str = "f32",
        axes: str = "",
        degree: int = 1,
        zero_point: int = 0,
        spread: int = 255,
        *,
        range: tuple[float, float] | None = None,
        generator: Generator | None = None,
        along: int = -1,
    ):
        # A search makes a dozen of these for each case, and a frozen dataclass's own way in is slow.
        try:
            shape = tuple(map(operator.index, shape))
        except TypeError:
            raise _wrong("shape", "a tuple of integers, such as (n,)", shape) from None
        if not isinstance(dtype, str) or dtype not in DTYPES:
            raise _wrong("dtype", f"one of {', '.join(map(repr, DTYPES))}", dtype, _meant(dtype))
        if axes and (not isinstance(axes, _LETTERS) or len(axes) != len(shape)):
            raise _wrong("axes", f"a letter for each of the {len(shape)} axes, or empty", axes)
        if degree != 1 or zero_point != 0 or spread != 255:
            _check_numbers(degree=degree, zero_point=zero_point, spread=spread)
        vars(self).update(
            shape=shape, dtype=dtype, axes=axes, degree=degree, zero_point=zero_point, spread=spread
        )
        if range is not None or generator is not None or along != -1:
            vars(self).update(range=_ends(range, dtype), generator=generator, along=along)
            if not (generator is None or callable(generator)):
                raise _wrong("generator", "a function of (rng, values)", generator)
            if type(along) is not int or not -max(len(shape), 1) <= along < len(shape):
                raise _wrong("along", f"the number of one of its {len(shape)} axes", along)

    def problem(self) -> str | None:
        """Why no such tensor can be made. An invalid case may name one, as long as it is never run."""
        low, high = INTEGER_RANGES.get(self.dtype, (-np.inf, np.inf))
        if not low <= self.zero_point <= high:
            return f"its zero_point must lie in {low}..{high} for {self.dtype}, not {self.zero_point}"
        if self.range:
            most = FLOATS[self.dtype].largest if self.dtype in FLOATS else np.inf
            first, last = max(self.range[0], low, -most), min(self.range[1], high, most)
            if first > last or (self.dtype in INTEGER_RANGES and math.ceil(first) > last):
                return f"its range {self.range} holds no {self.dtype} number"
        return f"its shape {self.shape} has a negative length" if min(self.shape, default=0) < 0 else None


def _ends(given: Any, dtype: str) -> tuple[float, float] | None:
    if given is None:
        return None
    if dtype in BLOCK_TYPES:
        raise _wrong("range", f"None for {dtype}", given)
    if (
        not isinstance(given, tuple | list)
        or [isinstance(e, _NUMBERS) and e == e for e in given] != [True] * 2
    ):
        raise _wrong("range", "a pair: the least value and the greatest", given)
    return given[0], given[1]


def _check_numbers(**numbers: float) -> None:
    for name, value in numbers.items():
        signed = name == "zero_point"
        if not isinstance(value, _NUMBERS) or not abs(value) < np.inf or (value < 0 and not signed):
            raise _wrong(name, "a finite number" if signed else "a finite number, 0 or more", value)


def _wrong(name: str, wanted: str, value: object, advice: str = "") -> UsageError:
    return UsageError(f"A TensorSpec's {name} must be {wanted}, not {value!r}.{advice}")


def _meant(dtype: Any) -> str:
    try:
        # To NumPy, "float" is 64 bits wide. To someone who writes kernels, it is 32.
        kind = np.dtype(
            {"float": "f4", "int": "i4", "char": "i1", "uchar": "u1", "long": "i8"}.get(dtype, dtype)
        )
    except (TypeError, ValueError, SyntaxError):
        return ""
    return next((f" Did you mean {name!r}?" for name, each in DTYPES.items() if each == kind), "")
