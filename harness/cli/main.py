"""The `kerneldiff` command. Each command imports what it needs when it runs, so that --help is quick."""

import math
import os
from pathlib import Path
from typing import Any

import click

from .options import CannotTest, Duration, LinuxCommand, Percent, cores, fresh_seed

FOLDER = click.Path(file_okay=False, path_type=Path)
STARTERS = ["conv2d", "pool2d", "matmul", "softmax", "norm", "attention", "conv_transpose2d"]


class Commands(click.Group):
    command_class = LinuxCommand

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, click.Abort):
            raise
        except KeyboardInterrupt:
            raise CannotTest("Interrupted.") from None
        except Exception as error:
            from ..errors import Untestable
            from ..strategies import UsageError

            if isinstance(error, Untestable):
                raise CannotTest(f"Skipped: {error}") from None
            if isinstance(error, UsageError | OSError):
                raise CannotTest(str(error)) from None
            import traceback

            # Status 1 would say that a kernel has a fault.
            raise CannotTest(f"kerneldiff itself failed.\n{traceback.format_exc()}") from None


def _prepare_workers() -> None:
    """Start the process that forks workers, so that it loads while this one does."""
    from ..workers.forkserver import fork_server

    os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", str(fork_server().scratch))
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="kerneldiff")
def main() -> None:
    """Find, shrink and save faults in OpenCL neural-network kernels.

    Exit status: 0 nothing found, 1 findings, 2 could not test.
    """


device_option = click.option("--device", help="Text in the device's or platform's name or version.")
timeout_option = click.option("--timeout", type=Duration(), default="10s", help="The limit for one launch.")
workers_option = click.option(
    "--workers", type=click.IntRange(1, 1024), default=cores, show_default="all cores"
)
seed_option = click.option("--seed", type=click.IntRange(0), default=fresh_seed, show_default="fresh")


@main.command()
def devices() -> None:
    """Probe and show every OpenCL device."""
    _prepare_workers()
    from .listing import show_devices

    show_devices()


@main.command("list")
@click.argument("files", nargs=-1)
def list_targets(files: tuple[str, ...]) -> None:
    """Show the targets in FILES, or the bundled ones."""
    from .listing import show_targets

    show_targets(files)


@main.command()
@click.argument("targets", nargs=-1)
@click.option(
    "--for",
    "seconds",
    type=Duration(),
    show_default="60s; with --cases, no limit",
    help="How long to search.",
)
@workers_option
@seed_option
@click.option("--device", "devices", multiple=True, help="Text in a device's name. Repeat it for several.")
@timeout_option
@click.option(
    "--shrink-for", "shrink_seconds", type=Duration(), default="30s", help="The limit for each finding."
)
@click.option("--max-findings", type=click.IntRange(1), help="Stop after this many new findings.")
@click.option("--cases", type=click.IntRange(1), help="Stop each target after about this many cases.")
@click.option(
    "--out", type=FOLDER, default="kerneldiff-out", help="State and reports. Use it again to resume."
)
@click.option("--regressions", type=FOLDER, show_default="tests/regressions in the project")
@click.option(
    "--corpus", type=FOLDER, show_default="OUT/corpus", help="The cases that reached something new."
)
@click.option(
    "--lifting/--no-lifting",
    default=True,
    help="Let cases whose defines differ only in numbers share a build.",
)
@click.option(
    "--guidance/--no-guidance", "guided", default=True, help="Instrument the code, and steer by it."
)
@click.option("--fail-thin", is_flag=True, help="Exit 2 if few cases were judged, or most were declined.")
@click.option("--min-coverage", type=Percent(), help="Exit 2 if a smaller share of branches was reached.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
def fuzz(seconds: float | None, **options: Any) -> None:
    """Search TARGETS for faults: FILE.py, FILE.py::NAME or a bundled name. By default, all bundled ones."""
    _prepare_workers()
    from .fuzzing import fuzz

    raise SystemExit(fuzz(seconds=seconds or (math.inf if options["cases"] else 60.0), **options))


@main.command()
@click.argument("defects", nargs=-1)
@click.option("--for", "seconds", type=Duration(), default="10m", help="When to give up.")
@workers_option
@seed_option
@device_option
@timeout_option
@click.option("--out", type=FOLDER, default="kerneldiff-out/demo", help="Reports. Each demo starts afresh.")
@click.option("--regressions", type=FOLDER, show_default="OUT/regressions")
def demo(**options: Any) -> None:
    """Plant DEFECTS (by default the historical ones) in the bundled kernels, and find them. Exits 0 if all are found."""
    _prepare_workers()
    from .fuzzing import demo

    raise SystemExit(demo(**options))


# It has the targets and options of `fuzz`, after its own argument.
@main.command(params=[click.Argument(["model"], type=click.Path(path_type=Path)), *fuzz.params])
@click.option(
    "--dim", "dims", multiple=True, metavar="NAME=N", help="Set a symbolic dimension. A batch is 1."
)
@click.option(
    "--list", "only_list", is_flag=True, help="Print each target's layers as examples=, and run none."
)
def onnx(seconds: float | None, **options: Any) -> None:
    """Run the layers of an ONNX MODEL on the TARGETS that accept them, and search around them."""
    if not options["only_list"]:
        _prepare_workers()
    from .models import onnx

    raise SystemExit(onnx(seconds=seconds or (math.inf if options["cases"] else 60.0), **options))


@main.command()
@click.argument("case", type=click.Path(path_type=Path))
@click.option("--target", help="Run the case on this target, not on the one that the file names.")
@click.option("--defect", help="Plant this bundled defect first.")
@device_option
@timeout_option
def replay(**options: Any) -> None:
    """Run one CASE: a regression file or a JSON case file."""
    _prepare_workers()
    from .saved_cases import replay

    raise SystemExit(replay(**options))


@main.command()
@click.argument("finding")
@click.option("--reason", default="a known fault", help="Why it is accepted.")
@click.option("--out", type=FOLDER, default="kerneldiff-out", help="The campaign in which to look up an id.")
def accept(**options: Any) -> None:
    """Accept a FINDING, by its regression file or its id, as known: it becomes a strict xfail."""
    from .saved_cases import accept

    accept(**options)


@main.command()
@click.argument("folder", type=FOLDER, default="kerneldiff-out")
def report(folder: Path) -> None:
    """Rebuild report.html, summary.json, junit.xml and coverage.lcov from the campaign in FOLDER."""
    from .saved_cases import report

    report(folder)


@main.command()
@click.argument("operator", type=click.Choice(STARTERS))
@click.argument("folder", type=FOLDER, default=".")
def init(operator: str, folder: Path) -> None:
    """Write a working target and kernel for OPERATOR into FOLDER."""
    from .starting import write_starter

    write_starter(operator, folder)
