"""Cases are valid, and inside their limits, without being filtered."""

from random import Random

import pytest
from drawn_cases import sample, space_of

from kerneldiff.strategies import same
from kerneldiff.strategies.bundled import BUILT_IN
from kerneldiff.strategies.limits import Same
from kerneldiff.strategies.space import MAX_ELEMENTS, MAX_WORK

BOTH = [False, True]
PADS = ("pad_top", "pad_bottom", "pad_left", "pad_right")
DTYPES = ["f32", "f16", "qasymm8", "qasymm8_signed"]
DILATED = {"dilation_h": range(1, 5), "dilation_w": [1, 2, 7]}
WINDOWS = {
    "open": {},
    "3x3 same": {"kernel_h": 3, "kernel_w": 3, "stride_h": 1, "stride_w": 1} | dict.fromkeys(PADS, 1),
    "no padding": dict.fromkeys(PADS, 0),
    "lists": {"kernel_h": [7, 1, 3], "kernel_w": (2, 5), "channels": {3, 64}, "batch": [1, 4]},
    "ranges with steps": {
        "channels": range(4, 257, 4),
        "width": range(8, 99, 8),
        "stride_h": range(3, 0, -1),
    },
    "small image": {"height": range(1, 4), "width": 2},
    "window needs padding": {"height": 2, "width": range(1, 4), "kernel_h": 5, "kernel_w": 7},
    "large pads": {"pad_top": 3, "pad_right": [2, 5]},
    "square": {"kernel_w": same("kernel_h"), "stride_w": same("stride_h"), "width": same("height")},
    "square window, narrow image": {
        "kernel_w": same("kernel_h"),
        "width": [1, 2],
        "pad_left": 0,
        "pad_right": 0,
    },
    "one pad": {name: same("pad_top") for name in PADS[1:]},
    "chain of ties": {"stride_w": same("stride_h"), "stride_h": same("kernel_h"), "kernel_h": [2, 3]},
    "global": {"kernel_h": same("height"), "kernel_w": same("width")} | dict.fromkeys(PADS, 0),
    "dilated": DILATED,
    "dilated, small image": DILATED | {"height": range(1, 6), "width": range(3, 9)},
    "every type": {"dtype": DTYPES, "layout": ["NHWC", "NCHW"]},
}
LIMITS = {
    f"{operator}, {name}": (operator, limits)
    for operator in ("conv2d", "pool2d")
    for name, limits in WINDOWS.items()
}
LIMITS |= {
    "grouped": ("conv2d", {"groups": range(1, 40), "channels": range(1, 33)}),
    "grouped, vector channels": ("conv2d", {"groups": [1, 2, 3], "channels": range(4, 99, 4)}),
    "depthwise": ("conv2d", {"groups": same("channels"), "out_channels": same("channels")}),
    "depth multiplier": ("conv2d", {"groups": same("channels")}),
    "activations": ("conv2d", {"activation": [None, "relu", "bounded_relu", "clamp", "leaky_relu"]}),
    "per channel": ("conv2d", {"dtype": DTYPES, "per_channel": BOTH, "bias": BOTH}),
    "modes": ("pool2d", {"mode": ["max", "avg", "l2"], "indices": BOTH, "exclude_padding": BOTH}),
    "ceil mode": ("pool2d", DILATED | {"ceil_mode": True, "last_window": ["drop", "keep"]}),
    "same scale": ("pool2d", {"dtype": DTYPES[2:], "dst_scale": same("src_scale")}),
    "winograd filter": ("winograd_filter", {"tile": [2, 4, 6], "kernel": [3, 5, 7]}),
    "winograd input": ("winograd_input", {"tile": [2, 4], "kernel": [3, 5], "pad_top": 0}),
    "winograd output": ("winograd_output", {"tile": [2, 4], "out_w": same("out_h"), "bias": BOTH}),
}
# Fields are chosen in a fixed order, so these limits can defeat a draw, which is then repeated.
REDRAWN = {"conv2d, square window, narrow image", "pool2d, square window, narrow image"}


def obeys(case, name, limit):
    value = getattr(case, name)
    if isinstance(limit, Same):
        return value == getattr(case, limit.field)
    return value in limit if isinstance(limit, list | tuple | set | range) else value == limit


def windows_touch_the_input(case):
    for length, kernel, stride, dilation, pad, count in [
        (case.height, case.kernel_h, case.stride_h, case.dilation_h, case.pad_top, case.out_h),
        (case.width, case.kernel_w, case.stride_w, case.dilation_w, case.pad_left, case.out_w),
    ]:
        for start in (-pad, (count - 1) * stride - pad):
            if not any(0 <= start + tap * dilation < length for tap in range(kernel)):
                return False
    return True


@pytest.mark.parametrize("name", LIMITS)
def test_cases_are_valid_and_inside_the_limits(name):
    operator, limits = LIMITS[name]
    space, verdicts = space_of(operator, **limits), []
    # Plans for the extremes are tried out in a copy of the space, which is made here.
    assert space.sampler.extremes
    judge = space.problem
    space.problem = lambda case: verdicts.append(judge(case)) or verdicts[-1]
    for case in sample(space, 200):
        assert all(obeys(case, field, limit) for field, limit in limits.items()), case
        assert not any(space.rules[field].problem(value) for field, value in case.fields().items()), case
        assert case.problem() is None, case
        assert case.elements() <= MAX_ELEMENTS and case.work() <= MAX_WORK, case
        assert all(min(spec.shape) > 0 for spec in (case.inputs() | case.outputs()).values() if spec), case
        assert operator != "pool2d" or case.last_window == "keep" or windows_touch_the_input(case), case
        assert space.parse(case.fields()) == case.fields()
    rejected = [verdict for verdict in verdicts if verdict]
    assert bool(rejected) == (name in REDRAWN), (len(rejected), rejected[:1])


@pytest.mark.parametrize("name", ["conv2d, dilated", "pool2d, square", "depth multiplier", "per channel"])
def test_a_valid_case_needs_no_repair(name):
    operator, limits = LIMITS[name]
    space = space_of(operator, **limits)
    for case in sample(space, 100):
        assert space.repair(case.fields()) == case


def test_every_listed_value_is_used():
    limits = {"kernel_h": [1, 4, 13], "channels": [3, 64, 500], "stride_w": range(1, 7), "dtype": DTYPES}
    cases = sample(space_of("conv2d", **limits), 400)
    for name, values in limits.items():
        assert {getattr(case, name) for case in cases} == set(values)


def test_where_sees_only_valid_cases_and_is_obeyed():
    def where(case):
        assert case.problem() is None
        return case.out_w % 4 == 0 and case.channels != case.out_channels

    cases = sample(space_of("conv2d", where), 100)
    assert all(map(where, cases))
    assert len(set(cases)) == 100


def test_pinned_fields_are_kept():
    pins = {"kernel_h": 5, "kernel_w": 2, "stride_w": 3}
    sampler, rng = space_of("pool2d").sampler, Random(0)
    assert all(pins.items() <= sampler.sample(rng, pins=pins).fields().items() for _ in range(200))


def test_a_slow_device_gets_cheap_cases():
    assert max(case.work() for case in sample(space_of("conv2d"), 750, reach=1 << 16)) <= 1 << 16


@pytest.mark.parametrize("operator", BUILT_IN)
def test_the_seed_decides_the_cases(operator):
    space = space_of(operator)
    assert sample(space, 20, seed=1) == sample(space, 20, seed=1) != sample(space, 20, seed=2)


@pytest.mark.parametrize("operator", ["conv2d", "pool2d"])
@pytest.mark.parametrize("windows", WINDOWS)
def test_a_repair_gives_what_choosing_field_by_field_does(operator, windows):
    space, rng = space_of(operator, **DILATED | WINDOWS[windows]), Random(0)
    for _ in range(300):
        proposal = {name: rng.choice((-1, 0, 1, 1, 2, 3, 4, 7, 30)) for name in space.roles.sizes}

        def choose(name, domain, *bounds, proposal=proposal):
            return domain.nearest(proposal.get(name, domain.floor), *bounds)

        assert space.repair(proposal) == space.assembler.assemble(choose)
