"""Chooses the guided steps: solve a comparison, study a rare case, walk along its path, or combine conditions."""

import math
from contextlib import suppress
from random import Random

from ..strategies.lengths import chance, one_of
from ..targets.target import Target
from . import arms, flags
from .batch import Batch
from .comparisons import feature_of, is_comparison, lack, side_of, sides
from .corpus import EXAMPLE, UNIT_WORK, Entry, Goal, cost_of
from .neighbours import BEYOND_REACH, Exhausted, Neighbours
from .points import Point
from .solver import Solver
from .study import STUDIED_WORK, STUDYING, affordable, guess_pins, study, trimmed
from .trials import Trials
from .variation import Variation

# Guided steps may cost as much as the fresh cases do, and this many times as much while some code is hardly run.
EAGERNESS, HARDLY = 2.5, 0.5
# They cannot save up more than this.
MOST_BALANCE = 2500
# The budget for one goal, in runs of the smallest case.
SOLVING = 200
# A goal that needs more work than this waits for so many times its cost, so that the cheap ones come first.
FIRST_WORK, COSTLY_WAIT = 1 << 25, 8
# Solving is due this much for each unit that the other steps cost. For a new goal, it may run this far ahead of that.
SOLVING_SHARE, MOST_LEAD = 0.5, 2500
# Conditions that at most this share of the cases meets are worth combining, up to so many at once.
COMBINED_SHARE, MOST_COMBINED = 0.15, 6
# The rarest features are looked for again after this many of them have had their turn.
RAREST = 6
# Where builds are scarce, the arm that has had the fewest goes first this often.
STARVED_PERCENT = 85
# This share of a path's steps takes it to a limit that other code tests, and more where few steps get a build.
CROSSING_PERCENT = (25, 60)
# Walks come upon thresholds below this by themselves.
LEAST_LIMIT = 32


class Guide:
    def __init__(self, trials: Trials, target: Target, batch: Batch, rng: Random):
        self._trials, self._space, self._rng = trials, target.space, rng
        self._batch, self._feedback, self._corpus = batch, batch.feedback, batch.feedback.corpus
        self._variation = Variation(trials, target, batch, rng)
        self._survey()
        # With nothing to do, it looks again once the corpus has this many cases.
        self._idle_until = 0

    def follow(self, fresh: Point, earned: float) -> None:
        """Take the steps that a fresh case has paid for."""
        trials, corpus = self._trials, self._corpus
        if trials.beginning or not self._space.free:
            return
        corpus.balance = min(corpus.balance + earned * (EAGERNESS if self._eager else 1), MOST_BALANCE)
        corpus.spend(earned)
        self._variation.follow(fresh)
        while corpus.balance > 0 and corpus.cases >= self._idle_until and not trials.full:
            spent, costly, builds, goal = trials.spent, trials.costly, trials.new_builds, self._goal()
            with suppress(Exhausted):
                self._solve(goal) if goal else self._explore()
            cost = max(trials.spent - spent, 1)
            corpus.balance -= cost
            corpus.spend(cost, trials.costly - costly)
            corpus.lead = max(corpus.lead + cost if goal else corpus.lead - cost * SOLVING_SHARE, 0)
            if trials.new_builds > builds or trials.costly > costly:
                self._survey()

    def _survey(self) -> None:
        corpus = self._corpus
        rare = list(filter(corpus.affords, corpus.rare()))
        hardly_run = any(corpus.is_major(each) and corpus.fullness(each) < HARDLY for each in rare)
        self._eager = hardly_run or any(goal.flips and not goal.tries for goal in corpus.goals.values())
        self._rarest = self._rng.sample(rare[:RAREST], len(rare[:RAREST]))
        builds = self._feedback.builds
        if builds.compiles_most_of(self._space) and (
            starved := arms.starved(corpus, len(builds.table), self._rng)
        ):
            self._eager = True
            self._rarest += starved[:1] * chance(self._rng, STARVED_PERCENT)

    def _goal(self) -> Goal | None:
        corpus, rng = self._corpus, self._rng
        if not self._rarest:
            self._survey()
        if (corpus.lead > MOST_LEAD and self._rarest) or not (goals := corpus.due()):
            return None
        # Several workers start from the same list.
        goal = goals[0] if chance(rng, 70) else one_of(rng, goals[:4])
        pressing = goal.flips and not goal.tries and chance(rng, 80)
        return goal if pressing or not (self._rarest and corpus.lead) else None

    def _explore(self) -> None:
        corpus = self._corpus
        if not self._rarest:
            self._idle_until = corpus.cases + 20
            return
        entry = corpus.entries[feature := self._rarest.pop()]
        # A feature that never gets its build must not keep the first place for ever.
        corpus.attention[feature] += chance(self._rng, 10)
        if entry.pins is None:
            guess_pins(self._space, corpus, feature, entry)
            if not is_comparison(feature):
                neighbours, point = self._start(entry, STUDYING, feature)
                if feature in point.features:
                    study(self._space, corpus, neighbours, point, feature)
        scarce, example = self._feedback.builds.compiles_most_of(self._space), feature.startswith(EXAMPLE)
        crosses = corpus.is_major(feature) and entry.judged and not (example or is_comparison(feature))
        if chance(self._rng, 8) and entry.work <= 2 * UNIT_WORK and not example:
            self._combine(entry, feature)
        elif not (crosses and chance(self._rng, CROSSING_PERCENT[scarce]) and self._cross(entry, feature)):
            self._variation.walk(feature, entry)

    def _start(self, entry: Entry, budget: int, feature: str) -> tuple[Neighbours, Point]:
        neighbours = Neighbours(self._trials, self._space, self._feedback, entry.trial, budget)
        return neighbours, neighbours.start(feature, cost_of(entry.work))

    def _solve(self, goal: Goal) -> None:
        """The goal, and then the others that the same case has, since they share its neighbours."""
        corpus, rng, again, start = self._corpus, self._rng, goal.tries, self._corpus.next_start(goal)
        corpus.postpone(goal)
        entry = corpus.entries[start]
        neighbours, point = self._start(entry, SOLVING, start)
        if start not in point.features:
            return
        if again and entry.richest and chance(rng, 60):
            # What cannot be solved from the smallest case may be from another.
            other = neighbours.at(entry.richest.case)
            point = other if start in other.features else point
        elif affordable(self._space, neighbours, point):
            point = trimmed(self._space, neighbours, point, start)
        until = self._trials.spent + MOST_LEAD
        self._pursue(goal, neighbours, point)
        for each in corpus.due() if point.work <= STUDIED_WORK else ():
            alike = each.tries <= again and each.flips >= goal.flips and not each.needs
            if (
                alike
                and ((wanted := corpus.next_start(each)) == each.start or wanted in point.features)
                and each.feature in corpus.goals
                and each.site in point.comparisons
                and self._trials.spent < until
            ):
                corpus.postpone(each)
                self._pursue(each, neighbours, point)

    def _pursue(self, goal: Goal, neighbours: Neighbours, start: Point) -> None:
        corpus, reach = self._corpus, self._feedback.reach * BEYOND_REACH
        neighbours.most_work, neighbours.refused = min(reach, max(FIRST_WORK, 2 * goal.needs)), 0
        solver, point = Solver(self._space, corpus, neighbours, self._rng), None

        def gap(other: Point) -> float:
            if goal.site in other.comparisons:
                return abs(lack(other.comparisons[goal.site], goal.side))
            return 0 if goal.feature in other.features else math.inf

        with suppress(Exhausted):
            neighbours.allow(SOLVING)
            point = solver.solve(start, goal.site, goal.side) if goal.site else None
        # An operand that is made of flags is tested for equality, or for truth.
        flagged = not goal.site or (len(sides(start.comparisons[goal.site])) == 2 and goal.tries > 1)
        with suppress(Exhausted):
            neighbours.allow(SOLVING)
            point = point or (flags.reach(solver, corpus, start, gap) if flagged else None)
        if point and point.deferred and neighbours.dry:
            self._trials.run(point.trial, may_build=False)
        elif not point and neighbours.refused:
            goal.tries -= not goal.needs
            goal.needs, wait = neighbours.refused, COSTLY_WAIT * cost_of(neighbours.refused)
            goal.due = max(corpus.clock + wait, goal.due * bool(goal.tries))

    def _combine(self, entry: Entry, feature: str) -> None:
        """Meet several rare conditions at once. Each may have been tested alone, and never with the others."""
        corpus, rng = self._corpus, self._rng
        neighbours, point = self._start(entry, SOLVING, feature)
        neighbours.most_work = min(neighbours.most_work, STUDIED_WORK)
        solver = Solver(self._space, corpus, neighbours, rng)
        frozen = {name for name, moves in (entry.pins or {}).items() if not moves}
        rare = [turn for turn in flags.turns(corpus, point, point.comparisons) if turn[0] < COMBINED_SHARE]
        for _, site, side in rng.sample(rare, min(len(rare), MOST_COMBINED)):
            if others := list(flags.turned(solver, corpus, point, site, side, frozen)):
                frozen |= {name for name, value in others[-1].fields.items() if value != point.fields[name]}
                point = others[-1]

    def _cross(self, entry: Entry, feature: str) -> bool:
        """Take a path to a threshold that it has not met, such as the last size at which an index is short."""
        corpus, rng = self._corpus, self._rng
        neighbours, point = self._start(entry, SOLVING, feature)
        neighbours.most_work = min(neighbours.most_work, max(FIRST_WORK, 4 * entry.work))
        if entry.richest and feature in (other := neighbours.at(entry.richest.case)).features:
            point = other
        limits = {
            site: max(abs(each.right), each.left * (each.left in corpus.numbers))
            for site, each in point.comparisons.items()
            if len(sides(each)) > 2 and side_of(each) != "=" and site not in entry.crossed
        }
        sites = [site for site, limit in limits.items() if limit >= LEAST_LIMIT]
        if not sites or feature not in point.features:
            return False
        site = max((one_of(rng, sites) for _ in range(3)), key=limits.__getitem__)
        entry.crossed |= {site}
        frozen = [name for name, moves in (entry.pins or {}).items() if not moves]
        solver = Solver(self._space, corpus, neighbours, rng)
        crossed = solver.solve(point, site, "=", frozen)
        if not crossed or feature not in crossed.features:
            return False
        # In a case that is only just valid, what has reached the limit may lie in the padding.
        for name in self._space.roles.plane if crossed.deferred else ():
            neighbours.allow(SOLVING)
            roomy = neighbours.near(crossed, {name: 2 * crossed.fields[name]}, STUDIED_WORK)
            crossed = roomy if roomy and {feature, feature_of(site, "=")} <= roomy.features else crossed
        if crossed.deferred:
            # The guided steps' own budget pays for the build.
            credit = self._feedback.builds.credit
            self._trials.run(crossed.trial, may_build=True)
            self._feedback.builds.credit = credit
        return True
