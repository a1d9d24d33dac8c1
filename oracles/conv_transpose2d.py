"""Two-dimensional transposed convolution: each input pixel adds a copy of the filter to the output."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from .activations import activated
from .bounded import Bounded
from .bounds import Expected
from .caching import cached
from .case import WORK_PER_ELEMENT, TensorSpec
from .conv2d import Conv2dCase, requantised
from .dtypes import FLOATS, Array
from .fields import axis, field, window
from .numerics import Numerics
from .typed import own_type
from .windows import FROM_NHWC, TO_NHWC, Axis

# The reference takes about this long over one tap, however small the image.
WORK_PER_TAP = 1 << 13


def _length(side: str, before: str, after: str, mirror: str | None = None) -> Any:
    """Long enough that the padding leaves some output."""

    def within(case: Any) -> tuple[int, None]:
        kernel, stride, dilation, extra = (
            getattr(case, f"{name}_{side}") for name in ("kernel", "stride", "dilation", "output_pad")
        )
        lacking = getattr(case, before) + getattr(case, after) - (kernel - 1) * dilation - extra
        return max(-(-lacking // stride), 0) + 1, None

    return axis(mirror=mirror, within=within)


def _output_pad(side: str) -> Any:
    def within(case: Any) -> tuple[int, int]:
        return 0, max(getattr(case, f"stride_{side}"), getattr(case, f"dilation_{side}")) - 1

    return field(0, minimum=0, within=within)


@dataclass(frozen=True, kw_only=True)
class ConvTranspose2dCase(Conv2dCase):
    height: int = _length("h", "pad_top", "pad_bottom", mirror="width")
    width: int = _length("w", "pad_left", "pad_right")
    kernel_h: int = window("height", fits=False)
    kernel_w: int = window("width", fits=False)
    output_pad_h: int = _output_pad("h")
    output_pad_w: int = _output_pad("w")
    src_dtype: str | None = own_type(when=lambda case: not case.quantised)
    weights_dtype: str | None = own_type(when=lambda case: not case.quantised)
    bias_dtype: str | None = own_type(when=lambda case: case.bias and not case.quantised)
    dst_dtype: str | None = own_type(when=lambda case: not case.quantised)

    @cached
    def _uncropped(self) -> tuple[int, int]:
        """The output's height and width before the padding is cut from it."""
        rows, columns = ((a.length - 1) * a.stride + a.extent for a in self._axes)
        return rows + self.output_pad_h, columns + self.output_pad_w

    @cached
    def out_h(self) -> int:
        return self._uncropped[0] - self.pad_top - self.pad_bottom

    @cached
    def out_w(self) -> int:
        return self._uncropped[1] - self.pad_left - self.pad_right

    def _misfit(self) -> str | None:
        return None if self.out_h > 0 and self.out_w > 0 else "the padding leaves no output"

    def dtype_of(self, tensor: str) -> str:
        spec = {**self.inputs(), **self.outputs()}[tensor]
        return spec.dtype if spec else self.dtype

    def _retyped(self, specs: dict[str, TensorSpec | None]) -> dict[str, TensorSpec | None]:
        for name, spec in specs.items():
            if spec and not self.quantised and (own := getattr(self, f"{name}_dtype")):
                specs[name] = dataclasses.replace(spec, dtype=own)
        return specs

    def inputs(self) -> dict[str, TensorSpec | None]:
        return self._retyped(super().inputs())

    def outputs(self) -> dict[str, TensorSpec | None]:
        return self._retyped(super().outputs())

    def peak(self, numerics: Numerics) -> float:
        stored = FLOATS[self.dst_dtype].largest if self.dst_dtype and not self.quantised else np.inf
        return min(super().peak(numerics), float(np.sqrt(stored / 4 / (self.depth + 1))))

    def elements(self) -> int:
        images = (
            self.height * self.width * self.channels
            + self._uncropped[0] * self._uncropped[1] * self.out_channels
        )
        return self.batch * images + self.depth * self.out_channels

    def work(self) -> int:
        # A kernel that gathers visits every tap for every output.
        taps, outputs = self.kernel_h * self.kernel_w, self.batch * self._uncropped[0] * self._uncropped[1]
        products = self.batch * self.height * self.width * self.depth
        visits = (products + 4 * outputs * taps) * self.out_channels
        return visits + WORK_PER_TAP * taps + 2 * WORK_PER_ELEMENT * self.elements()

    def classes(self) -> dict[str, bool]:
        classes = super().classes()
        del classes["window crosses padding"]
        return classes | {
            "cropped by padding": bool(self.pad_top or self.pad_bottom or self.pad_left or self.pad_right),
            "output padding": bool(self.output_pad_h or self.output_pad_w),
            "outputs that no tap reaches": any(axis.stride > axis.kernel for axis in self._axes),
        }

    def describe(self) -> str:
        extra = f", output padding {self.output_pad_h}x{self.output_pad_w}"
        own = [f", {n[:-6]} {value}" for n, value in self.fields().items() if n.endswith("_dtype") and value]
        return super().describe() + extra * bool(self.output_pad_h or self.output_pad_w) + "".join(own)

    def misreadings(self, *inputs: Array | None) -> Iterator[tuple[str, Self, Sequence[Array | None]]]:
        for _, case, flipped in super().misreadings(*inputs):
            yield "a transposed convolution with the filter flipped", case, flipped


def _reached(axis: Axis, tap: int) -> slice:
    """Where one tap puts the input's pixels."""
    start = tap * axis.dilation
    return slice(start, start + (axis.length - 1) * axis.stride + 1, axis.stride)


def _scatter(case: ConvTranspose2dCase, image: Array, filters: Array) -> Array:
    """out[n, y * stride + i * dilation, x * stride + j * dilation, o] += image[n, y, x, c] * filters[o, i, j, c]."""
    rows, columns = case._axes
    pixels = image.reshape(-1, case.groups, case.channels // case.groups).swapaxes(0, 1)
    out = np.zeros((case.batch, *case._uncropped, case.out_channels))
    for i, j in np.ndindex(case.kernel_h, case.kernel_w):
        products = pixels @ filters[:, i, j].reshape(case.groups, case.multiplier, -1).swapaxes(1, 2)
        out[:, _reached(rows, i), _reached(columns, j)] += products.swapaxes(0, 1).reshape(
            *image.shape[:3], -1
        )
    return out[:, case.pad_top : case.pad_top + case.out_h, case.pad_left : case.pad_left + case.out_w]


def conv_transpose2d(
    case: ConvTranspose2dCase, numerics: Numerics, src: Array, weights: Array, bias: Array | None
) -> Expected:
    x, w = src.transpose(TO_NHWC[case.layout]), weights.transpose(TO_NHWC[case.layout])
    if case.quantised:
        total = _scatter(case, x - np.float64(case.src_zero_point), w - np.float64(case.weight_zero_point))
        result = requantised(case, total, bias)
    else:
        y = Bounded(x, numerics).products(w, partial(_scatter, case), terms=case.depth)
        result = activated(case, y if bias is None else y + bias).expected()
    return result.transposed(FROM_NHWC[case.layout])
