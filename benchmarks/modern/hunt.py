"""Plant each fault of a set, and time how long `kerneldiff fuzz` takes to find it.

    python benchmarks/modern/hunt.py seen --jobs 4 --seed 1

A run has one worker on one core, a cold cache and default settings. Its time is the wall clock's, from the start of
the command to its end, so it includes start-up and shrinking. Tune nothing to `unseen`.
"""

import argparse
import os
import queue
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fault import SETS, load

OUTCOMES = {0: "missed", 1: "found"}


def hunt(fault, core, seed, seconds):
    """Gives the outcome, the seconds taken and the command's output."""
    with tempfile.TemporaryDirectory(prefix="kerneldiff-hunt-") as folder:
        target = f"{fault.plant(folder) / 'targets.py'}::{fault.target}"
        command = ["taskset", "--cpu-list", core, sys.executable, "-m", "kerneldiff"]
        command += ["fuzz", target, "--for", seconds, "--workers", 1]
        command += ["--max-findings", 1, "--seed", seed, "--regressions", f"{folder}/regressions"]
        caches = ["KERNELDIFF_CACHE", "XDG_CACHE_HOME", "POCL_CACHE_DIR", "CUDA_CACHE_PATH"]
        env = os.environ | {name: f"{folder}/cache/{name}" for name in caches}
        start = time.monotonic()
        run = subprocess.run(
            map(str, command),
            cwd=folder,
            env=env,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        # Python also exits with 1 if kerneldiff itself crashes, but then there is no report.
        reported = Path(folder, "kerneldiff-out", "summary.json").exists()
        outcome = OUTCOMES.get(run.returncode, "error") if reported else "error"
        return outcome, time.monotonic() - start, run.stdout


def parse(cores):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("set", choices=SETS)
    parser.add_argument("names", nargs="*", help="only these faults")
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time, each on a core of its own")
    parser.add_argument("--seed", type=int, default=random.randrange(10**9), help="by default, a fresh one")
    parser.add_argument("--seconds", type=int, default=30, help="the search for each fault")
    parser.add_argument("--logs", type=Path, help="a folder for each run's output")
    parser.add_argument("--blind", action="store_true", help="print only the total")
    options = parser.parse_args()
    if not 1 <= options.jobs <= cores:
        parser.error(f"--jobs must be from 1 to {cores}, the number of cores here.")
    if unknown := set(options.names) - {fault.name for fault in load(options.set)}:
        parser.error(f"{options.set} has no fault {', '.join(sorted(unknown))}.")
    return options


def main():
    cores = sorted(os.sched_getaffinity(0))
    options = parse(len(cores))
    faults = [fault for fault in load(options.set) if fault.name in options.names or not options.names]
    free = queue.SimpleQueue()
    for core in cores[: options.jobs]:
        free.put(core)

    def on_a_free_core(fault):
        core = free.get()
        try:
            return hunt(fault, core, options.seed, options.seconds)
        finally:
            free.put(core)

    print(f"Seed {options.seed}, {options.seconds} s for each fault.", flush=True)
    outcomes = []
    with ThreadPoolExecutor(options.jobs) as pool:
        for fault, (outcome, seconds, output) in zip(faults, pool.map(on_a_free_core, faults), strict=True):
            outcomes.append(outcome)
            if options.logs:
                options.logs.mkdir(parents=True, exist_ok=True)
                (options.logs / f"{fault.name}.log").write_text(output)
            if not options.blind:
                print(
                    f"{fault.name:36} {'hard' if fault.hard else '':4}  {outcome:6} {seconds:6.1f} s",
                    flush=True,
                )
                if outcome == "error":
                    print(output, file=sys.stderr)
    errors = outcomes.count("error")
    print(
        f"Found {outcomes.count('found')} of {len(faults)}." + (f" {errors} could not run." if errors else "")
    )
    return 2 if errors else 0


if __name__ == "__main__":
    sys.exit(main())
