"""Runs one target's trials on one device, whatever happens to the worker."""

import dataclasses
import re
import shutil
import tempfile
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import get_args

from ..errors import CANNOT_CHECK
from ..model.info import DeviceInfo
from ..model.trial import FATAL_KINDS, FULL_ALIGNMENT, Conditions, Mode, Outcome, Symptom, Trial
from ..search.batch import STOPPED_BY_KNOWN, Batch, BatchResult
from ..search.novelty import news
from ..strategies import UsageError
from ..targets.loading import TargetRef
from ..targets.target import Target
from . import devices
from .worker import Lost, Worker

DEFAULT_TIMEOUT = 10.0
# A hang is looked for again under a limit that a small case never needs. A library may compile in any call.
SHORT_LIMIT, SHORT_LIBRARY_LIMIT = 0.25, 2.0
# What a library's first call may take when the worker is replaced again and again.
WARM_UP = 20.0
RISK_SECONDS = 1.0
# Workers that one thread keeps alive. Each holds one driver and one file of targets.
MOST_WORKERS = 4
# A driver builds in the temporary folder. With less room there, its failure says nothing about the kernel.
LEAST_FREE_BYTES = 4 << 20

_thread = threading.local()


@dataclass(frozen=True)
class Executor:
    """Plain data, so that it can be sent to another machine. `device` is text that a device's label contains.

    Trials in the `untuned` modes run on the user's own build, with none of the settings that speed up the search.
    """

    ref: TargetRef
    device: str | None = None
    timeout: float = DEFAULT_TIMEOUT
    untuned: frozenset[Mode] = frozenset({"specialised"})

    @property
    def target(self) -> Target:
        return self.ref.load()

    @cached_property
    def info(self) -> DeviceInfo:
        return devices.choose(self.device)

    @property
    def faithful(self) -> "Executor":
        return dataclasses.replace(self, untuned=frozenset(get_args(Mode)))

    def is_tuned(self, mode: Mode) -> bool:
        """Whether a setting of ours can change what a trial gives. None concerns a GPU."""
        return mode not in self.untuned and (mode == "oclgrind" or self.info.kind != "gpu")

    def __getstate__(self) -> dict[str, object]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def worker(self, mode: Mode = "plain") -> Worker:
        info = devices.checker() if mode == "oclgrind" else self.info
        if info is None:
            raise UsageError("This case shows its fault on Oclgrind. Install kerneldiff's `cpu` extra.")
        faithful = mode in self.untuned
        workers: dict[object, Worker] = vars(_thread).setdefault("workers", {})
        key = (info, faithful, self.ref.process, tuple(self.target.env.items()))
        env = devices.driver_env(info.library, faithful=faithful)
        opening = (info, faithful, self.ref)
        compiler = devices.compilers.get(info.label)
        workers[key] = workers.pop(key) if key in workers else Worker(self.target.env, env, opening, compiler)
        if len(workers) > MOST_WORKERS:
            workers.pop(next(iter(workers))).close()
        return workers[key]

    def search(self, batch: Batch) -> BatchResult:
        worker = self.worker(batch.mode)
        try:
            result: BatchResult = worker.call("search", self.ref, batch)
        except Lost as lost:
            if not lost.history:
                raise UsageError(f"The worker was lost before its first case. {lost}") from None
            result, history = (
                BatchResult(batch.feedback, lost.history[-1][1], [lost.symptom.kind]),
                lost.history,
            )
            result.text = lost.symptom.text
            result.tally.cases, result.tally.lifted_cases = lost.judged
        else:
            history = worker.journal.entries() if result.failure else []
        result.history = [trial for name, trial in history[:-1] if name == self.ref.name]
        if result.worn:
            worker.close()
        elif "launch-error" in result.kinds:
            worker.stop()
        if result.failure is None:
            self._risk(batch, result)
        return result

    def _risk(self, batch: Batch, result: BatchResult) -> None:
        """Run the trials on which a known finding may cost the worker, until one does."""
        deadline = time.monotonic() + min(batch.seconds, RISK_SECONDS)
        for trial in result.risky:
            case, library = self.target.operator.case_type(**trial.case), not batch.feedback.builds.table
            hangs = any("hang" in known.kinds and known.covers(trial, case) for known in batch.known)
            limit = (
                min(self.timeout, SHORT_LIBRARY_LIMIT if library else SHORT_LIMIT) if hangs else self.timeout
            )
            outcome = self.run(trial, Conditions(limit, "any", warm_up=WARM_UP))
            if kinds := news(self.target, trial, case, outcome, batch.known, self.run):
                result.failure, result.kinds, result.text = trial, kinds, outcome.symptoms[0].text
            if outcome.status == "judged" and not outcome.symptoms:
                result.tally.cases += outcome.runs
                result.tally.lifted_cases += outcome.runs * bool(outcome.lifted)
                result.excuse(STOPPED_BY_KNOWN, -1)
            if kinds or outcome.status == "failed" or time.monotonic() > deadline:
                return

    def run(self, trial: Trial, conditions: Conditions | None = None) -> Outcome:
        worker, conditions = self.worker(trial.mode), conditions or Conditions(self.timeout)
        try:
            outcome: Outcome = worker.call("run", self.ref, trial, conditions)
        except Lost as lost:
            if trial.mode == "oclgrind":
                return Outcome("unsupported", reason=f"{CANNOT_CHECK}: {lost.symptom.kind}")
            # The first line names the cause and the activity. Its numbers are time limits.
            mark = re.sub(r" within .*", "", lost.symptom.text.split("\n")[0])
            return Outcome("failed", [dataclasses.replace(lost.symptom, marks=(mark,))])
        if (
            conditions.detail
            and outcome.symptoms
            and "build-error" not in outcome.kinds
            and (text := worker.output())
        ):
            outcome.notes.append(f"The worker printed:\n{text}")
        # After a fault on a GPU, every later call in that context fails.
        if "launch-error" in outcome.kinds or outcome.bloated:
            worker.stop()
        return outcome

    def placements(self, trial: Trial) -> list[Trial]:
        """The trial at each edge, its own first. Only the last may be misaligned."""
        if trial.mode == "oclgrind":
            return [trial]
        edges = (trial.edge, "start" if trial.edge == "end" else "end")
        aligned = [trial.but(edge=edge, align=FULL_ALIGNMENT) for edge in edges]
        flush = trial.but(edge="end", align=trial.align if trial.misaligned else 1)
        return [*aligned, flush] if self.info.guard_pages and self.target.tensors != "numpy" else aligned

    def observe(self, trial: Trial, conditions: Conditions | None = None) -> Outcome:
        """Run once. A correct kernel may rely on alignment, so a misaligned run counts only for its guard hits."""
        outcome = self.run(trial, conditions)
        if trial.misaligned and self.info.guard_pages:
            outcome.symptoms = [symptom for symptom in outcome.symptoms if symptom.at_guard]
        return outcome

    def examine(
        self, trial: Trial, before: Sequence[Trial] = (), repeats: int = 1, timeout: float = 0
    ) -> Outcome:
        """In a fresh worker, run `before`, then the trial at every placement. Gives each symptom once."""
        self.worker(trial.mode).stop()
        conditions = Conditions(timeout or self.timeout, detail=True)
        for earlier in before:
            self.run(earlier, conditions)
        for _ in range(repeats):
            outcomes: list[Outcome] = []
            for placed in self.placements(trial):
                outcomes.append(self.observe(placed, conditions))
                if FATAL_KINDS.intersection(outcomes[-1].kinds) or outcomes[0].status == "unsupported":
                    break
            if any(outcome.symptoms for outcome in outcomes):
                break
        result = next((outcome for outcome in outcomes if outcome.symptoms), outcomes[0])
        symptoms: dict[str, Symptom] = {}
        for outcome in outcomes:
            for symptom in outcome.symptoms:
                marked = "".join([symptom.kind, *symptom.marks])
                symptoms.setdefault(symptom.text if symptom.at_guard else marked, symptom)
        if (
            FATAL_KINDS.intersection(outcomes[-1].kinds)
            and shutil.disk_usage(tempfile.gettempdir()).free < LEAST_FREE_BYTES
        ):
            raise UsageError(f"The disk of {tempfile.gettempdir()} is full, so the driver cannot build.")
        # A wrong byte can equal one poison by chance, but not both.
        if "wrong-value" in symptoms and not all("unwritten-output" in o.kinds for o in outcomes[:2]):
            symptoms.pop("unwritten-output", None)
        guarded = {mark for symptom in symptoms.values() if symptom.at_guard for mark in symptom.marks}
        kept = [s for s in symptoms.values() if s.at_guard or guarded.isdisjoint(s.marks)]
        return dataclasses.replace(result, symptoms=kept, damage=[d for o in outcomes for d in o.damage])


def close_workers() -> None:
    """End the workers that this thread started."""
    for worker in vars(_thread).pop("workers", {}).values():
        worker.close()
