import importlib
from collections import Counter
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


@pytest.fixture(params=["first", "second", "third", "fourth", "unseen"])
def faults(request, monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    return importlib.import_module(f"narrow.{request.param}").FAULTS


def test_a_set_has_twenty_faults_with_a_third_in_each_place(faults):
    assert len({fault.name for fault in faults}) == 20
    assert Counter(fault.chosen for fault in faults) == {"kernel": 7, "launcher": 7, "#if": 6}


def assert_edits_apply_and_witnesses_are_valid(faults, tmp_path):
    for number, fault in enumerate(faults):
        (folder := tmp_path / str(number)).mkdir()
        space = fault.plant(folder).load().space
        ((file, _, _),) = fault.edits
        assert (folder / file).read_text() != (fault.folder / file).read_text(), fault.name
        assert fault.witness, fault.name
        for witness in fault.witness:
            assert witness.items() <= space.parse(witness).items(), fault.name


def test_each_edit_applies_and_each_witness_is_a_valid_case(faults, tmp_path):
    assert_edits_apply_and_witnesses_are_valid(faults, tmp_path)


@pytest.fixture
def benchmark_module(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    return importlib.import_module


@pytest.mark.parametrize(("name", "count"), [("faults", 8), ("unseen", 8), ("true_build", 6)])
def test_a_compiled_set_is_split_between_its_kernels_and_can_be_planted(
    benchmark_module, name, count, tmp_path
):
    faults = benchmark_module(f"compiled.{name}").FAULTS
    assert len({fault.name for fault in faults}) == count
    assert Counter(fault.target for fault in faults) == {"conv": count // 2, "pool": count // 2}
    assert_edits_apply_and_witnesses_are_valid(faults, tmp_path)


def test_each_compiled_kernel_has_twenty_mutants_that_change_it(benchmark_module, tmp_path):
    mutants = benchmark_module("mutants").compiled_sample()
    assert Counter(mutant.target for mutant in mutants) == {"conv": 20, "pool": 20}
    for mutant in mutants:
        mutant.plant(tmp_path)
        ((file, _, _),) = mutant.edits
        assert (tmp_path / file).read_text() != (mutant.folder / file).read_text(), mutant.name


def test_the_comparison_with_unlifted_counts_a_miss_as_the_whole_time(benchmark_module, capsys):
    def run(after):
        return {"found": after is not None, "after_s": after, "elements": 1, "findings": ["one"]}

    times = {"quick": (2, 10), "gained": (3, None), "lost": (None, 30)}
    results = [
        {"name": name, "chosen": None, "builds": True, "kerneldiff": run(lifted), "unlifted": run(unlifted)}
        for name, (lifted, unlifted) in times.items()
    ]
    benchmark_module("detection").summarise("set", results, 60, ["kerneldiff", "unlifted"])
    printed = capsys.readouterr().out
    assert "median of unlifted / kerneldiff: 5.00x" in printed
    assert "medians: kerneldiff 3.0 s, unlifted 30.0 s" in printed
    assert "found only by unlifted: 1\n    lost\n" in printed
