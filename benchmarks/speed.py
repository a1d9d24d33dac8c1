"""Runs each baseline beside kerneldiff, and prints the ratios. Rates count different configurations judged."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

from kerneldiff.model.trial import Trial
from kerneldiff.oracles import Conv2dCase, Numerics, conv2d
from kerneldiff.targets.defects import installed_defects
from kerneldiff.targets.loading import TargetRef
from kerneldiff.workers.executor import Executor

HERE = Path(__file__).resolve().parent
TARGETS = HERE / "speed_targets.py"
PRODUCTION = HERE / "compiled"
# A release that builds for each set of defines.
RELEASE = "c79353e"
CORES = sorted(os.sched_getaffinity(0))


class Bench:
    """Each row starts with empty caches."""

    def __init__(self, folder: str, seconds: float):
        self.folder, self.seconds = folder, seconds
        self.env = os.environ | {"XDG_CACHE_HOME": folder, "KERNELDIFF_CACHE": folder}

    def run(self, *arguments: object, cores: int = 1) -> str:
        command = ["taskset", "-c", ",".join(map(str, CORES[-cores:])), sys.executable, *map(str, arguments)]
        done = subprocess.run(command, cwd=self.folder, env=self.env, capture_output=True, text=True)
        if done.returncode:
            raise click.ClickException(f"{command} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    def baseline(self, name: str, argument: object = None) -> Any:
        return json.loads(self.run(HERE / "loops.py", name, argument or self.seconds))

    def kerneldiff(self, *arguments: object, workers: int = 1) -> Any:
        out = tempfile.mkdtemp(dir=self.folder)
        self.run(
            "-m", "kerneldiff", *arguments, "--workers", workers, "--seed", 1, "--out", out, cores=workers
        )
        return json.loads(Path(out, "summary.json").read_text())

    def fuzz(self, target: str, *options: object, workers: int = 1) -> dict[str, Any]:
        summary = self.kerneldiff("fuzz", target, "--for", f"{self.seconds}s", *options, workers=workers)
        (result,) = summary["targets"]
        return {**result, "rate": result["distinct_cases"] / summary["seconds"]}


def _versus(ours: dict[str, Any], theirs: dict[str, Any]) -> str:
    return f"{ours['rate']:.1f} against {theirs['rate']:.1f} a second: {ours['rate'] / theirs['rate']:.2f}x"


def run_time(bench: Bench) -> str:
    theirs = bench.baseline("run_time")
    with tempfile.TemporaryDirectory() as folder:
        unguided = Bench(folder, bench.seconds).fuzz(f"{TARGETS}::run_time", "--no-guidance")
    return (
        f"{_versus(bench.fuzz(f'{TARGETS}::run_time'), theirs)}; without guidance {_versus(unguided, theirs)}"
    )


def tiled(bench: Bench) -> str:
    ours = bench.fuzz("conv_nhwc")
    return f"{_versus(ours, bench.baseline('tiled'))}, with {ours['builds']} builds"


def compiled(bench: Bench) -> str:
    ours = bench.fuzz(f"{TARGETS}::compiled")
    return f"{_versus(ours, bench.baseline('compiled'))}; {_sorts(ours)}"


def _sorts(result: dict[str, Any]) -> str:
    return f"{result['lifted_builds']} lifted builds and {result['true_builds']} true ones"


def _against_release(bench: Bench, target: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        release = Bench(folder, bench.seconds)
        release.env["PYTHONPATH"] = os.pathsep.join([_release(folder), *sys.path[1:]])
        theirs = release.fuzz(f"{PRODUCTION}/{target}")
    assert "coverage" not in theirs, "the release did not run"
    ours = bench.fuzz(f"{PRODUCTION}/{target}")
    return f"{_versus(ours, theirs)}; {_sorts(ours)}, against {theirs['builds']}"


def _release(folder: str) -> str:
    """The folder that it is installed in. KERNELDIFF_RELEASE may name one, where there is no git or no index."""
    if given := os.environ.get("KERNELDIFF_RELEASE"):
        return given
    source, installed = f"{folder}/release.tar.gz", f"{folder}/release"
    subprocess.run(
        ["git", "archive", "--prefix=k/", "--output", source, RELEASE], cwd=HERE.parent, check=True
    )
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "-t", installed, source], check=True
    )
    return installed


def conv_defines(bench: Bench) -> str:
    return _against_release(bench, "small.py::small_conv")


def conv_unlimited(bench: Bench) -> str:
    return _against_release(bench, "targets.py::conv")


def pool_defines(bench: Bench) -> str:
    return _against_release(bench, "small.py::small_pool")


def pool_unlimited(bench: Bench) -> str:
    return _against_release(bench, "targets.py::pool")


def guidance(bench: Bench) -> str:
    """Each side has a cache of its own."""
    results = []
    for target in (f"{TARGETS}::run_time", "conv_nhwc", "pool_nhwc", f"{TARGETS}::compiled"):
        sides = []
        for options in ((), ("--no-guidance",)):
            with tempfile.TemporaryDirectory() as folder:
                sides.append(Bench(folder, bench.seconds).fuzz(target, *options))
        results.append(f"{target.rpartition(':')[2]} {_versus(*sides)}")
    return "; ".join(results)


def shrinking(bench: Bench) -> str:
    defects, ours, theirs, larger, explaining = installed_defects(), [], [], [], 0.0
    for target in bench.kerneldiff("demo")["targets"]:
        (finding,), baseline = target["findings"], bench.baseline("shrinking", target["name"])
        ours.append(finding["shrink_s"])
        explaining += finding["explain_s"]
        theirs.append(baseline["seconds"])
        case = defects[target["name"]].target.load().operator.case_type(**finding["case"])
        larger += [target["name"]] * (case.elements() > baseline["elements"])
        click.echo(
            f"  {target['name']}: {ours[-1]:.1f} s to {case.elements()} elements; {baseline}", err=True
        )
    medians = f"medians {statistics.median(ours):.1f} s and {statistics.median(theirs):.1f} s"
    total = f"{sum(ours):.0f} s against {sum(theirs):.0f} s in all: {sum(theirs) / sum(ours):.1f}x"
    total += f", or {sum(theirs) / (sum(ours) + explaining):.1f}x with {explaining:.0f} s of explaining"
    return f"{total}; {medians}; our case is larger for: {', '.join(larger) or 'none'}"


def scaling(bench: Bench) -> str:
    bench.fuzz(f"{TARGETS}::run_time", "--cases", 1)
    one = bench.fuzz(f"{TARGETS}::run_time")
    counts = [count for count in (4, 16) if count < len(CORES)] + [len(CORES)]
    return "; ".join(
        f"{n} workers {_versus(bench.fuzz(f'{TARGETS}::run_time', workers=n), one)}" for n in counts
    )


def _layer(side: int, batch: int = 1) -> tuple[Conv2dCase, Any, Any]:
    pads = dict.fromkeys(("pad_top", "pad_bottom", "pad_left", "pad_right"), 1)
    sizes: dict[str, Any] = {"height": side, "width": side, "channels": 64, "out_channels": 64, **pads}
    case, rng = Conv2dCase(batch=batch, kernel_h=3, kernel_w=3, **sizes), np.random.default_rng(0)
    return case, *(
        rng.uniform(-1, 1, shape).astype(np.float32) for shape in ((batch, side, side, 64), (64, 3, 3, 64))
    )


def _best(function: Callable[[], object]) -> float:
    return min(timeit.repeat(function, number=1, repeat=9))


def oracle(bench: Bench) -> str:
    try:
        import torch
    except ImportError:
        return "needs the torch extra"
    torch.set_num_threads(1)
    case, x, w = _layer(56)
    tensors = [torch.from_numpy(a.transpose(0, 3, 1, 2).astype(np.float64, order="C")) for a in (x, w)]
    ours = _best(lambda: conv2d(case, Numerics(), x, w, None))
    theirs = _best(lambda: torch.nn.functional.conv2d(*tensors, padding=1))
    return f"{ours * 1000:.1f} ms against {theirs * 1000:.1f} ms: {ours / theirs:.2f}x as long"


def growth(bench: Bench) -> str:
    executor, results = Executor(TargetRef("kerneldiff.kernels.targets", "conv_nhwc")), []
    for batch in (1, 10):
        case, x, w = _layer(28, batch)
        tracemalloc.start()
        value = conv2d(case, Numerics(), x, w, None).value
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        seconds = _best(lambda: executor.run(Trial(case.fields(), "uniform")))  # noqa: B023
        results.append((seconds, peak, peak / (8 * (x.size + w.size + value.size))))
    (t1, m1, share1), (t10, m10, share10) = results
    memory = f"the oracle's peak is {share1:.1f} and {share10:.1f} times its tensors in float64"
    return f"ten times the batch takes {t10 / t1:.1f}x the time and {m10 / m1:.1f}x the memory; {memory}"


def start(bench: Bench) -> str:
    helping, first, stamps = [], [], Path(bench.folder, "stamps")
    for _ in range(6):
        started = time.monotonic()
        bench.run("-m", "kerneldiff", "--help")
        helping.append(time.monotonic() - started)
        stamps.unlink(missing_ok=True)
        started = time.monotonic()
        bench.fuzz(f"{TARGETS}::stamped", "--cases", 1)
        first.append(float(stamps.read_text().split()[0]) - started)
    # The first turn warms the caches.
    helped, ran = statistics.median(helping[1:]), statistics.median(first[1:])
    return f"--help takes {helped:.2f} s, and the first case has run after {ran:.2f} s"


ROWS = {
    row.__name__: row
    for row in (
        run_time,
        tiled,
        compiled,
        conv_defines,
        conv_unlimited,
        pool_defines,
        pool_unlimited,
        guidance,
        shrinking,
        scaling,
        oracle,
        growth,
        start,
    )
}


@click.command()
@click.argument("rows", nargs=-1, type=click.Choice(list(ROWS)))
@click.option("--seconds", default=60.0, help="For each side of a row.")
def main(rows: tuple[str, ...], seconds: float) -> None:
    for name in rows or ROWS:
        with tempfile.TemporaryDirectory() as folder:
            click.echo(f"{name}: {ROWS[name](Bench(folder, seconds))}")


if __name__ == "__main__":
    main()
