"""A long campaign on the bundled kernels, a crashing one and a hanging one, with its resources sampled.

    python benchmarks/soak.py --minutes 30 --workers 1

It starts with an empty build cache. It exits 1 if a correct kernel raises an alarm or a planted fault is missed.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

SAMPLE_SECONDS = 5
FILES = {
    "correct.py": "from kerneldiff.kernels.targets import *\n",
    "faulty.py": """\
import kerneldiff as kd

COPYING = {"kernel_h": 1, "kernel_w": 1, "stride_h": 1, "stride_w": 1}

@kd.target("pool2d", **COPYING)
def crashes(device, case, src, dst):
    device.build("faulty.cl", "crashes")((src.size,), None, src, dst, case.channels)

@kd.target("pool2d", **COPYING)
def hangs(device, case, src, dst):
    device.build("faulty.cl", "hangs")((src.size,), None, src, dst, case.width)
""",
    "faulty.cl": """\
kernel void crashes(global const float *src, global float *dst, int channels)
{
    if (channels % 4 == 3)
        *(global volatile float *)(size_t)(channels % 64 * 16) = 0;
    dst[get_global_id(0)] = src[get_global_id(0)];
}

kernel void hangs(global const float *src, global volatile float *dst, int width)
{
    do
        dst[get_global_id(0)] = src[get_global_id(0)];
    while (width % 8 == 5);
}
""",
}
PLANTED = {"crashes": "crash", "hangs": "hang"}


def megabytes_in(folder: Path) -> float:
    size = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                size += Path(parent, name).stat().st_blocks * 512
    return size / 1e6


def sample(parent: psutil.Process, folder: Path) -> dict[str, float]:
    children = parent.children(recursive=True)
    memory = files = 0
    for child in children:
        with suppress(psutil.Error):
            memory += child.memory_info().rss
            files += child.num_fds()
    return {
        "parent's memory, MB": parent.memory_info().rss / 1e6,
        "workers' memory, MB": memory / 1e6,
        "parent's open files": parent.num_fds(),
        "workers' open files": files,
        "child processes": len(children),
        "build cache, MB": megabytes_in(folder / "cache"),
        "drivers' temporary files, MB": megabytes_in(folder / "tmp"),
        "state, MB": megabytes_in(folder / "out"),
    }


def print_resources(samples: list[tuple[float, dict[str, float]]], minutes: float) -> None:
    """The peak in each tenth of the run: a worker's use rises until it is replaced."""
    ends = [minutes * tenth / 10 for tenth in range(1, 11)]
    print("| peak in the tenth that ends at minute |", " | ".join(f"{end:g}" for end in ends), "|")
    print("|---" * 11 + "|")
    for name in samples[0][1]:
        tenths = [[s[name] for at, s in samples if end - ends[0] <= at / 60 < end] for end in ends]
        print(f"| {name} |", " | ".join(f"{max(each):,.0f}" if each else "-" for each in tenths), "|")


def print_verdict(out: Path) -> int:
    summary = json.loads((out / "summary.json").read_bytes())
    print(summary["device"])
    wrong, cases = 0, 0
    for target in summary["targets"]:
        name, kinds = target["name"], [finding["kind"] for finding in target["findings"]]
        doubts = [*target["pending"], *target["unconfirmed"], *filter(None, [target["error"]])]
        wrong += set(kinds) != {PLANTED[name]} if name in PLANTED else bool(kinds or doubts)
        cases += target["cases"] * (name not in PLANTED)
        print(
            f"{name}: {target['cases']:,} cases, {target['builds']} builds",
            *kinds,
            *doubts,
            target["skipped"] or "",
        )
    print(f"{cases:,} cases on the correct kernels. Targets with a false alarm or a missed fault: {wrong}.")
    return int(wrong > 0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="kerneldiff-soak-"))
    print(f"The campaign's log and report stay in {folder}", flush=True)
    (folder / "tmp").mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text)
    command = [sys.executable, "-m", "kerneldiff", "fuzz", "correct.py", "faulty.py", "--out=out"]
    command += [f"--for={options.minutes}m", f"--workers={options.workers}", "--regressions=regressions"]
    env = os.environ | {"KERNELDIFF_CACHE": str(folder / "cache"), "TMPDIR": str(folder / "tmp")}
    started, samples = time.monotonic(), []
    with (
        (folder / "log").open("w") as log,
        psutil.Popen(command, cwd=folder, env=env, stdout=log) as campaign,
    ):
        while campaign.poll() is None:
            with suppress(psutil.Error):
                samples.append((time.monotonic() - started, sample(campaign, folder)))
            with suppress(psutil.TimeoutExpired):
                campaign.wait(SAMPLE_SECONDS)
    print(f"Asked for {options.minutes * 60:,.0f} s. It ended after {time.monotonic() - started:,.0f} s.")
    print_resources(samples, options.minutes)
    print(f"Temporary files left: {megabytes_in(folder / 'tmp'):.0f} MB")
    return print_verdict(folder / "out")


if __name__ == "__main__":
    sys.exit(main())
