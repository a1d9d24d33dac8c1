"""Off Linux, kerneldiff installs, says in one sentence that it cannot test, and is in nobody's way."""

import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

SENTENCE = "kerneldiff runs only on Linux, and this is macOS: use a Linux machine, a container or WSL."
# The libraries load first, because they would look for another system's modules.
PRETEND = """
import mmap, os, runpy, sys
import click, filelock, hypothesis, numpy.random, pytest, sysconfig
sysconfig.get_config_vars()
sys.platform = "darwin"
del os.sched_getaffinity, os.fork, mmap.PROT_READ
sys.modules["resource"] = None
del sys.argv[0]
runpy.run_module(sys.argv[0], run_name="__main__")
"""
TESTS = """
import sys
import pytest
import kerneldiff as kd

@kd.target("pool2d")
def searched(device: kd.Device, case, src: kd.Tensor, dst: kd.Tensor | None): ...

@kd.target("pool2d")
@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def guarded(device, case, src, dst): ...

def test_regression():
    kd.check({"target": "test_mixed.py::searched", "case": {}}, __file__)

def test_unrelated(): ...
"""


def elsewhere(project, *arguments):
    return project.call(sys.executable, "-P", "-c", PRETEND, *arguments)


@pytest.mark.parametrize("command", ["fuzz", "devices", "init pool2d", "replay case.json"])
def test_a_command_says_one_sentence(project, monkeypatch, command):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.delattr("os.sched_getaffinity")
    result = project.run(*command.split())
    assert (result.status, result.output) == (2, f"Error: {SENTENCE}\n")


def test_help_works(project):
    result = elsewhere(project, "kerneldiff", "fuzz", "--help")
    assert (result.status, "--workers" in result.output) == (0, True), result.output


def test_pytest_fails_only_what_needs_a_device(project):
    project.write("test_mixed.py", TESTS)
    output = elsewhere(project, "pytest").output
    assert "5 failed, 1 passed, 4 skipped" in output, output
    assert output.count(SENTENCE) >= 5
    assert "harness/" not in output and "Traceback" not in output, output


@pytest.mark.parametrize("extra", ["cpu", "intel"])
def test_drivers_are_asked_for_only_where_they_have_wheels(extra):
    settings = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8"))
    systems = [("linux", "x86_64"), ("linux", "aarch64"), ("darwin", "x86_64"), ("darwin", "arm64")]
    for marker in (Requirement(line).marker for line in settings["project"]["optional-dependencies"][extra]):
        wanted = [s for s in systems if marker.evaluate({"sys_platform": s[0], "platform_machine": s[1]})]
        assert wanted == [("linux", "x86_64")]
