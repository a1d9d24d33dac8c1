"""`kerneldiff fuzz` and `kerneldiff demo`."""

import os
import signal
import tempfile
import textwrap
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from ..campaign import loop, store
from ..campaign.pools import Pool, Threads
from ..campaign.record import Record, State
from ..campaign.settings import FuzzTarget, Settings
from ..findings import message
from ..findings.regression import project_root
from ..reports import branches, text
from ..reports.coverage import total_of
from ..reports.folder import write_reports
from ..strategies import UsageError
from ..targets.defects import defects_named, installed_defects
from ..targets.loading import TargetRef, installed_targets, resolve
from ..workers.worker import stopping
from .progress import progress

WIDTH = 110


def fuzz_targets(targets: Sequence[str]) -> list[FuzzTarget]:
    named: dict[TargetRef, bool] = {}
    for target in targets:
        refs = resolve(target, Path.cwd())
        for ref in refs:
            by_name = len(refs) == 1 and ("::" in target or not ref.is_file)
            named[ref] = named.get(ref, False) or by_name
    return [FuzzTarget(ref, named.get(ref, False)) for ref in named or installed_targets()]


def _writable(folder: Path) -> Path:
    """Checked now, not at the first finding. The folder is made only when a file goes into it."""
    folder = folder.resolve()
    existing = next(each for each in (folder, *folder.parents) if os.path.exists(each))
    try:
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise UsageError(f"Cannot write to the folder {folder}: {error.strerror}.") from None
    return folder


def _cluster(address: str, chosen: Sequence[FuzzTarget]) -> Pool:
    try:
        from ..campaign.cluster import Cluster
    except ImportError:
        raise UsageError(
            "--scheduler needs Dask distributed. Install kerneldiff's `cluster` extra."
        ) from None
    return Cluster(address, [target.ref for target in chosen])


def _close(pool: Pool) -> None:
    stopping.set()
    try:
        pool.close()
    finally:
        stopping.clear()


def _run(chosen: Sequence[FuzzTarget], settings: Settings, held: store.Store, pool: Pool, out: Path) -> None:
    with ExitStack() as handlers, ExitStack() as ending:
        ending.callback(_close, pool)
        reporter, stop = ending.enter_context(progress(brief=bool(chosen[0].defect))), threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            handlers.callback(signal.signal, number, signal.signal(number, lambda *_: stop.set()))
        reporter.remark(f"Seed {settings.seed}, {pool.slots} worker{'s' * (pool.slots > 1)}.")
        try:
            loop.fuzz(chosen, settings, held, pool, reporter, stop)
        finally:
            write_reports(held.state, out)


def _result(record: Record) -> list[str]:
    tally = record.tally
    if record.error or record.skipped:
        details = [f"  {f.status}: {f.kind}, {message.shown(f.regression)}" for f in record.findings.values()]
        skipped = "could not test here" if record.skipped in record.untestable else "skipped"
        result = "could not test" if record.error else f"{skipped}: {record.skipped}"
        return [f"{record.name}: {result}", *details, *(f"  {note}" for note in record.notes)]
    cases = text.number_of(tally.cases, "case")
    if tally.cases != record.cases_in_last_run:
        cases += f" ({record.cases_in_last_run:,} in this run)"
    counts = f"{cases}, {tally.distinct:,} distinct, {text.number_of(len(tally.builds), 'build')}"
    details = [f"{f.status}: {f.kind}, {message.shown(f.regression)}" for f in record.findings.values()]
    details += [f"not yet shrunk (run again to go on): {seen.kinds[0]}" for _, seen in record.pending]
    details += [f"seen once and never again: {line}" for line in record.unconfirmed]
    details += [
        *record.notes,
        *text.lifted(record),
        branches.result(total_of([record])),
        text.checked(record),
    ]
    lines = [f"{record.name}: {counts}", *(f"  {line}" for line in details)]
    wrapped = (
        textwrap.wrap(line, WIDTH, initial_indent="  ", subsequent_indent="    ")
        for line in text.coverage(tally)
    )
    return lines + [line for paragraph in wrapped for line in paragraph]


def _conclude(state: State, out: Path) -> None:
    click.echo(f"\nReport: {message.shown(out.resolve() / 'report.html')}")
    if problems := state.problems():
        raise UsageError("\n".join(problems))


def fuzz(
    targets: Sequence[str],
    *,
    chosen: Sequence[FuzzTarget] = (),
    epilogue: Callable[[State], None] = lambda state: None,
    workers: int,
    devices: Sequence[str],
    out: Path,
    regressions: Path | None,
    scheduler: str | None,
    fail_thin: bool,
    min_coverage: float | None,
    corpus: Path | None,
    **options: Any,
) -> int:
    chosen = chosen or fuzz_targets(targets)
    regressions = _writable(regressions or project_root(Path.cwd()) / "tests" / "regressions")
    keeps = _writable(corpus) if corpus else out / "corpus"
    options |= {"corpora": [keeps], "keeps": keeps}
    settings = Settings(regressions=regressions, devices=list(dict.fromkeys(devices)) or [None], **options)
    with store.opened(out) as held:
        _run(chosen, settings, held, _cluster(scheduler, chosen) if scheduler else Threads(workers), out)
    state = held.state
    click.echo("\n" + "\n".join(line for record in state.current for line in _result(record)))
    total = total_of(state.current)
    if missed := branches.never_taken(total, "which the report lists"):
        click.echo("\n" + "\n".join(missed))
    failing = sum(len(record.failing) for record in state.current)
    cases = sum(record.cases_in_last_run for record in state.current)
    counts = f"{text.number_of(failing, 'failing finding')}; {text.number_of(cases, 'case')}"
    click.echo(f"\n{counts} in {state.runs[-1].seconds:.0f} s.")
    thin = [f"{record.name}: {record.thin}." for record in state.current if record.thin]
    for line in thin:
        click.echo(f"Warning: a thin pass for {line}")
    epilogue(state)
    _conclude(state, out)
    unmet = []
    if fail_thin and thin and not state.exit_status():
        unmet += ["--fail-thin is set, and these passes are thin:", *thin]
    if shortfall := branches.shortfall(total, "--min-coverage", min_coverage):
        unmet.append(shortfall)
    if unmet and not state.exit_status():
        raise UsageError("\n".join(unmet))
    for line in unmet:
        click.echo(line)
    return state.exit_status()


def demo(
    defects: Sequence[str],
    workers: int,
    device: str | None,
    out: Path,
    regressions: Path | None,
    **options: Any,
) -> int:
    chosen = defects_named(defects) or list(installed_defects().values())
    out = _writable(out)
    regressions = _writable(regressions or out / "regressions")
    settings = Settings(regressions=regressions, devices=[device], findings_a_target=1, **options)
    with tempfile.TemporaryDirectory(prefix="kerneldiff-") as folder:
        planted = [FuzzTarget(d.planted(Path(folder)), defect=d.name, original=d.target) for d in chosen]
        held = store.Store()
        _run(planted, settings, held, Threads(workers), out)
    for defect, record in zip(chosen, held.state.current, strict=True):
        click.echo(f"\n{defect.name}: {defect.summary}")
        for finding in record.findings.values():
            times = f"found after {finding.found_after_s:.1f} s, shrunk in {finding.shrink_seconds:.1f} s"
            click.echo(
                f"  {finding.kind}, {times}\n  {finding.described}\n  {message.shown(finding.regression)}"
            )
        if not record.findings:
            click.echo(f"  NOT FOUND in {record.tally.cases:,} cases")
    found = sum(bool(record.findings) for record in held.state.current)
    click.echo(f"\nFound {found} of {len(chosen)} in {held.state.seconds:.0f} s.")
    _conclude(held.state, out)
    return int(found < len(chosen))
