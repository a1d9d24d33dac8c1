"""A new user's first steps. `make oldest` runs them on the oldest requirements."""

import sys
from pathlib import Path

from projects import TINY, WRONG

from kerneldiff.cli.main import main

SCRIPT = Path(sys.executable).with_name("kerneldiff")


def test_every_command_has_help(project):
    assert project.call(SCRIPT, "--help").status == 0
    for command in main.commands:
        result = project.run(command, "--help")
        assert (result.status, "Usage:" in result.output) == (0, True), result.output


def test_a_starter_passes_under_pytest(project):
    assert project.run("init", "pool2d").status == 0
    result = project.pytest("--kerneldiff-cases=60", "--kerneldiff-seed=1")
    assert (result.status, "4 passed" in result.output) == (0, True), result.output


def test_a_new_process_finds_a_fault_without_loading_pytest(project):
    project.target(WRONG, python="import sys; assert 'pytest' not in sys.modules", sizes=TINY)
    result = project.call(SCRIPT, "fuzz", "test_copy.py", "--workers=1", "--seed=1", "--cases=60", "--for=4m")
    assert result.status == 1, result.output
    assert "wrong-value" in (project.out / "report.html").read_text(encoding="utf-8")
    assert len(project.regressions) == 1
