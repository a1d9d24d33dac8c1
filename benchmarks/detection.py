"""How many planted faults and mutants kerneldiff finds, beside its unguided search and usual tests on equal time."""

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
from baselines import is_untimed
from compiled import faults as compiled_faults
from compiled import true_build
from compiled import unseen as compiled_unseen
from narrow import PLACES, first, fourth, second, third, unseen
from subjects import Subject

import kerneldiff as kd
from kerneldiff.targets.loading import TargetRef

HERE = Path(__file__).parent
SEARCHES = {"kerneldiff": [], "unguided": ["--no-guidance"], "unlifted": ["--no-lifting"]}
TESTERS = (*SEARCHES, "fixed", "nmse", "hypothesis")
SECONDS = {"reported": 20, "further": 20, "mutants": 5, "narrow": 60, "unseen": 60}
SECONDS |= dict.fromkeys(("compiled-mutants", "compiled-faults", "compiled-unseen", "true-build"), 60)
SECONDS |= {"operator-defects": 20, "operator-mutants": 10}
# An unseen set runs only when it is named, so that nobody tunes to it by accident.
USUAL_SETS = tuple(name for name in SECONDS if not name.endswith("unseen"))
QUICK_MUTANTS = 30
# A baseline that has not ended this long after its time has met a hang, which counts as finding it.
GRACE_SECONDS = 20
# An untimed baseline tells a busy hang by itself. This is for one that sleeps.
UNTIMED_SECONDS = 300
# A shorter time to find counts as this in a ratio, so that none divides by zero.
SHORTEST_SECONDS = 0.01

Result = dict[str, Any]


def _baseline(name: str, ref: TargetRef, seconds: float, seed: int, env: dict[str, str]) -> Result:
    command = [sys.executable, HERE / "baselines.py", name, ref.source, ref.name, str(seconds), str(seed)]
    limit = UNTIMED_SECONDS if is_untimed(name, ref.name) else seconds + GRACE_SECONDS
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=limit, env=env)
    except subprocess.TimeoutExpired:
        return {"found": True, "hung": True}
    # An argument that the driver refuses is the baseline's own mistake.
    if "Traceback" in done.stderr and ("pyopencl" not in done.stderr or "clSetKernelArg" in done.stderr):
        raise RuntimeError(done.stderr)
    return {"found": done.returncode != 0}


def _search(ref: TargetRef, options: list[str], folder: Path, env: dict[str, str]) -> Result:
    command = [sys.executable, "-m", "kerneldiff", "fuzz", f"{ref.source}::{ref.name}", "--workers", "1"]
    done = subprocess.run(
        [*command, *options, "--out", "out"], cwd=folder, capture_output=True, text=True, env=env
    )
    if done.returncode not in (0, 1):
        raise RuntimeError(f"{ref.name}: {done.stderr}")
    (target,) = json.loads((folder / "out" / "summary.json").read_text())["targets"]
    findings = target["findings"]
    cases = [ref.load().operator.case_type(**f["case"], **f["knobs"]) for f in findings]
    return {
        "found": bool(findings),
        "cases": target["cases"],
        "builds": not any(finding["kind"] == "build-error" for finding in findings),
        "after_s": min((finding["found_after_s"] for finding in findings), default=None),
        "elements": min((case.elements() for case in cases), default=None),
        "findings": [
            f"{f['kind']}: {case.describe()} [{f['shrink_s']} s]"
            for f, case in zip(findings, cases, strict=True)
        ],
        "unconfirmed": target["unconfirmed"],
    }


def _one_is_enough(subject: Subject) -> bool:
    """For the other faults, the number of findings is measured too. An unedited subject gets its whole time."""
    faulty = subject.edits or subject.patch
    return bool(faulty and (subject.folder or subject.target in mutants.OPERATOR_FILES))


def measure(subject: Subject, seconds: float, seed: int, testers: list[str]) -> Result:
    """Every timed tester starts with its own copy and empty build caches. The untimed ones share theirs."""
    result: Result = {"name": subject.name, "chosen": subject.chosen, "builds": True}
    with tempfile.TemporaryDirectory() as root:
        for tester in testers:
            folder = Path(root, "untimed" if is_untimed(tester, subject.target) else tester)
            folder.mkdir(exist_ok=True)
            ref = subject.plant(folder)
            env = os.environ | dict.fromkeys(
                ("KERNELDIFF_CACHE", "HYPOTHESIS_STORAGE_DIRECTORY"), str(folder)
            )
            if tester in SEARCHES:
                options = [*SEARCHES[tester], "--for", f"{seconds}s", "--seed", str(seed)]
                options += ["--max-findings", "1"] if _one_is_enough(subject) else []
                result[tester] = _search(ref, options, folder, env)
                result["builds"] = result[tester].pop("builds") or subject.breaks_build
            else:
                env |= {"POCL_CACHE_DIR": str(folder / "pocl"), "PYOPENCL_NO_CACHE": "1"}
                result[tester] = _baseline(tester, ref, seconds, seed, env)
            if not result["builds"]:
                break
    click.echo(json.dumps(result), err=True)
    return result


def _describe_finds(found: list[Result], seconds: float) -> None:
    times, counts = [each["after_s"] for each in found], [len(each["findings"]) for each in found]
    click.echo(f"    within {seconds:g} s on the clock: {sum(time <= seconds for time in times)}")
    click.echo(f"    time to find: median {statistics.median(times):.1f} s, longest {max(times):.1f} s")
    click.echo(f"    shrunk size: median {statistics.median(each['elements'] for each in found)} elements")
    click.echo(
        f"    findings a fault: mean {statistics.mean(counts):.2f}; {counts.count(1)} have exactly one"
    )


def _compare_lifting(results: list[Result], seconds: float) -> None:
    lifted, unlifted = (
        [max(r[tester]["after_s"], SHORTEST_SECONDS) if r[tester]["found"] else seconds for r in results]
        for tester in ("kerneldiff", "unlifted")
    )
    ratio = statistics.median(without / with_ for without, with_ in zip(unlifted, lifted, strict=True))
    click.echo(f"  time to find, a miss counted as {seconds:g} s:")
    click.echo(f"    median of unlifted / kerneldiff: {ratio:.2f}x")
    click.echo(
        f"    medians: kerneldiff {statistics.median(lifted):.1f} s, unlifted {statistics.median(unlifted):.1f} s"
    )
    lost = [r["name"] for r in results if r["unlifted"]["found"] and not r["kerneldiff"]["found"]]
    click.echo(f"  found only by unlifted: {len(lost)}")
    for name in lost:
        click.echo(f"    {name}")


def summarise(title: str, results: list[Result], seconds: float, testers: list[str]) -> None:
    equivalent = json.loads((HERE / "equivalent_mutants.json").read_text())
    built = [result for result in results if result["builds"]]
    counted = [result for result in built if result["name"] not in equivalent]
    click.echo(
        f"\n{title}: {len(results)} in all, {len(built)} build, {len(built) - len(counted)} are equivalent"
    )
    for tester in testers if counted else ():
        found = [result[tester] for result in counted if result[tester]["found"]]
        click.echo(f"  {tester}: {len(found)} of {len(counted)} ({len(found) / len(counted):.1%})")
        for place in PLACES:
            if there := [result[tester]["found"] for result in counted if result["chosen"] == place]:
                click.echo(f"    path chosen in {place}: {sum(there)} of {len(there)}")
        if found and tester in SEARCHES:
            _describe_finds(found, seconds)
    if counted and {"kerneldiff", "unlifted"} <= set(testers):
        _compare_lifting(counted, seconds)
    for result in built:
        if (hit := result[testers[0]]["found"]) == (result["name"] in equivalent):
            click.echo(f"  {'FOUND, YET LISTED AS EQUIVALENT' if hit else 'survived'}: {result['name']}")


def count_alarms(title: str, results: list[Result], testers: list[str]) -> int:
    click.echo(f"\n{title}: {len(results)} unedited subjects")
    total = 0
    for tester in testers:
        runs = {result["name"]: result[tester] for result in results if tester in result}
        alarms = [name for name, run in runs.items() if run["found"] or run.get("unconfirmed")]
        cases = f" in {sum(run['cases'] for run in runs.values())} cases" if tester in SEARCHES else ""
        click.echo(f"  {tester}: {len(alarms)} false alarms{cases} {' '.join(alarms)}".rstrip())
        total += len(alarms)
    return total


def _failures(subject: Subject, cases: tuple[dict[str, Any], ...]) -> list[str | None]:
    """How each case fails, if it does. A new copy gets a new worker, which keeps its state from case to case."""
    failures: list[str | None] = []
    with tempfile.TemporaryDirectory() as name:
        ref = subject.plant(Path(name))
        for case in cases:
            try:
                kd.check_case(f"{ref.source}::{ref.name}", case, oclgrind=False)
                failures.append(None)
            except kd.KernelFailure as failure:
                failures.append("fails to build" if "build-error" in str(failure) else "fails")
    return failures


def check_witness(subject: Subject) -> bool:
    fails = _failures(subject, subject.witness)[-1]
    passes = not any(_failures(subject.unedited(), subject.witness))
    click.echo(
        f"{subject.name}: {fails or 'PASSES'} with the fault, {'passes' if passes else 'FAILS'} without"
    )
    return bool(fails) and passes


def _testers(context: click.Context, parameter: click.Parameter, text: str) -> list[str]:
    named = [click.Choice(TESTERS).convert(name.strip(), parameter, context) for name in text.split(",")]
    return [tester for tester in TESTERS if tester in named]


@click.command()
@click.argument("sets", nargs=-1, type=click.Choice(list(SECONDS)))
@click.option("--quick", is_flag=True, help=f"Only the first {QUICK_MUTANTS} mutants.")
@click.option("--only", multiple=True, help="Only the faults whose name contains this.")
@click.option(
    "--testers",
    default="kerneldiff,fixed,hypothesis",
    show_default=True,
    callback=_testers,
    help=f"Some of {', '.join(TESTERS)}, with commas between them.",
)
@click.option("--witnesses", is_flag=True, help="Show that each witness fails with its fault, and only then.")
@click.option("--clean", is_flag=True, help="Test the unedited subjects. Any finding is a false alarm.")
@click.option("--jobs", default=1, help="Faults at a time. Each uses one core.")
@click.option("--seed", default=1)
@click.option("--seconds", type=float, help="For each fault, in place of the usual time.")
def main(
    sets: tuple[str, ...],
    quick: bool,
    only: tuple[str, ...],
    testers: list[str],
    witnesses: bool,
    clean: bool,
    jobs: int,
    seed: int,
    seconds: float | None,
) -> None:
    """Prints a summary, and on standard error a line of JSON for each fault.

    Exits with 1 after a false alarm or a witness that does not hold.
    """
    some = slice(QUICK_MUTANTS if quick else None)
    every = {"reported": planted.REPORTED, "further": planted.FURTHER, "mutants": mutants.sample()[some]}
    every |= {
        "narrow": [*first.FAULTS, *second.FAULTS, *third.FAULTS, *fourth.FAULTS],
        "unseen": unseen.FAULTS,
        "compiled-mutants": mutants.compiled_sample(),
        "compiled-faults": compiled_faults.FAULTS,
        "compiled-unseen": compiled_unseen.FAULTS,
        "true-build": true_build.FAULTS,
        "operator-defects": planted.OPERATOR_DEFECTS,
        "operator-mutants": mutants.operator_sample()[some],
    }
    subjects = {
        name: [s for s in every[name] if not only or any(text in s.name for text in only)]
        for name in sets or USUAL_SETS
    }
    if witnesses:
        held = [check_witness(s) for each in subjects.values() for s in each if s.witness]
        if not held:
            raise click.UsageError("None of these faults has a witness.")
        click.echo(f"{sum(held)} of {len(held)} witnesses hold")
        sys.exit(0 if all(held) else 1)
    if clean:
        subjects = {name: list(dict.fromkeys(s.unedited() for s in each)) for name, each in subjects.items()}
    times, alarms = {name: seconds or SECONDS[name] for name in subjects}, 0
    with ThreadPoolExecutor(jobs) as pool:
        pending = {
            name: pool.map(partial(measure, seconds=times[name], seed=seed, testers=testers), each)
            for name, each in subjects.items()
            if each
        }
        for name, results in pending.items():
            if clean:
                alarms += count_alarms(name, list(results), testers)
            else:
                summarise(name, list(results), times[name], testers)
    sys.exit(1 if alarms else 0)


if __name__ == "__main__":
    main()
