"""Every way of computing that OpenCL allows a correct kernel stays inside the bound."""

import itertools

import numpy as np
import pytest
import simulated_kernels as sim
from oracle_trials import (
    ACTIVATIONS,
    BOTH,
    DILATED,
    LAYOUTS,
    PLAIN,
    QUANTISED,
    SMALL,
    SMALL_CONV,
    passes,
    trials,
)
from simulated_kernels import ORDERS, Rounding

from kerneldiff.oracles import Conv2dCase, Numerics, Pool2dCase, conv2d, pool2d, sum_of_products
from kerneldiff.oracles.numerics import storing
from kerneldiff.strategies.values import SPECIAL_STYLES, STYLES

# The tensors' type, what the target declares, and how its device rounds.
DEVICES = {
    "f32": ("f32", PLAIN, Rounding()),
    "f32 flushed": ("f32", PLAIN, Rounding(flush=True)),
    "f32 embedded": ("f32", Numerics(toward_zero=True), Rounding(toward_zero=True, flush=True)),
    "f16 summed in f32": ("f16", Numerics(accumulator="f32"), Rounding()),
    "f16 summed in f32, flushed": ("f16", Numerics(accumulator="f32"), Rounding(flush=True)),
    "f16": ("f16", PLAIN, Rounding("f16")),
    "f16 toward zero, flushed": ("f16", PLAIN, Rounding("f16", toward_zero=True, flush=True)),
    "f32 summed in f16": ("f32", Numerics(accumulator="f16"), Rounding("f16", toward_zero=True)),
}
on_every_device = pytest.mark.parametrize(("dtype", "numerics", "fl"), DEVICES.values(), ids=DEVICES)
CONV = SMALL_CONV | DILATED | {"layout": LAYOUTS, "groups": [1, 2], "bias": BOTH, "activation": ACTIVATIONS}
POOL = SMALL | DILATED | {"layout": LAYOUTS, "ceil_mode": BOTH, "exclude_padding": BOTH}
# Every style at each of its scales.
ROUND = 6 * len(STYLES)


@on_every_device
def test_convolution_in_any_order(dtype, numerics, fl):
    for case, inputs, label in trials("conv2d", ROUND, CONV | {"dtype": dtype}, numerics):
        expected = conv2d(case, numerics, *inputs)
        for order in ORDERS:
            assert passes(sim.convolve(case, fl, order, *inputs), expected), f"{order}: {label}"


@on_every_device
def test_a_single_product(dtype, numerics, fl):
    """With one term there is no slack for a rounding that the derivation forgot."""
    limits = {"dtype": dtype, "channels": 1, "kernel_h": 1, "kernel_w": 1, "out_channels": 8, "bias": BOTH}
    for case, inputs, label in trials("conv2d", 2 * len(STYLES), limits, numerics):
        assert passes(sim.convolve(case, fl, "sequential", *inputs), conv2d(case, numerics, *inputs)), label


@on_every_device
def test_pooling_in_any_order_and_by_reciprocal(dtype, numerics, fl):
    limits = POOL | {"dtype": dtype, "mode": ["avg", "l2"], "l2_norm": ["mean", "sum"]}
    orders = itertools.cycle(ORDERS)
    for case, (src,), label in trials("pool2d", ROUND, limits, numerics):
        expected, _ = pool2d(case, numerics, src)
        for division, order in zip(["divide", "reciprocal", "reciprocal first"], orders, strict=False):
            assert passes(sim.pool(case, fl, order, division, src), expected), f"{order}, {division}: {label}"


@on_every_device
def test_l2_as_a_scaled_average(dtype, numerics, fl):
    limits = POOL | {"dtype": dtype, "mode": "l2", "l2_norm": "scaled_sum", "exclude_padding": False}
    for case, (src,), label in trials("pool2d", 3 * len(STYLES), limits, numerics):
        got = sim.pool(case, fl, "sequential", "reciprocal first", src)
        assert passes(got, pool2d(case, numerics, src)[0]), label


@on_every_device
def test_sum_of_products_bounds_a_matrix_product(dtype, numerics, fl):
    rng, output = np.random.default_rng(0), Rounding(dtype, fl.toward_zero, fl.flush)
    for terms, scale in itertools.product([1, 2, 7, 40], [1, 2.0**-7, 2.0**-13, 2.0**-63]):
        a, b = (Rounding(dtype)(scale * rng.normal(size=shape)) for shape in [(20, terms), (terms, 20)])
        expected = sum_of_products(np.matmul, a, b, terms=terms, numerics=storing(numerics, dtype))
        exact = np.einsum("ik,kj->kij", *(fl(output(x)) for x in (a, b)))
        for order in ORDERS:
            assert passes(output(sim.total(exact, fl, order)), expected), (terms, scale, order)


@pytest.mark.parametrize("name", [name for name in DEVICES if "flushed" in name])
def test_denormal_inputs_may_be_flushed(name):
    dtype, numerics, fl = DEVICES[name]
    kind = sim.KINDS[dtype]
    small = (np.linspace(-0.9, 1.9, 36) * np.finfo(kind).tiny).astype(kind).reshape(1, 3, 3, 4)
    large = np.full(small.shape, 1000, kind)
    shape = {"dtype": dtype, "height": 3, "width": 3, "channels": 4, "kernel_h": 3, "kernel_w": 3}
    for src, weights in [(small, large), (large, small)]:
        got = sim.convolve(Conv2dCase(**shape), fl, "fma", src, weights, None)
        assert passes(got, conv2d(Conv2dCase(**shape), numerics, src, weights, None))
    for mode in ("avg", "l2"):
        case = Pool2dCase(**shape, mode=mode)
        assert passes(sim.pool(case, fl, "fma", "divide", small), pool2d(case, numerics, small)[0])
    case = Pool2dCase(dtype=dtype, height=3, width=3, channels=4)
    assert passes(sim.load(case, small, fl), pool2d(case, numerics, small)[0])


@pytest.mark.parametrize("dtype", ["f32", "f16"])
def test_the_worst_case_sum_passes_and_nearly_fills_the_bound(dtype):
    """1 + u + u + ... loses every small term."""
    fl, terms = Rounding(dtype, toward_zero=dtype == "f16"), 50
    lost = {"f32": 2.0**-24, "f16": 2.0**-10 * (1 - 2.0**-10)}[dtype]
    src = (1024 * np.array([1] + [lost] * (terms - 1))).astype(sim.KINDS[dtype]).reshape(1, 1, 1, terms)
    case = Conv2dCase(dtype=dtype, channels=terms)
    expected = conv2d(case, PLAIN, src, np.ones_like(src), None)
    error = np.abs(sim.convolve(case, fl, "sequential", src, np.ones_like(src), None) - expected.value)
    assert 0.9 < (error / expected.bound).item() <= 1


@pytest.mark.filterwarnings("error")
def test_nan_and_infinity_follow_ieee_arithmetic_without_warnings():
    for case, inputs, label in trials("conv2d", 40, CONV | {"dtype": ["f32", "f16"]}, styles=SPECIAL_STYLES):
        with np.errstate(invalid="ignore"):
            got = sim.convolve(case, Rounding(case.dtype), "reversed", *inputs)
        assert passes(got, conv2d(case, PLAIN, *inputs)), label
    for case, (src,), label in trials("pool2d", 40, POOL | {"mode": ["avg", "l2"]}, styles=SPECIAL_STYLES):
        with np.errstate(invalid="ignore"):
            got = sim.pool(case, Rounding(), "reversed", "divide", src)
        assert passes(got, pool2d(case, PLAIN, src)[0]), label


requantisers = pytest.mark.parametrize("requantise", [sim.in_floats, sim.ties_away, sim.in_fixed_point])


@requantisers
def test_quantised_convolution(requantise):
    for case, inputs, label in trials("conv2d", 2 * ROUND, CONV | {"dtype": QUANTISED, "per_channel": BOTH}):
        assert passes(sim.convolve_quantised(case, requantise, *inputs), conv2d(case, PLAIN, *inputs)), label


@requantisers
def test_quantised_pooling_in_integers(requantise):
    limits = POOL | {"dtype": QUANTISED, "mode": ["max", "avg", "l2"]}
    for case, (src,), label in trials("pool2d", 2 * ROUND, limits):
        assert passes(sim.pool_quantised(case, requantise, src), pool2d(case, PLAIN, src)[0]), label


def test_quantised_average_in_floats():
    for case, (src,), label in trials("pool2d", 2 * ROUND, POOL | {"dtype": QUANTISED, "mode": "avg"}):
        assert passes(sim.pool_dequantised(case, np.rint, src), pool2d(case, PLAIN, src)[0]), label
