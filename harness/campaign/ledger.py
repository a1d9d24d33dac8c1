"""Keeps a campaign's records true: which targets they are, and the status of each finding."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from ..errors import Untestable
from ..findings import regression
from ..findings.replay import replay
from ..findings.survey import survey
from ..model.finding import Finding
from ..model.signature import of_symptoms
from ..model.trial import KINDS, Outcome
from ..strategies import UsageError
from ..workers.executor import Executor
from .record import Record, State
from .settings import Entrant, Settings

EXCLUDED = "not judged: the target's limits now exclude it"


def enrol(state: State, entrant: Entrant, folder: Path) -> Record:
    """The record that an earlier run kept for this target, also if the project or the folder has moved."""
    home = entrant.home
    relative = home.relative_to(folder)
    namesakes = [r for r in state.records if r.name == entrant.label and r.last_run < len(state.runs)]
    same = [r for r in namesakes if r.relative == relative or r.source == home.source]
    moved = [
        r for r in namesakes if Path(r.source).name == Path(home.source).name and not Path(r.source).exists()
    ]
    record = next(iter(same + moved), None)
    if record is None:
        state.records.append(record := Record(entrant.label, home.source, relative, entrant.defect))
    record.source, record.relative, record.named = home.source, relative, entrant.named
    record.begin(len(state.runs))
    return record


def adopt(record: Record, entrant: Entrant, settings: Settings) -> None:
    """Take regression files as findings, so that an accepted one is known to a new campaign too."""
    files = () if entrant.defect else regression.saved_for(entrant.ref, settings.regressions)
    for path, case in files:
        name = path.stem.removeprefix("test_")
        if name not in record.findings and (settings.adopt_all or regression.is_accepted(path)):
            described = entrant.ref.load().operator.case_type(**case.reproducer.trial.case).describe()
            finding = Finding(case.kind, case.kinds, case.reproducer, described, "", regions=case.regions)
            finding.id, finding.regression, finding.seed = name, str(path), settings.seed
            finding.signature = case.signature
            finding.platform = case.signature.platform if case.signature else ""
            record.findings[name] = finding


def file(finding: Finding, entrant: Entrant, settings: Settings) -> None:
    """Give an open finding its regression file, and the status that the file says."""
    if not Path(finding.regression).is_file():
        finding.regression = str(regression.save(entrant.home, finding, settings.regressions))
    finding.status = "known" if regression.is_accepted(Path(finding.regression)) else "failing"


def refresh_acceptance(records: Sequence[Record]) -> None:
    for finding in (finding for record in records for finding in record.findings.values()):
        if finding.status != "fixed" and finding.regression and Path(finding.regression).is_file():
            finding.status = "known" if regression.is_accepted(Path(finding.regression)) else "failing"


def recheck(executor: Executor, finding: Finding) -> tuple[str, Finding | str]:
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
        result.signature = dataclasses.replace(
            survey(executor, reproducer.trial, own, lambda trial, outcome: False), surveyed=False
        )
    return executor.info.label, result


def conclude(finding: Finding, results: Sequence[tuple[str, str, Finding | str]]) -> bool:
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


def retired(finding: Finding) -> bool:
    """Whether the target has given up the case, and its owner has deleted the regression file."""
    return (
        any(r.startswith(EXCLUDED) for r in finding.devices.values())
        and not Path(finding.regression).exists()
    )
