"""Quantised results are judged against the real value, in output steps."""

import numpy as np

from .bounds import Expected
from .dtypes import FLOATS, INTEGER_RANGES, Array

# A multiplier computed in f32 from three scales, an integer converted to f32, a product and a sum.
FLOAT_ERROR = 8 * FLOATS["f32"].unit
# A value this many steps from the zero point saturates, however it was rounded.
REACH = 512


def requantisation_bound(steps: Array, multiplier: Array | float) -> Array:
    """How far requantising may land from `steps`, the accumulator times `multiplier`.

    A Q31 multiplication rounds once, and the shift by r bits after it rounds again: 1/2 + 2^(-r-1).
    Without a right shift there is one rounding, as in floating point.
    """
    # A multiplier just above a power of two may fall below it in f32, which adds a shift.
    shifts = [-np.frexp(np.multiply(multiplier, 1 + sign * FLOAT_ERROR))[1] for sign in (-1, 1)]
    second = np.maximum(*(np.where(shift > 0, np.ldexp(0.5, -shift), 0.0) for shift in shifts))
    bound: Array = 0.5 + second + FLOAT_ERROR * (np.minimum(np.abs(steps), REACH) + 256)
    return bound


def saturated(steps: Array, bound: Array | float, zero_point: int, dtype: str) -> Expected:
    return Expected(np.clip(steps + zero_point, *INTEGER_RANGES[dtype]), bound)
