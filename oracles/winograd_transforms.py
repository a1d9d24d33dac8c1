"""Winograd's filter, input and output transforms, as operators of their own."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .bounds import Expected, denormals, finite_only, stored, sum_bound
from .case import Case, TensorSpec
from .dtypes import FLOATS, Array
from .fields import axis, feature, field, pad
from .numerics import Numerics, storing
from .windows import FROM_NHWC, TO_NHWC, filter_spec, image_spec
from .winograd import Matrices, flushing, matrices, parse_points, sandwich, tiles, untile


@dataclass(frozen=True, kw_only=True)
class WinogradCase(Case):
    """F(tile x tile, kernel x kernel)."""

    layout: str = feature("NHWC", "NCHW")
    dtype: str = feature("f32", "f16")
    tile: int = feature(2, 4, 6)
    kernel: int = feature(3, 5, 7)
    points: str = field("", feature=True)
    infinity_sign: int = feature(1, -1)

    @property
    def side(self) -> int:
        """The side of a transformed tile."""
        return self.tile + self.kernel - 1

    def _matrices(self) -> Matrices:
        return matrices(self.tile, self.kernel, self.points, self.infinity_sign)

    def problem(self) -> str | None:
        if self.points:
            try:
                parse_points(self.points, self.side - 1)
            except ValueError as error:
                return str(error)
        return None

    def peak(self, numerics: Numerics) -> float:
        m = self._matrices()
        gain = max(float(np.abs(matrix).sum(axis=1).max()) for matrix in (m.at, m.g, m.bt))
        return min(FLOATS[self.dtype].largest, FLOATS[numerics.arithmetic].largest) / 4 / gain**2

    def classes(self) -> dict[str, bool]:
        return {"NHWC": self.layout == "NHWC", "NCHW": self.layout == "NCHW"}


@dataclass(frozen=True, kw_only=True)
class WinogradFilterCase(WinogradCase):
    channels: int = axis()
    out_channels: int = axis()

    def inputs(self) -> dict[str, TensorSpec | None]:
        shape = (self.out_channels, self.kernel, self.kernel, self.channels)
        return {"weights": filter_spec(self.layout, self.dtype, *shape)}

    def outputs(self) -> dict[str, TensorSpec | None]:
        return {"dst": TensorSpec((self.side**2, self.channels, self.out_channels), self.dtype, "EIO")}


class Tiled:
    """For a case whose output is covered by tiles, row by row."""

    out_h: int
    out_w: int
    tile: int

    @property
    def tiles_h(self) -> int:
        return -(-self.out_h // self.tile)

    @property
    def tiles_w(self) -> int:
        return -(-self.out_w // self.tile)


@dataclass(frozen=True, kw_only=True)
class WinogradInputCase(WinogradCase, Tiled):
    batch: int = axis()
    height: int = axis(mirror="width", within=lambda c: (c.kernel - c.pad_top - c.pad_bottom, None))
    width: int = axis(within=lambda c: (c.kernel - c.pad_left - c.pad_right, None))
    channels: int = axis()
    pad_top: int = pad("height")
    pad_bottom: int = pad("height")
    pad_left: int = pad("width")
    pad_right: int = pad("width")

    @property
    def out_h(self) -> int:  # type: ignore[override]
        return self.pad_top + self.height + self.pad_bottom - self.kernel + 1

    @property
    def out_w(self) -> int:  # type: ignore[override]
        return self.pad_left + self.width + self.pad_right - self.kernel + 1

    def problem(self) -> str | None:
        return (
            "the filter is larger than the padded input"
            if min(self.out_h, self.out_w) < 1
            else super().problem()
        )

    def inputs(self) -> dict[str, TensorSpec | None]:
        return {
            "src": image_spec(self.layout, self.dtype, self.batch, self.height, self.width, self.channels)
        }

    def outputs(self) -> dict[str, TensorSpec | None]:
        shape = (self.batch, self.side**2, self.tiles_h * self.tiles_w, self.channels)
        return {"dst": TensorSpec(shape, self.dtype, "NETC")}


@dataclass(frozen=True, kw_only=True)
class WinogradOutputCase(WinogradCase, Tiled):
    batch: int = axis()
    out_h: int = axis(mirror="out_w")
    out_w: int = axis()
    out_channels: int = axis()
    bias: bool = feature(False, True)

    def inputs(self) -> dict[str, TensorSpec | None]:
        shape = (self.batch, self.side**2, self.tiles_h * self.tiles_w, self.out_channels)
        bias = TensorSpec((self.out_channels,), self.dtype, "O") if self.bias else None
        return {"src": TensorSpec(shape, self.dtype, "NETC"), "bias": bias}

    def outputs(self) -> dict[str, TensorSpec | None]:
        return {
            "dst": image_spec(self.layout, self.dtype, self.batch, self.out_h, self.out_w, self.out_channels)
        }


@np.errstate(invalid="ignore")
def _transformed(
    case: WinogradCase,
    numerics: Numerics,
    matrix: Array,
    blocks: Array,
    arrange: Callable[[Array], Array],
    bias: Array | float = 0.0,
) -> Expected:
    numerics = storing(numerics, case.dtype)
    weight = np.abs(matrix)
    magnitude = arrange(sandwich(weight, np.abs(blocks), weight)) + np.abs(bias)
    # A kernel may apply both axes at once: a sum over the whole block, with rounded constants.
    bound = sum_bound(magnitude, matrix.shape[1] ** 2 + 3, numerics)
    bound += flushing(matrix, matrix, numerics) * (magnitude > 0)
    if (small := denormals(blocks, numerics)) is not None:
        bound += arrange(sandwich(weight, small, weight))
    if (small := denormals(np.asarray(bias), numerics)) is not None:
        bound += small
    # How far NaN and infinity spread in a tile depends on whether a kernel multiplies by the matrix's zeros.
    return stored(*finite_only(arrange(sandwich(matrix, blocks, matrix)) + bias, bound), numerics)


def winograd_filter(case: WinogradFilterCase, numerics: Numerics, weights: Array) -> Expected:
    """G g G^T for every filter, as [element, input channel, output channel]."""
    blocks = weights.transpose(TO_NHWC[case.layout]).transpose(3, 0, 1, 2).astype(np.float64)

    def arrange(result: Array) -> Array:
        return result.reshape(case.channels, case.out_channels, -1).transpose(2, 0, 1)

    return _transformed(case, numerics, case._matrices().g, blocks, arrange)


def winograd_input(case: WinogradInputCase, numerics: Numerics, src: Array) -> Expected:
    """B^T d B for every tile, as [batch, element, tile, channel]."""
    image, pad = src.transpose(TO_NHWC[case.layout]), (case.pad_top, case.pad_left)
    blocks = tiles(image, case.tile, (case.kernel, case.kernel), pad, (case.out_h, case.out_w))

    def arrange(result: Array) -> Array:
        return result.reshape(case.batch, -1, case.channels, case.side**2).transpose(0, 3, 1, 2)

    return _transformed(case, numerics, case._matrices().bt, blocks, arrange)


def winograd_output(case: WinogradOutputCase, numerics: Numerics, src: Array, bias: Array | None) -> Expected:
    """A^T m A for every tile, cropped to the output, plus the bias."""
    shape = (case.batch, case.tiles_h, case.tiles_w, case.out_channels, case.side, case.side)
    blocks = src.astype(np.float64).transpose(0, 2, 3, 1).reshape(shape)
    added = 0.0 if bias is None else bias.astype(np.float64)
    out = (case.out_h, case.out_w)
    result = _transformed(case, numerics, case._matrices().at, blocks, lambda y: untile(y, out), added)
    return result.transposed(FROM_NHWC[case.layout])
