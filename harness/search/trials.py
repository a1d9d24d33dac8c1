"""Runs the cases of one batch, inside the worker, and keeps count of all that they show."""

import math
import time
from collections import Counter
from random import Random

from ..model.trial import FULL_ALIGNMENT, Conditions, Outcome, Trial
from ..oracles import Case
from ..oracles.case import WORK_PER_ELEMENT, work_of
from ..oracles.fields import Fields
from ..runtime.runner import Runner
from ..strategies import UsageError
from ..strategies.lengths import chance, one_of
from ..strategies.rows import ROW_STYLES
from ..targets.target import Target
from . import arms
from .batch import FAILS_AS_KNOWN, SMALL_WORK, STOPPED_BY_KNOWN, Batch, BatchResult
from .comparisons import feature_of, side_of
from .corpus import COSTLY_WORK, KERNEL, Entry, cost_of
from .novelty import news
from .points import Point
from .stock import Stock
from .tally import fingerprint

# One trial in this many runs twice, which exposes state and nondeterminism.
REPEAT_EVERY = 50
# Of the trials whose poison is a huge number, one in this many has it negative.
NEGATIVE_EVERY = 3
# A repeated configuration earns this much credit, so that a kernel with every shape compiled in moves on.
REPEAT_CREDIT = 25
# A batch hands back its results after this many seconds in the target, however few cases it has run.
SLICE_SECONDS = 2.0
# Builds end a batch by their number, not by their time, so that a seeded run repeats whatever is cached.
BUILDS_A_BATCH = 6
# A build costs about as much as this many runs of the smallest case.
BUILD_COST = 250
# A hasty batch suspects a hang after this long, and the time that a slow device would need for the case's work.
HASTY_SECONDS, SLOWEST_WORK_A_SECOND = 1.0, 1 << 23
# Probes may hide a fault, and they make builds dearer. So the search begins without, until it has so many cases or builds.
FIRST_CASES, FIRST_BUILDS = 150, 6
# Integers are judged exactly at any depth, so they come most often.
STYLE_WEIGHTS = {"integers": 6, "uniform": 4, "positive": 2, "negative": 2, "tiny": 2} | dict.fromkeys(
    ROW_STYLES, 2
)


class Found(Exception):
    pass


class Trials:
    """`spent` is the cost of all runs so far, and `costly` that of the large ones."""

    def __init__(self, runner: Runner, target: Target, batch: Batch, rng: Random):
        self._runner, self._target, self._batch, self._rng = runner, target, batch, rng
        self._space, self._feedback, self._builds = target.space, batch.feedback, batch.feedback.builds
        self.journal, self.result = runner.driver.journal, BatchResult(batch.feedback)
        self._styles = [style for style in target.styles for _ in range(STYLE_WEIGHTS.get(style, 1))]
        self._floors = {name: self._space.domains[name].floor for name in self._space.free}
        self.judged: list[Case] = []
        self._idle: Trial | None = None
        self.spent = self.costly = self._busy = 0.0
        self.new_builds = 0
        self._deadline = time.monotonic() + batch.seconds
        # A simulator's time is better spent on many small cases.
        self._time_limit = min(batch.timeout, 0.4 if runner.driver.info.kind == "simulator" else 4.0)
        self._hasty = batch.hasty and runner.driver.info.kind != "simulator"
        # After a failed launch on a GPU, every later call in that context fails.
        self._deadly = {"crash", "hang", *["launch-error"] * (runner.driver.info.kind == "gpu")}
        self.stock = Stock(self._builds, self._space, self._neighbour, probed=batch.probes == "all")

    @property
    def overdue(self) -> bool:
        return self.result.bloated or time.monotonic() > self._deadline

    @property
    def late(self) -> bool:
        return self._busy > SLICE_SECONDS or self.overdue

    @property
    def full(self) -> bool:
        # Learning what chooses the first build can use up a short run's cases before any has had probes.
        unprobed = self._batch.probes == "all" and self.stock.keys[False] and not self.stock.keys[True]
        enough = self.result.tally.cases >= self._batch.most and not unprobed
        return enough or self.late or self.new_builds >= BUILDS_A_BATCH

    @property
    def beginning(self) -> bool:
        cases = min(FIRST_CASES, self._batch.most // 4)
        return self._feedback.corpus.cases < cases and len(self._builds.table) < FIRST_BUILDS

    def opens(self, point: Point) -> bool:
        """Whether a case that lacks its build leads into new code, and so may have it on credit."""
        return self._builds.lends and any(map(self._feedback.corpus.is_major, point.first))

    def recipe(self, fields: Fields) -> Trial:
        rng = self._rng
        trial = Trial(
            fields,
            values=one_of(rng, self._styles),
            seed=rng.randrange(1000),
            spacing=rng.randrange(1000) if chance(rng, 75) else 0,
            edge="end" if chance(rng, 60) else "start",
            align=self._feedback.align,
            mode=self._batch.mode,
            choices=self._space.choices(fields),
            probes=self._batch.probes,
            lifting=self._batch.lifting,
            held=self._batch.held,
        )
        negative = trial.edge == "start" and trial.seed % NEGATIVE_EVERY == 0
        return trial.but(negative=True) if negative else trial

    def like(self, trial: Trial, fields: Fields) -> Trial:
        """The fields with the trial's values, as this batch runs them."""
        batch = self._batch
        ours = {"mode": batch.mode, "probes": batch.probes, "lifting": batch.lifting, "held": batch.held}
        return trial.but(case=fields, choices=self._space.choices(fields), align=self._feedback.align, **ours)

    def run(
        self,
        trial: Trial,
        case: Case | None = None,
        *,
        may_build: bool,
        learn: bool = True,
        dry: bool = False,
    ) -> Point:
        """Raises Found at a failure that no known finding explains.

        `learn` adds a new build to the table. A `dry` run ends where the launcher first asks for a program.
        """
        batch, case = self._batch, case or self._space.case_type(**trial.case)
        work = work_of(case)
        if deadly := [k for k in batch.known if k.kinds & self._deadly and k.covers(trial, case)]:
            # Only a small case can be told from a hang without a long wait.
            if batch.mode == "plain" and (work <= SMALL_WORK or all("hang" not in k.kinds for k in deadly)):
                self.result.risky.append(trial.but(align=FULL_ALIGNMENT))
            self.result.excuse(STOPPED_BY_KNOWN)
            self.spent += 1
            return Point(trial, work, Outcome("unsupported"))
        allowed = frozenset() if dry else self.stock.keys[trial.probes == "all"]
        limit = HASTY_SECONDS + work / SLOWEST_WORK_A_SECOND if self._hasty else math.inf
        conditions = Conditions(
            batch.timeout,
            "any" if may_build else allowed,
            traced=trial.probes != "none",
            kernel_timeout=limit,
        )
        point = self._run(case, work, trial, conditions)
        outcome = point.outcome
        if outcome.status == "judged" and (not self._rng.randrange(REPEAT_EVERY) or self._compiled(outcome)):
            # With the same values, a stale buffer would hold the right answer.
            second = self._run(case, work, trial.but(seed=trial.seed + 1), conditions, again=True).outcome
            if self._compiled(outcome):
                knobs = {name: trial.case[name] for name in self._space.knobs}
                self._feedback.compiled(knobs, outcome.seconds, second.seconds)
        if outcome.lifted and outcome.status == "judged" and not (outcome.symptoms or batch.steering):
            self._feedback.sampling.consider(point, self._space, self._feedback.corpus)
        if point.unbuilt_lifted and trial.probes == batch.probes and not dry:
            self.stock.pairs.offer(trial, work, outcome.variants[-1])
        if outcome.builds and not point.deferred:
            self._note_build(point, learn=learn)
        return point

    def on_true_build(self, trial: Trial) -> Outcome:
        """Run a lifted case again with its constants, at both edges."""
        case, conditions = self._space.case_type(**trial.case), Conditions(self._batch.timeout)
        self.new_builds, self.spent = self.new_builds + 1, self.spent + BUILD_COST
        outcome = self._run(case, work := work_of(case), trial := trial.unaltered, conditions).outcome
        if outcome.status == "judged" and not outcome.symptoms and work <= COSTLY_WORK:
            other = self.recipe(trial.case).unaltered.but(edge="start" if trial.edge == "end" else "end")
            outcome = self._run(case, work, other, conditions, again=True).outcome
        return outcome

    def finish(self) -> None:
        """A launcher that skips some cases leaves them unwritten. One that never launches is no test at all."""
        if self._idle and not self._feedback.launched:
            raise UsageError(f"The target {self._target.name!r} never launched a kernel or used the queue.")
        if self._idle:
            self.journal.note((self._target.name, self._idle))
            self.result.failure, self.result.kinds = self._idle, ["unwritten-output"]

    def sum_up(self) -> BatchResult:
        tally = self.result.tally
        totals: Counter[str] = Counter()
        for case in self.judged:
            for name, holds in case.classes().items():
                totals[name] += holds
        tally.classes = totals
        for name in self._space.rules if self.judged else ():
            tally.see(name, [getattr(case, name) for case in self.judged])
            if any(self._space.applies(case, name) for case in self.judged):
                tally.applied.add(name)
        return self.result

    def _compiled(self, outcome: Outcome) -> bool:
        """Whether a library may have compiled inside the call. Only a second run then shows its speed."""
        return not outcome.kernels and outcome.seconds > self._time_limit / 64

    def _run(self, case: Case, work: int, trial: Trial, conditions: Conditions, again: bool = False) -> Point:
        result, tally = self.result, self.result.tally

        def launch(trial: Trial) -> Outcome:
            self.journal.note((self._target.name, trial))
            outcome = self._runner.run(self._target, trial, conditions, case)
            if outcome.status == "deferred":
                self.journal.retract()
            self._busy += outcome.seconds
            placing = outcome.status == "deferred" and cost_of(WORK_PER_ELEMENT * case.elements()) / 2
            self.spent += (cost := placing or cost_of(work))
            self.costly += cost * (cost > cost_of(COSTLY_WORK))
            result.bloated |= outcome.bloated
            result.caught = result.caught or outcome.caught
            return outcome

        point = Point(trial, work, outcome := launch(trial))
        self._note_trace(point)
        if outcome.status in ("unsupported", "unjudged"):
            result.excuse(outcome.reason)
            result.untestable.update([outcome.reason] * outcome.untestable)
        if outcome.status in ("judged", "unjudged") and outcome.launched:
            self._feedback.launched = True
            if again or not self._compiled(outcome):
                self._feedback.timed(case.work(), outcome.seconds, self._time_limit)
        if outcome.status == "judged" and trial.mode == "oclgrind":
            tally.checked_on_oclgrind += outcome.launched
        elif outcome.status == "judged" and outcome.launched:
            self._count(case, trial, outcome)
        if not outcome.symptoms or self._batch.steering:
            return point
        if kinds := news(self._target, trial, case, outcome, self._batch.known, launch):
            if outcome.launched:
                result.failure, result.kinds, result.text = trial, kinds, outcome.symptoms[0].text
                raise Found
            self._idle = self._idle or trial
        elif outcome.status == "failed":
            result.excuse(STOPPED_BY_KNOWN)
        else:
            tally.known_failures += 1
            result.missed[FAILS_AS_KNOWN] += outcome.runs * outcome.launched
        return point

    def _count(self, case: Case, trial: Trial, outcome: Outcome) -> None:
        tally, mark = self.result.tally, fingerprint(trial.case.values())
        tally.cases += outcome.runs
        self.result.unspecified += outcome.runs * outcome.unspecified
        self.result.caveats |= outcome.caveats
        tally.lifted_cases += outcome.runs * bool(outcome.lifted)
        self.journal.judged = tally.cases, tally.lifted_cases
        self._builds.credit += REPEAT_CREDIT * (mark in tally.hashes)
        tally.hashes.add(mark)
        tally.styles[trial.values] += 1
        tally.kernels.update(outcome.kernels)
        tally.builds.update(outcome.builds)
        if not outcome.symptoms:
            tally.closeness = max(tally.closeness, outcome.closeness)
        self.judged.append(case)

    def _note_trace(self, point: Point) -> None:
        trial, outcome, result, corpus = point.trial, point.outcome, self.result, self._feedback.corpus
        if (trace := outcome.trace) is None:
            return
        for digest in sorted(trace.sources.keys() - corpus.mapped):
            corpus.read(trace.sources[digest])
            result.sources[digest] = trace.sources[digest]
        result.gaps |= trace.gaps
        if outcome.status not in ("deferred", "unjudged") and not outcome.untestable:
            result.hits.update(trace.reached)
        point.comparisons = trace.comparisons
        point.features = {feature_of(site, side_of(each)) for site, each in trace.comparisons.items()}
        point.features.update(trace.reached, (KERNEL + name for name in outcome.kernels))
        new = Entry(trial, point.work, outcome.status == "judged")
        if new.judged:
            new.richest, new.raised = trial, sum(trial.case[n] != v for n, v in self._floors.items())
        point.first = corpus.learn(point.features, point.comparisons, new, deferred=point.deferred)
        if self._batch.steering and new.judged and (outcome.symptoms or self._is_rare(trace.reached)):
            result.handed.append(trial)

    def _is_rare(self, features: set[str]) -> bool:
        return min(map(self._feedback.corpus.fullness, features), default=1) < 1

    def _note_build(self, point: Point, *, learn: bool) -> None:
        keys, probed = self.stock.keys, point.trial.probes == "all"
        if not keys[probed].issuperset(point.outcome.builds):
            self._builds.credit -= self._builds.cost
            self.new_builds, self.spent = self.new_builds + 1, self.spent + BUILD_COST
            keys[probed] |= frozenset(point.outcome.builds)
            if point.features:
                own = arms.marks(self._space, point.fields, point.comparisons)
                arms.note_build(self._feedback.corpus, point.features, own)
        self.stock.note(point, learn=learn)

    def _neighbour(self, point: Point, fields: Fields) -> Outcome | None:
        if self.late:
            return None
        return self.run(
            self.recipe(fields).but(probes=point.trial.probes), may_build=False, learn=False
        ).outcome
