"""The matrix products of Debian's CLBlast 1.5.3. They run on Oclgrind, which builds them far sooner than PoCL."""

import ctypes.util
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hunting import examine, hunt, only_finding, raised, text_of

from kerneldiff.targets.loading import TargetRef
from kerneldiff.workers.devices import driver_env

FOLDER = Path(__file__).parents[2] / "examples" / "clblast"
# With this spacing, a and dst have offsets and no pitch. With the other, every row has a pitch.
OFFSETS, PITCHES = 5, 1
UNEVEN = {"m": 3, "n": 5, "k": 2, "alpha": -0.5, "beta": -1.5}
STRIDED_TILES = {"routine": "GemmStridedBatched", "m": 16, "n": 16, "k": 16, "transpose_a": True}


@pytest.fixture(autouse=True)
def _clblast(oclgrind, monkeypatch):
    if not ctypes.util.find_library("clblast"):
        assert not os.environ.get("CI"), "CI must have CLBlast"
        pytest.skip("needs CLBlast (apt install libclblast1)")
    monkeypatch.setenv("KERNELDIFF_DEVICE", oclgrind.label)


def target(name):
    return TargetRef(str(FOLDER / "products.py"), name)


def test_a_search_finds_that_gemv_reads_its_output_when_beta_is_zero(tmp_path, unexplained):
    finding = only_finding(hunt(target("gemv"), tmp_path, cases=20, findings=1))
    assert (finding.kind, raised(finding, target("gemv"))) == ("wrong-value", {})
    assert finding.reproducer.trial.case["beta"] == 0


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("gemm_batched", {**UNEVEN, "batch": 4, "share_b": 2, "transpose_a": True, "column_major": True}),
        ("tuned_direct", {**UNEVEN, "WGD": 16, "VWMD": 2, "transpose_b": True}),
    ],
)
def test_a_sound_case_passes(name, fields):
    result = examine(target(name), spacing=PITCHES, **fields)
    assert (result.status, result.symptoms) == ("judged", []), text_of(result)


@pytest.mark.parametrize(
    ("name", "spacing", "fields", "kind"),
    [
        ("tuned_indirect", OFFSETS, STRIDED_TILES, "wrong-value"),
        ("tuned_registers", 0, {"m": 16, "n": 16, "NWG": 16}, "out-of-bounds"),
    ],
)
def test_a_known_fault_shows(name, spacing, fields, kind):
    result = examine(target(name), spacing=spacing, **fields)
    assert kind in result.kinds, text_of(result)


def test_plain_calls_confirm_the_faults_of_gemv(oclgrind):
    checks = ["unset_output", "swapped_sides"]
    command = [sys.executable, FOLDER / "confirm_products.py", oclgrind.name, *checks]
    env = os.environ | driver_env(oclgrind.library)
    run = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout + run.stderr
    assert [line.split(": ")[1] for line in run.stdout.splitlines()[1:]] == [
        *("right", "1 of 1 wrong", "1 of 1 wrong"),
        *("right", "right, 16 written outside", "CLBlastSgemv returned status -55."),
    ]
