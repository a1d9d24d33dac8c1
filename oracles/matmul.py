"""Batched matrix products, with the options that libraries fuse into them."""

import math
from dataclasses import dataclass

from .activations import (
    PIECEWISE,
    SMOOTH,
    activated,
    activation_max,
    activation_min,
    activation_problem,
    activation_slope,
)
from .bounded import Bounded
from .bounds import Expected
from .case import WORK_PER_ELEMENT, TensorSpec
from .dtypes import BLOCK, BLOCK_TYPES, FLOATS, Array
from .fields import axis, feature, field
from .numerics import Numerics
from .typed import TypedCase, own_type

# A tiled kernel works on whole tiles, however thin a matrix is. Any launch costs as much as the first one.
TILE = 16
# Bounding one smooth activation takes about as long as this many elements do.
SMOOTH_ELEMENTS = 4


@dataclass(frozen=True, kw_only=True)
class MatmulCase(TypedCase):
    batch: int = axis(block="share_b")
    m: int = axis()
    n: int = axis()
    k: int = axis(block=lambda case: case.k_block)
    transpose_a: bool = feature(False, True)
    transpose_b: bool = feature(False, True)
    bias: bool = feature(False, True)
    activation: str | None = feature(*PIECEWISE, *SMOOTH)
    activation_min: float = activation_min()
    activation_max: float = activation_max()
    activation_slope: float = activation_slope()
    share_b: int = field(1, minimum=1, feature=True)
    alpha: float = field(1.0, feature=True)
    beta: float = field(0.0, feature=True)
    a_dtype: str | None = own_type(*BLOCK_TYPES)
    b_dtype: str | None = own_type(*BLOCK_TYPES)
    bias_dtype: str | None = own_type(when=lambda case: case.bias)
    dst_dtype: str | None = own_type()

    @property
    def k_block(self) -> int:
        return BLOCK if self.a_dtype in BLOCK_TYPES or self.b_dtype in BLOCK_TYPES else 1

    def problem(self) -> str | None:
        return activation_problem(self)

    def _side(self, name: str, batch: int, axes: str, transposed: bool) -> TensorSpec:
        dtype = self.dtype_of(name)
        lengths = {"m": self.m, "n": self.n, "k": self.k // BLOCK if dtype in BLOCK_TYPES else self.k}
        first, second = list(axes[::-1] if transposed else axes)
        return TensorSpec((batch, lengths[first], lengths[second]), dtype, f"N{first}{second}")

    def inputs(self) -> dict[str, TensorSpec | None]:
        return {
            "a": self._side("a", self.batch, "mk", self.transpose_a),
            "b": self._side("b", self.batch // self.share_b, "kn", self.transpose_b),
            "bias": TensorSpec((self.n,), self.dtype_of("bias"), "n", degree=2) if self.bias else None,
            "dst": self.outputs()["dst"] if self.beta else None,
        }

    def outputs(self) -> dict[str, TensorSpec | None]:
        return {"dst": TensorSpec((self.batch, self.m, self.n), self.dtype_of("dst"), "Nmn", degree=2)}

    def peak(self, numerics: Numerics) -> float:
        largest = min(FLOATS[numerics.arithmetic].largest, FLOATS[self.dtype_of("dst")].largest)
        if self.activation == "gelu_tanh":
            largest = min(largest, 4 * math.cbrt(FLOATS[numerics.arithmetic].largest))
        return math.sqrt(largest / 4 / (self.k + 2) / max(abs(self.alpha), abs(self.beta), 1))

    def elements(self) -> int:
        return self.batch * (self.m * self.k + self.m * self.n) + self.batch // self.share_b * self.k * self.n

    def work(self) -> int:
        tiles = self.batch * math.prod(max(side, TILE) for side in (self.m, self.n, self.k)) - TILE**3
        smoothed = SMOOTH_ELEMENTS * self.batch * self.m * self.n * (self.activation in SMOOTH)
        return tiles + WORK_PER_ELEMENT * (self.elements() + smoothed)

    def classes(self) -> dict[str, bool]:
        sides = (self.m, self.n, self.k)
        return {
            "batch > 1": self.batch > 1,
            "matrix-vector": (self.m == 1) != (self.n == 1),
            "whole tiles of 16": not any(side % 16 for side in sides),
            "leftovers past a tile of 16 on every axis": all(side > 16 and side % 16 for side in sides),
            "k past 255": self.k > 255,
            "shared b": self.share_b > 1,
            "reads dst": self.beta != 0,
        }

    def describe(self) -> str:
        words = self._words("transpose_a", "transpose_b", "share_b", "alpha", "beta", "bias", "activation")
        return ", ".join([f"batch {self.batch}, m {self.m}, n {self.n}, k {self.k}", *words])


def matmul(
    case: MatmulCase, numerics: Numerics, a: Array, b: Array, bias: Array | None, dst: Array | None = None
) -> Expected:
    """dst = activation(alpha * a @ b + beta * dst + bias), where batch i uses b[i // share_b]."""
    # With k last, blocks of weights open along it.
    rows = Bounded(a.swapaxes(1, 2) if case.transpose_a else a, numerics)
    columns = Bounded(b if case.transpose_b else b.swapaxes(1, 2), numerics)
    product = rows.reshape(-1, case.share_b * case.m, case.k) @ columns.swapaxes(1, 2)
    y = case.alpha * product.reshape(case.batch, case.m, case.n)
    if dst is not None:
        y += case.beta * Bounded(dst, numerics)
    if bias is not None:
        y += bias
    return activated(case, y).expected()
