"""The one way through, for pytest, `fuzz` and `demo` alike. `fuzz_once` shows it."""

import threading
from collections.abc import Sequence
from contextlib import closing, suppress

from ..errors import Stopped
from ..findings.diagnosis import diagnose
from ..findings.triage import triage
from ..model.finding import Finding
from ..strategies import UsageError
from ..workers.executor import Executor
from . import resuming
from .budget import Budget
from .job import Job, open_device
from .pools import Pool
from .recheck import recheck, rerun
from .reporting import Reporter
from .scheduler import Scheduler
from .settings import FuzzTarget, Settings
from .slots import Slots, Turn
from .store import Store
from .triage import Triage


async def fuzz_once(job: Job, failures: Triage, scheduler: Scheduler) -> None:
    """One batch of one target, and all that follows from it. At each `await`, the other slots go on."""
    if not job.record.pending:
        batch = scheduler.next_batch(job)
        if result := await job.search(batch):  # generate, run, judge; new coverage joins the corpus
            job.record.cover(result, scheduler.elapsed)
            failures.enqueue(job, batch, result)
    if scheduler.enough or not (failure := failures.next_failure()):
        return
    job, sighting = failure
    limit = job.settings.shrink_seconds
    verdict = await job.perform(triage, sighting, job.known(), limit)  # confirm, shrink, group
    held = failures.filed_under_its_name(verdict)
    taken = held is not None and (await job.perform(rerun, held))[1] == "passes"
    if not scheduler.enough and (finding := failures.resolve(job, verdict)):
        failures.save(job, finding, name_taken=taken)
        await explain(job, finding, failures)


async def explain(job: Job, finding: Finding, failures: Triage) -> None:
    """Learn what a saved finding depends on, report it, and try it on the other devices."""
    if not finding.inquiry:
        failures.reporter.found(job.record, finding)
        return
    explained = await job.perform(diagnose, finding, job.known(), job.settings.shrink_seconds)
    failures.revise(finding, explained)
    failures.reporter.found(job.record, explained)
    if len(failures.jobs) > 1:
        await recheck(explained, failures, seen_by=job)


async def prepare(job: Job, failures: Triage) -> None:
    job.info, remarks, job.has_checker, steerer = await job.perform(open_device, job.settings.guided)
    try:
        job.guidance.open(job.executor.target, job.info, steerer)
    except UsageError as error:
        job.record.error = str(error)
    job.record.unchecked = job.unchecked
    if job.info.label not in (labels := failures.store.state.runs[-1].devices):
        labels.append(job.info.label)
    for remark in (*remarks, f"Device: {job.info.label}"):
        failures.reporter.remark(remark)
    if all(each.info for each in failures.jobs):
        failures.to_recheck += job.record.findings.values()


async def revisit(finding: Finding, failures: Triage) -> None:
    """A finding of an earlier run may be fixed by now, or may still lack its explanation."""
    if (failing := await recheck(finding, failures)) and finding.inquiry:
        await explain(failing[0], finding, failures)


def next_turn(scheduler: Scheduler, slot: int) -> Turn | None:
    for failures in scheduler.targets:
        if failures.to_open:
            return prepare(failures.to_open.popleft(), failures)
    for failures in scheduler.targets:
        if failures.to_recheck:
            return revisit(failures.to_recheck.popleft(), failures)
    chosen = scheduler.choose(slot)
    return fuzz_once(*chosen, scheduler) if chosen else None


def fuzz(
    targets: Sequence[FuzzTarget],
    settings: Settings,
    store: Store,
    pool: Pool,
    reporter: Reporter,
    stop: threading.Event | None = None,
) -> None:
    """Add a run to the store. It ends when nothing is left to do, or at `stop`. Tasks may then still be running."""
    jobs = resuming.begin_run(targets, settings, store)
    budget = Budget(settings.seconds, pool.now)
    scheduler = Scheduler([Triage(each, store, reporter, budget) for each in jobs], settings, budget)
    with (
        resuming.recording(jobs, store, settings, budget),
        closing(Slots(pool, budget)) as slots,
        suppress(Stopped),
    ):
        while not (stop and stop.is_set()):
            slots.fill(lambda slot: next_turn(scheduler, slot))
            # With enough findings, only their explanations and their checks on other devices are worth the wait.
            if not any(not scheduler.enough or task not in (Executor.search, triage) for task in slots.tasks):
                break
            slots.advance()
            if store.checkpoint():
                resuming.keep_corpora(jobs, settings)
            reporter.tick(store.state, budget)
