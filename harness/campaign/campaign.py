"""The loop that pytest, `fuzz` and `demo` share: search, and triage what the search sees."""

import datetime
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ..errors import Stopped, Untestable
from ..findings import regression
from ..findings.diagnosis import diagnose
from ..findings.triage import Dismissed, Duplicate, Verdict, triage
from ..model.finding import Finding, Sighting
from ..model.info import DeviceInfo
from ..model.regions import uncovered
from ..search.batch import Batch, BatchResult
from ..strategies import UsageError
from ..workers.executor import Executor
from . import ledger, verdicts
from .lane import Lane, open_device
from .pools import Pool
from .record import Record, Run
from .settings import Entrant, Settings
from .store import Store

TICK_SECONDS = 0.2
CHECKPOINT_SECONDS = 15.0
SLICE_SECONDS = 2.0
WHOLE_BATCH_SHARE = 5.0
# Time spent on opening devices and on shrinking is given back to the search, up to this much in a run.
MOST_EXTRA_SECONDS = 30.0
# A target that is triaged this often in one run fails in too many ways to be told apart.
MOST_TRIAGES = 200


class Listener:
    def remark(self, text: str) -> None:
        pass

    def found(self, record: Record, finding: Finding) -> None:
        pass

    def tick(self, campaign: "Campaign") -> None:
        pass


@dataclass
class Job:
    """Any job but a search is a chore, and holds up the search of its target."""

    lane: Lane
    task: Callable[..., Any]
    arguments: tuple[Any, ...]
    then: Callable[[Any], None]
    batch: Batch | None = None
    started: float = 0.0


class Campaign:
    def __init__(
        self, entrants: Sequence[Entrant], settings: Settings, store: Store, listener: Listener | None = None
    ):
        self.settings, self.state, self._store = settings, store.state, store
        self._listener = listener or Listener()
        now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        self.state.runs.append(Run(now, settings.seed))
        self._lanes: list[Lane] = []
        for entrant in entrants:
            record = ledger.enrol(self.state, entrant, store.folder or settings.regressions)
            ledger.adopt(record, entrant, settings)
            self._lanes += [
                Lane(entrant, record, Executor(entrant.ref, d, settings.timeout)) for d in settings.devices
            ]
        self._adopted = {name for r in self.state.current for name in r.findings if settings.adopt_all}
        self._chores = deque(Job(lane, open_device, (), partial(self._opened, lane)) for lane in self._lanes)
        self._running: dict[int, tuple[Future[Any], Job]] = {}
        self._last_lane: dict[int, Lane] = {}
        self._triages: Counter[int] = Counter()
        self._remarks: set[str] = set()
        self._new = 0
        self._extra = 0.0
        self._slots = 1
        self._started = self._saved = time.monotonic()
        self.stopped = False

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    @property
    def remaining(self) -> float:
        return self.settings.seconds + self._extra - self.elapsed

    def run(self, pool: Pool) -> None:
        """Returns when time is up, nothing is left to do, or `stopped` is set. Tasks may then still be running."""
        self._started = time.monotonic()
        self._save(*self.state.current)
        try:
            while not self.stopped and self._dispatch(pool):
                done = wait(
                    [future for future, _ in self._running.values()], TICK_SECONDS, FIRST_COMPLETED
                ).done
                for slot in [slot for slot, (future, _) in self._running.items() if future in done]:
                    self._finish(*self._running.pop(slot))
                if time.monotonic() > self._saved + CHECKPOINT_SECONDS:
                    self._saved = time.monotonic()
                    self._save(*self.state.current)
                self._listener.tick(self)
        except Exception as error:
            # Otherwise the report would show a run that was cut short as a clean one.
            for record in self.state.current:
                record.error = record.error or f"The run ended early. {str(error) or repr(error)}"
            raise
        finally:
            for record in self.state.current:
                record.conclude(min(self.settings.few_cases, self.settings.cases or self.settings.few_cases))
            self._save(*self.state.current)

    def _save(self, *records: Record) -> None:
        self.state.runs[-1].seconds = self.elapsed
        self._store.save(*records)

    def _dispatch(self, pool: Pool) -> bool:
        self._slots = max(pool.slots, 1)
        for slot in range(self._slots):
            if slot not in self._running and (job := self._next_chore() or self._next_search(slot)):
                job.started, self._last_lane[slot] = time.monotonic(), job.lane
                self._running[slot] = pool.submit(slot, job.task, job.lane.executor, *job.arguments), job
        # With enough findings, only their explanations and their checks on other devices are worth waiting for.
        return any(not self._enough or job.task in (diagnose, ledger.recheck) for job in self._jobs)

    @property
    def _jobs(self) -> list[Job]:
        return [*self._chores, *(job for _, job in self._running.values())]

    @property
    def _enough(self) -> bool:
        return self._new >= (self.settings.max_findings or float("inf"))

    def _finish(self, future: Future[Any], job: Job) -> None:
        if job.batch:
            job.lane.in_flight[job.batch.mode] -= 1
        try:
            result = future.result()
        except (UsageError, Untestable) as error:
            result = error
        except Stopped:
            self.stopped = True
            return
        if isinstance(result, Exception) and job.batch and job.batch.mode != "plain":
            job.lane.give_up(job.batch.mode)
            job.lane.record.note(f"The {job.batch.mode} checks did not run: {result}")
            if job.batch.mode == "oclgrind":
                job.lane.record.unchecked = str(result).split("\n")[0].rstrip(":.")
        elif isinstance(result, Untestable):
            job.lane.done = True
            job.lane.record.cannot_test(str(result))
        elif isinstance(result, UsageError):
            job.lane.record.error = job.lane.record.error or str(result)
        elif job.batch:
            job.lane.absorb(job.batch, result, time.monotonic() - job.started)
            job.then(result)
        else:
            spent = (time.monotonic() - job.started) / self._slots
            self._extra = min(self._extra + spent, MOST_EXTRA_SECONDS)
            job.then(result)

    def _lanes_of(self, record: Record) -> list[Lane]:
        return [lane for lane in self._lanes if lane.record is record]

    def _busy(self, record: Record) -> bool:
        return any(job.lane.record is record and not job.batch for job in self._jobs)

    def _next_chore(self) -> Job | None:
        if self._chores:
            return self._chores.popleft()
        for record in () if self._enough else self.state.current:
            while record.pending and not (record.error or record.skipped) and not self._busy(record):
                device, sighting = record.pending[0]
                lanes = self._lanes_of(record)
                lane = next((lane for lane in lanes if lane.executor.device == device), lanes[0])
                if (kinds := self._unexplained(lane, sighting)) and not self._full(record):
                    self._triages[id(record)] += 1
                    fresh = replace(sighting, kinds=kinds)
                    arguments = (fresh, lane.known(), self.settings.shrink_seconds)
                    return Job(lane, triage, arguments, partial(self._triaged, lane, sighting))
                del record.pending[0]
        return None

    def _unexplained(self, lane: Lane, sighting: Sighting) -> list[str]:
        try:
            case = lane.executor.target.operator.case_type(
                **lane.executor.target.space.parse(sighting.trial.case)
            )
        except UsageError:
            return []  # it is from an earlier run, and the target has changed since
        # Where a known finding covers them all, triage tells by the symptoms whether this is another.
        return uncovered(sighting.kinds, sighting.trial, case, lane.known()) or sighting.kinds

    def _full(self, record: Record) -> bool:
        found = sum(finding.id not in self._adopted for finding in record.failing)
        return found >= self.settings.findings_a_target or self._triages[id(record)] >= MOST_TRIAGES

    def _ended(self, lane: Lane) -> bool:
        """However short the run, every target gets a turn."""
        enough = self.settings.cases and lane.cases >= self.settings.cases
        return bool(lane.done or enough or (self.remaining <= 0 and lane.batches))

    def _next_search(self, slot: int) -> Job | None:
        settings = self.settings
        lanes = [
            lane
            for lane in self._lanes
            if lane.info
            and not (lane.record.error or lane.record.pending or self._full(lane.record))
            and (lane.owes or not self._ended(lane))
            and not self._busy(lane.record)
        ]
        if not lanes or self._enough:
            return None
        share = settings.seconds * self._slots / len(self._lanes)
        seconds = max(min(SLICE_SECONDS, share / 4, self.remaining), 0.1)
        # Changing to another file of targets may cost a worker, so a slot stays a little longer.
        loyalty = min(share / 8, 1.0)

        def due(lane: Lane) -> float:
            return (
                lane.charged
                + lane.in_flight.total() * seconds
                - loyalty * (lane is self._last_lane.get(slot))
            )

        lane = min(lanes, key=due)
        # A batch cut by the clock makes the later ones differ, so only a short share of time does that.
        whole = settings.cases or share >= WHOLE_BATCH_SHARE
        seconds = max(self.remaining, 0.1) if whole else seconds
        batch = lane.batch(settings, len(self.state.runs), seconds, ended=self._ended(lane))
        return Job(lane, Executor.search, (batch,), partial(self._searched, lane, batch), batch)

    def _opened(self, lane: Lane, result: tuple[DeviceInfo, list[str], bool]) -> None:
        lane.info, remarks, lane.has_checker = result
        lane.record.unchecked = lane.unchecked
        if lane.info.label not in (labels := self.state.runs[-1].devices):
            labels.append(lane.info.label)
            remarks = [*remarks, f"Device: {lane.info.label}"]
        for remark in remarks:
            if remark not in self._remarks:
                self._remarks.add(remark)
                self._listener.remark(remark)
        if all(each.info for each in self._lanes_of(lane.record)):
            for finding in lane.record.findings.values():
                self._recheck(finding, self._lanes_of(lane.record), [])

    def _recheck(
        self, finding: Finding, lanes: list[Lane], results: list[tuple[str, str, Finding | str]]
    ) -> None:
        expected = len(lanes) + len(results)
        failing: list[Lane] = []

        def gather(lane: Lane, result: tuple[str, Finding | str]) -> None:
            assert lane.info
            results.append((lane.info.platform, *result))
            if isinstance(result[1], Finding):
                failing.append(lane)
            elif result[1] != "passes" and finding.status != "fixed":
                lane.unjudged.add(finding.id)
                advice = " To drop the finding, delete its regression file." * result[1].startswith(
                    ledger.EXCLUDED
                )
                lane.record.note(f"The saved case of {finding.id} was {result[1].rstrip('.')}.{advice}")
            if len(results) == expected:
                stands = ledger.conclude(finding, results)
                if ledger.retired(finding):
                    del lane.record.findings[finding.id]
                elif stands:
                    ledger.file(finding, lane.entrant, self.settings)
                self._save(lane.record)
                if finding.inquiry and failing:
                    self._explain(failing[0], finding)

        self._chores += [Job(lane, ledger.recheck, (finding,), partial(gather, lane)) for lane in lanes]

    def _searched(self, lane: Lane, batch: Batch, result: BatchResult) -> None:
        if result.failure is None:
            return
        if batch.mode == "oclgrind" and {"hang", "crash"}.intersection(result.kinds):
            # That is the checker's own limit. The device decides whether the kernel hangs or crashes.
            lane.limit_work(batch.mode, lane.executor.target.operator.case_type(**result.failure.case).work())
            return
        seed = self.settings.seed
        sighting = Sighting(result.failure, result.kinds, result.history, seed, self.elapsed, result.text)
        lane.record.pending.append((lane.executor.device, sighting))
        self._save(lane.record)

    def _triaged(self, lane: Lane, sighting: Sighting, verdict: Verdict) -> None:
        record = lane.record
        if self._enough:
            return  # it stays pending
        if isinstance(verdict, Duplicate) and verdicts.merge(lane, verdict) and verdict.region is None:
            return self._save(record)  # the finding has learnt something, so the failure is looked at again
        del record.pending[0]
        if isinstance(verdict, Dismissed):
            self._triages[id(record)] -= verdict.why == "known"
            if finding := verdicts.dismiss(lane, sighting, verdict):
                self._record(lane, sighting, finding)
            elif (
                verdict.why == "unconfirmed"
                and self.settings.cases
                and not verdicts.elusive(record, sighting)
            ):
                # A run of so many cases starts again, so that a rare failure gets its chance to come twice.
                lane.cases, self._extra = 0, min(self._extra + self.settings.seconds, MOST_EXTRA_SECONDS)
        elif isinstance(verdict, Finding):
            self._record(lane, sighting, verdict)
        if self._triages[id(record)] >= MOST_TRIAGES and not record.failing:
            record.error = "The search stopped early: its failures could not be told from the known ones."
        elif self._full(record) and self.settings.findings_a_target > 1:
            record.note("The search stopped early: mend these findings first.")
        self._save(record)

    def _record(self, lane: Lane, sighting: Sighting, finding: Finding) -> None:
        assert lane.info
        record, entrant, started = lane.record, lane.entrant, time.monotonic()
        finding.id = regression.identify(entrant.home, finding, self.settings.regressions, entrant.label)
        if (namesake := record.findings.get(finding.id)) and namesake.status != "fixed":
            # A second fault with the same minimal case.
            symptoms = repr(finding.signature)
            finding.id = regression.identify(
                entrant.home, finding, self.settings.regressions, entrant.label, symptoms
            )
        finding.platform, finding.seed, finding.found_after_s = (
            lane.info.platform,
            sighting.seed,
            sighting.after_s,
        )
        if earlier := record.findings.get(finding.id):
            finding.regions += [region for region in earlier.regions if region not in finding.regions]
        record.findings[finding.id] = finding
        self._adopted.discard(finding.id)
        # Saved first: after a kill, a finding gets its missing file, but a file would not get its finding.
        self._save(record)
        ledger.file(finding, entrant, self.settings)
        finding.shrink_seconds += time.monotonic() - started
        self._new += finding.status == "failing"
        if finding.inquiry:
            self._explain(lane, finding)
        else:
            self._listener.found(record, finding)

    def _explain(self, lane: Lane, finding: Finding) -> None:
        def explained(result: Finding) -> None:
            assert lane.info
            regression.revise(lane.entrant.home, finding, result)
            lane.record.findings[result.id] = result
            self._save(lane.record)
            self._listener.found(lane.record, result)
            others = [other for other in self._lanes_of(lane.record) if other is not lane and other.info]
            self._recheck(result, others, [(lane.info.platform, lane.info.label, result)])

        arguments = (finding, lane.known(), self.settings.shrink_seconds)
        self._chores.appendleft(Job(lane, diagnose, arguments, explained))
