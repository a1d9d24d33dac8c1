"""Runs the code of docs/custom-operators.md, and checks what the page says about a user's operator."""

import re
import runpy
from pathlib import Path

import pytest
from hunting import hunt, only_finding

import kerneldiff as kd
from kerneldiff.findings.message import failure_message
from kerneldiff.targets.loading import TargetRef

PAGE = (Path(__file__).parents[2] / "docs" / "custom-operators.md").read_text(encoding="utf-8")
BLOCKS = dict(re.findall(r"^```(\w+)\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL))
BUG, FIX = (line[1:] for line in BLOCKS["diff"].splitlines())


def project(folder, loop_body):
    assert BLOCKS["c"].count(BUG) == 1
    (folder / "matvec.py").write_text(BLOCKS["python"])
    (folder / "matvec.cl").write_text(BLOCKS["c"].replace(BUG, loop_body))
    return TargetRef(str(folder / "matvec.py"), "matvec")


def test_the_operator_and_its_target_take_at_most_50_lines():
    assert len(BLOCKS["python"].splitlines()) <= 50


def test_the_bug_is_shrunk_and_its_regression_fails_until_the_fix(tmp_path, device):
    finding = only_finding(hunt(project(tmp_path, BUG), tmp_path, findings=1))
    message = failure_message("matvec", finding)
    assert message.startswith(BLOCKS["text"])
    assert "passes for 1-7" in message
    assert "no difference: rows" in message

    (path,) = (tmp_path / "regressions").glob("test_*.py")
    regression = runpy.run_path(str(path))[path.stem]
    with pytest.raises(kd.KernelFailure, match="rows=1, columns=8"):
        regression()
    project(tmp_path, FIX)
    try:
        regression()
    except pytest.skip.Exception as skipped:
        pytest.fail(str(skipped))


def test_the_fixed_kernel_is_clean(tmp_path, device):
    record = hunt(project(tmp_path, FIX), tmp_path, cases=150)
    assert not record.findings
    assert record.tally.cases >= 150


def test_a_stray_read_is_shrunk(tmp_path, guarded_device, unexplained):
    over_read = f"{FIX}\n if (columns > 5) {{ volatile float ignored = vector[columns]; }}"
    finding = only_finding(hunt(project(tmp_path, over_read), tmp_path, findings=1))
    assert (finding.kind, finding.reproducer.trial.case) == ("out-of-bounds", {"rows": 1, "columns": 6})
