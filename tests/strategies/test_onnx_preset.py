"""The "onnx" preset leaves padding out of an average, unless the field is named."""

import copy
import pickle

import numpy as np
import pytest
from drawn_cases import sample, space_of

import kerneldiff as kd
from kerneldiff.oracles import Pool2dCase, pool2d
from kerneldiff.strategies import pool2d_cases
from kerneldiff.strategies.choices import draw_batch

ONNX = kd.pool_conventions("onnx")


@pytest.mark.parametrize(
    ("limits", "drawn"),
    [
        (ONNX, {True}),
        (dict(ONNX) | {"nan": "skip", "l2_norm": "mean"}, {True}),
        (pickle.loads(pickle.dumps(copy.deepcopy(ONNX))), {True}),
        (dict(exclude_padding=False, **ONNX), {False}),
        (ONNX | {"exclude_padding": False}, {False}),
        ({"exclude_padding": [False, True], **ONNX}, {False, True}),
        (kd.pool_conventions("pytorch"), {False}),
    ],
)
def test_a_named_field_wins_over_the_preset(limits, drawn):
    target = kd.target("pool2d", mode="avg", **limits)(lambda *arguments: None)
    for cases in (sample(target, 40), draw_batch(pool2d_cases(mode="avg", **limits), 40, 0)):
        assert {case.exclude_padding for case in cases} == drawn
        assert {type(value) for case in cases for value in case.fields().values()} <= {int, float, bool, str}


@pytest.mark.parametrize(("named", "average"), [({}, 4.0), ({"exclude_padding": False}, 2.0)])
def test_a_case_follows_the_preset_and_holds_plain_values(named, average):
    case = Pool2dCase(mode="avg", kernel_w=2, pad_right=1, **named, **ONNX)
    assert pool2d(case, kd.Numerics(), np.full((1, 1, 1, 1), 4, np.float32))[0].value.item() == average
    assert {type(value) for value in case.fields().values()} == {int, float, bool, str}
    assert Pool2dCase().exclude_padding is False


@pytest.mark.parametrize("mode", ["max", "avg"])
def test_a_stored_case_keeps_its_own_choice(mode):
    stored = Pool2dCase(mode=mode, exclude_padding=False, **ONNX).fields()
    assert space_of("pool2d", mode=mode, **ONNX).parse(stored) == stored
    with pytest.raises(kd.UsageError, match="exclude_padding=False is outside the limits"):
        space_of("pool2d", mode=mode, exclude_padding=True, **ONNX).parse(stored)
