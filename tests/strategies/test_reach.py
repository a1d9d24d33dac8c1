"""The strategies reach the cases that hand-written shape lists miss, and leave unnamed features alone."""

import functools
from random import Random

import pytest
from drawn_cases import sample, space_of

from kerneldiff.strategies import conv2d, pool2d
from kerneldiff.strategies.bundled import BUILT_IN
from kerneldiff.strategies.lengths import MID_SIZES
from kerneldiff.strategies.stretches import LAYER_EVERY, SWEEP_EVERY

BOTH = [False, True]
DILATED = {"dilation_h": range(1, 4), "dilation_w": range(1, 4)}
FEATURES = {"conv2d": DILATED | {"bias": BOTH}, "pool2d": DILATED | {"ceil_mode": BOTH}}
COUNT = 4000


@functools.cache
def drawn(operator):
    return sample(space_of(operator, **FEATURES[operator]), COUNT)


def beyond(c):
    """How far the last window of a row ends past the input."""
    return (c.out_w - 1) * c.stride_w + (c.kernel_w - 1) * c.dilation_w + 1 - c.pad_left - c.width


# Each class of case, with the least percentage of the sample that must be in it.
SHARED = {
    "non-power-of-two IFM": (lambda c: c.channels.bit_count() > 1, 25),
    "batches": (lambda c: c.batch > 1, 25),
    "non-square filter": (lambda c: c.kernel_h != c.kernel_w, 25),
    "non-square image": (lambda c: c.height != c.width, 50),
    "stride by axis": (lambda c: c.stride_h != c.stride_w, 25),
    "stride past the window": (lambda c: c.stride_w > c.kernel_w, 5),
    "dilation by axis": (lambda c: c.dilation_h != c.dilation_w, 25),
    "four different pads": (lambda c: len({c.pad_top, c.pad_bottom, c.pad_left, c.pad_right}) == 4, 0.5),
    "no padding": (lambda c: not (c.pad_top or c.pad_bottom or c.pad_left or c.pad_right), 15),
    "window crosses the leading padding": (lambda c: c.pad_left > 0, 20),
    "window crosses the trailing padding": (lambda c: beyond(c) > 0, 20),
    "window wider than the image": (lambda c: c.kernel_w > c.width, 3),
    "columns left unread": (lambda c: beyond(c) < 0, 5),
}
CLASSES = {
    "conv2d": SHARED
    | {
        "NumKernels > 1": (lambda c: c.out_channels > 1, 50),
        "bias": (lambda c: c.bias, 40),
        "no bias": (lambda c: not c.bias, 40),
        "window wholly in padding": (lambda c: c.pad_left > (c.kernel_w - 1) * c.dilation_w, 1),
    },
    "pool2d": SHARED
    | {
        "ceil mode": (lambda c: c.ceil_mode, 40),
        "window overhangs the padding": (lambda c: beyond(c) > c.pad_right, 5),
        "window overhangs padding that exists": (lambda c: beyond(c) > c.pad_right > 0, 2),
        "global": (lambda c: (c.kernel_h, c.kernel_w) == (c.height, c.width), 2),
    },
}
AXES = {"pool2d": ["batch", "height", "width", "channels"]}
AXES["conv2d"] = [*AXES["pool2d"], "out_channels"]


@pytest.mark.parametrize(("operator", "name"), [(op, name) for op in CLASSES for name in CLASSES[op]])
def test_each_class_of_case_is_common_enough(operator, name):
    holds, percent = CLASSES[operator][name]
    assert 100 * sum(map(holds, drawn(operator))) / COUNT >= percent


@pytest.mark.parametrize(("operator", "axis"), [(op, axis) for op in AXES for axis in AXES[op]])
def test_each_axis_passes_255_and_65535(operator, axis):
    lengths = [getattr(case, axis) for case in drawn(operator)]
    assert sum(255 < length <= 65535 for length in lengths) >= 20
    assert max(lengths) > 65535


@pytest.mark.parametrize("operator", AXES)
def test_a_plane_passes_65535_elements_with_no_long_axis(operator):
    assert any(c.height * c.width > 65535 and max(c.height, c.width) < 4096 for c in drawn(operator))


@pytest.mark.parametrize("operator", AXES)
def test_every_mid_size_comes_on_every_axis(operator):
    sampler, rng = space_of(operator).sampler, Random(0)
    turns = filter(sampler.stretches.due, range(8 * len(MID_SIZES) * SWEEP_EVERY[1]))
    cases = [sampler.sample(rng, turn) for turn in turns]
    for axis in AXES[operator]:
        assert not set(MID_SIZES) - {getattr(case, axis) for case in cases}, axis


@pytest.mark.parametrize("operator", AXES)
def test_every_small_size_comes_on_every_image_axis(operator):
    for axis in AXES[operator][1:]:
        assert not set(range(1, MID_SIZES.start)) - {getattr(case, axis) for case in drawn(operator)}, axis


@pytest.mark.parametrize(
    ("operator", "layers", "names"),
    [
        ("conv2d", conv2d.LAYERS, ("width", "channels", "out_channels", "kernel_w", "stride_h", "pad_top")),
        ("pool2d", pool2d.LAYERS, ("width", "channels", "kernel_w", "stride_h", "pad_top")),
    ],
    ids=["conv2d", "pool2d"],
)
def test_every_network_layer_comes_at_its_full_size(operator, layers, names):
    sampler, rng = space_of(operator).sampler, Random(0)
    cases = [sampler.sample(rng, turn * LAYER_EVERY - 1) for turn in range(1, 200)]
    assert {tuple(getattr(case, name) for name in names) for case in cases} == set(layers)


@pytest.mark.parametrize("operator", AXES)
def test_reported_classes_match_their_definitions(operator):
    for case in drawn(operator)[:500]:
        classes = case.classes()
        assert classes["non-power-of-two IFM"] == (case.channels.bit_count() > 1)
        assert classes["window crosses padding"] or not (case.pad_left or beyond(case) > 0)
        assert classes.get("window overhangs padding") or beyond(case) <= case.pad_right


WINDOW_DEFAULTS = {"layout": "NHWC", "dtype": "f32", "dilation_h": 1, "dilation_w": 1}
DEFAULTS = {
    "conv2d": WINDOW_DEFAULTS | {"groups": 1, "bias": False, "activation": None},
    "pool2d": WINDOW_DEFAULTS
    | {"mode": "max", "ceil_mode": False, "exclude_padding": False, "indices": False},
}
GEOMETRY = {"batch", "height", "width", "channels", "out_channels", "out_h", "out_w"}
GEOMETRY |= {"kernel_h", "kernel_w", "stride_h", "stride_w", "pad_top", "pad_bottom", "pad_left", "pad_right"}
GEOMETRY |= {"output_pad_h", "output_pad_w", "m", "n", "k", "outer", "length", "inner", "rows"}
GEOMETRY |= {"heads", "queries", "keys", "depth"}


def varying(cases):
    return {name for name in cases[0].fields() if len({getattr(case, name) for case in cases}) > 1}


@pytest.mark.parametrize("operator", BUILT_IN)
def test_all_geometry_varies_and_no_feature_does(operator):
    cases = sample(space_of(operator), 400)
    assert varying(cases) == GEOMETRY & cases[0].fields().keys()
    assert DEFAULTS.get(operator, {}).items() <= cases[0].fields().items()


@pytest.mark.parametrize(
    ("operator", "limits", "also"),
    [
        ("conv2d", {"bias": BOTH}, set()),
        ("conv2d", {"dilation_w": [1, 2]}, set()),
        ("conv2d", {"activation": ["relu", "bounded_relu"]}, {"activation_max"}),
        ("pool2d", {"mode": ["max", "avg"]}, set()),
        (
            "pool2d",
            {"dtype": ["f32", "qasymm8"]},
            {"src_scale", "dst_scale", "src_zero_point", "dst_zero_point"},
        ),
    ],
)
def test_naming_a_feature_varies_only_it_and_its_parameters(operator, limits, also):
    assert varying(sample(space_of(operator, **limits), 200)) - GEOMETRY == limits.keys() | also
