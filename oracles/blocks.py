"""The numbers that block-quantised weights stand for."""

import numpy as np

from .dtypes import Array, name_of

Q4_ZERO = 8


def dequantised(blocks: Array) -> tuple[Array, Array]:
    """The float64 numbers, 32 for each block of the last axis, and the magnitudes that their rounding follows.

    A kernel may add up q * y and 8 * y apart, so a Q4_0 number counts as d * q and d * 8.
    """
    scales, stored = blocks["d"].astype(np.float64)[..., None], blocks["qs"]
    shape = (*blocks.shape[:-1], -1)
    if name_of(blocks.dtype) == "q8_0":
        value = (scales * stored).reshape(shape)
        return value, np.abs(value)
    steps = np.concatenate([stored & 15, stored >> 4], axis=-1).view(np.int8)
    return (scales * (steps - Q4_ZERO)).reshape(shape), (np.abs(scales) * (steps + Q4_ZERO)).reshape(shape)
