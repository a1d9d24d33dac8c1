"""Two-dimensional pooling, with each library's conventions as named options."""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self, cast

import numpy as np

from .accuracy import relative_error
from .bounds import Expected, denormals, stored, sum_bound
from .case import WORK_PER_ELEMENT, TensorSpec, rules_of
from .dtypes import FLOATS, Array
from .fields import Implying, Scalar, feature, implied_by, window
from .numerics import Numerics, storing
from .quantised import FLOAT_ERROR, REACH, requantisation_bound, saturated
from .windows import FROM_NHWC, TO_NHWC, Axis, WindowCase, image_spec, windows


class _Onnx(Implying):
    # count_include_pad is an attribute of each node, so a target may well name this field beside the preset.
    implies: ClassVar[Mapping[str, Scalar]] = {"exclude_padding": True}


PRESETS: dict[str, dict[str, Any]] = {
    "pytorch": {"l2_norm": "scaled_sum", "nan": "propagate", "index_base": "plane", "ties": "first"},
    "onnx": {
        "l2_norm": _Onnx("sum"),
        "nan": _Onnx("unspecified"),
        "index_base": _Onnx("tensor"),
        "ties": _Onnx("any"),
    },
    "tflite": {"l2_norm": "mean", "nan": "skip", "exclude_padding": True},
    "acl": {"l2_norm": "mean", "nan": "skip", "index_base": "image", "ties": "first", "last_window": "keep"},
}
# The options that change values or indices but no shape, so that a mismatch can be another choice of them.
CONVENTIONS = ("exclude_padding", "divisor", "l2_norm", "nan", "index_base", "ties")


def pool_conventions(library: str) -> dict[str, Any]:
    """The keywords that make a pool2d target follow "pytorch", "onnx", "tflite" or "acl".

    With those of "onnx", `exclude_padding` is True unless it is named.
    """
    if library not in PRESETS:
        raise ValueError(f"no pooling conventions for {library!r}; there are {', '.join(PRESETS)}")
    return dict(PRESETS[library])


@dataclass(frozen=True, kw_only=True)
class Pool2dCase(WindowCase):
    kernel_h: int = window("height", touches=True)
    kernel_w: int = window("width", touches=True)
    mode: str = feature("max", "avg", "l2")
    ceil_mode: bool = feature(False, True)
    # None stands for "not named", and is replaced as the case is made.
    exclude_padding: bool = dataclasses.field(
        default=cast(bool, None), metadata=feature(False, True, when=lambda case: case.mode != "max").metadata
    )
    indices: bool = feature(False, True, when=lambda case: case.mode == "max")
    last_window: str = feature("drop", "keep")
    divisor: str = feature("padded", "window")
    l2_norm: str = feature("mean", "sum", "scaled_sum")
    nan: str = feature("propagate", "skip", "unspecified")
    index_base: str = feature("plane", "image", "tensor")
    ties: str = feature("any", "first")

    def __post_init__(self) -> None:
        fields = self.__dict__
        if self.exclude_padding is None:
            fields["exclude_padding"] = implied_by(fields.values()).get("exclude_padding", False)
        if not type(self.l2_norm) is type(self.nan) is type(self.index_base) is type(self.ties) is str:
            fields |= {name: str(value) for name, value in fields.items() if isinstance(value, Implying)}

    def _window_count(self, axis: Axis) -> int:
        if not self.ceil_mode:
            return super()._window_count(axis)
        count = -(-axis.slack // axis.stride) + 1
        starts_past_input = (count - 1) * axis.stride - axis.before >= axis.length
        return count - (starts_past_input and self.last_window == "drop")

    def problem(self) -> str | None:
        if self.indices and self.mode != "max":
            return "indices need mode 'max'"
        for axis in self._axes:
            if axis.before >= axis.extent or axis.after >= axis.extent:
                return "a pad is as large as the window, which could lie wholly in padding"
            if axis.length < axis.dilation and axis.kernel > 1:
                return "the input is shorter than the dilation, so a window could step over it"
        return super().problem()

    def inputs(self) -> dict[str, TensorSpec | None]:
        shape = (self.batch, self.height, self.width, self.channels)
        spread = math.ceil(160 * self.dst_scale / self.src_scale)
        return {
            "src": image_spec(self.layout, self.dtype, *shape, zero_point=self.src_zero_point, spread=spread)
        }

    def outputs(self) -> dict[str, TensorSpec | None]:
        shape = (self.batch, self.out_h, self.out_w, self.channels)
        return {
            "dst": image_spec(self.layout, self.dtype, *shape),
            "indices": image_spec(self.layout, "i32", *shape) if self.indices else None,
        }

    def peak(self, numerics: Numerics) -> float:
        taps = self.kernel_h * self.kernel_w
        if self.quantised:
            return math.sqrt(2**30 / taps) if self.mode == "l2" else 2**30 / taps
        storable, summable = FLOATS[self.dtype].largest / 2, FLOATS[numerics.arithmetic].largest / 2 / taps
        if self.mode == "l2":
            return min(math.sqrt(summable), storable / math.sqrt(taps))
        return storable if self.mode == "max" else min(storable, summable)

    def elements(self) -> int:
        outputs = self.batch * self.out_h * self.out_w * self.channels
        return self._padded_elements + outputs * (1 + self.indices)

    def work(self) -> int:
        taps = self.batch * self.out_h * self.out_w * self.kernel_h * self.kernel_w
        return taps * (4 * self.channels + 8) + WORK_PER_ELEMENT * self.elements()

    def classes(self) -> dict[str, bool]:
        rows, columns = self._axes
        overhangs = (self.out_h - 1) * rows.stride > rows.slack or (
            self.out_w - 1
        ) * columns.stride > columns.slack
        return super().classes() | {
            "window overhangs padding": overhangs,
            "global": self.kernel_h == self.height and self.kernel_w == self.width,
        }

    def describe(self) -> str:
        parts = [f"{self.mode} pooling", self._describe_window()] + ["ceil mode"] * self.ceil_mode
        if self.mode != "max":
            parts.append("padding not counted" if self.exclude_padding else "padding counted")
        return ", ".join(parts + ["indices"] * self.indices)

    def misreadings(self, *inputs: Array | None) -> Iterator[tuple[str, Self, Sequence[Array | None]]]:
        rules = rules_of(type(self))
        others = [(n, v) for n in CONVENTIONS for v in rules[n].choices or () if v != getattr(self, n)]
        for changes in itertools.chain(*(itertools.combinations(others, count) for count in (1, 2))):
            chosen: dict[str, Any] = dict(changes)
            if len(chosen) < len(changes):
                continue
            words = ", ".join(f"{name}={value!r}" for name, value in chosen.items())
            users = [
                library
                for library, preset in PRESETS.items()
                if chosen.items() <= (implied_by(preset.values()) | preset).items()
            ]
            advice = f"the convention {words}" + (f" (as in {', '.join(users)})" if users else "")
            yield (
                f"{advice}; if that is intended, declare it on the target",
                dataclasses.replace(self, **chosen),
                inputs,
            )


def tap_counts(axis: Axis, count: int, low: int, high: int) -> Array:
    """How many taps of each of `count` windows fall in low <= position < high."""
    # NumPy's integers may not hold a stride, nor the dilation of a single tap.
    starts = np.arange(count, dtype=np.int64 if axis.stride < 1 << 32 else object) * axis.stride - axis.before
    dilation = axis.dilation if axis.kernel > 1 else 1
    first = np.maximum(-((starts - low) // dilation), 0)
    last = np.minimum((high - 1 - starts) // dilation, axis.kernel - 1)
    return np.asarray(np.maximum(last - first + 1, 0), np.int64)


def _counts(case: Pool2dCase, *, padding: bool) -> Array:
    rows, columns = (
        tap_counts(axis, count, -axis.before * padding, axis.length + axis.after * padding)
        for axis, count in zip(case._axes, (case.out_h, case.out_w), strict=True)
    )
    return np.multiply.outer(rows, columns)[:, :, None]


def _divisors(case: Pool2dCase) -> Array | int:
    if case.mode == "l2" and case.l2_norm == "sum":
        return 1
    if case.mode == "l2" and case.l2_norm == "scaled_sum":
        # PyTorch multiplies an average by the window's size, which differs from the sum where it overhangs.
        return np.maximum(_counts(case, padding=True), 1) / (case.kernel_h * case.kernel_w)
    if case.divisor == "window" and not case.exclude_padding:
        return case.kernel_h * case.kernel_w
    return np.maximum(_counts(case, padding=not case.exclude_padding), 1)


def _reduce(case: Pool2dCase, function: np.ufunc, image: Array, fill: float) -> Array:
    """Combine each window's taps. NumPy is slow over short axes, so few taps are combined one by one."""
    view = windows(case, image, fill)
    if case.kernel_h * case.kernel_w * 256 > view[:, :, :, 0, 0].size:
        return np.asarray(function.reduce(view, axis=(3, 4), initial=fill))
    result = np.full_like(view[:, :, :, 0, 0], fill)
    for i, j in np.ndindex(case.kernel_h, case.kernel_w):
        function(result, view[:, :, :, i, j], out=result)
    return result


@np.errstate(invalid="ignore")
def pool2d(case: Pool2dCase, numerics: Numerics, src: Array) -> tuple[Expected, Expected | None]:
    numerics = storing(numerics, case.dtype)
    x = src.transpose(TO_NHWC[case.layout]).astype(np.float64)
    if case.quantised:
        x -= case.src_zero_point
    y, bound = {"max": _maximum, "avg": _average, "l2": _l2}[case.mode](case, numerics, x)
    if case.last_window == "keep":
        empty = _counts(case, padding=False) == 0
        y, bound = np.where(empty, 0.0, y), np.where(empty, np.inf, bound)
    indices = _indices(case, x, y, np.isinf(bound)) if case.indices else None
    result = _requantised(case, y, bound) if case.quantised else stored(y, bound, numerics)
    return result.transposed(FROM_NHWC[case.layout]), indices


def _maximum(case: Pool2dCase, numerics: Numerics, x: Array) -> tuple[Array, Array]:
    y = _reduce(case, np.fmax if case.nan == "skip" else np.maximum, x, -np.inf)
    small = denormals(x, numerics)
    bound = np.zeros_like(y) if small is None else _reduce(case, np.maximum, small, 0.0)
    if case.nan != "propagate":
        # Skipping NaN, a window of nothing but NaN and -Inf gives whatever the kernel started from.
        unspecified = y == -np.inf if case.nan == "skip" else np.isnan(y)
        y[unspecified], bound[unspecified] = 0.0, np.inf
    return y, bound


def _average(case: Pool2dCase, numerics: Numerics, x: Array) -> tuple[Array, Array]:
    divisors = _divisors(case)
    magnitude = _reduce(case, np.add, np.abs(x), 0.0) / divisors
    # One more rounding allows for multiplying by the divisor's reciprocal, before or after summing.
    bound = sum_bound(magnitude, case.kernel_h * case.kernel_w + 1, numerics)
    bound += relative_error("divide", numerics) * (magnitude + bound)
    if (small := denormals(x, numerics)) is not None:
        bound += _reduce(case, np.add, small, 0.0) / divisors
    return _reduce(case, np.add, x, 0.0) / divisors, bound


def _l2(case: Pool2dCase, numerics: Numerics, x: Array) -> tuple[Array, Array]:
    # The squares are held in the accumulator's type, never in the tensors'.
    mean, error = _average(case, storing(numerics, numerics.arithmetic), x * x)
    roundings = 1 + 2 * numerics.conversions
    if case.l2_norm == "scaled_sum":
        # Multiplying the average by the window's size rounds again, and enlarges what was flushed.
        taps = case.kernel_h * case.kernel_w
        roundings += 1
        error += 2 * taps * (taps + 1) * numerics.tiny * (mean > 0)
    error += numerics.growth(roundings) * (mean + error)
    if (small := denormals(x, numerics)) is not None:
        error += _reduce(case, np.add, small * small, 0.0) / _divisors(case)
    y, high = np.sqrt(mean), np.sqrt(mean + error)
    return y, np.maximum(high - y, y - np.sqrt(np.maximum(mean - error, 0))) + relative_error(
        "sqrt", numerics
    ) * high


def _requantised(case: Pool2dCase, y: Array, bound: Array) -> Expected:
    ratio = case.src_scale / case.dst_scale
    steps = y * ratio
    if ratio == 1:
        rounding = 0.0 if case.mode == "max" else 0.5 + FLOAT_ERROR * REACH
        return saturated(steps, bound + rounding, case.dst_zero_point, case.dtype)
    # A kernel may round the mean to a whole input step before it requantises.
    first = 0.0 if case.mode == "max" else 0.5
    bound = (bound + first) * ratio + requantisation_bound(steps, ratio)
    return saturated(steps, bound, case.dst_zero_point, case.dtype)


def _indices(case: Pool2dCase, x: Array, maxima: Array, unspecified: Array) -> Expected:
    """Each element gets its index as a label. A right index is the label of a maximum in the window."""
    forward, back = TO_NHWC[case.layout], FROM_NHWC[case.layout]
    labels: Array
    if case.index_base == "plane":
        labels = np.arange(case.height * case.width).reshape(1, case.height, case.width, 1)
    else:
        labels = np.arange(x.size).reshape(x.transpose(back).shape).transpose(forward)
        labels = labels if case.index_base == "tensor" else labels[:1]
    values, places = windows(case, x, -np.inf), windows(case, np.broadcast_to(labels, x.shape), -1)

    def winners() -> Iterator[tuple[Array, Array]]:
        for i in range(case.kernel_h):
            value, place, best = values[:, :, :, i], places[:, :, :, i], maxima[:, :, :, None]
            yield place, ((value == best) | (np.isnan(value) & np.isnan(best))) & (place >= 0)

    first = np.full(maxima.shape, x.size)
    for place, wins in winners():
        np.minimum(first, np.where(wins, place, x.size).min(axis=3), out=first)

    def accepts(got: Array) -> Array:
        got = got.transpose(forward)
        right = np.zeros(maxima.shape, bool)
        for place, wins in winners():
            right |= (wins & (place == got[:, :, :, None])).any(axis=3)
        if case.ties == "first":
            right &= (got == first) | np.isnan(maxima)
        return np.asarray(right | unspecified).transpose(back)

    return Expected(first.transpose(back).astype(np.float64), 0.0, accepts)
