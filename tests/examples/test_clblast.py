"""Debian's CLBlast 1.5.3 has two faults in Col2im. The harness must find both, and nothing else."""

import ctypes.util
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hunting import hunt, raised

from kerneldiff.targets.loading import TargetRef
from kerneldiff.workers.devices import driver_env

FOLDER = Path(__file__).parents[2] / "examples" / "clblast"


@pytest.fixture(scope="module", autouse=True)
def _clblast(compiling_device):
    if not ctypes.util.find_library("clblast"):
        assert not os.environ.get("CI"), "CI must have CLBlast"
        pytest.skip("needs CLBlast (apt install libclblast1)")


def target(name):
    return TargetRef(str(FOLDER / "targets.py"), name)


def test_col2im_shows_both_faults_and_nothing_else(tmp_path, guarded_device):
    record = hunt(target("col2im"), tmp_path, cases=250)
    assert sorted(
        (f.kind, sorted(raised(f, target("col2im")).items())) for f in record.findings.values()
    ) == [
        ("out-of-bounds", [("dilation_h", 2), ("stride_h", 2)]),
        ("wrong-value", [("dilation_w", 2), ("stride_w", 2)]),
    ]


def test_plain_loops_confirm_both_faults(tmp_path, compiling_device):
    env = os.environ | driver_env(compiling_device.library) | {"POCL_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, FOLDER / "confirm.py", compiling_device.name]
    lines = subprocess.run(
        command, env=env, stdout=subprocess.PIPE, text=True, check=True
    ).stdout.splitlines()
    assert lines[1].endswith("Result(got=[0.0], expected=[1.0], strays={})")
    assert lines[2].endswith("Result(got=[0.0], expected=[1.0], strays={2: 0.0})")
    assert lines[3].endswith("Result(got=[0.0], expected=[0.0], strays={1: 2.0})")
    assert [line.split()[-1] for line in lines if "coprime" in line] == ["right", "right"]


@pytest.mark.parametrize("name", ["convgemm", "im2col"])
def test_the_other_routines_are_clean(tmp_path, name):
    record = hunt(target(name), tmp_path, cases=60)
    assert not record.findings
    assert record.tally.cases >= 60
