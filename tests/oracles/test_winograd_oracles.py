"""Winograd's matrices against Arm Compute Library's tables, and its bounds against simulated kernels."""

import dataclasses
import itertools

import numpy as np
import pytest
import simulated_kernels as sim
from oracle_trials import BOTH, LAYOUTS, PLAIN, SMALL_CONV, SMALL_IMAGE, inputs_of, judged, passes, trials
from simulated_kernels import Rounding

from kerneldiff.oracles import (
    Conv2dCase,
    Numerics,
    WinogradFilterCase,
    WinogradInputCase,
    WinogradOutputCase,
    conv2d,
    winograd_filter,
    winograd_input,
    winograd_output,
)
from kerneldiff.oracles.winograd import matrices
from kerneldiff.strategies.values import SPECIAL_STYLES, STYLES

# (tile, kernel): the finite points, the scales of G's rows and the scales of A's rows.
TABLES = {
    (2, 3): ([0, 1, -1], [1, 1 / 2, 1 / 2], [1] * 3),
    (4, 3): ([0, 1, -1, 2, -2], [1 / 4, -1 / 6, -1 / 6, 1 / 24, 1 / 24], [1] * 5),
    (4, 5): (
        [0, 1, -1, 2, -2, 1 / 2, -1 / 2],
        [1, -2 / 9, -2 / 9, 1 / 90, 1 / 90, 4 / 45, 4 / 45],
        [1, 1, 1, 1, 1, 8, 8],
    ),
}
every_table = pytest.mark.parametrize(("tile", "kernel"), TABLES)
EVERY_STYLE = STYLES + SPECIAL_STYLES
DEVICES = [
    ("f32", None, Rounding(flush=True)),
    ("f16", "f32", Rounding()),
    ("f16", None, Rounding("f16", toward_zero=True, flush=True)),
]


def evaluated(points, scales, length):
    rows = [[scale * p**power for power in range(length)] for p, scale in zip(points, scales, strict=True)]
    return np.array([*rows, [0] * (length - 1) + [1]])


@every_table
def test_matrices_match_the_tables(tile, kernel):
    points, g_scales, a_scales = TABLES[tile, kernel]
    np.testing.assert_allclose(matrices(tile, kernel).g, evaluated(points, g_scales, kernel), 1e-15)
    np.testing.assert_array_equal(matrices(tile, kernel).at.T, evaluated(points, a_scales, tile))


def test_the_sign_of_infinity_negates_only_its_column():
    np.testing.assert_array_equal(matrices(2, 3, "", -1).at, [[1, 1, 1, 0], [0, 1, -1, -1]])
    np.testing.assert_array_equal(matrices(2, 3, "", -1).g, matrices(2, 3).g)


def test_the_transforms_multiply_to_a_correlation():
    usual = [(t, k, "", sign) for t, k, sign in itertools.product([2, 4, 6], [1, 2, 3, 5, 7], [1, -1])]
    for tile, kernel, *choices in [*usual, (4, 3, "0 1 -1 1/2 -1/2", 1), (2, 3, "2 -1/3 5", -1)]:
        m = matrices(tile, kernel, *choices)
        output, tap, place = np.indices((tile, kernel, tile + kernel - 1))
        np.testing.assert_allclose(
            np.einsum("oe,et,ep->otp", m.at, m.g, m.bt), place == output + tap, 0, 1e-9
        )


def test_spot_values_of_the_4x4_3x3_filter_transform():
    case = WinogradFilterCase(tile=4, kernel=3)
    (weights,) = inputs_of(case)
    g = weights.reshape(3, 3).astype(np.float64)
    out = winograd_filter(case, PLAIN, weights).value.reshape(6, 6)
    spots = [out[0, 0], out[0, 1], out[1, 1], out[5, 5]]
    np.testing.assert_allclose(spots, [g[0, 0] / 16, -g[0].sum() / 24, g.sum() / 36, g[2, 2]], 1e-13)


@every_table
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_three_operators_compose_to_a_convolution(tile, kernel, layout):
    image = {"batch": 2, "height": 9, "width": 6, "channels": 3, "pad_top": 1, "pad_left": 2, "pad_right": 3}
    conv = Conv2dCase(**image, layout=layout, kernel_h=kernel, kernel_w=kernel, out_channels=4, bias=True)
    src, weights, bias = inputs_of(conv)
    common = {"layout": layout, "tile": tile, "kernel": kernel}
    u = winograd_filter(WinogradFilterCase(**common, channels=3, out_channels=4), PLAIN, weights).value
    v = winograd_input(WinogradInputCase(**common, **image), PLAIN, src).value
    last = WinogradOutputCase(
        **common, batch=2, out_h=conv.out_h, out_w=conv.out_w, out_channels=4, bias=True
    )
    assert (v @ u).shape == last.inputs()["src"].shape
    result = winograd_output(last, PLAIN, v @ u, bias).value
    np.testing.assert_allclose(result, conv2d(conv, PLAIN, src, weights, bias).value, 0, 1e-11, strict=True)


@pytest.mark.parametrize(
    ("tile", "window", "points"),
    [(2, (3, 3), ""), (4, (3, 3), ""), (4, (5, 5), ""), (4, (3, 3), "0 1 -1 1/2 -1/2"), (4, (1, 3), "")],
)
def test_winograd_convolution_stays_inside_its_bound(tile, window, points):
    limits = SMALL_CONV | {"kernel_h": window[0], "kernel_w": window[1], "stride_h": 1, "stride_w": 1}
    for (dtype, accumulator, fl), rounds in zip(DEVICES, [3, 1, 1], strict=True):
        numerics = Numerics(accumulator=accumulator, winograd=tile, winograd_points=points)
        limits |= {"dtype": dtype, "layout": LAYOUTS, "bias": BOTH}
        for case, inputs, label in trials("conv2d", rounds * len(EVERY_STYLE), limits, numerics, EVERY_STYLE):
            with np.errstate(invalid="ignore"):
                got = sim.winograd(case, fl, tile, points, *inputs)
            assert passes(got, conv2d(case, numerics, *inputs)), label


@every_table
@pytest.mark.parametrize("dtype", ["f32", "f16"])
def test_the_winograd_bound_rejects_f16_arithmetic_and_a_lost_tap(tile, kernel, dtype):
    case = Conv2dCase(dtype=dtype, height=12, width=12, channels=3, kernel_h=kernel, kernel_w=kernel)
    src, weights, _ = inputs_of(case)
    expected = conv2d(case, Numerics(accumulator="f32", winograd=tile), src, weights, None)
    assert judged(expected.value, expected).decisive
    assert not passes(sim.winograd(case, Rounding("f16"), tile, "", src, weights, None), expected)
    weights[0, -1, -1, -1] = 0
    assert not passes(sim.winograd(case, Rounding(), tile, "", src, weights, None), expected)


def test_winograd_must_be_declared():
    case = Conv2dCase(height=8, width=8, channels=3, kernel_h=3, kernel_w=3)
    inputs = inputs_of(case, "integers")
    assert not passes(sim.winograd(case, Rounding(), 4, "", *inputs), conv2d(case, PLAIN, *inputs))


def filter_kernel(case, m, fl, weights):
    blocks = sim.transform(m.g, sim.load(case, weights, fl).transpose(1, 2, 3, 0), m.g, fl)
    return blocks.reshape(case.outputs()["dst"].shape)


def input_kernel(case, m, fl, src):
    tiles = sim.input_tiles(case, sim.load(case, src, fl), case.tile, case.kernel, case.kernel)
    return np.moveaxis(sim.transform(m.bt, tiles, m.bt, fl), 2, 0).reshape(case.outputs()["dst"].shape)


def output_kernel(case, m, fl, src, bias):
    blocks = fl(src).reshape(case.batch, case.side, case.side, case.tiles_h, case.tiles_w, -1)
    y = sim.assembled(case, sim.transform(m.at, np.moveaxis(blocks, 0, 2), m.at, fl))
    return sim.from_nhwc(case, y if bias is None else fl(y + fl(bias)))


@pytest.mark.parametrize(
    ("reference", "kernel", "limits"),
    [
        (winograd_filter, filter_kernel, {"channels": range(1, 5), "out_channels": range(1, 5)}),
        (winograd_input, input_kernel, SMALL_IMAGE),
        (winograd_output, output_kernel, {"out_h": range(1, 9), "out_w": range(1, 9), "bias": BOTH}),
    ],
    ids=["filter", "input", "output"],
)
def test_each_transform_is_bounded_soundly_and_tightly(reference, kernel, limits):
    limits = limits | {"layout": LAYOUTS, "tile": [2, 4], "kernel": [3, 5], "infinity_sign": [1, -1]}
    for dtype, accumulator, fl in DEVICES:
        numerics, name = Numerics(accumulator=accumulator), reference.__name__
        for case, inputs, label in trials(name, 32, limits | {"dtype": dtype}, numerics, EVERY_STYLE):
            m = matrices(case.tile, case.kernel, "", case.infinity_sign)
            with np.errstate(invalid="ignore"):
                got = dataclasses.replace(fl, dtype=dtype)(kernel(case, m, fl, *inputs))
            expected = reference(case, numerics, *inputs)
            assert passes(got, expected), label
            if dtype == "f32" and label.startswith("uniform"):
                assert not passes(Rounding("f16")(got), expected), label


@pytest.mark.parametrize("points", ["0 1", "0 1 1", "0 1 x", "0 1 1/0"])
def test_bad_points_say_what_is_needed(points):
    assert "needs 3 different finite points" in WinogradFilterCase(points=points).problem()


def test_winograd_with_a_stride_names_the_fields_to_limit():
    case = Conv2dCase(height=3, width=3, kernel_h=3, kernel_w=3, stride_w=2)
    with pytest.raises(ValueError, match="stride_h and stride_w"):
        conv2d(case, Numerics(winograd=2), *inputs_of(case))
