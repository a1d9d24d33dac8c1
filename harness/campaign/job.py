"""One target on one device: its next batch, and what it learns from each."""

import dataclasses
import hashlib
import math
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any, Concatenate, ParamSpec, TypeVar

from ..errors import Untestable
from ..model.coverage import NO_KERNEL
from ..model.info import DeviceInfo
from ..model.regions import Known
from ..model.trial import FULL_ALIGNMENT, Mode, Probes
from ..search.batch import BATCH_CASES, Batch, BatchResult, Seed
from ..search.builds import Build, Builds
from ..search.corpus import Corpus
from ..search.feedback import LEAST_REACH, Feedback
from ..search.tally import Tally
from ..strategies import UsageError
from ..workers import devices
from ..workers.executor import Executor
from .audits import Audits
from .guidance import Guidance
from .lifting import Lifting
from .record import Record
from .searches import SIDE_SEARCHES, Search, Shares, search_of
from .settings import FuzzTarget, Settings
from .slots import Abandoned, Task

P = ParamSpec("P")
T = TypeVar("T")

# A CPU that loses its worker this often is of no use for steering.
MOST_STEERING_LOSSES = 10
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
    shares: Shares = field(default_factory=Shares)
    # The running tasks that are no search.
    busy: int = 0
    audits: Audits = field(default_factory=Audits)
    # The findings whose saved case could not be judged here in this run. They explain no failure.
    unjudged: set[str] = field(default_factory=set)
    # A small case is suspected of hanging well before the timeout, until one proves to have been only slow.
    hasty: bool = True
    guidance: Guidance = field(init=False)
    lifting: Lifting = field(init=False)
    _feedbacks: dict[Search, Feedback] = field(default_factory=dict)
    _novelty: float = 1.0
    _empty: int = 0
    _turn: int = 0
    _ordered: Counter[str] = field(default_factory=Counter)
    _steering_losses: int = 0

    def __post_init__(self) -> None:
        self.guidance = Guidance(self.target, self.record, self.settings)
        self.lifting = Lifting(self.record, self.settings.lifting)

    @property
    def corpora(self) -> list[Corpus]:
        return [self._feedbacks[each].corpus for each in ("steering", "plain") if each in self._feedbacks]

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
        """None if the batch was of a side search that cannot run here."""
        search, executor = search_of(batch), self.executor
        if batch.steering and self.guidance.steerer:
            executor = Executor(executor.ref, self.guidance.steerer.platform, executor.timeout)
        task = Task(Executor.search, executor, (batch,))
        self.shares.in_flight[search] += 1
        try:
            result = await task
        except (UsageError, Untestable) as error:
            if search == "plain":
                raise self._failed(error) from None
            self._give_up(search, str(error))
            return None
        finally:
            self.shares.in_flight[search] -= 1
        self._learn(batch, result, task.seconds)
        return result

    def _failed(self, error: UsageError | Untestable) -> Abandoned:
        if isinstance(error, Untestable):
            self.done = True
            self.record.cannot_test(str(error))
        else:
            self.record.error = self.record.error or str(error)
        return Abandoned()

    def _due(self) -> Search:
        assert self.info
        raw = "plain" in self._feedbacks and self._feedbacks["plain"].builds.table
        possible: dict[Search, bool] = {
            "oclgrind": not self.unchecked,
            "specialised": self.info.is_pocl and self.executor.is_tuned("plain"),
            "steering": self.guidance.steerer is not None,
        }
        sides = [search for search, holds in possible.items() if raw and holds]
        return self.shares.due(sides, self.cases, self.settings.stream)

    def _seed(self, *which: object) -> int:
        mark = repr(
            (self.settings.seed, self.record.last_run, self.settings.stream, self.target.label, *which)
        ).encode()
        return int.from_bytes(hashlib.sha256(mark).digest()[:8])

    def next_batch(self, seconds: float, *, closing: bool = False, ended: bool = False) -> Batch:
        """A search that is `closing` puts its audits first. One that has `ended` runs only what it owes."""
        self.record.knobs = list(dict.fromkeys([*self.record.knobs, *self.executor.target.space.knobs]))
        # Each run and each stream starts its sweeps at another place.
        settings, start = self.settings, self.record.last_run - 1 + self.settings.stream
        seeds = self.guidance.next_seeds(time_is_up=ended)
        if self.audits and (closing or ended or self.shares.may_audit(self.cases)):
            return self.audits.start(self._batch("audit", "oclgrind", start, math.inf))
        search = self._due()
        if seeds and (search == "plain" or seeds is not self.guidance.handed):
            return seeds.fill(self._batch("seeds", "plain", 0, seconds))
        if not self.batches:
            self._turn = 7 * start * BATCH_CASES
        if search != "plain":
            return self._side_batch(search, seconds)
        most = max(settings.cases - self.cases, 10) if settings.cases else sys.maxsize
        batch = self._batch(search, search, self._turn, seconds, cases=min(BATCH_CASES, most), most=most)
        self.batches, self._turn = self.batches + 1, self._turn + batch.cases
        return batch

    def _batch(self, purpose: str, search: Search, turn: int, seconds: float, **more: Any) -> Batch:
        # Each purpose numbers its batches apart, so that the plain cases do not depend on when others ran.
        seed, feedback = (
            self._seed(purpose, self._ordered[purpose]),
            self._feedbacks.setdefault(search, Feedback()),
        )
        self._ordered[purpose] += 1
        probes: dict[Search, Probes] = {"plain": self.guidance.probes, "steering": "all"}
        return Batch(
            seed,
            turn,
            Feedback() if purpose == "audit" else feedback.copy(),
            self.known(),
            self.executor.timeout,
            seconds,
            mode="plain" if search == "steering" else search,
            quick=self.settings.quick,
            probes=probes.get(search, "none"),
            steering=search == "steering",
            hasty=self.hasty and search == "plain",
            lifting=self.lifting.on,
            held=self.lifting.held,
            **more,
        )

    def _side_batch(self, search: Search, seconds: float) -> Batch:
        _, cases, longest = SIDE_SEARCHES[search]
        batch = self._batch(search, search, self._turn, min(seconds, longest), cases=cases)
        if search == "specialised" and self._ordered[search] % 2:
            # Fresh cases would seldom take the user's own build down a narrow path.
            corpus = self._feedbacks["plain"].corpus
            rare = [e.richest or e.trial for feature, e in corpus.branches() if corpus.fullness(feature) < 2]
            chosen = Random(batch.seed).sample(rare, min(len(rare), cases))
            return dataclasses.replace(batch, seeds=[Seed(trial) for trial in chosen])
        return batch

    def known(self) -> list[Known]:
        """The open findings, but for those that were seen to pass on this device."""
        label = self.info.label if self.info else ""
        findings = [f for f in self.record.findings.values() if f.id not in self.unjudged]
        return [f.known for f in findings if f.status != "fixed" and f.devices.get(label) != "passes"]

    def _learn(self, batch: Batch, result: BatchResult, seconds: float) -> None:
        search = search_of(batch)
        if not self.audits.finish(batch, result, seconds, self.record):
            self._feedbacks[search].merge(batch.feedback, result.feedback)
        self.shares.spend(search, seconds)
        if search != "plain":
            result.tally.not_judged.clear()
            result.missed.clear()
            if result.caught and batch.mode == "oclgrind":
                self.record.note(
                    "On Oclgrind, the launcher caught a build error, so a kernel was not checked there."
                )
            result.caught = ""
        if batch.steering:
            self._hand_over(result)
        new = self.record.add(result)
        self.cases += 0 if self.guidance.settle(batch, result) else result.tally.cases
        self.charged += seconds / (1 + (NOVELTY_WEIGHT - 1) * self._novelty)
        if batch.mode == "plain" and not self.unchecked and not self.shares.has_ended("oclgrind"):
            builds = self._feedbacks["plain"].builds.to_audit(self.executor.target.space)
            # A library's kernels cannot be told apart, so they make one path.
            library = [Build({}, (), (), ())] * (result.feedback.launched and not builds)
            self.audits.add([*builds, *library], self.corpora)
        if search == "plain" and not batch.seeds:
            if self._turn == batch.turn + batch.cases:
                # A batch that ended early leaves its turns to the next, so that the sweeps skip no size.
                self._turn = batch.turn + result.steps
            new += len(result.feedback.corpus.entries) - len(batch.feedback.corpus.entries)
            self._novelty = 1.0 if new else self._novelty * 0.7
            hopeless = result.untestable and result.untestable >= result.missed.keys()
            self._empty = 0 if result.tally.cases or result.failure else self._empty + (4 if hopeless else 1)
            self.done |= self._empty >= MOST_EMPTY_BATCHES

    def _hand_over(self, result: BatchResult) -> None:
        """Only the job's own device judges, so a steering batch leaves nothing but its coverage and its cases."""
        self.guidance.handed.add(Seed(trial) for trial in (*result.handed, result.failure) if trial)
        self._steering_losses += bool(result.failure or not result.tally.cases)
        if self._steering_losses == MOST_STEERING_LOSSES:
            self._give_up("steering", "the target fails or cannot run on the CPU device")
        result.tally, result.failure, result.untestable = Tally(), None, set()

    def _give_up(self, search: Search, why: str) -> None:
        self.shares.end(search)
        lead = "Steering stopped" if search == "steering" else f"The {search} checks did not run"
        self.record.note(f"{lead}: {why}")
        if search == "steering" and not self._feedbacks[search].corpus.cases:
            self.record.coverage.method = "the launcher alone: the target did not run on the CPU device"
        if search == "oclgrind":
            self.audits.cancel()
            self.record.unchecked = why.split("\n")[0].rstrip(":.")

    def conclude(self) -> None:
        """Say what the run left undone."""
        record, waiting = self.record, len(self.guidance.stored)
        if waiting and not (record.failing or record.pending or record.error or self.done):
            record.note(f"Time ran out before {waiting:,} of the corpus's cases had run.")
        if self.lifting.on and self.info and self.info.kind != "simulator" and "plain" in self._feedbacks:
            record.constants = sorted({*record.constants, *self._feedbacks["plain"].builds.varying()})
        if self.audits.too_large:
            record.note("Oclgrind did not check the paths that only large cases take.")
        if self.guidance.opened and record.cases_in_last_run and not record.tally.builds:
            record.coverage.method = "the launcher alone: it builds no kernel with device.build"
        elif record.cases_in_last_run and self._missed_kernels():
            record.coverage.method = NO_KERNEL

    def _missed_kernels(self) -> bool:
        """Whether kernels could have had probes, and no case ran on one that had."""
        steered = self.guidance.steerer is not None and not self.shares.has_ended("steering")
        paths = (source.path for source in self.record.coverage.sources.values())
        return (self.guidance.probes == "all" or steered) and all(path.endswith(".py") for path in paths)

    def distrust(self, mode: Mode) -> None:
        """Go on with the user's own build."""
        self.executor = dataclasses.replace(self.executor, untuned=self.executor.untuned | {mode})

    def lift_less(self, culprits: Sequence[str], seen: str) -> None:
        """The builds get other keys, so what was learnt of them no longer holds."""
        self.lifting.hold(culprits, seen)
        for search in ("plain", "steering"):
            if feedback := self._feedbacks.get(search):
                feedback.builds = Builds()

    def raise_alignment(self) -> int:
        """First to a float4's, and then to all that OpenCL promises."""
        align = 16 if self._feedbacks.setdefault("plain", Feedback()).align < 16 else FULL_ALIGNMENT
        for mode in ("plain", "specialised"):
            self._feedbacks.setdefault(mode, Feedback()).align = align
        return align

    def limit_work(self, mode: Mode, too_much: int) -> None:
        """Guided steps go up to four times beyond the limit, and must stay short of that work too."""
        feedback = self._feedbacks.setdefault(mode, Feedback())
        feedback.reach_limit = max(min(feedback.reach_limit, too_much // 8), LEAST_REACH)
        feedback.reach = min(feedback.reach, feedback.reach_limit)


def open_device(executor: Executor, guided: bool) -> tuple[DeviceInfo, list[str], bool, DeviceInfo | None]:
    """The device, remarks on how it was chosen, whether Oclgrind is there to check on, and a CPU to steer a GPU."""
    remarks: list[str] = []
    executor.ref.load()  # a file that pytest would skip says so here
    info = devices.choose(executor.device, remarks.append)
    steerer = devices.steerer() if guided and info.kind == "gpu" else None
    return info, remarks, any(each.kind == "simulator" for each in devices.listed()), steerer
