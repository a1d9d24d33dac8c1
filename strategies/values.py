"""Tensor values from a short recipe: a style and a seed.

Stored regressions name a recipe, so what one gives must never change. The randomness is therefore a fixed
SHAKE-128 stream, not a NumPy generator. Add a style rather than altering one.
"""

import functools
import hashlib
import math

import numpy as np

from ..oracles.dtypes import BLOCK_TYPES, DTYPES, FLOATS, INTEGER_RANGES, Array
from ..oracles.tensors import TensorSpec
from . import own_values
from .rows import ROW_STYLES, row_values

# Simplest first: shrinking moves a failure to the earliest style that shows it.
STYLES = (
    "integers",
    "positive",
    "negative",
    "uniform",
    "ties",
    "constant",
    "sparse",
    "one-hot",
    "large-integers",
    "tiny",
    "huge",
    "huge-negative",
    "wide",
    "saturating",
)
# Only for targets that ask for them.
SPECIAL_STYLES = ("nan", "inf")
EVERY_STYLE = STYLES + ROW_STYLES + SPECIAL_STYLES

# A prime, so that an index that wraps at a power of two never finds the same value.
POOL_SIZE = 65521
# No value at unit scale is above 2 to this power.
_POOL_EXPONENT = 3
_WIDE = ("i32", "i64")


@functools.cache
def _noise() -> Array:
    """Multiples of 2^-24, uniform in (0, 1)."""
    words = np.frombuffer(hashlib.shake_128(b"kerneldiff values 1").digest(4 * POOL_SIZE), "<u4")
    return np.asarray(((words >> 8) | 1) / 2.0**24)


@functools.cache
def _pool(style: str) -> Array:
    """The style's values at unit scale."""
    u = _noise()
    signed, other = 2 * u - 1, np.roll(u, 12345)
    if style == "integers":
        pool = np.sign(signed) * np.ceil(other * 5)
    elif style == "ties":
        pool = np.floor(u * 3) - 1
    elif style == "sparse":
        pool = signed * (other < 0.15)
    elif style == "wide":
        pool = np.ldexp(signed, -(other * 24).astype(int))
    elif style == "saturating":
        pool = np.sign(signed)
    elif style in ("positive", "negative", "huge-negative"):
        pool = u if style == "positive" else -u
    else:
        pool = np.sign(signed) * other
    return np.asarray(pool, np.float32)


def _mixed(seed: int, position: int) -> int:
    return (((seed * 16 + position + 1) * 0x9E3779B97F4A7C15) % 2**64) >> 32


def _unit_values(style: str, seed: int, position: int, count: int) -> Array:
    mixed = _mixed(seed, position)
    pool, start = _pool(style), mixed % POOL_SIZE
    if style == "constant":
        return np.full(count, pool[start])
    if style == "one-hot" and position == 0:
        values = np.zeros(count, np.float32)
    elif start + count <= POOL_SIZE:
        values = pool[start : start + count].copy()
    else:
        values = np.resize(np.roll(pool, -start), count)
    if style in ("one-hot", "sparse") and count:
        values[mixed % count] = _pool("uniform")[start]
    return values


def _scale(style: str, seed: int, dtype: str, peak: float) -> float:
    """A power of two, so that scaling rounds nothing."""
    top = math.floor(math.log2(peak))
    if style in ("huge", "huge-negative", "saturating"):
        exponent = max(top * (4, 4, 3, 2, 1)[seed % 5] // 4, min(top, 0))
    elif style == "tiny":
        exponent = -((3, 5, 7) if dtype == "f16" else (10, 17, 24, 33, 43, 56))[
            seed % (3 if dtype == "f16" else 6)
        ]
    elif style == "large-integers":
        exponent = (8, 6, 10, 13)[seed % 4]
    else:
        exponent = 10 if style == "wide" else (0, 0, 3, 7)[seed % 4] * (style not in ("integers", "ties"))
    return 2.0 ** min(exponent, top - 3 * (style == "integers"))


def _scaled(values: Array, scale: float, spec: TensorSpec) -> Array:
    """The peak serves all of a case's tensors, so an element that this type cannot hold takes a lower scale."""
    exponent, largest = math.log2(scale) * spec.degree, FLOATS[spec.dtype].largest
    if exponent + _POOL_EXPONENT < math.log2(largest):
        values *= scale**spec.degree
        return values
    with np.errstate(over="ignore", invalid="ignore"):
        scaled = values * np.float32(np.float64(scale) ** spec.degree)
        fits = np.isfinite(scaled.astype(DTYPES[spec.dtype]))
    lower = math.floor(math.log2(largest / np.abs(values).max(initial=1).item()))
    return np.where(fits, scaled, values * 2.0**lower)


def make_values(spec: TensorSpec, style: str, seed: int, position: int, peak: float) -> Array:
    """The values of the input at `position`. None is denormal, above `peak` or too large for its type."""
    if spec.dtype in BLOCK_TYPES:
        values = _blocks(spec, style, seed, position, peak)
    else:
        values = _styled(spec, style, seed, position, peak)
    if spec.range:
        chance = _unit_values("positive", seed, position + 8, values.size).reshape(spec.shape)
        values = own_values.confined(spec, values, chance, peak)
    return own_values.generated(spec, values, _mixed(seed, position)) if spec.generator else values


def _blocks(spec: TensorSpec, style: str, seed: int, position: int, peak: float) -> Array:
    """The scales follow the style. The steps take every value that a quantiser gives, or only the two ends."""
    blocks = np.empty(spec.shape, DTYPES[spec.dtype])
    most = 127 if spec.dtype == "q8_0" else 23  # a Q4_0 kernel may hold d * 15 and d * 8
    scales = TensorSpec(spec.shape, "f16", degree=spec.degree)
    blocks["d"] = _styled(scales, style, seed, position, max(min(peak, 2.0**15) / most, 2.0**-8))
    shape = blocks["qs"].shape
    chance = _unit_values("positive", seed, position + 8, math.prod(shape)).reshape(shape)
    if style == "saturating":
        ends = (-127, 127) if spec.dtype == "q8_0" else (0x00, 0x0F, 0xF0, 0xFF)
        blocks["qs"] = np.take(ends, (chance * len(ends)).astype(int))
    else:
        blocks["qs"] = np.floor(chance * np.float64(255)) - 127 if spec.dtype == "q8_0" else chance * 256
    return blocks


def _styled(spec: TensorSpec, style: str, seed: int, position: int, peak: float) -> Array:
    if style in ROW_STYLES:
        if spec.degree and spec.dtype in FLOATS and spec.shape and all(spec.shape):
            draws = (
                _unit_values("positive", seed, at, math.prod(spec.shape)) for at in (position, position + 8)
            )
            return row_values(spec, style, seed, peak, *draws)
        # A tensor that does not scale is a factor, and with one sign it passes the pattern on.
        style = "positive"
    values = _unit_values(style, seed, position, math.prod(spec.shape))
    if spec.dtype in INTEGER_RANGES:
        return _quantised(spec, style, values, peak).reshape(spec.shape)
    # Only the first input takes a one-signed style's sign, or two negatives would make every product positive.
    if position and style in ("negative", "huge-negative"):
        values = -values
    values = _scaled(values, _scale(style, seed, spec.dtype, peak), spec)
    if style == "large-integers":
        np.rint(values, out=values)
    if spec.dtype == "f16" or style == "tiny":
        values[np.abs(values) < FLOATS[spec.dtype].tiny] = 0
    if style in SPECIAL_STYLES and position == 0:
        marks = _unit_values("sparse", seed, 15, values.size)
        values[marks != 0] = np.nan if style == "nan" else np.copysign(np.inf, marks[marks != 0])
    return values.astype(DTYPES[spec.dtype], copy=False).reshape(spec.shape)


def _quantised(spec: TensorSpec, style: str, values: Array, peak: float) -> Array:
    low, high = INTEGER_RANGES[spec.dtype]
    limit = math.floor(max(peak, 1) ** spec.degree)
    if style in ("integers", "ties"):
        spread = 1 if spec.dtype not in _WIDE else max(spec.spread // 40, 1)
    elif style in ("huge", "huge-negative", "saturating") and spec.dtype not in _WIDE:
        spread = max(high - spec.zero_point, spec.zero_point - low)
    else:
        spread = min(
            2 if style == "tiny" else spec.spread, max(high - spec.zero_point, spec.zero_point - low)
        )
    steps = np.rint(values * np.float64(spread)).clip(-limit, limit) + spec.zero_point
    if style not in ("saturating", "huge-negative"):
        # Reflect what falls outside the type's range, so that a zero point near one end keeps values varied.
        steps = np.where((steps < low) | (steps > high), 2 * spec.zero_point - steps, steps)
    result: Array = steps.clip(low, high).astype(DTYPES[spec.dtype])
    return result
