"""The oracles against their definitions, written out as loops."""

import itertools
import math
import sys

import numpy as np
import pytest
from oracle_trials import (
    ACTIVATIONS,
    BOTH,
    DILATED,
    LAYOUTS,
    PLAIN,
    QUANTISED,
    SMALL,
    SMALL_CONV,
    from_nhwc,
    inputs_of,
    passes,
    to_nhwc,
    trials,
)

from kerneldiff.oracles import Conv2dCase, Pool2dCase, conv2d, pool2d, pool_conventions
from kerneldiff.oracles.case import rules_of

CONVENTIONS = ("exclude_padding", "divisor", "l2_norm", "nan", "index_base", "ties")
EVERY_CONVENTION = {name: rules_of(Pool2dCase)[name].choices for name in CONVENTIONS}
CONV = (
    SMALL_CONV | DILATED | {"layout": LAYOUTS, "groups": [1, 2, 3], "bias": BOTH, "activation": ACTIVATIONS}
)
POOL = SMALL | DILATED | {"layout": LAYOUTS, "channels": [1, 2, 3], "ceil_mode": BOTH}


def axis_taps(length, kernel, stride, dilation, before, after, ceil_mode, keep):
    """The positions that each window reads along one axis."""
    windows, start = [], -before
    while True:
        taps = [start + i * dilation for i in range(kernel)]
        fits = taps[-1] < length + after
        leftover = ceil_mode and not fits and windows[-1][-1] < length + after - 1
        if fits or (leftover and (keep or start < length)):
            windows.append(taps)
        if not fits:
            return windows
        start += stride


def window_taps(c):
    rounding = getattr(c, "ceil_mode", False), getattr(c, "last_window", None) == "keep"
    return (
        axis_taps(c.height, c.kernel_h, c.stride_h, c.dilation_h, c.pad_top, c.pad_bottom, *rounding),
        axis_taps(c.width, c.kernel_w, c.stride_w, c.dilation_w, c.pad_left, c.pad_right, *rounding),
    )


def activate(case, value):
    match case.activation:
        case "relu":
            return max(value, 0)
        case "bounded_relu":
            return min(max(value, 0), case.activation_max)
        case "clamp":
            return min(max(value, case.activation_min), case.activation_max)
        case "leaky_relu":
            return max(value, value * case.activation_slope)
    return value


def quantise(case, real):
    if not case.quantised:
        return real
    low = 0 if case.dtype == "qasymm8" else -128
    return np.clip(real / case.dst_scale + case.dst_zero_point, low, low + 255)


def convolve(case, src, weights, bias):
    x = (to_nhwc(case, src) - case.src_zero_point).tolist()
    w = (to_nhwc(case, weights) - case.weight_zero_point).tolist()
    rows, columns = window_taps(case)
    out = np.zeros((case.batch, len(rows), len(columns), case.out_channels))
    depth = case.channels // case.groups
    for n, oy, ox, o in np.ndindex(out.shape):
        first = o * case.groups // case.out_channels * depth
        total = 0.0 if bias is None else float(bias[o])
        for (i, row), (j, column) in itertools.product(enumerate(rows[oy]), enumerate(columns[ox])):
            if 0 <= row < case.height and 0 <= column < case.width:
                total += sum(x[n][row][column][first + c] * w[o][i][j][c] for c in range(depth))
        out[n, oy, ox, o] = activate(case, total * case.src_scale * float(case.weight_scales[o]))
    return from_nhwc(case, quantise(case, out))


def index_of(case, n, row, column, c):
    plane = row * case.width + column
    image = plane * case.channels + c if case.layout == "NHWC" else c * case.height * case.width + plane
    tensor = n * case.height * case.width * case.channels + image
    return {"plane": plane, "image": image, "tensor": tensor}[case.index_base]


def pool(case, src):
    """The values and the indices. A window with nothing to pool gives 77."""
    x = (to_nhwc(case, src) - case.src_zero_point) * case.src_scale
    rows, columns = window_taps(case)
    out = np.full((case.batch, len(rows), len(columns), case.channels), 77.0)
    indices = np.full(out.shape, 77)
    for n, oy, ox, c in np.ndindex(out.shape):
        window = list(itertools.product(rows[oy], columns[ox]))
        padded = sum(r < case.height + case.pad_bottom and q < case.width + case.pad_right for r, q in window)
        taps = {(r, q): x[n, r, q, c] for r, q in window if 0 <= r < case.height and 0 <= q < case.width}
        if case.mode == "max" and case.nan == "skip":
            taps = {place: value for place, value in taps.items() if not math.isnan(value)}
        if not taps:
            continue
        divisor = len(taps) if case.exclude_padding else padded if case.divisor == "padded" else len(window)
        if case.mode == "max":
            pick = taps if case.ties == "first" else reversed(taps)
            best = max(pick, key=lambda place: (math.isnan(taps[place]), taps[place]))
            out[n, oy, ox, c], indices[n, oy, ox, c] = taps[best], index_of(case, n, *best, c)
        elif case.mode == "avg":
            out[n, oy, ox, c] = sum(taps.values()) / divisor
        else:
            scale = {"mean": 1 / divisor, "sum": 1, "scaled_sum": len(window) / padded}[case.l2_norm]
            out[n, oy, ox, c] = math.sqrt(scale * sum(value**2 for value in taps.values()))
    return from_nhwc(case, quantise(case, out)), from_nhwc(case, indices)


@pytest.mark.parametrize("dtype", ["f32", "f16", *QUANTISED])
def test_convolution(dtype):
    limits = CONV | {"dtype": dtype, "per_channel": BOTH}
    for case, inputs, label in trials("conv2d", 40, limits, styles=["uniform", "integers"]):
        value = conv2d(case, PLAIN, *inputs).value
        assert value.shape == case.outputs()["dst"].shape, label
        np.testing.assert_allclose(value, convolve(case, *inputs), 1e-11, 1e-11, err_msg=label, strict=True)


def test_convolution_gathered_in_pieces(monkeypatch):
    monkeypatch.setattr(sys.modules[conv2d.__module__], "PATCH_ELEMENTS", 50)
    for case, inputs, label in trials("conv2d", 20, CONV, styles=["integers"]):
        np.testing.assert_array_equal(conv2d(case, PLAIN, *inputs).value, convolve(case, *inputs), label)


@pytest.mark.parametrize("mode", ["max", "avg", "l2"])
def test_pooling_under_every_convention(mode):
    limits = POOL | EVERY_CONVENTION | {"mode": mode, "indices": BOTH, "last_window": ["drop", "keep"]}
    limits["dtype"] = ["f32", *QUANTISED]
    for case, (src,), label in trials("pool2d", 160, limits, styles=["uniform", "ties", "negative", "nan"]):
        (values, indices), (expected, places) = pool(case, src), pool2d(case, PLAIN, src)
        assert values.shape == case.outputs()["dst"].shape, label
        specified = ~np.isinf(expected.bound)
        assert specified.all() or case.last_window == "keep" or case.nan != "propagate", label
        np.testing.assert_allclose(expected.value[specified], values[specified], 1e-11, 1e-11, err_msg=label)
        assert (places is not None) == case.indices
        assert places is None or passes(indices, places), label


@pytest.mark.parametrize("mode", ["max", "avg", "l2"])
def test_pooling_with_many_more_outputs_than_taps(mode):
    case = Pool2dCase(mode=mode, height=30, width=21, channels=2, kernel_h=2, kernel_w=2, pad_left=1)
    (src,) = inputs_of(case, "negative")
    np.testing.assert_allclose(pool2d(case, PLAIN, src)[0].value, pool(case, src)[0], 1e-12)


@pytest.mark.parametrize("width", [2, 2000])
def test_skipping_nan_leaves_a_window_of_nothing_else_unspecified(width):
    src = np.full((1, 1, width, 1), np.nan, np.float32)
    expected, _ = pool2d(Pool2dCase(width=width, kernel_w=2, nan="skip"), PLAIN, src)
    assert passes(np.full(expected.value.shape, -np.inf), expected)


@pytest.mark.parametrize(("ties", "right"), [("any", [1, 2]), ("first", [1])])
def test_an_index_must_point_at_a_maximum_inside_its_window(ties, right):
    case = Pool2dCase(width=5, kernel_w=3, stride_w=3, indices=True, ties=ties)
    _, indices = pool2d(case, PLAIN, np.array([1, 5, 5, 5, 0], np.float32).reshape(1, 1, 5, 1))
    assert [i for i in range(-1, 6) if passes(np.full((1, 1, 1, 1), i), indices)] == right


SHAPE = {"batch": 2, "height": 6, "width": 6, "channels": 2, "kernel_h": 3, "kernel_w": 3}
SHAPE |= {"stride_h": 2, "stride_w": 2, "pad_top": 1, "pad_bottom": 1, "ceil_mode": True}


@pytest.mark.parametrize(
    ("declared", "actual", "style"),
    [
        ({"mode": "avg"}, {"exclude_padding": True}, "uniform"),
        ({"mode": "avg"}, {"divisor": "window"}, "uniform"),
        ({"mode": "avg", "exclude_padding": True}, {"exclude_padding": False}, "uniform"),
        (
            {"mode": "avg", "exclude_padding": True},
            {"exclude_padding": False, "divisor": "window"},
            "uniform",
        ),
        ({"mode": "l2"}, {"l2_norm": "sum"}, "uniform"),
        ({"mode": "l2", "l2_norm": "sum"}, {"l2_norm": "scaled_sum"}, "uniform"),
        ({}, {"nan": "skip"}, "nan"),
        ({"nan": "skip"}, {"nan": "propagate"}, "nan"),
        ({"indices": True}, {"index_base": "image"}, "uniform"),
        ({"indices": True}, {"nan": "skip", "index_base": "tensor"}, "nan"),
        ({"indices": True, "ties": "first"}, {"ties": "any"}, "ties"),
    ],
    ids=str,
)
def test_the_first_matching_misreading_names_the_kernels_convention(declared, actual, style):
    case = Pool2dCase(**SHAPE | declared)
    (src,) = inputs_of(case, style)
    got = pool(Pool2dCase(**SHAPE | declared | actual), src)

    def matches(reading, inputs):
        return all(passes(g, e) for g, e in zip(got, pool2d(reading, PLAIN, *inputs), strict=True) if e)

    assert not matches(case, [src])
    advice = next(advice for advice, reading, inputs in case.misreadings(src) if matches(reading, inputs))
    assert ", ".join(f"{name}={value!r}" for name, value in actual.items()) in advice


def test_no_misreading_is_offered_twice():
    advice = [advice for advice, _, _ in Pool2dCase().misreadings(None)]
    assert len(set(advice)) == len(advice)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_flipped_filter_is_a_misreading(layout):
    case = Conv2dCase(layout=layout, height=4, width=5, channels=2, kernel_h=2, kernel_w=3)
    src, weights, _ = inputs_of(case)
    got = convolve(case, src, from_nhwc(case, to_nhwc(case, weights)[:, ::-1, ::-1]), None)
    ((advice, reading, inputs),) = case.misreadings(src, weights, None)
    assert "flipped" in advice
    assert passes(got, conv2d(reading, PLAIN, *inputs))
    assert not passes(got, conv2d(case, PLAIN, src, weights, None))


@pytest.mark.parametrize("library", ["pytorch", "onnx", "tflite", "acl"])
def test_presets_hold_valid_fields(library):
    rules = rules_of(Pool2dCase)
    assert not any(rules[name].problem(value) for name, value in pool_conventions(library).items())


def test_an_unknown_library_lists_the_known_ones():
    with pytest.raises(ValueError, match=r"'caffe'.*pytorch, onnx, tflite, acl"):
        pool_conventions("caffe")


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        (Conv2dCase(kernel_w=2), "larger than the padded width"),
        (Conv2dCase(channels=3, out_channels=2, groups=2), "multiples of groups"),
        (Conv2dCase(activation="clamp", activation_min=7.0), "activation_min"),
        (Conv2dCase(activation="bounded_relu", activation_max=-1.0), "activation_max"),
        (Conv2dCase(dtype="qasymm8", per_channel=True, weight_zero_point=3), "weight_zero_point"),
        (Pool2dCase(dtype="qasymm8", src_zero_point=-1), "zero points"),
        (Pool2dCase(mode="avg", indices=True), "indices"),
        (Pool2dCase(pad_top=1), "wholly in padding"),
        (Pool2dCase(kernel_w=2, dilation_w=2, pad_left=1, pad_right=1), "step over"),
    ],
)
def test_an_invalid_case_says_why(case, cause):
    assert cause in case.problem()
