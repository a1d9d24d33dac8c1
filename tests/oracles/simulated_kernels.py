"""Kernels in NumPy, rounding after every operation as a device would, with indexing of their own."""

import math
from dataclasses import dataclass

import numpy as np
from oracle_trials import from_nhwc, to_nhwc

from kerneldiff.oracles.winograd import matrices

KINDS = {"f32": np.float32, "f16": np.float16, "qasymm8": np.uint8, "qasymm8_signed": np.int8}
ORDERS = ["sequential", "reversed", "pairwise", "blocked", "fma"]


@dataclass(frozen=True)
class Rounding:
    """Rounds float64 values to a narrower type, and gives them back as float64."""

    dtype: str = "f32"
    toward_zero: bool = False
    flush: bool = False

    def __call__(self, exact):
        kind, exact = KINDS[self.dtype], np.asarray(exact, np.float64)
        rounded = exact.astype(kind)
        if self.toward_zero:
            rounded = np.where(np.abs(rounded) > np.abs(exact), np.nextafter(rounded, kind(0)), rounded)
        if self.flush:
            rounded = np.where(np.abs(rounded) < np.finfo(kind).tiny, kind(0), rounded)
        return rounded.astype(np.float64)


def total(terms, fl, order="sequential"):
    """The sum along the first axis of exact products."""
    if order != "fma":
        terms = fl(terms)
    if order == "pairwise":
        while len(terms) > 1:
            paired = len(terms) // 2 * 2
            terms = np.concatenate([fl(terms[0:paired:2] + terms[1:paired:2]), terms[paired:]])
        return terms[0]
    if order == "blocked":
        return total(np.stack([total(terms[lane::4], fl) for lane in range(min(4, len(terms)))]), fl)
    accumulator = 0.0
    for term in terms[::-1] if order == "reversed" else terms:
        accumulator = fl(accumulator + term)
    return accumulator


def positions(case):
    """For each tap and output, the row [kernel_h, out_h] and the column [kernel_w, out_w] that it reads."""
    rows = np.add.outer(np.arange(case.kernel_h) * case.dilation_h, np.arange(case.out_h) * case.stride_h)
    columns = np.add.outer(np.arange(case.kernel_w) * case.dilation_w, np.arange(case.out_w) * case.stride_w)
    return rows - case.pad_top, columns - case.pad_left


def read(image, rows, columns, fill=0.0):
    """[i, j, n, y, x, c] = image[n, rows[i, y], columns[j, x], c], or `fill` outside the image."""
    rows, columns = rows[:, None, :, None], columns[None, :, None, :]
    inside = (rows >= 0) & (rows < image.shape[1]) & (columns >= 0) & (columns < image.shape[2])
    values = image[:, rows % image.shape[1], columns % image.shape[2]]
    return np.moveaxis(np.where(inside[..., None], values, fill), 0, 2)


def products(case, x, w):
    """[term, n, y, x, o]"""
    depth = case.channels // case.groups
    channel = np.add.outer(np.arange(depth), np.arange(case.out_channels) // case.multiplier * depth)
    terms = np.einsum("ijnyxco,oijc->ijcnyxo", read(x, *positions(case))[..., channel], w)
    return terms.reshape(-1, *terms.shape[3:])


def activated(case, y, fl):
    if case.activation == "leaky_relu":
        return np.where(y < 0, fl(y * fl(case.activation_slope)), y)
    low, high = {
        None: (-np.inf, np.inf),
        "relu": (0, np.inf),
        "bounded_relu": (0, case.activation_max),
        "clamp": (case.activation_min, case.activation_max),
    }[case.activation]
    return np.clip(y, fl(low), fl(high))


def store(case, y, fl):
    return from_nhwc(case, Rounding(case.dtype, fl.toward_zero, fl.flush)(y))


def load(case, array, fl):
    return fl(Rounding(case.dtype, flush=fl.flush)(to_nhwc(case, array)))


def convolve(case, fl, order, src, weights, bias):
    terms = products(case, load(case, src, fl), load(case, weights, fl))
    if bias is not None:
        terms = np.concatenate([np.broadcast_to(fl(bias), terms[:1].shape), terms])
    return store(case, activated(case, total(terms, fl, order), fl), fl)


def divisors(case):
    rows, columns = positions(case)
    if case.exclude_padding:
        rows, columns = (rows >= 0) & (rows < case.height), (columns >= 0) & (columns < case.width)
    else:
        rows, columns = rows < case.height + case.pad_bottom, columns < case.width + case.pad_right
    return np.outer(rows.sum(axis=0), columns.sum(axis=0))[:, :, None]


def pool(case, fl, order, division, src):
    """Average or L2 pooling. `division` is "divide", "reciprocal" or "reciprocal first"."""
    taps = read(load(case, src, fl), *positions(case))
    taps = taps.reshape(-1, *taps.shape[2:]) ** (2 if case.mode == "l2" else 1)
    count = 1 if case.mode == "l2" and case.l2_norm == "sum" else divisors(case)
    if division == "reciprocal first":
        mean = total(fl(taps) * fl(1 / count), fl, order)
    else:
        summed = total(taps, fl, order)
        mean = fl(summed / count if division == "divide" else summed * fl(1 / count))
    if case.mode == "l2" and case.l2_norm == "scaled_sum":
        mean = fl(mean * len(taps))
    return store(case, fl(np.sqrt(mean)) if case.mode == "l2" else mean, fl)


def transform(left, blocks, right, fl):
    """left @ block @ right.T over the first two axes, one axis at a time. Zeros are left out of the code."""
    for matrix in (left, right):
        rows = [total(np.stack([fl(c) * b for c, b in zip(r, blocks, strict=True) if c]), fl) for r in matrix]
        blocks = np.stack(rows, axis=1)
    return blocks


def input_tiles(case, x, tile, kernel_h, kernel_w):
    rows = np.add.outer(np.arange(tile + kernel_h - 1), np.arange(0, case.out_h, tile)) - case.pad_top
    columns = np.add.outer(np.arange(tile + kernel_w - 1), np.arange(0, case.out_w, tile)) - case.pad_left
    return read(x, rows, columns)


def assembled(case, blocks):
    """The NHWC image of output tiles [i, j, n, tile_y, tile_x, o]."""
    tile = len(blocks)
    y, x = np.indices((case.out_h, case.out_w))
    return np.moveaxis(blocks[y % tile, x % tile, :, y // tile, x // tile], 2, 0)


def winograd(case, fl, tile, points, src, weights, bias):
    rows, columns = matrices(tile, case.kernel_h, points), matrices(tile, case.kernel_w, points)
    u = transform(rows.g, load(case, weights, fl).transpose(1, 2, 0, 3), columns.g, fl)
    blocks = input_tiles(case, load(case, src, fl), tile, case.kernel_h, case.kernel_w)
    v = transform(rows.bt, blocks, columns.bt, fl)
    m = total(np.einsum("ijnyxc,ijoc->cijnyxo", v, u), fl)
    y = assembled(case, transform(rows.at, m, columns.at, fl))
    return store(case, y if bias is None else fl(y + fl(bias)), fl)


def in_floats(accumulator, multiplier):
    return np.rint(accumulator.astype(np.float32) * np.float32(multiplier))


def ties_away(accumulator, multiplier):
    return np.sign(accumulator) * np.floor(np.abs(accumulator) * float(multiplier) + 0.5)


def truncating(accumulator, multiplier):
    return np.trunc(accumulator * float(multiplier))


def in_fixed_point(accumulator, multiplier, round_shift=True):
    """A rounding Q31 multiplication, then a shift that rounds ties away from zero."""
    fraction, exponent = math.frexp(multiplier)
    shifted = accumulator << max(exponent, 0)
    assert np.abs(shifted).max() < 2**31, "the values overflow an int32 accumulator"
    high, right = (shifted * round(fraction * 2**31) + 2**30) >> 31, max(-exponent, 0)
    return np.sign(high) * ((np.abs(high) + (1 << right >> 1)) >> right) if round_shift else high >> right


def shifting_without_rounding(accumulator, multiplier):
    return in_fixed_point(accumulator, multiplier, round_shift=False)


def saturate(case, steps):
    limits = np.iinfo(KINDS[case.dtype])
    return from_nhwc(case, np.clip(steps + case.dst_zero_point, limits.min, limits.max))


def convolve_quantised(case, requantise, src, weights, bias):
    x, w = to_nhwc(case, src) - case.src_zero_point, to_nhwc(case, weights) - case.weight_zero_point
    accumulator = products(case, x, w).sum(axis=0).astype(np.int64) + (0 if bias is None else bias)
    multipliers = np.float32(case.src_scale) * case.weight_scales / np.float32(case.dst_scale)
    steps = np.stack([requantise(accumulator[..., o], m) for o, m in enumerate(multipliers)], axis=-1)
    fl = Rounding()
    return saturate(case, np.rint(activated(case, fl(steps * case.dst_scale), fl) / case.dst_scale))


def pool_quantised(case, requantise, src):
    """Pools to a whole input step, then requantises."""
    taps = read(to_nhwc(case, src) - case.src_zero_point, *positions(case), -999 * (case.mode == "max"))
    if case.mode == "max":
        pooled = taps.max(axis=(0, 1))
    else:
        mean = (taps ** (2 if case.mode == "l2" else 1)).sum(axis=(0, 1)) / divisors(case)
        pooled = np.floor((np.sqrt(mean) if case.mode == "l2" else mean) + 0.5)
    return saturate(case, requantise(pooled.astype(np.int64), np.float32(case.src_scale / case.dst_scale)))


def pool_dequantised(case, rounding, src):
    """Dequantises, averages in f32 and requantises."""
    fl = Rounding()
    taps = read(fl((to_nhwc(case, src) - case.src_zero_point) * case.src_scale), *positions(case))
    mean = fl(total(taps.reshape(-1, *taps.shape[2:]), fl) / divisors(case))
    return saturate(case, rounding(fl(mean / case.dst_scale)))
