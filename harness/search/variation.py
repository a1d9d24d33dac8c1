"""Walks that stay on a rare path and vary the rest: remainders, pads, batch, options, sizes and values."""

import math
from contextlib import suppress
from random import Random

from ..oracles.case import work_of
from ..oracles.fields import Fields
from ..runtime.run import ORACLE_TIMEOUT
from ..strategies.aiming import LEAN_WORK
from ..strategies.lengths import chance, one_of
from ..targets.target import Target
from . import arms
from .batch import Batch
from .comparisons import is_comparison
from .corpus import EXAMPLE, UNIT_WORK, Entry, cost_of
from .mutator import Mutator
from .neighbours import BEYOND_REACH, Exhausted, Neighbours, moved
from .points import Point
from .solver import Solver
from .trials import Trials

# The steps of a walk from a cheap case.
STEPS = 10
# The most work of a step, unless its entry needs more. A few are large.
WORK = (*[1 << 21] * 20, *[1 << 23] * 8, *[1 << 25] * 3, 1 << 27)
# The budget for getting back on the path, in runs of the smallest case.
MENDING = 20
# Of the cheap fresh cases, this share is followed by a sibling, and as many by a case with a source's numbers.
FOLLOWED_PERCENT = 3
# Of the steps in code that is seldom run, this share goes to an extreme.
EXTREME_PERCENT = 10


class Variation:
    def __init__(self, trials: Trials, target: Target, batch: Batch, rng: Random):
        self._trials, self._target, self._space, self._rng = trials, target, target.space, rng
        self._feedback, self._corpus = batch.feedback, batch.feedback.corpus
        self._probed = batch.probes == "all"
        self._mutator = Mutator(target.space, rng)
        self._draws = target.sampler.draws(batch.seed + 1, 1, lambda: batch.feedback.reach, quick=True)

    def follow(self, fresh: Point) -> None:
        """These steps need no rare path: state may be kept, and a buffer may overflow, on any."""
        if fresh.work <= 4 * UNIT_WORK and (kind := self._rng.randrange(100) // FOLLOWED_PERCENT) < 2:
            changes = (
                self._mutator.numbered(self._corpus.numbers) if kind else self._mutator.resized(fresh.fields)
            )
            self._run(fresh.fields, changes, one_of(self._rng, WORK))

    def walk(self, feature: str, entry: Entry) -> None:
        """If every step lacks its build, the most novel one gets it."""
        rng, builds, example = self._rng, self._feedback.builds, feature.startswith(EXAMPLE)
        start = entry.richest if entry.richest and chance(rng, 30) else entry.trial
        self._space.recall(start.choices)
        fields, work, last, ran = start.case, work_of(self._space.case_type(**start.case)), None, False
        pins = dict(entry.pins or {})
        if is_comparison(feature) and not entry.judged:
            # Any change may hide a fault that lies on a threshold.
            exact = self._trials.like(entry.trial, entry.trial.case)
            self._trials.run(exact, may_build=builds.lends and self._corpus.is_major(feature))
            if entry.judged:
                return
        scarce, major = builds.compiles_most_of(self._space), self._corpus.is_major(feature)
        steps = max(round(STEPS * (1 + scarce) / math.sqrt(cost_of(entry.work))), 2)
        unbuilt: list[Point] = []
        if scarce and major:
            # Steps cost little beside a build, so each that strays is mended, and that needs a case to go by.
            last = self._trials.run(self._trials.like(start, fields), may_build=False, dry=True)
        for step in range(steps):
            most = max(one_of(rng, WORK), entry.work * one_of(rng, (2, 2, 4)))
            if step % STEPS == 0 and not example and chance(rng, 60):
                changes = self._redrawn(fields, pins, most)
            elif (step == steps - 1 or step == STEPS - 1) and not example and chance(rng, 70):
                changes = self._mutator.enriched(fields, pins)
            elif major and not example and chance(rng, EXTREME_PERCENT):
                changes = self._extreme(fields, pins, most := max(most, LEAN_WORK))
            elif scarce and chance(rng, 35) and (usual := arms.unvaried(self._space, entry, fields)):
                changes = self._mutator.shaken(fields, usual, pins)
            else:
                changes = self._changes(fields, pins, work, most, example=example)
            point = self._run(fields, changes, most, feature)
            strayed = point and not self._stays(point, feature) and point.work <= 8 * UNIT_WORK
            if point and last and strayed and (scarce or chance(rng, 40)):
                point = self._mended(last, point, changes, feature)
            if point and self._stays(point, feature):
                ran |= not point.deferred
                unbuilt += [point] * point.deferred
                if point.work <= max(8 * UNIT_WORK, 2 * entry.work):
                    sizes = [name for name in changes if name in self._space.roles.sizes]
                    if any(point.fields[name] < fields[name] for name in sizes if name in pins):
                        # Another field may have made up for it.
                        pins |= {name: True for name in sizes if point.fields[name] > fields[name]}
                    fields, work, last = point.fields, point.work, point
            if point:
                self._attend(feature, point)
            if self._trials.late:
                return
        # A foreseen term that opens no code is only a step on the way.
        worthy = major or not feature.lstrip("~<=>≠").startswith("?")
        needy = (major and scarce) or (worthy and not ran and not entry.judged)
        # Where the path fixes every field, no step has stayed on it.
        if (unbuilt or not entry.judged) and (needy or builds.affordable):
            credit, trial = builds.credit, self._trials.like(entry.trial, entry.trial.case)
            trial = max(unbuilt, key=lambda each: self._worth(entry, each)).trial if unbuilt else trial
            self._attend(feature, self._trials.run(trial, may_build=True))
            # The guided steps' own budget has paid for it.
            builds.credit = credit if needy else builds.credit

    def _worth(self, entry: Entry, point: Point) -> float:
        own = arms.marks(self._space, point.fields, point.comparisons)
        return arms.novelty(entry, own) - cost_of(point.work) / 16

    def _attend(self, feature: str, point: Point) -> None:
        """A costly case counts for more. One that left the path counts a little, or a slippery path takes all."""
        if not point.deferred:
            counted = feature in point.features or not (feature.startswith(EXAMPLE) or chance(self._rng, 25))
            self._corpus.attention[feature] += round(cost_of(point.work) ** 0.7) - counted

    def _stays(self, point: Point, feature: str) -> bool:
        return self._corpus.reaches(feature, point.features, point.deferred)

    def _changes(
        self, fields: Fields, pins: dict[str, bool], work: int, most: int, *, example: bool
    ) -> Fields:
        rng, mutator, kind = self._rng, self._mutator, self._rng.randrange(100)
        if kind < 10 and example:
            return dict(fields)  # with other values
        if kind < 40 and not example:
            return self._redrawn(fields, pins, most)
        if 40 <= kind < 52:
            return mutator.resized(fields)
        if 52 <= kind < 64 and most > 8 * work:
            return mutator.grown(fields, pins, most / work * rng.uniform(0.1, 0.7))
        return mutator.mutated(fields, pins, self._corpus.numbers)

    def _held(self, fields: Fields, pins: dict[str, bool]) -> Fields:
        """The pinned fields, and mostly those of a build that suits them."""
        rng, held = self._rng, {name: fields[name] for name in pins}
        builds = self._feedback.builds
        probed = builds.in_form(self._probed)
        if probed and not builds.compiles_most_of(self._space) and chance(rng, 85):
            # Most mixes of knobs and options have no build.
            fitting = [b.pins for b in probed if all(held.get(n, v) == v for n, v in b.pins.items())]
            held |= one_of(rng, fitting) if fitting else {n: fields[n] for n in self._trials.stock.pin_names}
        self._trials.journal.enter("choosing a case", ORACLE_TIMEOUT)
        return held

    def _extreme(self, fields: Fields, pins: dict[str, bool], most: int) -> Fields:
        """The top of a range, or a product just past a limit. Pinned lengths that move keep their divisors."""
        loose = [name for name, moves in pins.items() if moves]
        most = min(most, self._feedback.reach)
        return self._target.sampler.extreme(self._rng, self._held(fields, pins), loose, most)

    def _redrawn(self, fields: Fields, pins: dict[str, bool], most: int) -> Fields:
        """Fresh values for all of the fields that are not pinned, or for some."""
        rng, held = self._rng, self._held(fields, pins)
        case = self._target.sampler.case(rng, next(self._draws), 0, min(most, self._feedback.reach), held)
        percent = one_of(rng, (100, 100, 50))
        names = [n for n in self._space.free if n not in pins and (n in held or chance(rng, percent))]
        return {name: getattr(case, name) for name in names} if case else {}

    def _mended(self, before: Point, after: Point, changes: Fields, feature: str) -> Point | None:
        neighbours = Neighbours(self._trials, self._space, self._feedback, after.trial, MENDING)
        solver = Solver(self._space, self._corpus, neighbours, self._rng)
        with suppress(Exhausted):
            return solver.mend(before, after, changes, lambda point: self._stays(point, feature))
        return None

    def _run(self, start: Fields, changes: Fields, most: int, feature: str = "") -> Point | None:
        trials, entry = self._trials, self._corpus.entries.get(feature)
        trials.journal.enter("choosing a case", ORACLE_TIMEOUT)
        most = min(most, max(self._feedback.reach * BEYOND_REACH, entry.work if entry else 0))
        fields = moved(self._space, start, changes, most) if changes else None
        if fields is None or (fields == start and not feature.startswith(EXAMPLE)):
            return None
        # A branch may depend on the values.
        trial = trials.like(entry.trial, fields) if entry and chance(self._rng, 20) else trials.recipe(fields)
        return trials.run(trial, may_build=False)
