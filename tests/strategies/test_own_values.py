"""Tensors with a range or a generator of their own."""

import itertools
import math

import numpy as np
import pytest

import kerneldiff as kd
from kerneldiff.oracles.dtypes import DTYPES
from kerneldiff.strategies.values import EVERY_STYLE, make_values


def drawn(spec, styles=EVERY_STYLE):
    return np.stack(
        [make_values(spec, style, seed, 0, 1e6) for style, seed in itertools.product(styles, range(4))]
    )


@pytest.mark.parametrize("dtype", ["f32", "f16", "bf16"])
@pytest.mark.parametrize("ends", [(0.1, 0.7), (1e-3, math.inf), (-math.inf, 0), (-1, 1), (100, 101)])
def test_floats_keep_to_their_range_in_every_style_and_vary(dtype, ends):
    values = drawn(kd.TensorSpec((200,), dtype, range=ends)).astype(np.float64)
    assert ends[0] <= values.min() < values.max() <= ends[1]


@pytest.mark.parametrize(
    ("dtype", "ends"), [("i32", (0, 6)), ("qasymm8", (250, 255)), ("i64", (2**60, 2**60 + 4))]
)
def test_integers_take_every_value_of_their_range(dtype, ends):
    values = drawn(kd.TensorSpec((200,), dtype, range=ends), ["integers"])
    assert values.dtype == DTYPES[dtype]
    assert set(values.ravel().tolist()) == set(range(ends[0], ends[1] + 1))


def test_a_wide_range_reaches_both_ends_and_odd_numbers_past_32_bits():
    values = drawn(kd.TensorSpec((200,), "i64", range=(-(2**63), 2**63 - 1)), ["uniform"]).ravel().tolist()
    assert (min(values), max(values)) == (-(2**63), 2**63 - 1)
    assert len({value % 256 for value in values}) > 100


def test_a_generator_gets_the_styles_values_and_a_seeded_source():
    plain = drawn(kd.TensorSpec((9,)), ["uniform"])
    shuffled = kd.TensorSpec((9,), generator=lambda rng, values: rng.permutation(values))
    np.testing.assert_array_equal(drawn(shuffled, ["uniform"]), drawn(shuffled, ["uniform"]))
    np.testing.assert_array_equal(np.sort(drawn(shuffled, ["uniform"])), np.sort(plain))
    assert (
        len(
            {tuple(row) for row in drawn(kd.TensorSpec((9,), "i64", generator=lambda r, v: r.permutation(9)))}
        )
        == 4
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"range": range(5)}, "a pair"),
        ({"range": (0, math.nan)}, "a pair"),
        ({"range": (0, 1), "dtype": "q4_0"}, "None for q4_0"),
        ({"range": (0.1001, 0.1002), "dtype": "bf16"}, "holds no bf16 number"),
        ({"generator": [1, 2]}, "function of"),
        ({"generator": lambda rng, values: values[1:]}, r"shape \(2,\), not \(3,\)"),
        ({"along": 1}, "one of its 1 axes"),
    ],
)
def test_a_wrong_spec_names_its_fault(options, words):
    with pytest.raises(kd.UsageError, match=words):
        drawn(kd.TensorSpec((3,), **options))


@pytest.mark.parametrize(("dtype", "ends"), [("f32", (2, 1)), ("qasymm8", (-5, -1)), ("i32", (0.2, 0.8))])
def test_an_empty_range_is_a_problem(dtype, ends):
    assert "holds no" in kd.TensorSpec((3,), dtype, range=ends).problem()
