"""One target's failures, from the queue to saved findings. The search of the target waits for them."""

import copy
import dataclasses
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ..errors import Untestable
from ..findings import regression, saved
from ..findings.alterations import Dismissed
from ..findings.triage import Duplicate, Verdict
from ..model.finding import Finding, Reproducer, Sighting
from ..model.regions import uncovered
from ..model.trial import FULL_ALIGNMENT, KINDS, Symptom
from ..search.batch import Batch, BatchResult
from ..strategies import UsageError
from ..workers.worker import waited
from .budget import Budget
from .job import Job
from .record import ALTERED, LIFTED, WITH_PROBES
from .reporting import Reporter
from .store import Store

# A target that is triaged this often in one run fails in too many ways to be told apart.
MOST_TRIAGES = 200

_OUR_SETTINGS = {
    "plain": "A failure came only with kerneldiff's driver settings, so the search went on without them, more slowly.",
    "oclgrind": "A report came only from Oclgrind's optimiser, so its checks went on without that.",
}


class Triage:
    def __init__(self, jobs: Sequence[Job], store: Store, reporter: Reporter, budget: Budget):
        self.jobs, self.store, self.reporter, self._budget = jobs, store, reporter, budget
        self.record, self._target, self._settings = jobs[0].record, jobs[0].target, jobs[0].settings
        self.to_open, self.to_recheck = deque(jobs), deque[Finding]()
        # How many failing findings this run has made.
        self.new = 0
        self._adopted = set(self.record.findings if self._settings.adopt_all else ())
        self._triages = 0

    @property
    def _free(self) -> bool:
        return not (
            self.record.error or self.to_open or self.to_recheck or any(job.busy for job in self.jobs)
        )

    @property
    def _full(self) -> bool:
        found = sum(finding.id not in self._adopted for finding in self.record.failing)
        return found >= self._settings.findings_a_target or self._triages >= MOST_TRIAGES

    @property
    def due(self) -> bool:
        """Whether a failure is queued, and can be taken up now."""
        return bool(self.record.pending) and not self.record.skipped and self._free

    @property
    def clear(self) -> bool:
        """Whether the search may go on."""
        return not self.record.pending and not self._full and self._free

    def enqueue(self, job: Job, batch: Batch, result: BatchResult) -> None:
        """Store the batch's failure, so that no kill loses it."""
        if result.failure is None:
            return
        if batch.mode == "oclgrind" and {"hang", "crash"}.intersection(result.kinds):
            # That is the checker's own limit. The device decides whether the kernel hangs or crashes.
            job.limit_work(batch.mode, job.executor.target.operator.case_type(**result.failure.case).work())
            return
        seed, after = self._settings.seed, self._budget.elapsed
        sighting = Sighting(result.failure, result.kinds, result.history, seed, after, result.text)
        self.record.pending.append((job.executor.device, sighting))
        self.store.save(self.record)

    def next_failure(self) -> tuple[Job, Sighting] | None:
        """The first that is worth a look, and the job to do it. It stays in the queue until it is resolved."""
        while self.due:
            device, sighting = self.record.pending[0]
            job = next((job for job in self.jobs if job.executor.device == device), self.jobs[0])
            if (kinds := _unexplained(job, sighting)) and not self._full:
                self._triages += 1
                return job, dataclasses.replace(sighting, kinds=kinds)
            del self.record.pending[0]
        return None

    def resolve(self, job: Job, verdict: Verdict) -> Finding | None:
        """Act on the verdict on the first failure. Gives the new finding, if there is one."""
        record, sighting = self.record, self.record.pending[0][1]
        if isinstance(verdict, Duplicate) and self._merge(verdict) and verdict.region is None:
            self.store.save(record)
            return None  # the finding has learnt something, so the failure is looked at again
        del record.pending[0]
        finding = self._dismiss(job, sighting, verdict) if isinstance(verdict, Dismissed) else verdict
        if isinstance(finding, Finding):
            finding.seed, finding.found_after_s = sighting.seed, sighting.after_s
            return finding
        self._store_and_stop_if_full()
        return None

    def filed_under_its_name(self, verdict: Verdict) -> Finding | None:
        """Other values of the same minimal case, which an earlier fault may have left in a regression file."""
        if isinstance(verdict, Finding) and not self._target.defect:
            folder = self._settings.regressions
            path = (
                folder
                / f"test_{regression.identify(self._target.home, verdict, folder, self._target.label)}.py"
            )
            with suppress(UsageError, Untestable):
                held = (
                    saved.parse(saved.read(path), path, self._target.ref).reproducer
                    if path.is_file()
                    else None
                )
                if held and held != verdict.reproducer:
                    return dataclasses.replace(verdict, reproducer=held)
        return None

    def save(self, job: Job, finding: Finding, *, name_taken: bool = False) -> None:
        """Name a new finding, store it, and write its regression file."""
        assert job.info
        findings, target, started = self.record.findings, self._target, self._budget.elapsed
        naming = (target.home, finding, self._settings.regressions, target.label)
        finding.id, finding.platform = regression.identify(*naming), job.info.platform
        if name_taken:
            trial = finding.reproducer.trial
            finding.id = regression.identify(*naming, repr((trial.values, trial.seed, trial.tensors)))
        elif (namesake := findings.get(finding.id)) and namesake.status != "fixed":
            # A second fault with the same minimal case.
            finding.id = regression.identify(*naming, repr(finding.signature))
        if earlier := findings.get(finding.id):
            finding.regions += [region for region in earlier.regions if region not in finding.regions]
        findings[finding.id] = finding
        self._adopted.discard(finding.id)
        # Stored first: after a kill, a finding gets its missing file, but a file would not get its finding.
        self.store.save(self.record)
        self.write_regression(finding)
        finding.shrink_seconds += self._budget.elapsed - started
        self.new += finding.status == "failing"
        self._store_and_stop_if_full()

    def write_regression(self, finding: Finding) -> None:
        """Give an open finding its regression file, and the status that the file says."""
        if not Path(finding.regression).is_file():
            finding.regression = str(regression.save(self._target.home, finding, self._settings.regressions))
        finding.status = "known" if regression.is_accepted(Path(finding.regression)) else "failing"

    def revise(self, old: Finding, new: Finding) -> None:
        regression.revise(self._target.home, old, new)
        self.record.findings[new.id] = new
        self.store.save(self.record)

    def _store_and_stop_if_full(self) -> None:
        if self._triages >= MOST_TRIAGES and not self.record.failing:
            self.record.error = (
                "The search stopped early: its failures could not be told from the known ones."
            )
        elif self._full and self._settings.findings_a_target > 1:
            self.record.note("The search stopped early: mend these findings first.")
        self.store.save(self.record)

    def _merge(self, duplicate: Duplicate) -> bool:
        """Add to the finding, and to its regression file. False if there was nothing to add."""
        finding = self.record.findings[duplicate.id]
        before = copy.deepcopy(finding)
        finding.kinds = sorted({*finding.kinds, *duplicate.kinds}, key=KINDS.index)
        finding.signature = finding.signature and finding.signature | duplicate.signature
        if duplicate.region and duplicate.region not in finding.regions:
            finding.regions.append(duplicate.region)
        finding.notes += [duplicate.note] * bool(duplicate.note)
        regression.revise(self._target.home, before, finding)
        return finding.known != before.known

    def _dismiss(self, job: Job, sighting: Sighting, verdict: Dismissed) -> Finding | None:
        """A finding after all, if the failure could not be brought back but has been seen before."""
        record, trial, kind = self.record, sighting.trial, sighting.kinds[0]
        case = job.executor.target.operator.case_type(**trial.case)
        slow = verdict.why in ("slow", "steep")
        hurried = slow and waited(sighting.text, job.executor.timeout) < job.executor.timeout
        if verdict.why != "known":
            job.guidance.acquit(trial, slow=slow and not hurried)
        if verdict.why == "known":
            self._triages -= 1
        elif verdict.why == "probes":
            job.guidance.drop_probes(trial, f"{kind} on: {case.describe()}")
        elif verdict.why == "lifting":
            job.lift_less(verdict.culprits, f"{kind} on: {case.describe()}")
        elif verdict.why == "needs alignment":
            align = job.raise_alignment()
            record.note(f"The kernel relies on aligned buffers, so guard pages lie up to {align} bytes away.")
        elif slow:
            job.hasty &= not hurried
            if verdict.why == "steep" or not hurried:
                job.limit_work(trial.mode, case.work())
                record.note("A large case was slow but did not hang, so cases were kept smaller.")
        elif verdict.why == "our settings":
            job.distrust(trial.mode)
            record.note(f"{_OUR_SETTINGS[trial.mode]} It was {kind} on: {case.describe()}")
        elif not any(
            not f.rate and f.status != "fixed" and kind in f.kinds for f in record.findings.values()
        ):
            lead, probed, lifted = f"{kind} on: ", trial.probes == "all", bool(verdict.culprits)
            earlier = [line for line in record.unconfirmed if line.startswith(lead)]
            # Probes or lifting may be its cause, so it counts only once it has been seen without them.
            if earlier and not ((probed or lifted) and all(line.endswith(ALTERED) for line in earlier)):
                record.unconfirmed = [line for line in record.unconfirmed if line not in earlier]
                return _seen_twice(job, sighting, case.describe(), earlier[-1].removeprefix(lead))
            if probed:
                job.guidance.drop_probes(trial, lead + case.describe())
            if lifted:
                job.lift_less((), lead + case.describe())
            record.unconfirmed.append(lead + case.describe() + (WITH_PROBES if probed else LIFTED * lifted))
            if self._settings.cases:
                # A run of so many cases starts again, so that a rare failure gets its chance to come twice.
                job.cases = 0
                self._budget.extend(self._settings.seconds)
        return None


def _unexplained(job: Job, sighting: Sighting) -> list[str]:
    target = job.executor.target
    try:
        case = target.operator.case_type(**target.space.parse(sighting.trial.case))
    except UsageError:
        return []  # it is from an earlier run, and the target has changed since
    # Where a known finding covers them all, triage tells by the symptoms whether this is another.
    return uncovered(sighting.kinds, sighting.trial, case, job.known()) or sighting.kinds


def _seen_twice(job: Job, sighting: Sighting, described: str, earlier: str) -> Finding:
    assert job.info
    trial, *before = (each.but(align=FULL_ALIGNMENT) for each in (sighting.trial, *sighting.history))
    kind, device = sighting.kinds[0], job.info.label
    finding = Finding(kind, sighting.kinds, Reproducer(trial, tuple(before)), described, device)
    finding.symptoms, finding.notes = [Symptom(kind, sighting.text)], [f"It was first seen on: {earlier}"]
    finding.rate, finding.shrunk, finding.devices = 0.0, False, {device: "fails"}
    return finding
