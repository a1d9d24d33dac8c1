"""`sum_of_products` with constants in its function."""

import itertools

import numpy as np
import pytest
from simulated_kernels import Rounding

from kerneldiff.oracles import Expected, Numerics, sum_of_products
from kerneldiff.runtime.judge import compare
from kerneldiff.strategies import UsageError

PLAIN = Numerics()
WHOLE = np.arange(-5.0, 7).reshape(4, 3)


def copied(x):
    """The sum of each row, in an array that NumPy does not derive from `x`."""
    total = np.zeros(len(x))
    for column in x.T:
        total[:] += column
    return total


def rows(fl, x):
    return fl(fl(x[:, 0] + x[:, 1]) + x[:, 2])


# A function of two 4x3 inputs and a constant, its terms, and a kernel that rounds after each operation.
FORMS = {
    "factor": (lambda a, b, c: c * a, 1, lambda fl, a, b, c: fl(fl(c) * a)),
    "factor of a product": (lambda a, b, c: c * a * b, 1, lambda fl, a, b, c: fl(fl(fl(c) * a) * b)),
    "offset": (lambda a, b, c: a * b + c, 1, lambda fl, a, b, c: fl(fl(a * b) + fl(c))),
    "inner offset": (lambda a, b, c: (a - c) * b, 1, lambda fl, a, b, c: fl(fl(a * b) - fl(fl(c) * b))),
    "divisor": (lambda a, b, c: a.sum(1) / c, 3, lambda fl, a, b, c: rows(fl, fl(a * fl(1 / fl(c))))),
    "mean": (lambda a, b, c: np.mean(a, 1), 3, lambda fl, a, b, c: rows(fl, fl(a * fl(1 / 3)))),
    "two factors": (
        lambda a, b, c: c * a - 0.7 * b,
        2,
        lambda fl, a, b, c: fl(fl(fl(c) * a) - fl(fl(0.7) * b)),
    ),
    "stencil": (
        lambda a, b, c: a[:, 0] - c * a[:, 1] + a[:, 2],
        3,
        lambda fl, a, b, c: rows(fl, fl(a * fl([1, -c, 1]))),
    ),
    "weights": (lambda a, b, c: a.dot([1, -c, 1]), 3, lambda fl, a, b, c: rows(fl, fl(a * fl([1, -c, 1])))),
    "einsum": (
        lambda a, b, c: c * np.einsum("ij,ij->i", a, b),
        3,
        lambda fl, a, b, c: fl(fl(c) * rows(fl, fl(a * b))),
    ),
    "hidden factor": (lambda a, b, c: copied(a) * c, 3, lambda fl, a, b, c: rows(fl, fl(a * fl(c)))),
    "hidden mean": (lambda a, b, c: copied(a) / 3, 3, lambda fl, a, b, c: rows(fl, fl(a * fl(1 / 3)))),
    "hidden offset": (lambda a, b, c: copied(a) - c, 3, lambda fl, a, b, c: fl(rows(fl, a) - fl(c))),
}
CONSTANTS = [0.3, -0.3, -1, 2, 0.5, 3, -7, 1e-6, 1000.1, 2**24 + 1, 1e30]


@pytest.mark.parametrize("form", FORMS)
@np.errstate(all="ignore")
def test_a_correct_kernel_passes(form):
    function, terms, kernel = FORMS[form]
    rng = np.random.default_rng(0)
    for dtype, constant, scale in itertools.product(["f32", "f16"], CONSTANTS, [0, 1, 2.0**-12, 2.0**-120]):
        if dtype == "f16" and not 2e-5 < abs(constant) < 6e4:
            continue
        fl, normal = Rounding(dtype, toward_zero=dtype == "f16", flush=True), rng.normal(size=(2, 4, 3))
        a, b = Rounding(dtype)(normal * scale if scale else np.rint(3 * normal))
        expected = sum_of_products(
            lambda a, b, c=constant: function(a, b, c), a, b, terms=terms, numerics=Numerics(storage=dtype)
        )
        assert compare(kernel(fl, fl(a), fl(b), constant), expected).wrong is None, (dtype, constant, scale)


@pytest.mark.parametrize("form", FORMS)
def test_an_error_of_a_hundred_roundings_fails(form):
    function, terms, _ = FORMS[form]
    a = np.arange(1, 13).reshape(4, 3) / 7
    expected = sum_of_products(lambda a, b: function(a, b, -0.3), a, a[::-1], terms=terms, numerics=PLAIN)
    assert compare(expected.value * (1 + 100 * PLAIN.unit), expected).wrong is not None


@pytest.mark.parametrize(
    "function",
    [
        np.negative,
        lambda x: 3 * x - 7,
        lambda x: x / 4 + 0.5,
        lambda x: -1e6 * x,
        np.diff,
        lambda x: 2 * copied(x),
    ],
)
def test_arithmetic_that_cannot_round_has_no_bound(function):
    assert not sum_of_products(function, WHOLE, terms=3, numerics=PLAIN).bound.any()


@pytest.mark.parametrize(
    "function", [lambda x: 0.1 * x, lambda x: x / 3 * 3, lambda x: x + 2**24, lambda x: x + 1e-9]
)
def test_arithmetic_that_can_round_has_one(function):
    assert sum_of_products(function, np.array([3.0]), terms=1, numerics=PLAIN).bound.all()


@pytest.mark.parametrize(
    "function", [lambda x: x.sum(1), copied, lambda x: np.pad(x, ((0, 0), (1, 1))).sum(1)]
)
def test_a_function_without_constants_is_charged_for_none(function):
    bound = sum_of_products(function, WHOLE / 7, terms=3, numerics=PLAIN).bound
    np.testing.assert_allclose(bound, PLAIN.growth(3) * np.abs(WHOLE / 7).sum(1), rtol=1e-12)


def test_signs_that_cannot_be_seen_are_refused():
    with pytest.raises(UsageError, match="Subtract before copying"):
        sum_of_products(lambda x: np.diff(np.array(x)), np.array([1.0, -1.0]), terms=2, numerics=PLAIN)


def test_infinity_is_right_only_beyond_the_outputs_type():
    got = np.array([np.inf, np.inf, -np.inf], np.float16)
    assert compare(got, Expected(np.array([7e4, 6e4, 7e4]))).wrong.tolist() == [False, True, True]
