"""Signals, kills, a rival campaign and a full disk, in real processes."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from projects import KERNELDIFF, LOGS_CASES, descendants, ended, living, wait_for

from kerneldiff.search.batch import BATCH_CASES

pytestmark = pytest.mark.usefixtures("quick_device")

ROOT = Path(__file__).parents[2]
FUZZ = (*KERNELDIFF, "fuzz", "test_copy.py", "--for=1h", "--workers=1", "--seed=1")


def test_signals_stop_cleanly_and_the_next_night_has_new_cases_under_ci(project):
    project.target(python=LOGS_CASES, options="values='integers'")
    log, nights = project.root / "cases.txt", []
    for number in (signal.SIGINT, signal.SIGTERM):
        log.write_text("")
        with project.started(*FUZZ, CI="true") as campaign:
            wait_for(lambda: log.read_text().count("\n") > BATCH_CASES + 50, campaign)
            refused = project.fuzz()
            assert (refused.status, "Another campaign is running" in refused.output) == (2, True)
            children = descendants(campaign)
            os.killpg(campaign.pid, number)
            result = ended(campaign)
        assert result.status == 0, result.output
        assert "\x1b" not in result.output and "Traceback" not in result.output
        assert children and not living(children)
        nights.append(log.read_text().splitlines()[:100])
        assert len(project.summary["runs"]) == len(nights)
        assert project.summary["targets"][0]["cases_in_last_run"] > 0
        assert (project.out / "report.html").read_text().rstrip().endswith("</html>")
    assert sum(first == second for first, second in zip(*nights, strict=True)) < 50


def test_killing_only_the_parent_ends_a_hanging_worker(project, quick_device):
    project.target("for (;;) ((global volatile float *)dst)[i] = 0;", python="open('launching', 'w')")
    scratch = project.root / "scratch"
    scratch.mkdir()
    with project.started(*FUZZ, "--timeout=1h", TMPDIR=scratch) as campaign:
        wait_for((project.root / "launching").exists, campaign)
        children = descendants(campaign)
        # Building the kernel takes less processor time than this.
        worker, build = living(children)[-1], 0.3 if quick_device.kind == "simulator" else 3
        limit = worker.cpu_times().user + build
        wait_for(lambda: worker.cpu_times().user > limit, campaign)
        campaign.kill()
    try:
        wait_for(lambda: not living(children))
    finally:
        for child in living(children):
            child.kill()
    assert not list(scratch.iterdir())


def test_kills_lose_and_duplicate_nothing(project):
    result = project.call(sys.executable, ROOT / "benchmarks" / "kills.py", "--kills=2", "--within=0.5")
    assert result.status == 0, result.output


FILLS_THE_DISK = """
import contextlib, os, re, sys, tempfile
from projects import CORRECT, TINY, WRONG, Project
from kerneldiff.workers import devices

def fill():
    with contextlib.suppress(OSError), open("disk/filler", "wb", 0) as file:
        while True:
            file.write(bytes(4096))

os.environ["TMPDIR"] = tempfile.tempdir = os.path.abspath("disk")
project = Project(os.path.abspath("disk/project"))
project.target(WRONG, sizes=TINY)
assert project.fuzz().status == 1
before = {path: path.read_bytes() for path in project.root.rglob("*.*") if path.suffix != ".lock" and path.is_file()}
devices.choose(sys.argv[1])  # while its probe has room
fill()
result = project.fuzz()
assert result.status == 2 and re.search("is full|No space", result.output), result.output
assert "Traceback" not in result.output
assert {path: path.read_bytes() for path in before} == before
assert not list(project.root.rglob("*.tmp"))

# Now only the driver is out of room, which is no fault of the kernel.
roomy = Project(os.path.abspath("roomy"))
roomy.target(f"{CORRECT} // never cached: {os.urandom(8).hex()}")
result = roomy.fuzz("test_copy.py", f"--device={sys.argv[1]}")
assert "Traceback" not in result.output and not roomy.findings, result.output
assert result.status == 0 or re.search("is full|No space", result.output), result.output

os.remove("disk/filler")
assert project.fuzz().status == 1
assert len(project.findings) == 1
"""


def test_full_disk_destroys_nothing(project, device):
    (project.root / "disk").mkdir()
    on_a_small_disk = (
        "unshare",
        "-rm",
        "sh",
        "-c",
        'mount -t tmpfs -o size=64m none disk && exec "$@"',
        "sh",
    )
    if subprocess.run([*on_a_small_disk, "true"], cwd=project.root, capture_output=True).returncode:
        pytest.skip("needs a mount namespace of its own, for a small disk")
    result = project.call(
        *on_a_small_disk, sys.executable, "-c", FILLS_THE_DISK, device.label, PYTHONPATH=ROOT / "tests"
    )
    assert result.status == 0, result.output
