"""Kills a campaign with SIGKILL at random moments, and checks that no finding is lost or duplicated.

    python benchmarks/kills.py --kills 20

Each target has one fault, and a run takes one more target than the last, so there is always a fault left to find.
"""

import argparse
import ast
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from kerneldiff.campaign.record import Record
from kerneldiff.campaign.store import Store

KERNEL = """\
kernel void copy(global const float *src, global float *dst, int channels, int first_wrong)
{
    const int i = get_global_id(0);
    dst[i] = channels < first_wrong ? src[i] : NAN;
}
"""
TARGET = """
@kd.target("pool2d", kernel_h=1, kernel_w=1, stride_h=1, stride_w=1,
           batch=range(1, 4), height=range(1, 5), width=range(1, 5), channels=range(1, 9))
def faulty_{number}(device, case, src, dst):
    device.build("copy.cl", "copy")((src.size,), None, src, dst, case.channels, {first_wrong})
"""
# Only a check that is already failing waits this long.
PATIENCE = 240


def start(folder: Path, targets: int, *options: str) -> subprocess.Popen[str]:
    declared = (TARGET.format(number=number, first_wrong=2 + number % 5) for number in range(targets))
    (folder / "targets.py").write_text("import kerneldiff as kd\n" + "".join(declared))
    command = [
        sys.executable,
        "-m",
        "kerneldiff",
        "fuzz",
        "targets.py",
        "--regressions=regressions",
        *options,
    ]
    return subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True)


def recorded(folder: Path) -> list[Record]:
    store = Store(folder / "kerneldiff-out")
    store.close()
    return store.state.records


def check(folder: Path, before: list[Record], printed: str) -> list[Record]:
    records = recorded(folder)
    ids = {id for record in records for id in record.findings}
    assert len({record.name for record in records}) == len(records) >= len(before), (
        "a target was lost or doubled"
    )
    for earlier, record in zip(before, records, strict=False):
        assert earlier.findings.keys() <= record.findings.keys(), f"{record.name} lost a finding"
        assert not earlier.pending or record.pending or record.findings, f"{record.name} lost a sighting"
        assert earlier.tally.cases <= record.tally.cases, f"{record.name} lost cases"
    assert all(len(record.findings) <= 1 for record in records), "a finding was duplicated"
    assert set(re.findall(r"Regression: regressions/test_(\w+)\.py", printed)) <= ids, (
        "printed, but not stored"
    )
    for path in folder.glob("regressions/*.py"):
        assert path.stem.removeprefix("test_") in ids, f"{path} belongs to no finding"
        assert isinstance(ast.parse(path.read_bytes()).body[-1], ast.FunctionDef), f"{path} is incomplete"
    return records


def kill_once(folder: Path, targets: int, workers: int, delay: float) -> str:
    """What the campaign printed. The delay counts from when it has its device."""
    with start(folder, targets, "--for=1h", f"--workers={workers}") as campaign:
        assert campaign.stdout
        try:
            assert any(line.startswith("Device:") for line in iter(campaign.stdout.readline, ""))
            time.sleep(delay)
            children = psutil.Process(campaign.pid).children(recursive=True)
        finally:
            campaign.kill()
        printed: str = campaign.stdout.read()
    deadline = time.monotonic() + PATIENCE
    while psutil.wait_procs(children, 0.1)[1] and any(map(runs, children)):
        assert time.monotonic() < deadline, "a worker stayed behind"
    return printed


def runs(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--within", type=float, default=6, help="the longest wait for a kill, in seconds")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, records = random.Random(options.seed), list[Record]()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "copy.cl").write_text(KERNEL)
        for number in range(1, options.kills + 1):
            delay = rng.uniform(0, options.within)
            records = check(folder, records, kill_once(folder, number, options.workers, delay))
            findings, pending = sum(len(r.findings) for r in records), sum(len(r.pending) for r in records)
            print(
                f"kill {number} after {delay:.2f} s: {findings} findings, {pending} not yet shrunk",
                flush=True,
            )
        with start(
            folder, options.kills, "--cases=100", "--for=1h", f"--workers={options.workers}"
        ) as campaign:
            records = check(folder, records, campaign.communicate()[0])
        files = len(list(folder.glob("regressions/*.py")))
        assert campaign.returncode == 1
        assert sum(len(record.failing) for record in records) == files == options.kills
        print(
            f"A last run ended with {files} findings and {files} regression files for {options.kills} faults."
        )


if __name__ == "__main__":
    main()
