"""Runs sampled cases of correct kernels on a lifted build and on the user's own, and compares the verdicts."""

import itertools
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

import click

from kerneldiff.model.trial import Outcome, Trial
from kerneldiff.targets.loading import TargetRef
from kerneldiff.workers.executor import Executor, close_workers

HERE = Path(__file__).resolve().parent
TARGETS = (
    TargetRef(str(HERE / "compiled" / "targets.py"), "conv"),
    TargetRef(str(HERE / "compiled" / "targets.py"), "pool"),
)
MOST_WORK = 1 << 24


def sampled(ref: TargetRef, cases: int, seed: int) -> list[Trial]:
    """Different cases, drawn as the search draws its fresh ones."""
    target, rng, found = ref.load(), Random(seed), {}
    draws = target.sampler.draws(seed, 0, lambda: MOST_WORK, quick=True)
    for turn, drawn in enumerate(itertools.takewhile(lambda _: len(found) < cases, draws)):
        if case := target.sampler.case(rng, drawn, turn, MOST_WORK, {}):
            recipe = {"values": rng.choice(target.styles), "seed": turn, "edge": rng.choice(["start", "end"])}
            found[case] = Trial(case.fields(), lifting=True, probes=rng.choice(["none", "all"]), **recipe)
    return list(found.values())


def verdict(outcome: Outcome) -> str:
    return " and ".join(outcome.kinds) or outcome.status


def compare(ref: TargetRef, trials: list[Trial]) -> Counter[tuple[str, str]]:
    executor, pairs = Executor(ref), Counter[tuple[str, str]]()
    for number, trial in enumerate(trials, 1):
        lifted, true = executor.run(trial), executor.faithful.run(trial)
        pair = verdict(lifted) if lifted.lifted or lifted.symptoms else "not lifted", verdict(true)
        if pair[0] != pair[1]:
            click.echo(f"{ref.name}: {pair} on {trial}", err=True)
        pairs[pair] += 1
        if number % 200 == 0:
            close_workers()  # a driver keeps some memory of each build
    close_workers()
    return pairs


@click.command()
@click.option("--cases", default=2000, help="In all.")
@click.option("--jobs", default=1)
@click.option("--seed", default=1)
def main(cases: int, jobs: int, seed: int) -> None:
    pairs = Counter[tuple[str, str]]()
    with ThreadPoolExecutor(jobs) as pool:
        for ref in TARGETS:
            trials = sampled(ref, cases // len(TARGETS), seed)
            pairs += sum(pool.map(compare, [ref] * jobs, [trials[n::jobs] for n in range(jobs)]), Counter())
    click.echo(Executor(TARGETS[0]).info.label)
    for (lifted, true), count in pairs.most_common():
        click.echo(f"{count:6} lifted: {lifted}; true: {true}")
    sys.exit(any(lifted != true for lifted, true in pairs))


if __name__ == "__main__":
    main()
