"""Values that follow a tensor's own range or generator. Stored regressions rely on these never changing."""

import functools
import math

import numpy as np

from ..oracles.dtypes import DTYPES, FLOATS, INTEGER_RANGES, Array
from ..oracles.errors import UsageError
from ..oracles.tensors import TensorSpec

# The share of drawn values that lie on each end of a range.
ON_AN_END = 1 / 16
PARTS = 16_777_213


def confined(spec: TensorSpec, values: Array, chance: Array, peak: float) -> Array:
    """Integers spread over the whole range. A float that lies outside changes its sign, or is drawn anew."""
    assert spec.range
    dtype, chance = DTYPES[spec.dtype], chance.astype(np.float64)
    share = ((chance - ON_AN_END) / (1 - 2 * ON_AN_END)).clip(0, 1)
    if spec.dtype in INTEGER_RANGES:
        least, most = INTEGER_RANGES[spec.dtype]
        first, last = math.ceil(max(spec.range[0], least)), math.floor(min(spec.range[1], most))
        # Python's integers are exact past 2^63. An odd denominator fills a wide range's lower bits too.
        parts = (share * PARTS).astype(np.int64).astype(object if last - first >= 2**38 else np.int64)
        steps = np.minimum(parts * (last - first + 1) // PARTS, last - first)
        return np.asarray(steps + first).astype(dtype)
    largest = FLOATS[spec.dtype].largest
    low, high = (
        _inward(max(spec.range[0], -largest), dtype, 1),
        _inward(min(spec.range[1], largest), dtype, -1),
    )
    if low > high:
        raise UsageError(f"A TensorSpec's range {spec.range} holds no {spec.dtype} number.")
    # An open end lies as far out as the style's values do.
    plain = values.astype(np.float64)
    reach = min(np.abs(plain).max(initial=1, where=np.isfinite(plain)), peak)
    start = low if math.isfinite(spec.range[0]) else min(high, 0) - reach
    stop = high if math.isfinite(spec.range[1]) else max(low, 0) + reach
    drawn = (start + share * (stop - start)).clip(low, high)
    for option in (-plain, plain):
        drawn = np.where((low <= option) & (option <= high), option, drawn)
    return np.asarray(drawn).astype(dtype)


def _inward(end: float, dtype: np.dtype[np.generic], direction: int) -> float:
    """The nearest number of the type that is not outside this end."""
    near = np.array(end).astype(dtype)
    outside = (float(near) - end) * direction < 0
    return float(np.nextafter(near, np.array(direction * np.inf).astype(dtype)) if outside else near)


@functools.cache
def _rng() -> np.random.RandomState:
    """NumPy promises that this one's streams never change. Seeding one is far quicker than making one."""
    return np.random.RandomState(0)


def generated(spec: TensorSpec, values: Array, seed: int) -> Array:
    assert spec.generator
    _rng().seed(seed)
    made = np.asarray(spec.generator(_rng(), values))
    if made.shape != spec.shape:
        raise UsageError(f"A TensorSpec's generator gave the shape {made.shape}, not {spec.shape}.")
    return made.astype(DTYPES[spec.dtype], order="C")
