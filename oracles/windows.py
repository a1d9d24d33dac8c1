"""What convolution and pooling share: a window sliding over a padded image."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .caching import cached
from .case import Case, TensorSpec
from .dtypes import INTEGER_RANGES, Array
from .fields import When, axis, dilation, feature, field, pad, stride, window

TO_NHWC = {"NHWC": (0, 1, 2, 3), "NCHW": (0, 2, 3, 1)}
FROM_NHWC = {"NHWC": (0, 1, 2, 3), "NCHW": (0, 3, 1, 2)}
SMALLEST_SCALE = 1e-12
# Padding that is this much longer than the input and the taps together is not copied.
SPARSE_PADDING = 1 << 20


def scale() -> Any:
    return field(1.0, minimum=SMALLEST_SCALE, when=lambda case: case.quantised)


def zero_point(when: When = lambda case: case.quantised) -> Any:
    return field(0, minimum=-128, maximum=255, when=when, within=lambda case: INTEGER_RANGES[case.dtype])


def image_spec(layout: str, dtype: str, n: int, h: int, w: int, c: int, **values: Any) -> TensorSpec:
    return TensorSpec((n, h, w, c) if layout == "NHWC" else (n, c, h, w), dtype, layout, **values)


def filter_spec(layout: str, dtype: str, o: int, h: int, w: int, i: int, **values: Any) -> TensorSpec:
    if layout == "NHWC":
        return TensorSpec((o, h, w, i), dtype, "OHWI", **values)
    return TensorSpec((o, i, h, w), dtype, "OIHW", **values)


@dataclass(slots=True)
class Axis:
    """One spatial axis. Window o starts at o * stride - before."""

    length: int
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int

    @property
    def extent(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    @property
    def slack(self) -> int:
        """How far the window can slide inside the padded input."""
        return self.before + self.length + self.after - self.extent

    def span(self, windows: int) -> int:
        """The length that holds the leading padding, the input and every window."""
        return max((windows - 1) * self.stride + self.extent, self.before + self.length)

    def copied(self, windows: int) -> int:
        """The length that the reference holds: the padded input, or if that is sparse, the input and the taps."""
        span, dense = self.span(windows), self.length + windows * self.kernel
        return dense if span > dense + SPARSE_PADDING else span


@dataclass(frozen=True, kw_only=True)
class WindowCase(Case):
    layout: str = feature("NHWC", "NCHW")
    dtype: str = feature("f32", "f16", "qasymm8", "qasymm8_signed", "bf16")
    batch: int = axis()
    height: int = axis(mirror="width")
    width: int = axis()
    channels: int = axis()
    kernel_h: int = window("height")
    kernel_w: int = window("width")
    stride_h: int = stride("height")
    stride_w: int = stride("width")
    pad_top: int = pad("height")
    pad_bottom: int = pad("height")
    pad_left: int = pad("width")
    pad_right: int = pad("width")
    dilation_h: int = dilation("height", feature=True)
    dilation_w: int = dilation("width", feature=True)
    src_scale: float = scale()
    src_zero_point: int = zero_point()
    dst_scale: float = scale()
    dst_zero_point: int = zero_point()

    @cached
    def _axes(self) -> tuple[Axis, Axis]:
        return (
            Axis(self.height, self.kernel_h, self.stride_h, self.dilation_h, self.pad_top, self.pad_bottom),
            Axis(self.width, self.kernel_w, self.stride_w, self.dilation_w, self.pad_left, self.pad_right),
        )

    def _window_count(self, axis: Axis) -> int:
        return axis.slack // axis.stride + 1

    @cached
    def out_h(self) -> int:
        return self._window_count(self._axes[0])

    @cached
    def out_w(self) -> int:
        return self._window_count(self._axes[1])

    @property
    def quantised(self) -> bool:
        return self.dtype in INTEGER_RANGES

    def _misfit(self) -> str | None:
        for along, name in zip(self._axes, ("height", "width"), strict=True):
            if along.slack < 0:
                return f"the window ({along.extent}) is larger than the padded {name}"
        return None

    def problem(self) -> str | None:
        if problem := self._misfit():
            return problem
        if self.quantised:
            low, high = INTEGER_RANGES[self.dtype]
            if not (low <= self.src_zero_point <= high and low <= self.dst_zero_point <= high):
                return f"zero points of {self.dtype} must lie in {low}..{high}"
        return None

    @cached
    def _padded_elements(self) -> int:
        rows, columns = self._axes
        return self.batch * rows.copied(self.out_h) * columns.copied(self.out_w) * self.channels

    def classes(self) -> dict[str, bool]:
        rows, columns = self._axes
        last_row = (self.out_h - 1) * rows.stride + rows.extent - rows.before
        last_column = (self.out_w - 1) * columns.stride + columns.extent - columns.before
        crosses = rows.before or columns.before or last_row > rows.length or last_column > columns.length
        longest = max(self.batch, self.height, self.width, self.channels)
        return {
            "NHWC": self.layout == "NHWC",
            "NCHW": self.layout == "NCHW",
            "non-power-of-two IFM": self.channels & (self.channels - 1) != 0,
            "batch > 1": self.batch > 1,
            "window crosses padding": bool(crosses),
            "unequal pads": self.pad_top != self.pad_bottom or self.pad_left != self.pad_right,
            "non-square window": self.kernel_h != self.kernel_w,
            "unequal strides": self.stride_h != self.stride_w,
            "dilated": self.dilation_h > 1 or self.dilation_w > 1,
            "an input axis past 255": longest > 255,
            "an input axis past 65,535": longest > 65535,
        }

    def _describe_window(self) -> str:
        text = (
            f"{self.layout} {self.dtype}, batch {self.batch}, {self.height}x{self.width} input with "
            f"{self.channels} channel{'s' * (self.channels > 1)}, {self.kernel_h}x{self.kernel_w} window, "
            f"stride {self.stride_h}x{self.stride_w}"
        )
        if self.dilation_h > 1 or self.dilation_w > 1:
            text += f", dilation {self.dilation_h}x{self.dilation_w}"
        pads = {side: getattr(self, f"pad_{side}") for side in ("top", "bottom", "left", "right")}
        named = ", ".join(f"{side} {pad}" for side, pad in pads.items() if pad)
        return f"{text}, {f'padding {named}' if named else 'no padding'}, {self.out_h}x{self.out_w} output"


def _gathered(image: Array, at: int, axis: Axis, count: int, fill: float) -> tuple[Array, Axis, int]:
    """An image, an axis and its span that give the same windows, side by side if the padding is sparse."""
    span = axis.span(count)
    if span <= SPARSE_PADDING or axis.copied(count) == span:
        return image, axis, span
    kind = np.int64 if max(span, axis.stride, axis.dilation) < 1 << 62 else object
    starts = np.arange(count, dtype=kind) * axis.stride - axis.before
    places = np.add.outer(starts, np.arange(axis.kernel, dtype=kind) * axis.dilation).ravel()
    inside = (places >= 0) & (places < axis.length)
    taps = image.take(np.where(inside, places, 0).astype(np.intp), at)
    taps.swapaxes(0, at)[~inside] = fill
    return taps, Axis(len(places), axis.kernel, axis.kernel, 1, 0, 0), len(places)


def windows(case: WindowCase, image: Array, fill: float) -> Array:
    """A view [n, out_y, out_x, kernel_y, kernel_x, c] of an NHWC image, which reads `fill` outside it."""
    image, rows, height = _gathered(image, 1, case._axes[0], case.out_h, fill)
    image, columns, width = _gathered(image, 2, case._axes[1], case.out_w, fill)
    padded = np.empty((image.shape[0], height, width, image.shape[3]), image.dtype)
    padded.fill(fill)
    padded[:, rows.before : rows.before + rows.length, columns.before : columns.before + columns.length] = (
        image
    )
    n, y, x, c = padded.strides
    # A step past the image is never taken, and may be more than NumPy's integers can hold.
    stride_h, dilation_h = min(rows.stride, height), min(rows.dilation, height)
    stride_w, dilation_w = min(columns.stride, width), min(columns.dilation, width)
    return np.ndarray(
        (image.shape[0], case.out_h, case.out_w, case.kernel_h, case.kernel_w, image.shape[3]),
        padded.dtype,
        padded,
        strides=(n, y * stride_h, x * stride_w, y * dilation_h, x * dilation_w, c),
    )
