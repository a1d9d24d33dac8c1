"""Winograd's matrices, derived in exact fractions from interpolation points, and the bound they imply."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .dtypes import Array
from .numerics import Numerics

if TYPE_CHECKING:
    from .conv2d import Conv2dCase

USUAL_POINTS = ("0", "1", "-1", "2", "-2", "1/2", "-1/2", "3", "-3", "1/3", "-1/3")


@dataclass(frozen=True)
class Matrices:
    """y = at @ ((g @ filter) * (bt @ data)), along one axis."""

    at: Array
    g: Array
    bt: Array


def parse_points(text: str, count: int) -> list[Fraction]:
    try:
        points = [Fraction(word) for word in text.split() or USUAL_POINTS[:count]]
    except (ValueError, ZeroDivisionError):
        points = []
    if len(set(points)) != count or len(points) != count:
        raise ValueError(f"this Winograd transform needs {count} different finite points, not {text!r}")
    return points


def _polynomial(roots: Sequence[Fraction]) -> list[Fraction]:
    """The coefficients of the product of (x - root), lowest power first."""
    coefficients = [Fraction(1)]
    for root in roots:
        raised, level = [Fraction(0), *coefficients], [*coefficients, Fraction(0)]
        coefficients = [a - root * b for a, b in zip(raised, level, strict=True)]
    return coefficients


@functools.cache
def matrices(tile: int, kernel: int, points: str = "", infinity_sign: int = 1) -> Matrices:
    """F(tile, kernel) by Toom-Cook: evaluate at the points and at infinity, and interpolate after Lagrange.

    The scaling is the customary one: whole numbers in A, and a positive scale for G's first row.
    """
    if kernel == 1:
        return Matrices(np.eye(tile), np.ones((tile, 1)), np.eye(tile))
    finite = parse_points(points, tile + kernel - 2)
    a, g, bt = [], [], []
    for p in finite:
        others = [q for q in finite if q != p]
        weight = 1 / math.prod((p - q for q in others), start=Fraction(1))
        sign = -1 if p == finite[0] and weight < 0 else 1
        whole = p.denominator ** (tile - 1)
        a.append([whole * p**power for power in range(tile)])
        g.append([sign * weight / whole * p**power for power in range(kernel)])
        bt.append([*(sign * c for c in _polynomial(others)), 0])
    a.append([0] * (tile - 1) + [infinity_sign])
    g.append([0] * (kernel - 1) + [1])
    bt.append([infinity_sign * c for c in _polynomial(finite)])
    return Matrices(np.array(a, np.float64).T, np.array(g, np.float64), np.array(bt, np.float64))


def sandwich(left: Array, blocks: Array, right: Array) -> Array:
    """left @ block @ right.T for every block in the last two axes."""
    flat = blocks.reshape(-1, blocks.shape[-2] * blocks.shape[-1]) @ _kronecker(left, right).T
    return flat.reshape(*blocks.shape[:-2], len(left), len(right))


def _kronecker(left: Array, right: Array) -> Array:
    product: Array = left[:, None, :, None] * right[None, :, None, :]
    return product.reshape(len(left) * len(right), -1)


def tiles(
    image: Array, tile: int, kernel: tuple[int, int], pad: tuple[int, int], out: tuple[int, int]
) -> Array:
    """The overlapping input tiles [n, tile_y, tile_x, c, i, j] of an NHWC image, zero outside it."""
    n, height, width, channels = image.shape
    span = [-(-length // tile) * tile + k - 1 for length, k in zip(out, kernel, strict=True)]
    padded = np.zeros((n, *span, channels))
    padded[:, pad[0] : pad[0] + height, pad[1] : pad[1] + width] = image
    view = sliding_window_view(padded, (tile + kernel[0] - 1, tile + kernel[1] - 1), axis=(1, 2))
    return view[:, ::tile, ::tile]


def untile(blocks: Array, out: tuple[int, int]) -> Array:
    """The NHWC image that output tiles [n, tile_y, tile_x, c, i, j] make, cropped."""
    n, rows, columns, channels, tile, _ = blocks.shape
    image = blocks.transpose(0, 1, 4, 2, 5, 3).reshape(n, rows * tile, columns * tile, channels)
    return image[:, : out[0], : out[1]]


def flushing(first: Array, second: Array, numerics: Numerics) -> float:
    """The error of flushing denormals in a transform. One axis enlarges what the other one flushed."""
    enlargement = max(float(np.abs(matrix).sum(axis=1).max()) for matrix in (first, second))
    return 2 * max(len(first.T), len(second.T)) * (enlargement + 1) * numerics.tiny


def _declared(numerics: Numerics, kernel: int) -> Matrices:
    assert numerics.winograd
    return matrices(numerics.winograd, kernel, numerics.winograd_points)


@functools.cache
def gain(numerics: Numerics, kernel: int) -> float:
    """The most by which the three transforms along one axis can enlarge a value."""
    m = _declared(numerics, kernel)
    return math.prod(max(float(np.abs(matrix).sum(axis=1).max()), 1.0) for matrix in (m.at, m.g, m.bt))


def convolution_bound(
    case: "Conv2dCase", numerics: Numerics, x: Array, w: Array, bias: Array | float
) -> Array:
    """Run the pipeline on magnitudes (`x`, `w`, `bias`), and count the roundings along one path."""
    assert numerics.winograd
    if (case.stride_h, case.stride_w, case.dilation_h, case.dilation_w, case.groups) != (1, 1, 1, 1, 1):
        raise ValueError(
            "a Winograd target must limit stride_h and stride_w to 1, without dilation or groups"
        )
    rows, columns = _declared(numerics, case.kernel_h), _declared(numerics, case.kernel_w)
    kernel, out = (case.kernel_h, case.kernel_w), (case.out_h, case.out_w)
    # Each one-dimensional transform adds at most a row's length of terms, and rounds its constant.
    transforms = sum(m.g.shape[1] + 2 * len(m.bt) + 3 for m in (rows, columns))
    relative = numerics.growth(transforms + case.channels + 1 + 2 * numerics.conversions)
    # An absolute error is carried as the magnitude whose relative error would cover it.
    carried = 1 / min(relative, 1.0)
    u = sandwich(np.abs(rows.g), w.transpose(0, 3, 1, 2), np.abs(columns.g))
    u += carried * flushing(rows.g, columns.g, numerics)
    blocks = tiles(x, numerics.winograd, kernel, (case.pad_top, case.pad_left), out)
    v = sandwich(np.abs(rows.bt), blocks, np.abs(columns.bt))
    v += carried * flushing(rows.bt, columns.bt, numerics)
    products = v.reshape(-1, *v.shape[3:]).transpose(2, 3, 0, 1) @ u.transpose(2, 3, 1, 0)
    products += carried * 2 * case.channels * numerics.tiny
    products = products.transpose(2, 3, 0, 1).reshape(*v.shape[:3], case.out_channels, *v.shape[4:])
    magnitude = untile(sandwich(np.abs(rows.at), products, np.abs(columns.at)), out) + bias
    return relative * magnitude + flushing(rows.at, columns.at, numerics) + numerics.tiny
