"""A new user's first steps, each in a process of its own. `make oldest` runs them on the oldest requirements."""

import sys
from pathlib import Path

from projects import CORRECT, PYTEST, WRONG

from kerneldiff.cli.main import main

SCRIPT = Path(sys.executable).with_name("kerneldiff")


def test_every_command_has_help(project):
    assert project.call(SCRIPT, "--help").status == 0
    for command in main.commands:
        result = project.run(command, "--help")
        assert (result.status, "Usage:" in result.output) == (0, True), result.output


def test_a_starter_passes_under_xdist(project):
    assert project.call(SCRIPT, "init", "pool2d").status == 0
    result = project.call(*PYTEST, "-n", "2", "--kerneldiff-cases=200", "--kerneldiff-seed=1")
    assert (result.status, " passed" in result.output) == (0, True), result.output


def test_a_fault_is_found_and_replayed_until_it_is_fixed(project):
    project.target(WRONG)
    result = project.call(SCRIPT, "fuzz", "test_copy.py", "--workers=1", "--seed=1", "--cases=60", "--for=4m")
    assert result.status == 1, result.output
    assert "wrong-value" in (project.out / "report.html").read_text(encoding="utf-8")
    (regression,) = project.regressions
    assert project.call(SCRIPT, "replay", regression).status == 1
    project.kernel(CORRECT)
    assert project.call(SCRIPT, "replay", regression).status == 0
