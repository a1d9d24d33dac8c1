"""What a case says of each of its tensors."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .dtypes import DTYPES, INTEGER_RANGES
from .errors import UsageError

_NUMBERS, _LETTERS = (int, float, np.integer, np.floating), (str, tuple, list)


@dataclass(frozen=True, init=False)
class TensorSpec:
    """The shape and type of one tensor, in NumPy order. docs/targets.md has the details.

    `axes` gives each axis a letter. `degree` is 2 for a tensor that is added to products of two others,
    so that its values scale with them. Integer values lie about `zero_point`, most within `spread`.
    """

    shape: tuple[int, ...]
    dtype: str = "f32"
    axes: str = ""
    degree: int = 1
    zero_point: int = 0
    spread: int = 255

    def __init__(
        self,
        shape: Sequence[int],
        dtype: str = "f32",
        axes: str = "",
        degree: int = 1,
        zero_point: int = 0,
        spread: int = 255,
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

    def problem(self) -> str | None:
        """Why no such tensor can be made. An invalid case may name one, as long as it is never run."""
        low, high = INTEGER_RANGES.get(self.dtype, (-np.inf, np.inf))
        if not low <= self.zero_point <= high:
            return f"its zero_point must lie in {low}..{high} for {self.dtype}, not {self.zero_point}"
        return f"its shape {self.shape} has a negative length" if min(self.shape, default=0) < 0 else None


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
        kind = np.dtype({"float": "f4", "int": "i4", "char": "i1", "uchar": "u1"}.get(dtype, dtype))
    except (TypeError, ValueError, SyntaxError):
        return ""
    return next((f" Did you mean {name!r}?" for name, each in DTYPES.items() if each == kind), "")
