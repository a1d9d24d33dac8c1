"""Value styles that give each row a shape: the ones that break softmax, norms and attention.

Stored regressions name these recipes, so what they give must never change.
"""

import numpy as np

from ..oracles.dtypes import DTYPES, FLOATS, Array
from ..oracles.tensors import TensorSpec

ROW_STYLES = ("rising", "spike", "far-above", "far-below", "uneven", "flat")
# exp overflows at 11 in f16 and at 89 in f32, and reaches 0 at -104. Sentinels such as -1e4 and -65504 come later.
DISTANCES = (24.0, 120.0, 250.0, 1000.0, 16000.0, 120.0, 1e6)
RISES = (1.0, 4.0, 24.0, 120.0, 1000.0)
# With these a variance lies on either side of the usual epsilons, 1e-5 and 1e-6.
FLAT_LEVELS, FLAT_WIDTHS = (0.0, 0.0, 1.0, -0.5, 3.0), (2.0**-7, 2.0**-9, 2.0**-5, 2.0**-11)
# The error of a row's mean grows with its length and its distance from zero. A bound on a norm is of use while
# that distance is at most this many times the noise: for short rows, for one element, and for long rows.
MOST_OFFSET, OFFSET_BY_LENGTH, LEAST_OFFSET = 4096, 2**17, 16


def row_values(spec: TensorSpec, style: str, seed: int, peak: float, first: Array, second: Array) -> Array:
    """`first` and `second` each hold a number in (0, 1) for every element."""
    kind, length = FLOATS[spec.dtype], spec.shape[spec.along]
    noise, chance = (
        np.moveaxis(x.astype(float).reshape(spec.shape), spec.along, -1) for x in (first, second)
    )
    noise, top = 2 * noise - 1, min(peak, kind.largest / 2)
    distance = min(DISTANCES[seed % len(DISTANCES)], 0.875 * top)
    offset = min(MOST_OFFSET, max(OFFSET_BY_LENGTH / length, LEAST_OFFSET), 1 / (16 * kind.unit))
    width = min(max(1, distance / offset), 0.125 * top)
    if style == "rising":
        rise = min(RISES[seed % len(RISES)], 0.875 * top)
        values = rise * (2 * np.arange(length) + 1 - length + noise / 8) / length
    elif style == "spike":
        # Rows that are neighbours in memory share the place, as the channels of one key must.
        leading = (slice(None),) * (spec.along % len(spec.shape))
        place = chance[(*leading, *[slice(1)] * (chance.ndim - len(leading)))] * 1.6 - 0.1
        values = noise * width + distance * (
            np.arange(length) == (place * length).astype(int).clip(0, length - 1)
        )
    elif style == "uneven":
        values = (2 * chance[..., :1] - 1) * distance + noise * width * (0.25 + 0.75 * chance[..., -1:])
    elif style == "flat":
        level = FLAT_LEVELS[seed % len(FLAT_LEVELS)]
        width = max(FLAT_WIDTHS[seed % len(FLAT_WIDTHS)], abs(level) / offset)
        values = (level + noise * width) * min(top / 4, 1)
    else:
        values = noise * width + (distance if style == "far-above" else -distance)
    values[np.abs(values) < kind.tiny] = 0
    return np.asarray(np.moveaxis(values, -1, spec.along), np.float32).astype(DTYPES[spec.dtype], order="C")
