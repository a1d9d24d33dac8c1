"""What a lane learns from a failure that triage did not make a new finding."""

import copy

from ..findings import regression
from ..findings.triage import Dismissed, Duplicate
from ..model.finding import Finding, Reproducer, Sighting
from ..model.trial import FULL_ALIGNMENT, KINDS, Symptom
from .lane import Lane
from .record import Record

_OUR_SETTINGS = {
    "plain": "A failure came only with kerneldiff's driver settings, so the search went on without them, more slowly.",
    "oclgrind": "A report came only from Oclgrind's optimiser, so its checks went on without that.",
}


def merge(lane: Lane, duplicate: Duplicate) -> bool:
    """Add to the finding, and to its regression file. False if there was nothing to add."""
    finding = lane.record.findings[duplicate.id]
    before = copy.deepcopy(finding)
    finding.kinds = sorted({*finding.kinds, *duplicate.kinds}, key=KINDS.index)
    finding.signature = finding.signature and finding.signature | duplicate.signature
    if duplicate.region and duplicate.region not in finding.regions:
        finding.regions.append(duplicate.region)
    finding.notes += [duplicate.note] * bool(duplicate.note)
    regression.revise(lane.entrant.home, before, finding)
    return finding.known != before.known


def elusive(record: Record, sighting: Sighting) -> bool:
    """Whether the record has a finding for such failures as this, which cannot be brought back."""
    return any(
        not f.rate and f.status != "fixed" and sighting.kinds[0] in f.kinds for f in record.findings.values()
    )


def dismiss(lane: Lane, sighting: Sighting, verdict: Dismissed) -> Finding | None:
    """A finding after all, if the failure could not be brought back but has been seen before."""
    record, trial = lane.record, sighting.trial
    case = lane.executor.target.operator.case_type(**trial.case)
    if verdict.why == "needs alignment":
        align = lane.raise_alignment()
        record.note(f"The kernel relies on aligned buffers, so guard pages lie up to {align} bytes away.")
    elif verdict.why == "slow":
        lane.limit_work(trial.mode, case.work())
        record.note("A large case was slow but did not hang, so cases were kept smaller.")
    elif verdict.why == "our settings":
        lane.distrust(trial.mode)
        record.note(f"{_OUR_SETTINGS[trial.mode]} It was {sighting.kinds[0]} on: {case.describe()}")
    elif verdict.why == "unconfirmed" and not elusive(record, sighting):
        lead = f"{sighting.kinds[0]} on: "
        if earlier := [line for line in record.unconfirmed if line.startswith(lead)]:
            record.unconfirmed = [line for line in record.unconfirmed if line not in earlier]
            return _seen_twice(lane, sighting, case.describe(), earlier[-1].removeprefix(lead))
        record.unconfirmed.append(lead + case.describe())
    return None


def _seen_twice(lane: Lane, sighting: Sighting, described: str, earlier: str) -> Finding:
    assert lane.info
    trial, *before = (each.but(align=FULL_ALIGNMENT) for each in (sighting.trial, *sighting.history))
    kind, device = sighting.kinds[0], lane.info.label
    finding = Finding(kind, sighting.kinds, Reproducer(trial, tuple(before)), described, device)
    finding.symptoms, finding.notes = [Symptom(kind, sighting.text)], [f"It was first seen on: {earlier}"]
    finding.rate, finding.shrunk, finding.devices = 0.0, False, {device: "fails"}
    return finding
