"""Keeps a campaign's records true: which targets they are, and the status of each finding."""

from collections.abc import Sequence
from pathlib import Path

from ..findings import regression
from ..findings.finding import Finding, Reproducer
from ..findings.replay import replay
from ..runtime.trial import KINDS
from ..strategies import UsageError
from ..workers.lab import Lab
from .record import Record, State
from .settings import Entrant, Settings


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
    record.last_run, record.cases_in_last_run = len(state.runs), 0
    record.skipped, record.error, record.notes = None, None, []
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


def recheck(lab: Lab, reproducer: Reproducer) -> tuple[str, Finding | str]:
    """The device, and the failure as it is now, or "passes", or why the case was not judged."""
    try:
        reproducer = reproducer.parsed(lab.target.space)
    except UsageError:
        return lab.info.label, "passes"  # the target no longer claims this case
    try:
        result = replay(lab, reproducer)
    except UsageError as error:
        return lab.info.label, f"not judged: {error}"
    if isinstance(result, Finding):
        return lab.info.label, result
    return lab.info.label, "passes" if result.status == "judged" else f"not judged: {result.reason}"


def conclude(finding: Finding, results: Sequence[tuple[str, str, Finding | str]]) -> bool:
    """Update a finding from each device's (platform, label, result). False if it is fixed.

    A pass on another platform than the one that showed it says nothing of a driver's fault.
    """
    finding.devices |= {label: r if isinstance(r, str) else "fails" for _, label, r in results}
    if failure := next((r for _, _, r in results if isinstance(r, Finding)), None):
        finding.kinds = sorted({*finding.kinds, *failure.kinds}, key=KINDS.index)
        if not finding.symptoms or finding.kind not in (*failure.kinds, "nondeterministic"):
            finding.symptoms, finding.notes, finding.device = failure.symptoms, failure.notes, failure.device
        return True
    if any(result == "passes" and finding.platform in ("", platform) for platform, _, result in results):
        finding.status = "fixed"
    return finding.status != "fixed"
