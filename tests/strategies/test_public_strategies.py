"""The public strategies in ordinary Hypothesis tests."""

from random import Random
from statistics import median

import pytest
from hypothesis import Phase, find, given, seed, settings

from kerneldiff.oracles import Conv2dCase, Pool2dCase
from kerneldiff.strategies import conv2d_cases, pool2d_cases, same, sizes
from kerneldiff.strategies.drawing import draw_batch, quiet_settings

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


@pytest.mark.parametrize(
    ("strategy", "condition", "fewest"),
    [
        (conv2d_cases(), lambda case: case.channels.bit_count() > 1 and case.out_channels > 1, 11),
        (pool2d_cases(ceil_mode=True), lambda case: case.classes()["window overhangs padding"], 6),
    ],
    ids=["conv2d", "pool2d"],
)
def test_cases_shrink(strategy, condition, fewest):
    """Hypothesis shrinks the draws and not the fields, so some runs stop short of the smallest case."""
    drawn = [case.elements() for case in draw_batch(strategy, 200, 0) if condition(case)]
    shrunk = [smallest(strategy, condition, start).elements() for start in range(7)]
    assert min(shrunk) <= fewest
    assert median(shrunk) <= 3 * fewest < median(drawn) / 4


def test_sizes_shrink_and_pass_16_bits():
    assert smallest(sizes(), lambda size: size > 4) == 5
    assert smallest(sizes(minimum=7), lambda size: True) == 7
    assert 65536 <= smallest(sizes(), lambda size: size > 65535) <= 65537


def test_a_batch_depends_only_on_its_seed():
    strategy = pool2d_cases()
    assert draw_batch(strategy, 20, 1) == draw_batch(strategy, 20, 1) != draw_batch(strategy, 20, 2)
