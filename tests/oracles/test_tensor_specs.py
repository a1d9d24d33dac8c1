import itertools

import numpy as np
import pytest

from kerneldiff.oracles import TensorSpec
from kerneldiff.strategies import UsageError
from kerneldiff.strategies.values import STYLES, make_values


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (
            {"dtype": "float32"},
            "one of 'f32', 'f16', 'bf16', 'qasymm8', 'qasymm8_signed', 'i32', 'i64', 'q8_0', 'q4_0', "
            "not 'float32'. Did you mean 'f32'?",
        ),
        ({"dtype": np.float16}, "Did you mean 'f16'?"),
        ({"dtype": np.dtype("u1")}, "Did you mean 'qasymm8'?"),
        ({"dtype": "f64"}, "one of 'f32'"),
        ({"dtype": ["f32"]}, "one of 'f32'"),
        ({"shape": 5}, "shape must be a tuple of integers"),
        ({"shape": (2.5,)}, "shape must be a tuple of integers"),
        ({"axes": "HW"}, "a letter for each of the 1 axes"),
        ({"degree": -1}, "degree must be"),
        ({"spread": "wide"}, "spread must be"),
        ({"zero_point": None}, "zero_point must be"),
    ],
)
def test_a_bad_argument_is_named(arguments, phrase):
    with pytest.raises(UsageError) as caught:
        TensorSpec(**{"shape": (5,)} | arguments)
    assert phrase in str(caught.value)


def test_a_shape_may_be_any_sequence_of_integers():
    assert TensorSpec([np.int64(2), 3]) == TensorSpec((2, 3))


def test_a_tensor_that_cannot_be_made_says_why():
    assert "0..255" in TensorSpec((1,), "qasymm8", zero_point=300).problem()
    assert "negative" in TensorSpec((2, -1)).problem()


@pytest.mark.parametrize("style", STYLES)
def test_values_fit_their_own_type_whatever_the_peak(style):
    for dtype, degree, seed in itertools.product(["f16", "f32"], [1, 2, 9], range(5)):
        assert np.isfinite(make_values(TensorSpec((200,), dtype, degree=degree), style, seed, 1, 1e6)).all()
    assert make_values(TensorSpec((0, 3)), style, 0, 0, 1e6).shape == (0, 3)


def test_only_the_values_that_do_not_fit_are_lowered():
    wide, narrow = (make_values(TensorSpec((200,), dtype), "huge", 0, 0, 1e6) for dtype in ("f32", "f16"))
    fits = np.abs(wide) < 65504
    assert 0 < fits.sum() < 200 and len(set(narrow[~fits])) > 100
    np.testing.assert_array_equal(narrow[fits], wide[fits].astype(np.float16))
