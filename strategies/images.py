"""The usual values that operators on images share."""

from random import Random
from typing import Any

import numpy as np

from ..oracles.dtypes import INTEGER_RANGES

BATCHES = (1, 1, 1, 1, 1, 2, 2, 2, 3, 4, 5)


def square_layer(side: int, channels: int, window: int, stride: int, pad: int) -> dict[str, int]:
    return {
        "batch": 1,
        "channels": channels,
        **dict.fromkeys(("height", "width"), side),
        **dict.fromkeys(("kernel_h", "kernel_w"), window),
        **dict.fromkeys(("stride_h", "stride_w"), stride),
        **dict.fromkeys(("dilation_h", "dilation_w"), 1),
        **dict.fromkeys(("pad_top", "pad_bottom", "pad_left", "pad_right"), pad),
    }


def scale(rng: Random, low: int, high: int) -> float:
    """A float32 between 2^low and 2^high, sometimes a power of two."""
    fraction = rng.randrange(1 << 16) / (1 << 16) if rng.random() < 0.8 else 0.0
    return float(np.float32(2.0 ** (low + rng.randrange(high - low)) * (1 + fraction)))


def zero_point(rng: Random, case: Any) -> int:
    low, high = INTEGER_RANGES[case.dtype]
    central = low + 96 + rng.randrange(64)
    return rng.choice((0, *[central] * 3, low + rng.randrange(256), low + rng.randrange(256), low, high))
