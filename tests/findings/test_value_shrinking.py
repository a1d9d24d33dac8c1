"""Values shrink to their known minimum. The kernels here are NumPy predicates, and no worker runs."""

from types import SimpleNamespace

import numpy as np
import pytest

import kerneldiff as kd
from kerneldiff.findings.values import inputs_of, shrink_values
from kerneldiff.model.finding import Finding, Reproducer
from kerneldiff.model.trial import Outcome, Symptom, Trial
from kerneldiff.runtime.judge import listing
from kerneldiff.targets import registry

WRONG = Outcome("judged", [Symptom("wrong-value", "")])
PASSES = Outcome("judged")


def shrunk(kernel, *, options=None, kind="wrong-value", repeats=1, alone=None, **fields):
    """The inputs of a convolution after shrinking, flattened, and what is stored for them.

    `kernel(src, weights)` gives an outcome, or whether a value is wrong. `alone` stands in for it in a fresh worker.
    """
    target = kd.target("conv2d", **options or {})(lambda *tensors: None)
    registry.strays.clear()  # it is not meant to be searched

    def run(trial, conditions=None, kernel=kernel):
        result = kernel(*(array.ravel() for array in inputs_of(target, trial).values()))
        return result if isinstance(result, Outcome) else WRONG if result else PASSES

    executor = SimpleNamespace(target=target, timeout=1, placements=lambda trial: [trial], observe=run)
    executor.examine = lambda trial: run(trial, kernel=alone or kernel)
    trial = Trial(target.space.parse({"channels": 6} | fields), target.styles[0], seed=3)
    assert run(trial).symptoms
    finding = Finding(kind, [kind], Reproducer(trial, (), repeats), "", "", run(trial).symptoms)
    trial = shrink_values(executor, finding, seconds=np.inf).reproducer.trial
    return *(array.ravel().tolist() for array in inputs_of(target, trial).values()), trial.tensors


def test_values_that_do_not_matter_become_zeros():
    assert shrunk(lambda src, weights: True)[:2] == ([0] * 6, [0] * 6)


def test_a_lost_term_shows_on_ones():
    assert shrunk(lambda src, weights: src[5] * weights[5] != 0)[:2] == ([1] * 6, [1] * 6)


def test_a_wrong_index_shows_on_one_element():
    src, weights, _ = shrunk(lambda src, weights: src[4] * weights[0] != src[5] * weights[0])
    assert (sorted(src), src[:4], weights) == ([0] * 5 + [1], [0] * 4, [1] * 6)


def test_an_element_keeps_the_sign_or_the_size_that_it_needs():
    assert sorted(shrunk(lambda src, weights: src.min() < 0)[0]) == [-1] + [0] * 5
    *zeros, large = sorted(map(abs, shrunk(lambda src, weights: abs(src).max() > 2)[0]))
    assert zeros == [0] * 5 and large > 2


def test_a_large_tensor_is_stored_as_its_few_elements():
    tensors = shrunk(lambda src, weights: src[77] and src[4000] and src.min() != 1, width=1000)[2]
    assert tensors["src"] == {"fill": 0, "at": [[[0, 0, 12, 5], 1], [[0, 0, 666, 4], 1]]}


def test_a_tensor_that_needs_many_elements_keeps_its_recipe():
    assert list(shrunk(lambda src, weights: (src < 0).sum() > 20, width=20)[2]) == ["weights"]


def test_a_quantised_zero_is_the_zero_point():
    options = {"dtype": "qasymm8", "src_zero_point": 255, "weight_zero_point": 7}
    assert shrunk(lambda src, weights: weights[0] != 7, options=options)[:2] == ([255] * 6, [8] * 6)


def test_values_stay_within_the_targets_styles():
    assert shrunk(lambda src, weights: True, options={"values": "positive"})[:2] == ([1] * 6, [1] * 6)
    assert shrunk(lambda src, weights: True, options={"values": "negative"})[2] is None


def refuse():
    raise kd.UsageError("singular matrix")


@pytest.mark.parametrize(
    "on_zeros",
    [
        lambda: Outcome("judged", [Symptom("out-of-bounds", "")]),
        lambda: Outcome("judged", WRONG.symptoms, vacuous=True),
        refuse,
    ],
    ids=["another fault", "a pass would not be judged", "the reference refuses"],
)
def test_zeros_are_not_taken_if_they_fail_in_another_way(on_zeros):
    assert shrunk(lambda src, weights: True if src.any() else on_zeros())[0] == [1] * 6


def test_values_are_kept_unless_the_new_ones_fail_in_a_fresh_worker():
    assert shrunk(lambda src, weights: True, alone=lambda src, weights: src.any())[2] is None


@pytest.mark.parametrize("options", [{"repeats": 5}, {"kind": "crash"}], ids=["comes and goes", "fatal"])
def test_a_failure_that_is_costly_to_try_keeps_its_values(options):
    assert shrunk(lambda src, weights: True, **options)[2] is None


def test_small_and_plain_tensors_are_printed():
    arrays = {
        "small": np.array([[[0.1, -2], [np.nan, 0]]], np.float32),
        "plain": np.eye(1, 500, 7, np.float16),
        "lost": np.full(100, np.nan),
        "large": np.arange(500),
    }
    assert listing(arrays).split("\n") == [
        "small (1x2x2) = [[0.1, -2], [nan, 0]]",
        "plain (1x500) = all 0, but 1 at [0, 7]",
        "lost (100) = all nan",
    ]
