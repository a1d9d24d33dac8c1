"""The array that carries its error, against arithmetic that is as bad as OpenCL allows."""

import math
from functools import partial
from random import Random

import numpy as np
import pytest
from oracle_trials import judged, passes

import kerneldiff as kd

PLAIN, HALF = kd.Numerics(), kd.Numerics(accumulator="f16")
# From the specification: the function, and its limit in ULP for float and for half.
FUNCTIONS = {
    "sqrt": (np.sqrt, 3, 1.5),
    "rsqrt": (lambda x: 1 / np.sqrt(x), 2, 1),
    "exp": (np.exp, 3, 2),
    "log": (np.log, 3, 2),
    "expm1": (np.expm1, 3, 2),
    "log1p": (np.log1p, 2, 2),
    "tanh": (np.tanh, 5, 2),
    "erf": (np.vectorize(math.erf), 16, 4),
    "sin": (np.sin, 4, 2),
    "cos": (np.cos, 4, 2),
}


class Worst:
    """Flushes denormals, and misses each function's result by all but the last rounding of its limit."""

    def __init__(self, kind, seed):
        self.kind, self.rng = kind, np.random.default_rng(seed)

    def rounded(self, x, ulps=0.5):
        x = np.asarray(x, np.float64)
        ulp = np.ldexp(float(np.finfo(self.kind).eps), np.frexp(x)[1] - 1)
        y = (x + self.rng.choice([-1, 1], x.shape) * (ulps - 0.5) * ulp * (x != 0)).astype(self.kind)
        return np.where(np.abs(y) < np.finfo(self.kind).tiny, 0, y).astype(np.float64)

    def total(self, terms):
        result = np.zeros(terms.shape[:-1])
        for place in self.rng.permutation(terms.shape[-1]):
            result = self.rounded(result + terms[..., place])
        return result


def expression(rng, depth, numerics, worst):
    """The same random formula on 6x6 arrays, as a Bounded and as the kernel computes it."""
    if not depth:
        scale = rng.choice([1, 1, 5, 100, 1e-3, 1e-20 if worst.kind is np.float32 else 1e-4])
        x = worst.rng.uniform(rng.choice([-1, 0]), 1, (6, 6)) * scale
        x = (np.rint(x) if rng.random() < 0.3 else x).astype(np.float32)
        return kd.Bounded(x, numerics), worst.rounded(x)
    (a, x), half = expression(rng, depth - 1, numerics, worst), worst.kind is np.float16
    name = rng.choice(
        ["+", "-", "*", "/", "@", "constant", "sum", "max", "maximum", "function"] * 2 + ["function"]
    )
    if name == "function":
        function, *limits = FUNCTIONS[name := rng.choice(list(FUNCTIONS))]
        return getattr(a, name)(), worst.rounded(function(x), limits[half])
    if name == "constant":
        return a * (c := rng.choice([0.5, 3, 0.1, -1e-3])), worst.rounded(x * worst.rounded(c))
    if name in ("sum", "max"):
        y = worst.total(x)[:, None] if name == "sum" else x.max(1, keepdims=True)
        return getattr(a, name)(1, keepdims=True).repeat(6, 1), y.repeat(6, 1)
    b, y = expression(rng, rng.randrange(depth), numerics, worst)
    if name == "@":
        return a @ b, worst.total(worst.rounded(x[:, None] * y.T))
    if name == "/":
        return a / b, worst.rounded(x / y, 1 if half else 2.5)
    function = {"+": np.add, "-": np.subtract, "*": np.multiply, "maximum": np.maximum}[name]
    return function(a, b), worst.rounded(function(x, y))


@pytest.mark.parametrize(("numerics", "kind"), [(PLAIN, np.float32), (HALF, np.float16)])
@np.errstate(all="ignore")
def test_random_formulas_stay_within_their_bounds_and_come_near_them(numerics, kind):
    specified, closest = 0, 0.0
    for seed in range(600):
        rng = Random(seed)
        bounded, got = expression(rng, rng.randint(1, 4), numerics, Worst(kind, seed))
        expected = bounded.expected()
        known = np.isfinite(expected.bound)
        assert (np.abs(got - expected.value) <= expected.bound)[known].all(), seed
        specified += known.mean()
        closest = max(closest, judged(np.where(known, got, 0), expected).closeness)
    assert specified > 400
    assert closest > 0.9


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_may_miss_by_its_limit_and_not_by_much_more(name):
    x = np.linspace(0.1, 2.9, 200, dtype=np.float32)
    function, limit, _ = FUNCTIONS[name]
    expected, true = getattr(kd.Bounded(x, PLAIN), name)().expected(), function(x.astype(np.float64))
    assert passes(Worst(np.float32, 0).rounded(true, limit), expected)
    assert not passes(Worst(np.float32, 0).rounded(true, 2 * limit), expected)


def test_a_sum_may_start_from_its_last_term_and_take_its_factor_first():
    rng = np.random.default_rng(0)
    x, big = rng.uniform(0.5, 1, (50, 400)).astype(np.float32), np.full(50, 2.0**23, np.float32)
    got = np.cumsum(np.column_stack([big, np.float32(0.3) * x]), axis=1, dtype=np.float32)[:, -1]
    assert (got == big).all()
    assert passes(got, (0.3 * kd.Bounded(x, PLAIN).sum(1) + big).expected())


def test_integers_stay_exact_until_a_sum_is_too_large():
    x = kd.Bounded(np.full((2, 5000), 3, np.float32), PLAIN)
    assert not (0.5 * (x @ x.T) - 7).bound.any()
    assert ((x * 64) @ (x * 64).T).bound.all()
    assert (0.1 * x).bound.all()


def test_products_with_zero_are_exactly_zero():
    assert not (kd.Bounded(np.zeros((2, 3), np.float32), PLAIN) @ np.full((3, 2), 0.1)).bound.any()


def test_declarations_widen_only_their_own_functions():
    x = np.array([0.999, 30.0], np.float32)

    def widening(name, **declared):
        return (
            getattr(kd.Bounded(x, kd.Numerics(**declared)), name)().bound
            / getattr(kd.Bounded(x, PLAIN), name)().bound
        )

    assert widening("exp", fast_math=True)[1] == pytest.approx((3 + 60) / 3)
    assert widening("log", fast_math=True) == pytest.approx([1 + 4 / 3 / -math.log(x[0]), 1])
    assert widening("sin", fast_math=True)[1] == np.inf
    assert 1000 < widening("sin", native=4)[1] < np.inf
    assert widening("sqrt", native={"rsqrt": 300}) == pytest.approx(100)
    assert (widening("sqrt", native={"exp": 300}) == 1).all()
    assert (widening("erf", fast_math=True, native=8192) == 1).all()


@pytest.mark.parametrize(
    ("declared", "words"),
    [
        ({"native": True}, "number of ULP"),
        ({"native": {"exp2": 4}}, "none of divide"),
        ({"variance": "welford"}, "'one-pass'"),
        ({"softmax": "flash"}, "'online'"),
        ({"accumulator": "bf16"}, "'f32' or 'f16'"),
    ],
)
def test_a_wrong_declaration_is_refused(declared, words):
    with pytest.raises(ValueError, match=words):
        kd.Numerics(**declared)


def test_what_may_overflow_or_divide_by_zero_is_unspecified_and_minus_infinity_is_not():
    x = kd.Bounded(np.array([-np.inf, 1.0, 100.0], np.float32), PLAIN)
    assert np.isfinite(x.exp().expected().bound).tolist() == [True, True, False]
    assert np.isfinite((x.exp() * 1e-30).expected().bound).tolist() == [True, True, False]
    assert np.isinf((1 / (x * 0.1 - x * 0.1)).expected().bound).all()


def test_numpy_functions_keep_the_bound():
    x = kd.Bounded(np.linspace(1, 2, 6, dtype=np.float32).reshape(2, 3), PLAIN).exp()
    pad = partial(np.pad, pad_width=1)
    for move in (
        lambda a: np.roll(a, 1, axis=1),
        lambda a: np.concatenate([a, a[:, :1]], axis=1),
        lambda a: np.stack([a.T, a.T]),
        lambda a: a.moved(pad) if isinstance(a, kd.Bounded) else pad(a),
        lambda a: np.where([True, False, True], a, a[::-1]),
    ):
        np.testing.assert_array_equal(move(x).value, move(x.value))
        np.testing.assert_array_equal(move(x).bound, move(x.bound))
    np.testing.assert_array_equal(
        np.sum(np.ones(3) - np.log(x), 1).bound, (-x.log() + np.ones(3)).sum(1).bound
    )


@pytest.mark.parametrize(
    "misuse",
    [
        np.arctan,
        np.cumsum,
        np.asarray,
        lambda x: x > 0,
        lambda x: x == 0,
        bool,
        lambda x: x.moved(np.exp),
        lambda x: x.moved(np.cumsum),
        lambda x: x**-2,
        lambda x: x + None,
        lambda x: kd.Bounded(x, "f32"),
    ],
)
def test_what_would_lose_the_bound_is_refused(misuse):
    with pytest.raises(kd.UsageError, match="Bounded"):
        misuse(kd.Bounded(np.ones(3), PLAIN))


def test_large_int64_values_are_compared_exactly():
    value = np.array([2**60 + 1, 5])
    assert passes(value.copy(), kd.exact(value))
    assert not passes(value - [1, 0], kd.exact(value))
