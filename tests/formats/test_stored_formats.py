"""Files as an earlier release wrote them. A sample is never rewritten: a new format gets a new one."""

import json
import shutil
from pathlib import Path

import pytest
from projects import CORRECT, WRONG

from kerneldiff.campaign import store
from kerneldiff.findings import saved
from kerneldiff.reports import summary

SAMPLES = Path(__file__).parent


def samples(kind):
    return pytest.mark.parametrize("sample", sorted(SAMPLES.glob(f"{kind}_*")), ids=lambda path: path.name)


def test_every_format_has_a_sample():
    formats = {"regression": saved, "case": saved, "campaign": store, "summary": summary}
    expected = {f"{kind}_{n}" for kind, module in formats.items() for n in range(1, module.FORMAT + 1)}
    assert expected <= {path.stem for path in SAMPLES.iterdir()}


@samples("regression")
def test_regression(project, sample):
    path = project.write("tests/regressions/test_saved.py", sample.read_text(encoding="utf-8"))
    project.target(WRONG)
    result = project.pytest("tests")
    assert (result.status, "copy: wrong-value" in result.output) == (1, True)
    numbers = "[0, 0, 0]" if sample.stem == "regression_3" else "[5, 3, 5]"
    assert f"src (1x1x1x3) = {numbers}" in result.output
    project.kernel(CORRECT)
    assert project.run("replay", path).status == 0


@samples("case")
def test_case(project, sample):
    project.target(WRONG)
    result = project.run("replay", shutil.copy(sample, project.root))
    assert result.status == 1
    assert "got 8, expected 7" in result.output


def restore(project, sample):
    project.out.mkdir()
    shutil.copyfile(sample, project.out / store.FILE_NAME)


@samples("campaign")
def test_campaign_resumes(project, sample):
    """It holds a finding of `copy`, and a failure of `other` that was not yet shrunk."""
    restore(project, sample)
    project.target(WRONG)
    project.target(WRONG, "other")
    assert project.fuzz("test_copy.py", "test_other.py", "--seed=9", cases=10).status == 1
    assert len(project.summary["runs"]) == 3
    assert [(f["status"], f["case"]["channels"], f["seed"]) for f in project.findings] == [("failing", 3, 1)] * 2
    assert len(project.regressions) == 2


@samples("unexplained")
def test_campaign_that_stopped_before_an_explanation_resumes(project, sample):
    restore(project, sample)
    project.target(WRONG)
    assert project.fuzz(cases=10).status == 1
    (path,) = project.regressions
    assert "channels: fails for 3-6; passes for 1-2" in path.read_text()


def assert_keeps(new, old, key=""):
    """A later release may add keys, and word its messages anew."""
    assert type(new) is type(old), key
    if isinstance(old, dict):
        for name, value in old.items():
            assert_keeps(new[name], value, name)
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_keeps(*pair, key)
    elif key != "message":
        assert new == old, key


def test_summary_keeps_what_its_format_has(project):
    restore(project, SAMPLES / "campaign_1.sqlite")
    assert project.run("report").status == 0
    assert_keeps(project.summary, json.loads((SAMPLES / f"summary_{summary.FORMAT}.json").read_bytes()))
