"""Runs a finding's saved case again, on each device, and keeps its status true."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from ..errors import Untestable
from ..findings.predicate import Predicate
from ..findings.replay import replay
from ..findings.survey import survey
from ..model.finding import Finding
from ..model.signature import of_symptoms
from ..model.trial import KINDS, Outcome
from ..strategies import UsageError
from ..workers.executor import Executor
from .job import Job
from .triage import Triage

EXCLUDED = "not judged: the target's limits now exclude it"


async def recheck(finding: Finding, failures: Triage, seen_by: Job | None = None) -> list[Job]:
    """Gives the jobs on which it fails. The one that it was just `seen_by` need not run it."""
    record, failing = failures.record, []
    results: list[tuple[str, str, Finding | str]] = []
    for job in sorted(failures.jobs, key=lambda job: job is not seen_by):
        if not job.info:
            continue
        label, result = (job.info.label, finding) if job is seen_by else await job.perform(rerun, finding)
        results.append((job.info.platform, label, result))
        if isinstance(result, Finding):
            failing.append(job)
        elif result != "passes" and finding.status != "fixed":
            job.unjudged.add(finding.id)
            advice = " To drop the finding, delete its regression file." * result.startswith(EXCLUDED)
            record.note(f"The saved case of {finding.id} was {result.rstrip('.')}.{advice}")
    stands = _update(finding, results)
    if (
        any(r.startswith(EXCLUDED) for r in finding.devices.values())
        and not Path(finding.regression).exists()
    ):
        del record.findings[finding.id]  # the target has given up the case, and its owner the file
    elif stands:
        failures.write_regression(finding)
    failures.store.save(record)
    return failing


def rerun(executor: Executor, finding: Finding) -> tuple[str, Finding | str]:
    """The device, and the failure as it is now, or "passes", or why the case was not judged."""
    try:
        reproducer = finding.reproducer.parsed(executor.target.space)
    except UsageError as error:
        return executor.info.label, f"{EXCLUDED}: {error}"
    try:
        result = replay(executor, reproducer)
    except (UsageError, Untestable) as error:
        return executor.info.label, f"not judged: {error}"
    if not isinstance(result, Finding):
        return executor.info.label, "passes" if result.status == "judged" else f"not judged: {result.reason}"
    if finding.signature is None and reproducer.steady:
        # Format 1 has no signature, so the fault is taken as it shows today. No platform vouches for that.
        own = of_symptoms(Outcome("failed", result.symptoms))
        predicate = Predicate(executor, frozenset(result.kinds), executor.timeout)
        result.signature = dataclasses.replace(survey(predicate, reproducer.trial, own), surveyed=False)
    return executor.info.label, result


def _update(finding: Finding, results: Sequence[tuple[str, str, Finding | str]]) -> bool:
    """Update a finding from each device's (platform, label, result). False if it is fixed.

    A pass on another platform than the one that showed it says nothing of a driver's fault.
    """
    finding.devices |= {label: r if isinstance(r, str) else "fails" for _, label, r in results}
    failures = [(platform, result) for platform, _, result in results if isinstance(result, Finding)]
    for platform, failure in failures:
        # One fault shows in other ways on other devices. On the same device, another way is another fault.
        if finding.platform not in ("", platform):
            finding.kinds = sorted({*finding.kinds, *failure.kinds}, key=KINDS.index)
            finding.signature = finding.signature and finding.signature | of_symptoms(
                Outcome("failed", failure.symptoms)
            )
        if failure.signature and finding.signature is None:
            marks = {kind: marks for kind, marks in failure.signature.marks.items() if kind in finding.kinds}
            finding.signature = dataclasses.replace(failure.signature, marks=marks)
    if failures:
        failure = failures[0][1]
        if not finding.symptoms or finding.kind not in (*failure.kinds, "nondeterministic"):
            finding.symptoms, finding.notes, finding.device = failure.symptoms, failure.notes, failure.device
        return True
    if any(result == "passes" and finding.platform in ("", platform) for platform, _, result in results):
        finding.status = "fixed"
    return finding.status != "fixed"
