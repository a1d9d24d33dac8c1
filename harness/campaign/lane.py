"""One target on one device: what to search next, and when to stop."""

import dataclasses
import hashlib
import math
from collections import Counter
from dataclasses import dataclass, field

from ..errors import CANNOT_CHECK
from ..model.info import DeviceInfo
from ..model.regions import Known
from ..model.trial import FULL_ALIGNMENT, Mode
from ..search.batch import BATCH_CASES, Batch, BatchResult
from ..search.feedback import LEAST_REACH, CorpusEntry, Feedback
from ..workers import devices
from ..workers.executor import Executor
from .debts import Debt, Debts
from .record import Record
from .settings import Entrant, Settings

# Other modes: the share of a lane's time, the seconds of ordinary search before they start, and a batch's cases.
SIDE_MODES: dict[Mode, tuple[float, float, int]] = {
    "oclgrind": (0.06, 10.0, 40),
    "specialised": (0.02, 15.0, 8),
}
# Oclgrind takes most of a second to start, so its debts wait for this many cases or for the end of the search.
CASES_BEFORE_OCLGRIND = 600
# After this many batches in a row that judged nothing, nothing is left to judge. One that could test
# nothing here counts as four.
MOST_EMPTY_BATCHES = 10
# A lane that has just reached something new gets up to this many times its share.
NOVELTY_WEIGHT = 3.0


@dataclass(eq=False)
class Lane:
    entrant: Entrant
    record: Record
    executor: Executor
    info: DeviceInfo | None = None
    has_checker: bool = False
    done: bool = False
    batches: int = 0
    cases: int = 0
    # Time spent, weighted: the lane with the least goes next.
    charged: float = 0.0
    in_flight: Counter[Mode] = field(default_factory=Counter)
    # The findings whose saved case could not be judged here in this run. They explain no failure.
    unjudged: set[str] = field(default_factory=set)
    _feedbacks: dict[Mode, Feedback] = field(default_factory=dict)
    _spent: dict[Mode, float] = field(default_factory=dict)
    _debts: Debts = field(default_factory=Debts)
    _paying: dict[int, Debt] = field(default_factory=dict)
    _audits: int = 0
    _novelty: float = 1.0
    _empty: int = 0
    _turn: int = 0

    @property
    def unchecked(self) -> str | None:
        """Why Oclgrind cannot be this lane's checker."""
        if self.info and self.info.kind == "simulator":
            return "it is the device, and checks every case"
        if self.executor.target.tensors == "numpy":
            return "the target chooses its own device"
        return None if self.has_checker else "it is not installed; kerneldiff's `cpu` extra has it"

    @property
    def owes(self) -> bool:
        return bool(self._debts)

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

    def _seed(self, settings: Settings, run: int, *which: object) -> int:
        mark = repr((settings.seed, run, settings.stream, self.entrant.label, *which)).encode()
        return int.from_bytes(hashlib.sha256(mark).digest()[:8])

    def batch(self, settings: Settings, run: int, seconds: float, *, ended: bool = False) -> Batch:
        """A search that has `ended` only pays its debts."""
        if self.owes and (ended or self.cases >= CASES_BEFORE_OCLGRIND):
            return self._audit(settings, run)
        mode = self._mode()
        cases = SIDE_MODES[mode][2] if mode in SIDE_MODES else BATCH_CASES
        if mode == "plain" and settings.cases:
            cases = max(min(cases, settings.cases - self.cases), 10)
        # Plain batches are numbered apart, so that their cases do not depend on when other modes ran.
        seed = self._seed(settings, run, mode, self.batches if mode == "plain" else -self.batches)
        if not self.batches:
            self._turn = 7 * (run - 1 + settings.stream) * BATCH_CASES
        turn = self._turn
        if mode == "plain":
            self.batches, self._turn = self.batches + 1, turn + cases
        self.in_flight[mode] += 1
        feedback = self._feedbacks.setdefault(mode, Feedback()).copy()
        seconds = seconds if mode == "plain" else min(seconds, 0.3)
        return Batch(seed, turn, feedback, self.known(), self.executor.timeout, seconds, cases, mode)

    def _audit(self, settings: Settings, run: int) -> Batch:
        debt, paths = self._debts.take()
        self._audits += 1
        self.in_flight["oclgrind"] += 1
        seed, turn = self._seed(settings, run, "audit", self._audits), run - 1 + settings.stream
        self._paying[seed] = debt
        batch = Batch(
            seed, turn, Feedback(), self.known(), self.executor.timeout, math.inf, debt.cases, "oclgrind"
        )
        return dataclasses.replace(batch, paths=paths, stretch=debt.path is None)

    def known(self) -> list[Known]:
        """The open findings, but for those that were seen to pass on this device."""
        label = self.info.label if self.info else ""
        findings = [f for f in self.record.findings.values() if f.id not in self.unjudged]
        return [f.known for f in findings if f.status != "fixed" and f.devices.get(label) != "passes"]

    def absorb(self, batch: Batch, result: BatchResult, seconds: float) -> None:
        if batch.paths:
            self._paid(self._paying.pop(batch.seed), result)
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
                self._debts.incur([*result.feedback.corpus.values(), *library])
            if self._turn == batch.turn + batch.cases:
                # A batch that ended early leaves its turns to the next, so that the sweeps skip no size.
                self._turn = batch.turn + min(result.feedback.steps, batch.cases)
            self._novelty = 1.0 if new else self._novelty * 0.7
            hopeless = result.untestable and result.untestable >= result.missed.keys()
            self._empty = 0 if result.tally.cases or result.failure else self._empty + (4 if hopeless else 1)
            self.done |= self._empty >= MOST_EMPTY_BATCHES

    def _paid(self, debt: Debt, result: BatchResult) -> None:
        checked, limit = result.tally.checked_on_oclgrind, {"hang", "crash"}.intersection(result.kinds)
        if result.failure and not limit:
            self._debts.renew(debt, checked)
        elif checked < debt.cases and (limit or not checked) and not (debt.path and debt.path.builds == ()):
            reasons = [f"{CANNOT_CHECK}: {kind}" for kind in limit] + [
                why for why, _ in result.missed.most_common()
            ]
            why = next(iter(reasons), "its cases are too large for an interpreter")
            self.record.unchecked = self.record.unchecked or why
            if debt.path is None or not reasons:
                what = f"{'a build of ' * bool(debt.path)}{' and '.join(debt.kernels) or 'the target'}"
                self.record.note(f"Oclgrind did not finish checking {what}: {why}.")

    def give_up(self, mode: Mode) -> None:
        self._spent[mode] = math.inf
        if mode == "oclgrind":
            self._debts.cancel()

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
