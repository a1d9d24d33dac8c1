"""Softmax, norms, attention and matrix products: what their bounds let through, and what they do not."""

import tracemalloc

import numpy as np
import pytest
from oracle_trials import BOTH, PLAIN, inputs_of, judged, passes, trials

from kerneldiff import oracles
from kerneldiff.oracles import AttentionCase, MatmulCase, NormCase, Numerics, SoftmaxCase
from kerneldiff.oracles.dtypes import DTYPES
from kerneldiff.strategies.rows import ROW_STYLES
from kerneldiff.strategies.values import STYLES

EVERY = STYLES + ROW_STYLES
F = np.float32
LOG2E = F(np.log2(np.e))
ROWS = {"outer": [1, 3], "inner": 1, "length": range(1, 70)}


def in_turn(terms):
    return np.cumsum(terms, axis=-1, dtype=F)[..., -1:]


def two_pass(x):
    terms = np.exp(x - x.max(-1, keepdims=True))
    return terms / in_turn(terms)


def folded(x):
    terms = np.exp2((x.astype(float) * LOG2E - x.max(-1, keepdims=True) * LOG2E).astype(F))
    return terms * (1 / in_turn(terms))


def by_logarithm(x):
    top = x.max(-1, keepdims=True)
    return np.exp(x - (top + np.log(in_turn(np.exp(x - top)))))


def online(x, error=1 + 2.0**-22):
    """Every exponential is too large by 2 ULP or more."""
    top, total = np.full((len(x), 1), -np.finfo(F).max), F(0)
    for column in x.T[:, :, None]:
        new = np.maximum(top, column)
        total, top = total * np.where(new > top, np.exp(top - new) * F(error), 1) + np.exp(column - new), new
    return np.exp(x - top) / total


@pytest.mark.parametrize("kernel", [two_pass, folded, by_logarithm, online])
@np.errstate(all="ignore")
def test_every_usual_softmax_passes(kernel):
    for case, (src, mask), label in trials(
        "softmax", 140, ROWS | {"mask": BOTH, "scale": [1.0, 0.3]}, styles=EVERY
    ):
        logits = F(case.scale) * src + (0 if mask is None else mask)
        assert passes(kernel(logits[..., 0])[..., None], oracles.softmax(case, PLAIN, src, mask)), label


def test_declaring_two_passes_shuts_out_the_error_of_rescaling():
    src = np.linspace(0, 0.01, 3000, dtype=F).reshape(1, -1, 1)
    got, case = online(src[..., 0], 1 + 3 * 2.0**-23)[..., None], SoftmaxCase(length=3000)
    assert passes(got, oracles.softmax(case, PLAIN, src, None))
    assert not passes(got, oracles.softmax(case, Numerics(softmax="two-pass"), src, None))


@pytest.mark.parametrize(
    ("top", "style"),
    [
        (lambda x: 0, "far-above"),
        (lambda x: x.max(-1, keepdims=True, initial=0), "far-below"),
        (lambda x: x.max(-1, keepdims=True, initial=-65504), "far-below"),
        (lambda x: x[:, :-1].max(-1, keepdims=True), "spike"),
        (lambda x: x[:, :32].max(-1, keepdims=True), "rising"),
        (lambda x: x.max(), "uneven"),
    ],
)
@np.errstate(all="ignore")
def test_a_wrong_maximum_passes_on_ordinary_values_and_fails_on_its_style(top, style):
    case = SoftmaxCase(outer=4, length=100)

    def right(style, seed):
        src, _ = inputs_of(case, style, seed)
        terms = np.exp(src[..., 0] - top(src[..., 0]))
        return passes((terms / in_turn(terms))[..., None], oracles.softmax(case, PLAIN, src, None))

    assert right("uniform", 0)
    assert not all(right(style, seed) for seed in range(7))


def layer_norm(x, *, divisor=None, one_pass=False, outside=False):
    mean, count = in_turn(x) / F(x.shape[1]), F(divisor or x.shape[1])
    variance = in_turn(x * x) / count - mean * mean if one_pass else in_turn((x - mean) ** 2) / count
    return (x - mean) / (np.sqrt(variance) + F(1e-5) if outside else np.sqrt(variance + F(1e-5)))


def welford(x):
    mean = squares = F(0)
    for count, column in enumerate(x.T[:, :, None], 1):
        step = column - mean
        mean = mean + step / F(count)
        squares = squares + step * (column - mean)
    scale = 1 / np.sqrt(squares / F(count) + F(1e-5))
    return x * scale - mean * scale


@pytest.mark.parametrize(
    ("kernel", "numerics"),
    [
        (layer_norm, PLAIN),
        (welford, PLAIN),
        (lambda x: layer_norm(x, one_pass=True), Numerics(variance="one-pass")),
    ],
)
@np.errstate(all="ignore")
def test_every_usual_norm_passes_and_most_cases_are_judged(kernel, numerics):
    decisive = 0
    for case, inputs, label in trials("norm", 140, {"rows": [1, 3], "length": range(2, 70)}, styles=EVERY):
        comparison = judged(kernel(inputs[0]), oracles.norm(case, numerics, *inputs))
        assert comparison.wrong is None, label
        decisive += comparison.decisive
    assert decisive > 110


@pytest.mark.parametrize(
    ("length", "style", "fault"),
    [
        *((1000, style, {"divisor": 999}) for style in ("uniform", "integers", "positive")),
        (16, "far-above", {"one_pass": True}),
        (1000, "flat", {"outside": True}),
    ],
)
def test_a_subtly_wrong_norm_fails(length, style, fault):
    case = NormCase(length=length)
    inputs = inputs_of(case, style, 1)
    expected = oracles.norm(case, PLAIN, *inputs)
    assert passes(layer_norm(inputs[0]), expected)
    assert not passes(layer_norm(inputs[0], **fault), expected)


def empty_rows(case, mask):
    seen = np.tri(case.queries, case.keys, case.keys - case.queries if case.causal else case.keys, bool)
    return ~(np.isfinite(mask) & seen).any(-1)


def test_only_a_target_that_opts_in_gets_a_fully_masked_row():
    def count(**limits):
        drawn = trials("attention", 150, {"causal": BOTH, "share_mask": [None, "both"], **limits})
        rows = [(empty_rows(case, inputs[3]).any(), np.isinf(inputs[3]).any()) for case, inputs, _ in drawn]
        return np.sum(rows, axis=0).tolist()

    assert count(mask="finite") == [0, 0]
    empty, infinite = count(mask=True)
    assert (empty, infinite > 75) == (0, True)
    assert count(mask=True, masked_rows="zeros")[0] > 75


@pytest.mark.parametrize(
    ("promise", "accepted"),
    [("zeros", [True, False, False]), ("nan", [False, True, False]), ("any", [True] * 3)],
)
def test_a_fully_masked_row_gives_what_the_target_promises(promise, accepted):
    ones, mask = np.ones((1, 1, 2, 1), F), np.array([[[[-np.inf, 0], [0, 0]]]], F)
    case = AttentionCase(queries=2, keys=2, causal=True, mask=True, masked_rows=promise)
    expected = oracles.attention(case, PLAIN, ones, ones, ones, mask)
    assert [passes(np.array([[[[x], [1]]]], F), expected) for x in (0, np.nan, 1)] == accepted
    assert not passes(np.zeros_like(ones), expected)


def test_a_log_softmax_must_give_minus_infinity_where_it_is_masked():
    src, mask = np.zeros((1, 2, 1), F), np.array([[[0], [-np.inf]]], F)
    expected = oracles.softmax(SoftmaxCase(length=2, log=True, mask=True), PLAIN, src, mask)
    assert [passes(np.array([[[0], [x]]], F), expected) for x in (-np.inf, -1e30, np.nan)] == [
        True,
        False,
        False,
    ]


def test_an_online_attention_may_normalise_after_every_key():
    """One key outweighs the rest, so every step takes the same reciprocal, which is 2 ULP too large."""
    case, total, got = AttentionCase(keys=500, mask=True), F(1), F(1)
    q, v = np.zeros((1, 1, 1, 1), F), np.ones((1, 1, 500, 1), F)
    mask = np.where(np.arange(500), F(-1000), F(0)).reshape(1, 1, 1, 500)
    for _ in range(499):
        got = total * got * (F(1 + 2.0**-22) / total)
    got = np.full(q.shape, got)
    assert passes(got, oracles.attention(case, PLAIN, q, 0 * v, v, mask))
    assert not passes(got, oracles.attention(case, Numerics(softmax="two-pass"), q, 0 * v, v, mask))


def test_attention_needs_less_memory_than_twice_its_scores():
    case = AttentionCase(heads=2, queries=700, keys=700, depth=16, causal=True, mask=True)
    inputs = inputs_of(case)
    tracemalloc.start()
    oracles.attention(case, PLAIN, *inputs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * (2 * 700 * 700 * 8)


def test_one_lost_term_of_a_long_product_fails_on_integers():
    case = MatmulCase(m=2, n=2, k=100_000, alpha=0.5, beta=2.0, bias=True)
    a, b, bias, dst = inputs = inputs_of(case, "integers")
    expected = oracles.matmul(case, PLAIN, *inputs)
    assert passes(0.5 * a @ b + 2 * dst + bias, expected)
    assert not passes(0.5 * a[..., 1:] @ b[:, 1:] + 2 * dst + bias, expected)


def test_q4_0_may_add_its_steps_and_its_offset_apart():
    case = MatmulCase(k=32, transpose_b=True, b_dtype="q4_0")
    a, b = np.array([[[1] + [2**-24] * 31]], F), np.zeros((1, 1, 1), DTYPES["q4_0"])
    b["d"], b["qs"] = 1.0, 0x88
    expected = oracles.matmul(case, PLAIN, a, b, None)
    got = in_turn(8 * a) - 8 * in_turn(a[..., ::-1])
    assert got.item() != expected.value.item() == 0
    assert passes(got, expected)


def test_a_bf16_store_must_round_to_nearest_unless_it_is_declared_to_truncate():
    case = MatmulCase(m=8, n=8, k=4, dtype="bf16")
    a, b, *_ = inputs = inputs_of(case)
    total = a.astype(F) @ b.astype(F)
    truncated = (total.view(np.uint32) >> 16).astype(np.uint16).view(a.dtype)
    assert passes(total.astype(a.dtype), oracles.matmul(case, Numerics(storage="bf16"), *inputs))
    assert not passes(truncated, oracles.matmul(case, Numerics(storage="bf16"), *inputs))
    assert passes(truncated, oracles.matmul(case, Numerics(storage="bf16", stores_toward_zero=True), *inputs))
