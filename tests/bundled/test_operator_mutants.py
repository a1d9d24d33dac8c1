"""The benchmark's mutants of the products, the row operators and transposed convolution, and its baselines."""

import importlib
import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from kerneldiff.targets.loading import TargetRef

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    return importlib.import_module


def test_each_kernel_has_twenty_different_mutants(script):
    mutants = script("mutants")
    sample = mutants.operator_sample()
    assert Counter(mutant.target for mutant in sample) == dict.fromkeys(mutants.OPERATOR_FILES, 20)
    assert len({(mutant.line, mutant.edits) for mutant in sample}) == 120
    assert all(old != new for mutant in sample for _, old, new in mutant.edits)


def test_each_equivalent_mutant_is_in_a_sample(script):
    mutants = script("mutants")
    names = {mutant.name for mutant in (*mutants.sample(), *mutants.operator_sample())}
    assert json.loads((BENCHMARKS / "equivalent_mutants.json").read_text()).keys() <= names


def test_the_targets_take_the_typical_shapes_as_they_are_written(script):
    baselines, typical = script("baselines"), script("typical")
    assert list(typical.SHAPES) == list(script("mutants").OPERATOR_FILES)
    for name, shapes in typical.SHAPES.items():
        target = TargetRef("kerneldiff.kernels.targets", name).load()
        cases = baselines.typical_cases(target)
        for case, shape in zip(cases, shapes * typical.ROUNDS, strict=True):
            assert shape.items() <= case.fields().items()
        assert {case.dtype for case in cases} == set(target.space.domains["dtype"].values)


def test_one_wrong_element_fails_allclose_and_hides_in_a_mean_square(script):
    tolerances, expected = script("tolerances"), np.ones(4096)
    got = expected.astype(np.float32)
    assert tolerances.allclose("matmul", got, expected)
    got[0] = 0
    assert not tolerances.allclose("matmul", got, expected)
    assert tolerances.mean_square("matmul", got, expected)
    assert not tolerances.mean_square("norm", got, expected)
    got[0] = np.nan
    assert not tolerances.mean_square("matmul", got, expected)


@pytest.mark.parametrize(("baseline", "mutated"), [("fixed", False), ("nmse", True)])
def test_a_baseline_fails_only_a_mutant(script, compiling_device, tmp_path, baseline, mutated):
    edit = ("cl/gemv_blocks.cl", "#define ZERO 8.0f", "#define ZERO 7.0f")
    ref = script("subjects").Subject("subject", "gemv_blocks", (edit,) * mutated).plant(tmp_path)
    command = [sys.executable, BENCHMARKS / "baselines.py", baseline, ref.source, ref.name, "10", "1"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (mutated, False), done.stderr
