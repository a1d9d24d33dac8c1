"""The worker that probed PoCL compiles for the others, when that gives what their own build would."""

import dataclasses
import os
import signal

import pytest
from building import KERNEL, RIGHT, WRONG, Build

from kerneldiff.workers import devices


@pytest.fixture
def compiler(device):
    if not device.is_pocl:
        pytest.skip("needs PoCL")
    return devices.compilers[device.label]


@pytest.fixture
def misled(compiler, device, monkeypatch):
    """The compiler builds another text than it is asked for, so a verdict shows whose program ran."""

    def mislead(job):
        return compiler(dataclasses.replace(job, text=job.text.replace(RIGHT, WRONG)))

    monkeypatch.setitem(devices.compilers, device.label, mislead)


@pytest.mark.parametrize(
    ("mode", "env", "verdict"),
    [
        ("plain", {}, "wrong-value"),
        ("plain", {"POCL_WORK_GROUP_METHOD": "loops"}, "pass"),
        ("specialised", {}, "pass"),
    ],
    ids=["search", "other settings", "own build"],
)
def test_only_a_search_with_the_same_settings_runs_its_binary(tmp_path, cache, misled, mode, env, verdict):
    build = Build(tmp_path, {"k.cl": KERNEL}, "'k.cl', 'k', {'GAIN': 1.0}", env=cache | env)
    assert build.verdict(mode=mode) == verdict


def test_a_worker_builds_for_itself_when_the_compiler_is_lost(tmp_path, cache, compiler):
    compiler._worker.call("list_devices", "")
    os.kill(compiler._worker._pid, signal.SIGKILL)
    build = Build(tmp_path, {"k.cl": RIGHT + KERNEL}, env=cache)
    assert build.verdict() == "pass"
    assert compiler._worker._connection is None
