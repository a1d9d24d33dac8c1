"""The public strategies in ordinary Hypothesis tests."""

from itertools import islice
from random import Random

import pytest
from drawn_cases import space_of
from hypothesis import Phase, find, given, seed, settings

from kerneldiff.oracles import (
    Conv2dCase,
    Pool2dCase,
    WinogradFilterCase,
    WinogradInputCase,
    WinogradOutputCase,
)
from kerneldiff.strategies import (
    conv2d_cases,
    pool2d_cases,
    same,
    sizes,
    winograd_filter_cases,
    winograd_input_cases,
    winograd_output_cases,
)
from kerneldiff.strategies.choices import draw_batch, quiet_settings

SEEDS = 2
seeded = settings(max_examples=60, database=None, deadline=None, derandomize=False)


@seed(0)
@seeded
@given(conv2d_cases(channels=range(3, 40, 3), kernel_w=same("kernel_h"), bias=True))
def test_conv2d_cases_under_given(case):
    assert isinstance(case, Conv2dCase)
    assert case.problem() is None
    assert (case.channels % 3, case.kernel_w, case.bias) == (0, case.kernel_h, True)


@seed(0)
@seeded
@given(pool2d_cases(mode=["avg", "l2"], ceil_mode=True))
def test_pool2d_cases_under_given(case):
    assert isinstance(case, Pool2dCase)
    assert case.problem() is None
    assert case.mode != "max" and case.ceil_mode


@seed(0)
@seeded
@given(sizes(minimum=3, maximum=500))
def test_sizes_under_given(size):
    assert 3 <= size <= 500


def smallest(strategy, condition, start=0):
    return find(
        strategy, condition, settings=quiet_settings(3000, Phase.generate, Phase.shrink), random=Random(start)
    )


def test_the_simplest_cases_are_all_ones():
    assert smallest(conv2d_cases(), lambda case: True) == Conv2dCase()
    assert smallest(pool2d_cases(), lambda case: True) == Pool2dCase()


QUANTISED = conv2d_cases(dtype=["f32", "qasymm8"], activation=[None, "clamp"], groups=range(1, 5))
MINIMA = {
    "channels": (
        conv2d_cases(),
        lambda c: c.channels.bit_count() > 1 and c.out_channels > 1,
        Conv2dCase(channels=3, out_channels=2),
    ),
    "window": (conv2d_cases(), lambda c: c.kernel_h > 2, Conv2dCase(kernel_h=3, height=3)),
    "output": (conv2d_cases(), lambda c: c.out_w > 4 and c.batch > 1, Conv2dCase(batch=2, width=5)),
    "strided": (conv2d_cases(), lambda c: c.stride_w > 1 and c.out_w > 1, Conv2dCase(stride_w=2, width=3)),
    "long axis": (conv2d_cases(), lambda c: c.channels > 255, Conv2dCase(channels=256)),
    "groups": (
        QUANTISED,
        lambda c: c.groups > 1 and c.multiplier > 1,
        Conv2dCase(groups=2, channels=2, out_channels=4),
    ),
    "zero point": (QUANTISED, lambda c: c.src_zero_point > 9, Conv2dCase(dtype="qasymm8", src_zero_point=10)),
    "float": (QUANTISED, lambda c: c.activation_max < 2, Conv2dCase(activation="clamp", activation_max=0.0)),
    "padding": (pool2d_cases(), lambda c: c.pad_left > 0, Pool2dCase(kernel_w=2, pad_left=1)),
    "overhang": (
        pool2d_cases(ceil_mode=True),
        lambda c: (c.out_w - 1) * c.stride_w + c.kernel_w > c.pad_left + c.width + c.pad_right,
        Pool2dCase(ceil_mode=True, kernel_w=2, stride_w=2, width=3),
    ),
    "mirror": (pool2d_cases(), lambda c: c.kernel_h != c.kernel_w, Pool2dCase(kernel_w=2, width=2)),
    "tiles": (winograd_input_cases(), lambda c: c.tiles_w > 1, WinogradInputCase(height=3, width=5)),
    "filters": (winograd_filter_cases(), lambda c: c.channels > 4, WinogradFilterCase(channels=5)),
    "outputs": (winograd_output_cases(), lambda c: c.tiles_h > 2, WinogradOutputCase(out_h=5)),
}


@pytest.mark.parametrize("name", MINIMA)
def test_hypothesis_alone_finds_the_minimal_case(name):
    strategy, condition, minimal = MINIMA[name]
    assert {smallest(strategy, condition, start) for start in range(SEEDS)} == {minimal}


def test_sizes_shrink_and_pass_16_bits():
    assert smallest(sizes(), lambda size: size > 4) == 5
    assert smallest(sizes(minimum=7), lambda size: True) == 7
    assert smallest(sizes(), lambda size: size > 65535) == 65536


def test_what_hypothesis_draws_for_a_search_keeps_to_the_devices_reach():
    draws = space_of("conv2d").sampler.draws(1, 0, lambda: 1 << 16, quick=False)
    cases = list(islice(draws, 400))
    assert max(case.work() for case in cases) <= 1 << 16
    assert len(set(cases)) > 380


def test_a_batch_depends_only_on_its_seed():
    strategy = pool2d_cases()
    assert draw_batch(strategy, 20, 1) == draw_batch(strategy, 20, 1) != draw_batch(strategy, 20, 2)
