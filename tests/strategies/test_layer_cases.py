"""What the strategies of matrix products, softmax, norms, attention and transposed convolution reach."""

from random import Random

import pytest
from hypothesis import given, seed, settings

import kerneldiff as kd
from kerneldiff import strategies
from kerneldiff.strategies.stretches import LAYER_EVERY

LIMITS = {
    "matmul": {"share_b": range(1, 5), "b_dtype": [None, "q4_0"]},
    "softmax": {},
    "norm": {},
    "attention": {"share_kv": [1, 2, 4], "causal": [False, True]},
    "conv_transpose2d": {"dilation_h": range(1, 4), "groups": [1, 2]},
}
WANTED = {
    "matmul": {
        "leftovers on every axis": lambda c: all(side > 32 and side % 8 for side in (c.m, c.n, c.k)),
        "whole tiles": lambda c: not any(side % 32 for side in (c.m, c.n, c.k)),
        "a long matrix-vector product": lambda c: c.m == 1 and c.n > 1 and c.k > 256,
        "several shared operands": lambda c: 1 < c.share_b < c.batch,
        "an odd number of blocks": lambda c: c.b_dtype and c.k % 64 and c.k > 64,
    },
    "softmax": {
        "short rows": lambda c: 1 < c.length < 32 and c.outer > 1,
        "rows past a large work-group": lambda c: c.length > 1024 and c.length % 4 and c.outer > 1,
        "strided rows": lambda c: c.length > 64 and c.inner > 1,
    },
    "norm": {
        "short rows": lambda c: 1 < c.length < 32 and c.rows > 1,
        "rows past a large work-group": lambda c: c.length > 1024 and c.length % 4 and c.rows > 1,
    },
    "attention": {
        "blocks of keys and of queries": lambda c: c.causal and 32 < c.queries < c.keys and c.keys > 64,
        "decoding": lambda c: c.queries == 1 and c.keys > 256,
        "several shared heads": lambda c: 1 < c.share_kv < c.heads and c.batch > 1,
        "more queries than keys": lambda c: c.queries > c.keys,
    },
    "conv_transpose2d": {
        "a window larger than the input": lambda c: c.kernel_h > c.height + c.pad_top + c.pad_bottom,
        "output padding past the pad": lambda c: c.output_pad_w > c.pad_right,
        "a stride past the window": lambda c: c.stride_w > c.kernel_w and c.width > 1,
    },
}
REAL = {
    "matmul": {"m": 1, "n": 1024, "k": 4096},
    "softmax": {"length": 50257},
    "norm": {"rows": 32, "length": 4096},
    "attention": {"heads": 12, "queries": 128, "keys": 128, "depth": 64},
    "conv_transpose2d": {"channels": 256, "out_channels": 128, "kernel_h": 4},
}


def sampler(operator):
    return kd.target(operator, **LIMITS[operator])(lambda: None).sampler


@pytest.mark.parametrize("operator", LIMITS)
def test_a_short_search_reaches_each_class_several_times(operator):
    source, rng = sampler(operator), Random(1)
    cases = [source.sample(rng, turn, 1 << 25) for turn in range(1500)]
    counts = {name: sum(bool(holds(case)) for case in cases) for name, holds in WANTED[operator].items()}
    assert min(counts.values()) >= 3, counts


@pytest.mark.parametrize("operator", LIMITS)
def test_real_layers_come_in_turn(operator):
    source, rng = sampler(operator), Random(1)
    cases = [source.sample(rng, turn * LAYER_EVERY - 1) for turn in range(1, 18)]
    assert any(REAL[operator].items() <= case.fields().items() for case in cases)


@pytest.mark.parametrize("operator", LIMITS)
def test_the_exported_strategy_gives_valid_cases(operator):
    @seed(1)
    @settings(max_examples=60, deadline=None)
    @given(getattr(strategies, f"{operator}_cases")(**LIMITS[operator]))
    def check(case):
        assert case.problem() is None
        assert all(min(spec.shape) >= 1 for spec in (case.inputs() | case.outputs()).values() if spec)
        assert operator != "matmul" or (case.batch % case.share_b, case.k % case.k_block) == (0, 0)

    check()
