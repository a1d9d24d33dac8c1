"""How many planted faults and mutants kerneldiff finds, beside two usual tests on equal time."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import click
import mutants
import planted
from subjects import Subject

HERE = Path(__file__).parent
BASELINES = ("fixed", "hypothesis")
SECONDS = {"reported": 20, "further": 20, "mutants": 5}
QUICK_MUTANTS = 30
# A baseline that has not ended this long after its time has met a hang, which counts as finding it.
GRACE_SECONDS = 20


def _baseline(name: str, source: str, target: str, seconds: float, seed: int, env: dict[str, str]) -> bool:
    command = [sys.executable, HERE / "baselines.py", name, source, target, str(seconds), str(seed)]
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, timeout=seconds + GRACE_SECONDS, env=env
        )
    except subprocess.TimeoutExpired:
        return True
    if "Traceback" in done.stderr and "pyopencl" not in done.stderr:
        raise RuntimeError(done.stderr)
    return done.returncode != 0


def measure(subject: Subject, seconds: float, seed: int, baselines: bool) -> dict[str, Any]:
    """Every test starts with empty build caches."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ref = subject.plant(folder)
        command = [sys.executable, "-m", "kerneldiff", "fuzz", f"{ref.source}::{ref.name}", "--workers", "1"]
        command += ["--for", f"{seconds}s", "--seed", str(seed), "--out", "out"]
        env = os.environ | {"KERNELDIFF_CACHE": name, "HYPOTHESIS_STORAGE_DIRECTORY": name}
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, env=env)
        if done.returncode not in (0, 1):
            raise RuntimeError(f"{subject.name}: {done.stderr}")
        (target,) = json.loads((folder / "out" / "summary.json").read_text())["targets"]
        findings, case_type = target["findings"], ref.load().operator.case_type
        result = {
            "name": subject.name,
            "cases": target["cases"],
            "builds": not any(finding["kind"] == "build-error" for finding in findings),
            "kerneldiff": bool(findings),
            "after_s": min((finding["found_after_s"] for finding in findings), default=None),
            "elements": min((case_type(**finding["case"]).elements() for finding in findings), default=None),
            "findings": [
                f"{f['kind']}: {case_type(**f['case']).describe()} [{f['shrink_s']} s]" for f in findings
            ],
            "unconfirmed": target["unconfirmed"],
        }
        for baseline in BASELINES if baselines and result["builds"] else ():
            env |= {"POCL_CACHE_DIR": f"{name}/{baseline}", "PYOPENCL_NO_CACHE": "1"}
            result[baseline] = _baseline(baseline, ref.source, ref.name, seconds, seed, env)
    click.echo(json.dumps(result), err=True)
    return result


def summarise(title: str, results: list[dict[str, Any]]) -> None:
    equivalent = json.loads((HERE / "equivalent_mutants.json").read_text())
    built = [result for result in results if result["builds"]]
    counted = [result for result in built if result["name"] not in equivalent]
    found = [result for result in counted if result["kerneldiff"]]
    click.echo(
        f"\n{title}: {len(results)} in all, {len(built)} build, {len(built) - len(counted)} are equivalent"
    )
    for tester in ("kerneldiff", *(name for name in BASELINES if name in counted[0])):
        count = sum(result[tester] for result in counted)
        click.echo(f"  {tester}: {count} of {len(counted)} ({count / len(counted):.1%})")
    if found:
        times, counts = [result["after_s"] for result in found], [len(result["findings"]) for result in found]
        click.echo(f"  time to find: median {statistics.median(times):.1f} s, longest {max(times):.1f} s")
        click.echo(
            f"  shrunk size: median {statistics.median(result['elements'] for result in found)} elements"
        )
        click.echo(
            f"  findings a fault: mean {statistics.mean(counts):.2f}; {counts.count(1)} have exactly one"
        )
    for result in built:
        if result["kerneldiff"] == (result["name"] in equivalent):
            click.echo(
                f"  {'FOUND, YET LISTED AS EQUIVALENT' if result['kerneldiff'] else 'survived'}: {result['name']}"
            )


@click.command()
@click.argument("sets", nargs=-1, type=click.Choice(list(SECONDS)))
@click.option("--quick", is_flag=True, help=f"Only the first {QUICK_MUTANTS} mutants.")
@click.option("--only", multiple=True, help="Only the faults whose name contains this.")
@click.option("--baselines/--no-baselines", default=True)
@click.option("--jobs", default=1, help="Faults at a time. Each uses one core.")
@click.option("--seed", default=1)
@click.option("--seconds", type=float, help="For each fault, in place of the usual time.")
def main(
    sets: tuple[str, ...],
    quick: bool,
    only: tuple[str, ...],
    baselines: bool,
    jobs: int,
    seed: int,
    seconds: float | None,
) -> None:
    """Prints a summary, and on standard error a line of JSON for each fault."""
    drawn = mutants.sample()[: QUICK_MUTANTS if quick else None]
    subjects = {"reported": planted.REPORTED, "further": planted.FURTHER, "mutants": drawn}
    with ThreadPoolExecutor(jobs) as pool:
        pending = {
            name: pool.map(
                partial(measure, seconds=seconds or SECONDS[name], seed=seed, baselines=baselines),
                [s for s in subjects[name] if not only or any(text in s.name for text in only)],
            )
            for name in sets or SECONDS
        }
        for name, results in pending.items():
            if measured := list(results):
                summarise(name, measured)


if __name__ == "__main__":
    main()
