"""Two-dimensional convolution (cross-correlation, as in every neural-network library)."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from . import winograd
from .activations import PIECEWISE, activation_max, activation_min, activation_problem, activation_slope
from .bounds import Expected, all_integers, denormals, finite_only, stored, sum_bound
from .caching import cached
from .case import WORK_PER_ELEMENT, TensorSpec
from .dtypes import FLOATS, INTEGER_RANGES, Array
from .fields import axis, feature, field
from .numerics import Numerics, storing
from .quantised import FLOAT_ERROR, REACH, requantisation_bound, saturated
from .windows import FROM_NHWC, TO_NHWC, WindowCase, filter_spec, image_spec, scale, windows, zero_point

# Patches are gathered this many elements at a time, which bounds memory and keeps them in cache.
PATCH_ELEMENTS = 1 << 17
# The standard deviation, in output steps, that quantised values aim for: few outputs saturate.
OUTPUT_DEVIATION = 40


@dataclass(frozen=True, kw_only=True)
class Conv2dCase(WindowCase):
    channels: int = axis(block="groups")
    out_channels: int = axis(block="groups")
    groups: int = field(1, minimum=1, feature=True)
    bias: bool = feature(False, True)
    activation: str | None = feature(*PIECEWISE)
    activation_min: float = activation_min()
    activation_max: float = activation_max()
    activation_slope: float = activation_slope()
    per_channel: bool = feature(False, True, when=lambda case: case.quantised)
    weight_scale: float = scale()
    weight_zero_point: int = zero_point(lambda case: case.quantised and not case.per_channel)

    @property
    def multiplier(self) -> int:
        """Output channels for each group: the depth multiplier of a depthwise convolution."""
        return self.out_channels // self.groups

    @property
    def depth(self) -> int:
        """How many products one output adds up."""
        return self.kernel_h * self.kernel_w * self.channels // self.groups

    @cached
    def weight_scales(self) -> Array:
        """Each output channel's weight scale, as float32. They differ only if `per_channel`."""
        factors = 1 - np.arange(self.out_channels) * 5 % 13 / 16 * self.per_channel
        return (self.weight_scale * factors).astype(np.float32)

    def _weight_dtype(self) -> str:
        return "qasymm8_signed" if self.quantised and self.per_channel else self.dtype

    def problem(self) -> str | None:
        if self.channels % self.groups or self.out_channels % self.groups:
            return "channels and out_channels must be multiples of groups"
        if problem := activation_problem(self):
            return problem
        if self.quantised:
            low, high = (0, 0) if self.per_channel else INTEGER_RANGES[self.dtype]
            if not low <= self.weight_zero_point <= high:
                return f"weight_zero_point must lie in {low}..{high}"
        return super().problem()

    def _rescale(self) -> float:
        return self.src_scale * self.weight_scale / self.dst_scale

    def inputs(self) -> dict[str, TensorSpec | None]:
        return self._inputs.copy()

    @cached
    def _inputs(self) -> dict[str, TensorSpec | None]:
        spread = bias_spread = 255
        if self.quantised:
            spread = math.ceil(math.sqrt(3 * OUTPUT_DEVIATION / self._rescale() / math.sqrt(self.depth)))
            bias_spread = min(math.ceil(OUTPUT_DEVIATION / self._rescale()), 1 << 24)
        image = (self.batch, self.height, self.width, self.channels)
        filters = (self.out_channels, self.kernel_h, self.kernel_w, self.channels // self.groups)
        bias_dtype = "i32" if self.quantised else self.dtype
        return {
            "src": image_spec(self.layout, self.dtype, *image, zero_point=self.src_zero_point, spread=spread),
            "weights": filter_spec(
                self.layout, self._weight_dtype(), *filters, zero_point=self.weight_zero_point, spread=spread
            ),
            "bias": TensorSpec((self.out_channels,), bias_dtype, "O", degree=2, spread=bias_spread)
            if self.bias
            else None,
        }

    def outputs(self) -> dict[str, TensorSpec | None]:
        shape = (self.batch, self.out_h, self.out_w, self.out_channels)
        return {"dst": image_spec(self.layout, self.dtype, *shape)}

    def peak(self, numerics: Numerics) -> float:
        if self.quantised:
            # A multiplier above 1 is applied as a left shift of the int32 accumulator.
            return math.sqrt(2**29 / max(self._rescale(), 1) / (self.depth + 1))
        largest = min(FLOATS[self.dtype].largest, FLOATS[numerics.arithmetic].largest)
        if numerics.winograd:
            gain = winograd.gain(numerics, self.kernel_h) * winograd.gain(numerics, self.kernel_w)
            largest = min(largest, FLOATS[numerics.arithmetic].largest / gain)
        return math.sqrt(largest / 4 / (self.depth + 1))

    def elements(self) -> int:
        outputs = self.batch * self.out_h * self.out_w * self.out_channels
        return self._padded_elements + self.depth * self.out_channels + outputs

    def work(self) -> int:
        taps = self.batch * self.out_h * self.out_w * self.kernel_h * self.kernel_w
        gathering = 4 * taps * (self.channels + self.out_channels)
        return taps * self.channels * self.multiplier + gathering + WORK_PER_ELEMENT * self.elements()

    def classes(self) -> dict[str, bool]:
        return super().classes() | {
            "NumKernels > 1": self.out_channels > 1,
            "NumKernels past 65,535": self.out_channels > 65535,
            "grouped": self.groups > 1,
            "bias": self.bias,
            "fused activation": self.activation is not None,
        }

    def describe(self) -> str:
        parts = [self._describe_window(), f"{self.out_channels} kernel{'s' * (self.out_channels > 1)}"]
        parts += [f"{self.groups} groups"] * (self.groups > 1) + ["bias"] * self.bias
        return ", ".join(parts + ([self.activation] if self.activation else []))

    def misreadings(self, *inputs: Array | None) -> Iterator[tuple[str, Self, Sequence[Array | None]]]:
        src, weights, bias = inputs
        assert weights is not None
        flipped = np.flip(weights, (1, 2) if self.layout == "NHWC" else (2, 3))
        yield (
            "a convolution with the filter flipped; conv2d is a cross-correlation",
            self,
            (src, flipped, bias),
        )


def _patches(case: Conv2dCase, image: Array) -> Iterator[tuple[slice, Array]]:
    """Runs of output positions, each with its patches as [group, position, tap]."""
    view, groups, depth = windows(case, image, 0.0), case.groups, case.depth
    grid, positions = view.shape[:3], case.batch * case.out_h * case.out_w
    step = max(PATCH_ELEMENTS // (depth * groups), 1)
    for start in range(0, positions, step):
        stop = min(start + step, positions)
        patches = view if step >= positions else view[np.unravel_index(np.arange(start, stop), grid)]
        if groups > 1:
            patches = patches.reshape(stop - start, case.kernel_h * case.kernel_w, groups, -1)
            patches = patches.transpose(2, 0, 1, 3)
        yield slice(start, stop), patches.reshape(groups, stop - start, depth)


def _matrices(case: Conv2dCase, filters: Array) -> Array:
    """[group, tap, kernel]."""
    return filters.reshape(case.groups, case.multiplier, -1).transpose(0, 2, 1)


def _output(case: Conv2dCase) -> tuple[Array, Array]:
    """An empty NHWC output, and a view of it as [group, position, kernel]."""
    out = np.empty((case.batch, case.out_h, case.out_w, case.out_channels))
    return out, out.reshape(-1, case.groups, case.multiplier).transpose(1, 0, 2)


def correlate(case: Conv2dCase, image: Array, filters: Array) -> Array:
    """out[n, y, x, o] = sum of image[n, y+i, x+j, c] * filters[o, i, j, c] over i, j and o's channels c."""
    matrices, (out, products) = _matrices(case, filters), _output(case)
    for run, rows in _patches(case, image):
        np.matmul(rows, matrices, out=products[:, run])
    return out


def _with_magnitude(case: Conv2dCase, image: Array, filters: Array) -> tuple[Array, Array]:
    """The correlation, and that of the magnitudes, from one gathering of the patches."""
    matrices = _matrices(case, filters)
    unsigned, (out, products), (magnitude, unsigned_products) = np.abs(matrices), _output(case), _output(case)
    for run, rows in _patches(case, image):
        np.matmul(rows, matrices, out=products[:, run])
        np.matmul(np.abs(rows), unsigned, out=unsigned_products[:, run])
    return out, magnitude


def activate(case: Conv2dCase, y: Array, step: float = 1.0) -> Array:
    """Apply the activation to values that are measured in units of `step`."""
    if case.activation == "leaky_relu":
        return np.where(y < 0, case.activation_slope * y, y)
    low = case.activation_min / step if case.activation == "clamp" else 0.0
    high = math.inf if case.activation == "relu" else case.activation_max / step
    return np.minimum(np.maximum(y, low), high)


@np.errstate(invalid="ignore")
def conv2d(case: Conv2dCase, numerics: Numerics, src: Array, weights: Array, bias: Array | None) -> Expected:
    x = src.transpose(TO_NHWC[case.layout]).astype(np.float64)
    w = weights.transpose(TO_NHWC[case.layout]).astype(np.float64)
    b = None if bias is None else bias.astype(np.float64)
    if case.quantised:
        result = requantised(case, correlate(case, x - case.src_zero_point, w - case.weight_zero_point), b)
    else:
        result = _real(case, storing(numerics, case.dtype), x, w, b)
    return result if case.layout == "NHWC" else result.transposed(FROM_NHWC[case.layout])


def _real(case: Conv2dCase, numerics: Numerics, x: Array, w: Array, b: Array | None) -> Expected:
    if numerics.winograd:
        y, extra = correlate(case, x, w), 0.0 if b is None else np.abs(b)
        if b is not None:
            y += b
        # The transforms spread NaN and infinity over their tile.
        y, bound = finite_only(y, winograd.convolution_bound(case, numerics, np.abs(x), np.abs(w), extra))
    else:
        y, magnitude = _with_magnitude(case, x, w)
        if b is not None:
            y += b
            magnitude += np.abs(b)
        roundings = case.depth + case.bias + 2 * numerics.conversions
        bound = sum_bound(magnitude, roundings, numerics, integers=all_integers(x, w, b))
    if (small := denormals(x, numerics)) is not None:
        bound += correlate(case, small, np.abs(w))
    if (small := denormals(w, numerics)) is not None:
        bound += correlate(case, np.abs(x), small)
    if b is not None and (small := denormals(b, numerics)) is not None:
        bound += small
    if case.activation:
        y, bound = _activated(case, numerics, y, bound)
    return stored(y, bound, numerics)


def _activated(case: Conv2dCase, numerics: Numerics, y: Array, bound: Array) -> tuple[Array, Array]:
    """Activations never decrease, so the ends of the interval map to the ends of the new one."""
    z = activate(case, y)
    spread = np.maximum(activate(case, y + bound) - z, z - activate(case, y - bound))
    if case.activation == "leaky_relu":
        spread += (y - bound < 0) * (numerics.growth(2) * (np.abs(z) + spread) + numerics.tiny)
    elif case.activation != "relu":
        kind = np.float16 if numerics.arithmetic == "f16" else np.float32
        spread += max(abs(limit - float(kind(limit))) for limit in (case.activation_min, case.activation_max))
    # Libraries disagree on what an activation makes of NaN and infinity.
    finite = np.isfinite(y) & np.isfinite(bound)
    return np.where(finite, z, 0.0), np.where(finite, spread, np.inf)


def requantised(case: Conv2dCase, accumulator: Array, b: Array | None) -> Expected:
    multiplier = case.src_scale * case.weight_scales.astype(np.float64) / case.dst_scale
    steps = (accumulator if b is None else accumulator + b) * multiplier
    bound = requantisation_bound(steps, multiplier)
    if case.activation == "leaky_relu":
        # A kernel may apply the slope to the requantised value, and round again.
        again = case.activation_slope * bound + 0.5 + FLOAT_ERROR * REACH
        bound = np.where(steps < 0, np.maximum(bound, again), bound)
    if case.activation:
        steps = activate(case, steps, case.dst_scale)
    return saturated(steps, bound, case.dst_zero_point, case.dtype)
