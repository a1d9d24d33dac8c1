"""What a style and a seed give. Stored regressions name recipes, so a digest here must never change."""

import hashlib
import itertools
import json
from pathlib import Path

import numpy as np
import pytest

from kerneldiff.model.trial import Trial, make_inputs
from kerneldiff.oracles import (
    AttentionCase,
    Conv2dCase,
    ConvTranspose2dCase,
    MatmulCase,
    NormCase,
    Numerics,
    Pool2dCase,
    SoftmaxCase,
    TensorSpec,
    WinogradInputCase,
)
from kerneldiff.oracles.dtypes import DTYPES
from kerneldiff.strategies.rows import ROW_STYLES
from kerneldiff.strategies.values import POOL_SIZE, SPECIAL_STYLES, STYLES, make_values

DIGESTS = json.loads(Path(__file__).with_name("value_digests.json").read_text())
EVERY_STYLE = STYLES + SPECIAL_STYLES
# For each type: the zero points, and the peaks, that a recipe is tried with.
VARIANTS = {
    "f32": ([0], [1e18, 100.0]),
    "f16": ([0], [20.0, 0.4]),
    "qasymm8": ([0, 120], [5000.0, 30.0]),
    "qasymm8_signed": ([-5, 127], [5000.0, 30.0]),
    "i32": ([0], [5000.0, 30.0]),
}


def digest(arrays):
    content = hashlib.sha256()
    for array in arrays:
        content.update(f"{array.dtype.name}{array.shape}".encode())
        content.update(array.astype(array.dtype.newbyteorder("<")).tobytes())
    return content.hexdigest()[:16]


def recipe_values(style, dtype):
    zero_points, peaks = VARIANTS[dtype]
    for seed, position, zero_point, peak in itertools.product(range(6), range(3), zero_points, peaks):
        spec = TensorSpec((3, 17), dtype, degree=1 + position // 2, zero_point=zero_point, spread=90)
        yield make_values(spec, style, seed, position, peak)
    yield make_values(TensorSpec((POOL_SIZE + 9,), dtype), style, 2**40 + 1, 0, peaks[0])


def case_values():
    """A recipe's values also depend on the specs and the peak that its case gives."""
    window = {"height": 5, "width": 6, "channels": 3, "kernel_h": 3, "kernel_w": 3}
    scales = {"dtype": "qasymm8", "src_scale": 0.02, "dst_scale": 0.3, "src_zero_point": 100}
    for types in ({"dtype": "f32"}, {"dtype": "f16"}, scales):
        plain = Numerics(storage=types["dtype"])
        conv = Conv2dCase(**window, **types, out_channels=2, bias=True)
        runs = [(conv, plain), (conv, Numerics(storage=types["dtype"], accumulator="f32", winograd=4))]
        runs += [(Pool2dCase(**window, **types, mode=mode), plain) for mode in ("max", "avg", "l2")]
        runs += [(WinogradInputCase(**types, height=5, width=6, tile=4), plain)] if types != scales else []
        for (case, numerics), style in itertools.product(runs, STYLES):
            for position, spec in enumerate(case.inputs().values()):
                yield make_values(spec, style, 0, position, case.peak(numerics))


@pytest.mark.parametrize("style", EVERY_STYLE)
def test_a_recipe_gives_the_values_that_it_always_gave(style):
    assert {dtype: digest(recipe_values(style, dtype)) for dtype in VARIANTS} == DIGESTS["styles"][style]


def test_a_case_asks_for_the_values_that_it_always_did():
    assert digest(case_values()) == DIGESTS["cases"]


SIZES = {"outer": 2, "length": 9, "inner": 2}
HEADS = {"heads": 2, "queries": 3, "keys": 7, "depth": 2, "causal": True}
PRODUCT = {"m": 2, "n": 3, "k": 64, "bias": True, "beta": 0.5}
SPECS = [
    TensorSpec((5, 7), "bf16"),
    TensorSpec((40,), "i64"),
    TensorSpec((40,), "i64", range=(-3, 2**62)),
    TensorSpec((40,), "i32", range=(0, 6)),
    TensorSpec((40,), "f16", range=(0.1, np.inf)),
    TensorSpec((2, 5000), range=(-1, 1), generator=lambda rng, values: rng.permutation(values)),
]
LAYERS = [
    *(SoftmaxCase(**SIZES, mask=mask, dtype=dtype) for mask, dtype in ((True, "f32"), ("finite", "f16"))),
    SoftmaxCase(**SIZES, mask=True, masked_rows="any", scale=3.0, log=True, dtype="bf16"),
    *(NormCase(rows=2, length=9, gain=True, bias=True, dtype=dtype) for dtype in ("f32", "f16")),
    *(
        AttentionCase(**HEADS, mask=True, dtype=t, masked_rows=rows)
        for t, rows in (("f32", None), ("f16", "nan"))
    ),
    *(
        MatmulCase(**PRODUCT, b_dtype=b, dtype=dtype)
        for b, dtype in ((None, "f16"), ("q4_0", "f32"), ("q8_0", "f32"))
    ),
    ConvTranspose2dCase(height=2, kernel_w=3, bias=True, dst_dtype="f16"),
]


def layer_values(style):
    """As bytes, which every type has."""
    for seed in range(8):
        arrays = [make_values(spec, style, seed, 0, 1e6) for spec in SPECS]
        for case in LAYERS:
            numerics = Numerics(storage=case.dtype_of("dst"))
            arrays += make_inputs(case, numerics, Trial({}, style, seed)).values()
        yield from (array.view(np.uint8) for array in arrays if array is not None)


@pytest.mark.parametrize("style", STYLES + ROW_STYLES)
def test_rows_masks_ranges_and_blocks_get_the_values_that_they_always_did(style):
    assert digest(layer_values(style)) == DIGESTS["layers"][style]


def test_no_style_is_ever_removed():
    assert DIGESTS["styles"].keys() == set(EVERY_STYLE)
    assert DIGESTS["layers"].keys() == {*STYLES, *ROW_STYLES}


@pytest.mark.parametrize("style", STYLES)
def test_values_are_finite_normal_and_below_the_peak(style):
    for dtype, seed, position in itertools.product(["f32", "f16"], range(6), range(3)):
        for peak in VARIANTS[dtype][1]:
            spec = TensorSpec((40, 50), dtype, degree=1 + position // 2)
            values = make_values(spec, style, seed, position, peak)
            assert (values.shape, values.dtype) == (spec.shape, DTYPES[dtype])
            assert float(np.abs(values).max()) <= peak**spec.degree
            assert (np.abs(values[values != 0]) >= np.finfo(values.dtype).tiny).all()


@pytest.mark.parametrize(
    ("style", "holds"),
    {
        "integers": lambda v: set(np.abs(v)) == {1, 2, 3, 4, 5},
        "positive": lambda v: (v > 0).all(),
        "negative": lambda v: (v < 0).all(),
        "uniform": lambda v: v.min() < -0.9 and v.max() > 0.9 and len(set(v)) > 990,
        "ties": lambda v: set(v) == {-1, 0, 1},
        "constant": lambda v: len(set(v)) == 1 and v[0] != 0,
        "sparse": lambda v: 100 < np.count_nonzero(v) < 200,
        "one-hot": lambda v: np.count_nonzero(v) == 1,
        "large-integers": lambda v: (v == np.rint(v)).all() and v.max() > 200,
        "tiny": lambda v: 0 < np.abs(v).max() < 1e-3,
        "huge": lambda v: v.max() > 1e17 and v.min() < -1e17,
        "huge-negative": lambda v: v.max() < -1e10,
        "wide": lambda v: np.abs(v).max() / np.abs(v).min() > 2**24,
        "saturating": lambda v: set(v) == {-(2.0**59), 2.0**59},
        "nan": lambda v: np.isnan(v).any() and np.isfinite(v).any(),
        "inf": lambda v: {np.inf, -np.inf} < set(v),
    }.items(),
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_style_is_what_its_name_says(style, holds):
    assert holds(make_values(TensorSpec((1000,)), style, 0, 0, 1e18))


def test_seeds_and_positions_give_different_values():
    spec = TensorSpec((8,))
    drawn = {make_values(spec, "uniform", s, p, 1e6).tobytes() for s in range(20) for p in range(3)}
    assert len(drawn) == 60


def test_changing_a_tensor_does_not_change_the_next_one():
    first = make_values(TensorSpec((8,)), "uniform", 0, 0, 1e6)
    kept = first.copy()
    first[:] = 0
    np.testing.assert_array_equal(make_values(TensorSpec((8,)), "uniform", 0, 0, 1e6), kept)
