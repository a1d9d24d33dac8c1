"""One target on one device: its next batch, and what it learns from each."""

import dataclasses
import hashlib
import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Concatenate, ParamSpec, TypeVar

from ..errors import Untestable
from ..model.info import DeviceInfo
from ..model.regions import Known
from ..model.trial import FULL_ALIGNMENT, Mode
from ..search.batch import BATCH_CASES, Batch, BatchResult
from ..search.feedback import LEAST_REACH, CorpusEntry, Feedback
from ..strategies import UsageError
from ..workers import devices
from ..workers.executor import Executor
from .audits import Audits
from .record import Record
from .settings import FuzzTarget, Settings
from .slots import Abandoned, Task

P = ParamSpec("P")
T = TypeVar("T")

# Other modes: the share of a job's time, the seconds of ordinary search before they start, and a batch's cases.
SIDE_MODES: dict[Mode, tuple[float, float, int]] = {
    "oclgrind": (0.06, 10.0, 40),
    "specialised": (0.02, 15.0, 8),
}
# Oclgrind takes most of a second to start, so its audits wait for this many cases or for the end of the search.
CASES_BEFORE_OCLGRIND = 600
# After this many batches in a row that judged nothing, nothing is left to judge. One that could test
# nothing here counts as four.
MOST_EMPTY_BATCHES = 10
# A job that has just reached something new gets up to this many times its share.
NOVELTY_WEIGHT = 3.0


@dataclass(eq=False)
class Job:
    target: FuzzTarget
    record: Record
    executor: Executor
    settings: Settings
    info: DeviceInfo | None = None
    has_checker: bool = False
    done: bool = False
    batches: int = 0
    cases: int = 0
    # Time spent, weighted: the job with the least goes next.
    charged: float = 0.0
    in_flight: Counter[Mode] = field(default_factory=Counter)
    # The running tasks that are no search.
    busy: int = 0
    audits: Audits = field(default_factory=Audits)
    # The findings whose saved case could not be judged here in this run. They explain no failure.
    unjudged: set[str] = field(default_factory=set)
    _feedbacks: dict[Mode, Feedback] = field(default_factory=dict)
    _spent: dict[Mode, float] = field(default_factory=dict)
    _novelty: float = 1.0
    _empty: int = 0
    _turn: int = 0

    @property
    def unchecked(self) -> str | None:
        """Why Oclgrind cannot be this job's checker."""
        if self.info and self.info.kind == "simulator":
            return "it is the device, and checks every case"
        if self.executor.target.tensors == "numpy":
            return "the target chooses its own device"
        return None if self.has_checker else "it is not installed; kerneldiff's `cpu` extra has it"

    async def perform(
        self, function: Callable[Concatenate[Executor, P], T], *arguments: P.args, **_: P.kwargs
    ) -> T:
        self.busy += 1
        try:
            return await Task[T](function, self.executor, arguments)
        except (UsageError, Untestable) as error:
            raise self._failed(error) from None
        finally:
            self.busy -= 1

    async def search(self, batch: Batch) -> BatchResult | None:
        """None if the batch was of a side mode that cannot run here."""
        task = Task(Executor.search, self.executor, (batch,))
        self.in_flight[batch.mode] += 1
        try:
            result = await task
        except (UsageError, Untestable) as error:
            if batch.mode == "plain":
                raise self._failed(error) from None
            self._give_up(batch.mode, str(error))
            return None
        finally:
            self.in_flight[batch.mode] -= 1
        self._learn(batch, result, task.seconds)
        return result

    def _failed(self, error: UsageError | Untestable) -> Abandoned:
        if isinstance(error, Untestable):
            self.done = True
            self.record.cannot_test(str(error))
        else:
            self.record.error = self.record.error or str(error)
        return Abandoned()

    def _mode(self) -> Mode:
        assert self.info
        raw = "plain" in self._feedbacks and self._feedbacks["plain"].corpus
        possible = {
            "oclgrind": not self.unchecked,
            "specialised": self.info.is_pocl and self.executor.is_tuned("plain"),
        }
        plain = self._spent.get("plain", 0.0)
        for mode, (share, after, _) in SIDE_MODES.items():
            started = plain > after or (mode == "oclgrind" and self.cases >= CASES_BEFORE_OCLGRIND)
            due = started and self._spent.get(mode, 0.0) < share * plain
            if raw and possible[mode] and due and not self.in_flight[mode]:
                return mode
        return "plain"

    def _seed(self, *which: object) -> int:
        mark = repr(
            (self.settings.seed, self.record.last_run, self.settings.stream, self.target.label, *which)
        ).encode()
        return int.from_bytes(hashlib.sha256(mark).digest()[:8])

    def next_batch(self, seconds: float, *, closing: bool = False) -> Batch:
        """A search that is `closing` puts its audits first."""
        self.record.knobs = list(dict.fromkeys([*self.record.knobs, *self.executor.target.space.knobs]))
        # Each run and each stream starts its sweeps at another place.
        settings, start = self.settings, self.record.last_run - 1 + self.settings.stream
        if self.audits and (closing or self.cases >= CASES_BEFORE_OCLGRIND):
            return self._audit(start)
        mode = self._mode()
        cases = SIDE_MODES[mode][2] if mode in SIDE_MODES else BATCH_CASES
        if mode == "plain" and settings.cases:
            cases = max(min(cases, settings.cases - self.cases), 10)
        # Plain batches are numbered apart, so that their cases do not depend on when other modes ran.
        seed = self._seed(mode, self.batches if mode == "plain" else -self.batches)
        if not self.batches:
            self._turn = 7 * start * BATCH_CASES
        turn = self._turn
        if mode == "plain":
            self.batches, self._turn = self.batches + 1, turn + cases
        feedback = self._feedbacks.setdefault(mode, Feedback()).copy()
        seconds = seconds if mode == "plain" else min(seconds, 0.3)
        batch = Batch(seed, turn, feedback, self.known(), self.executor.timeout, seconds, cases, mode)
        return dataclasses.replace(batch, quick=self.settings.quick)

    def _audit(self, turn: int) -> Batch:
        seed = self._seed("audit", self.audits.started + 1)
        quota, paths = self.audits.start(seed)
        batch = Batch(
            seed, turn, Feedback(), self.known(), self.executor.timeout, math.inf, quota.cases, "oclgrind"
        )
        return dataclasses.replace(batch, paths=paths, stretch=quota.path is None)

    def known(self) -> list[Known]:
        """The open findings, but for those that were seen to pass on this device."""
        label = self.info.label if self.info else ""
        findings = [f for f in self.record.findings.values() if f.id not in self.unjudged]
        return [f.known for f in findings if f.status != "fixed" and f.devices.get(label) != "passes"]

    def _learn(self, batch: Batch, result: BatchResult, seconds: float) -> None:
        if batch.paths:
            self.audits.finish(batch.seed, result, seconds, self.record)
        else:
            self._feedbacks[batch.mode].merge(result.feedback)
        self._spent[batch.mode] = self._spent.get(batch.mode, 0.0) + seconds
        if batch.mode != "plain":
            result.tally.not_judged.clear()
            result.missed.clear()
            if result.caught and batch.mode == "oclgrind":
                self.record.note(
                    "On Oclgrind, the launcher caught a build error, so a kernel was not checked there."
                )
            result.caught = ""
        new = self.record.add(result)
        self.cases += result.tally.cases
        self.charged += seconds / (1 + (NOVELTY_WEIGHT - 1) * self._novelty)
        if batch.mode == "plain":
            if not self.unchecked and self._spent.get("oclgrind") != math.inf:
                # A library's kernels cannot be told apart, so they make one path.
                library = [CorpusEntry({}, (), (), ())] * (
                    result.feedback.launched and not result.feedback.corpus
                )
                self.audits.add([*result.feedback.corpus.values(), *library])
            if self._turn == batch.turn + batch.cases:
                # A batch that ended early leaves its turns to the next, so that the sweeps skip no size.
                self._turn = batch.turn + result.steps
            self._novelty = 1.0 if new else self._novelty * 0.7
            hopeless = result.untestable and result.untestable >= result.missed.keys()
            self._empty = 0 if result.tally.cases or result.failure else self._empty + (4 if hopeless else 1)
            self.done |= self._empty >= MOST_EMPTY_BATCHES

    def _give_up(self, mode: Mode, why: str) -> None:
        self._spent[mode] = math.inf
        self.record.note(f"The {mode} checks did not run: {why}")
        if mode == "oclgrind":
            self.audits.cancel()
            self.record.unchecked = why.split("\n")[0].rstrip(":.")

    def distrust(self, mode: Mode) -> None:
        """Go on with the user's own build."""
        self.executor = dataclasses.replace(self.executor, untuned=self.executor.untuned | {mode})

    def raise_alignment(self) -> int:
        """First to a float4's, and then to all that OpenCL promises."""
        align = 16 if self._feedbacks.setdefault("plain", Feedback()).align < 16 else FULL_ALIGNMENT
        for mode in ("plain", "specialised"):
            self._feedbacks.setdefault(mode, Feedback()).align = align
        return align

    def limit_work(self, mode: Mode, too_much: int) -> None:
        feedback = self._feedbacks.setdefault(mode, Feedback())
        feedback.reach_limit = max(min(feedback.reach_limit, too_much // 4), LEAST_REACH)
        feedback.reach = min(feedback.reach, feedback.reach_limit)


def open_device(executor: Executor) -> tuple[DeviceInfo, list[str], bool]:
    """The executor's device, remarks on how it was chosen, and whether Oclgrind is there to check on."""
    remarks: list[str] = []
    executor.ref.load()  # a file that pytest would skip says so here
    info = devices.choose(executor.device, remarks.append)
    return info, remarks, any(each.kind == "simulator" for each in devices.listed())
