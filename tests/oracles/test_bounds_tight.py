"""Arithmetic that is only a little wrong falls outside the bound."""

import numpy as np
import pytest
import simulated_kernels as sim
from oracle_trials import PLAIN, QUANTISED, SMALL, SMALL_CONV, inputs_of, judged, passes, trials
from simulated_kernels import Rounding

from kerneldiff.oracles import (
    Conv2dCase,
    Expected,
    Numerics,
    Pool2dCase,
    conv2d,
    exact,
    pool2d,
    sum_of_products,
)

WIDE_SUMS = Numerics(accumulator="f32")
# Enough outputs and terms that a lapse in rounding has a chance to show.
ROOMY = {"height": 8, "width": 8, "channels": range(4, 8), "kernel_h": [2, 3], "kernel_w": [2, 3]}
ROOMY |= {"stride_h": 1, "stride_w": 1}
CONV, POOL = SMALL_CONV | ROOMY | {"out_channels": 4}, SMALL | ROOMY
REAL = ("uniform", "positive", "negative")


@pytest.mark.parametrize("dtype", ["f32", "f16"])
def test_f16_sums_fail_when_f32_is_declared(dtype):
    fl = Rounding("f16")
    for case, inputs, label in trials(
        "conv2d", 12, CONV | {"dtype": dtype}, Numerics(accumulator="f16"), REAL
    ):
        assert not passes(sim.convolve(case, fl, "fma", *inputs), conv2d(case, WIDE_SUMS, *inputs)), label
    limits = POOL | {"dtype": dtype, "mode": ["avg", "l2"]}
    for case, (src,), label in trials("pool2d", 12, limits, Numerics(accumulator="f16"), REAL):
        assert not passes(sim.pool(case, fl, "fma", "divide", src), pool2d(case, WIDE_SUMS, src)[0]), label


def test_a_truncating_f16_store_fails():
    fl = Rounding(toward_zero=True)
    for case, inputs, label in trials("conv2d", 12, CONV | {"dtype": "f16"}, WIDE_SUMS, REAL):
        assert not passes(sim.convolve(case, fl, "fma", *inputs), conv2d(case, WIDE_SUMS, *inputs)), label


def test_a_truncated_f32_product_fails_unless_the_device_may_truncate():
    case = Conv2dCase(width=40, out_channels=8)
    inputs = inputs_of(case)
    got = sim.convolve(case, Rounding(toward_zero=True), "sequential", *inputs)
    assert not passes(got, conv2d(case, PLAIN, *inputs))
    assert passes(got, conv2d(case, Numerics(toward_zero=True), *inputs))


@pytest.mark.parametrize("requantise", [sim.truncating, sim.shifting_without_rounding])
def test_truncating_requantisation_fails(requantise):
    limits = CONV | {"dtype": QUANTISED, "src_scale": 0.5, "weight_scale": [0.0123, 0.37], "dst_scale": 1.0}
    # Zero points at the ends of the range could saturate every output, which would hide any rounding.
    limits |= dict.fromkeys(["src_zero_point", "weight_zero_point", "dst_zero_point"], 60)
    for case, inputs, label in trials("conv2d", 12, limits, styles=["uniform"]):
        got = sim.convolve_quantised(case, requantise, *inputs)
        assert not passes(got, conv2d(case, PLAIN, *inputs)), label


def test_a_truncating_quantised_average_fails():
    limits = POOL | {"dtype": QUANTISED, "mode": "avg", "src_scale": 0.25, "dst_scale": 0.25}
    limits |= {"src_zero_point": 60, "dst_zero_point": 60}
    for case, (src,), label in trials("pool2d", 12, limits, styles=["uniform"]):
        assert not passes(sim.pool_dequantised(case, np.trunc, src), pool2d(case, PLAIN, src)[0]), label


@pytest.mark.parametrize("activation", [None, "relu"])
def test_an_output_far_past_saturation_must_still_be_the_limit(activation):
    case = Conv2dCase(dtype="qasymm8", channels=2000, activation=activation)
    full = np.full((1, 1, 1, 2000), 255, np.uint8)
    expected = conv2d(case, PLAIN, full, full, None)
    assert passes(np.full((1, 1, 1, 1), 255), expected)
    assert not passes(np.full((1, 1, 1, 1), 254), expected)


def test_l2_of_small_f16_values_is_tight_when_summed_in_f32():
    """Their squares would be denormal in f16, but they are never held in it."""
    case = Pool2dCase(dtype="f16", mode="l2", height=2, width=2, kernel_h=2, kernel_w=2)
    expected, _ = pool2d(case, WIDE_SUMS, np.full((1, 2, 2, 1), 2.0**-9, np.float16))
    assert expected.bound.item() < expected.value.item() / 1000


@pytest.mark.parametrize(("dtype", "numerics"), [("f32", PLAIN), ("f16", PLAIN), ("f16", WIDE_SUMS)])
def test_small_integers_must_match_exactly(dtype, numerics):
    limits = CONV | {"dtype": dtype, "bias": True, "activation": [None, "relu", "bounded_relu"]}
    for case, inputs, label in trials("conv2d", 12, limits, numerics, ["integers", "ties"]):
        assert not conv2d(case, numerics, *inputs).bound.any(), label


@pytest.mark.parametrize(("dtype", "limit"), [("f32", 2**24), ("f16", 2**11)])
def test_exactness_ends_where_the_significand_does(dtype, limit):
    src = np.array([[limit - 1, 1], [limit - 1, 2]], sim.KINDS[dtype]).reshape(1, 1, 2, 2)
    expected = conv2d(Conv2dCase(dtype=dtype, width=2, channels=2), PLAIN, src, np.ones((1, 1, 1, 2)), None)
    assert (expected.bound.ravel() > 0).tolist() == [False, True]


def test_max_pooling_has_no_tolerance():
    for case, (src,), label in trials("pool2d", 28, POOL | {"dtype": ["f32", "f16"]}, WIDE_SUMS):
        assert not pool2d(case, WIDE_SUMS, src)[0].bound.any(), label


def test_a_long_f16_sum_is_not_judged_but_the_same_sum_in_f32_is():
    case = Conv2dCase(dtype="f16", channels=3000, width=4)
    inputs = inputs_of(case)
    for numerics, decisive in [(PLAIN, False), (WIDE_SUMS, True)]:
        expected = conv2d(case, numerics, *inputs)
        assert judged(expected.value, expected).decisive == decisive


def test_sum_of_products_is_exact_on_integers_and_a_few_ulp_otherwise():
    a = np.arange(1.0, 13).reshape(3, 4)
    assert not sum_of_products(np.matmul, a, a.T, terms=4, numerics=PLAIN).bound.any()
    expected = sum_of_products(np.matmul, a / 8, a.T, terms=4, numerics=PLAIN)
    np.testing.assert_array_equal(expected.value, a @ a.T / 8)
    np.testing.assert_allclose(expected.bound, 4 * 2.0**-24 * expected.value, rtol=1e-6)


def test_exact_rejects_one_ulp_but_not_the_sign_of_zero():
    value = np.array([0, 1], np.float32)
    assert passes(np.array([-0.0, 1], np.float32), exact(value))
    assert not passes(np.nextafter(value, value * 2), exact(value))


def test_transposing_keeps_every_right_answer():
    value = np.arange(24.0).reshape(2, 3, 4)
    either_sign = Expected(value, accepts=lambda got: np.abs(got) == value).transposed((1, 2, 0))
    assert passes(-value.transpose(1, 2, 0), either_sign)
    assert not passes(value.transpose(1, 2, 0) + 1, either_sign)


@pytest.mark.parametrize("options", [{"accumulator": "f64"}, {"winograd": 1}, {"winograd": True}])
def test_bad_numerics_name_the_option(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        Numerics(**options)
