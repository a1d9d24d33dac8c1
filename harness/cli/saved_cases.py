"""The commands that work on what earlier runs saved: `replay`, `accept` and `report`."""

import tempfile
from pathlib import Path

import click

from ..campaign import resuming, store
from ..findings import message, regression, saved
from ..findings import replay as replaying
from ..model.finding import Finding
from ..reports.folder import write_reports
from ..strategies import UsageError
from ..strategies.limits import unknown
from ..targets.defects import defects_named
from ..workers import devices
from ..workers.executor import Executor


def replay(case: Path, target: str | None, defect: str | None, device: str | None, timeout: float) -> int:
    data = saved.read(case)
    parsed = saved.parse(data, case, saved.one_target(target, Path.cwd()) if target else None)
    ref = parsed.ref
    chosen = defects_named([defect] if defect else [])
    info = devices.choose(device, click.echo)
    with tempfile.TemporaryDirectory(prefix="kerneldiff-") as folder:
        if chosen:
            ref = type(ref)(chosen[0].planted(Path(folder)).source, ref.name)
        result = replaying.replay(Executor(ref, device, timeout), parsed.reproducer)
    if isinstance(result, Finding):
        click.echo(message.failure_message(ref.name, result))
        return 1
    if result.status != "judged":
        raise UsageError(f"The case was not judged: {result.reason}.")
    described = parsed.ref.load().operator.case_type(**parsed.reproducer.trial.case).describe()
    click.echo(f"{ref.name}: passed\n  Case: {described}\n  Device: {info.label}")
    return 0


def _read(folder: Path) -> store.Store:
    """Without the lock, so that a running campaign can be looked at."""
    if not (folder / store.FILE_NAME).is_file():
        raise UsageError(f"{folder} holds no campaign: there is no {store.FILE_NAME} in it.")
    held = store.Store(folder)
    held.close()
    if not held.state.runs:
        raise UsageError(f"The campaign in {folder} has recorded nothing yet.")
    resuming.refresh_acceptance(held.state.records)
    return held


def accept(finding: str, reason: str, out: Path) -> None:
    path = Path(finding)
    if path.suffix != ".py":
        files = {f.id: f.regression for record in _read(out).state.records for f in record.findings.values()}
        if finding not in files:
            raise unknown("finding", finding, files)
        path = Path(files[finding])
    regression.accept(path, reason)
    click.echo(f"{message.shown(path)} is now a strict xfail, and its finding no longer fails a run.")


def report(folder: Path) -> None:
    write_reports(_read(folder).state, folder)
    click.echo(f"Report: {folder / 'report.html'}")
