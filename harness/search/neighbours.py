"""Runs the cases around a given one, all with the same values, and each only once."""

import math
from collections.abc import Mapping
from typing import Any

from ..model.trial import Trial
from ..oracles.case import work_of
from ..oracles.fields import Fields
from ..runtime.run import ORACLE_TIMEOUT
from ..strategies.space import Space
from .corpus import UNIT_WORK
from .feedback import Feedback
from .points import Point
from .trials import BUILD_COST, Trials

# An integer with no declared top goes no higher than this, unless it is a length, which the size cap limits.
# A correct kernel that keeps a stride in an int must not be blamed for one that nobody asked for.
OPEN_TOP = 1024
# A field with more values than this is moved as a number is.
FEW_OPTIONS = 8
# The device has proved itself on `reach`, with time to spare for this much more.
BEYOND_REACH = 4
# Around a case that costs more runs of the smallest one than this, a launch is not worth its time.
DRY_COST = 4
# However costly they are, a budget allows this many runs.
LEAST_RUNS = 4


class Exhausted(Exception):
    """The budget or the batch's time is spent."""


def is_number(space: Space, name: str, value: object) -> bool:
    domain = space.domains[name]
    many = domain.ordered or domain.values is None or len(domain.values) > FEW_OPTIONS
    return many and type(value) in (int, float)


def moved(space: Space, fields: Fields, changes: Mapping[str, Any], most_work: float) -> Fields | None:
    """The valid case that comes nearest to the changes, unless it has too much work."""
    result = space.near(fields, {name: _allowed(space, name, fields[name], v) for name, v in changes.items()})
    return result if result and work_of(space.case_type(**result)) <= most_work else None


def _allowed(space: Space, name: str, own: Any, value: Any) -> Any:
    domain, rule, roles = space.domains[name], space.rules[name], space.roles
    if type(own) not in (int, float) or type(value) not in (int, float):
        return value
    if domain.values and not domain.ordered:
        numbers = (each for each in domain.values if type(each) in (int, float))
        return value if value in domain else min(numbers, key=lambda each: abs(each - value), default=own)
    if type(own) is float:
        return own if rule.problem(value) or abs(value) > max(OPEN_TOP, abs(own)) else float(value)
    bounded = domain.limited or rule.maximum is not None or space.steered
    if not (bounded or name in roles.axes or name in roles.windows):
        value = max(min(value, max(OPEN_TOP, own)), min(-OPEN_TOP, own))
    return round(max(min(value, 2**63), -(2**63)))


class Neighbours:
    """A budget counts runs of the smallest case. `refused` is the least work for which a case was passed over."""

    def __init__(self, trials: Trials, space: Space, feedback: Feedback, recipe: Trial, budget: float):
        self._trials, self._space, self._feedback, self._recipe = trials, space, feedback, recipe
        self._points: dict[tuple[Any, ...], Point] = {}
        self.most_work: float = feedback.reach * BEYOND_REACH
        self.dry, self.refused = False, 0
        self.allow(budget)
        space.recall(recipe.choices)

    def allow(self, budget: float) -> None:
        self._until, self._runs = self._trials.spent + budget, LEAST_RUNS

    def start(self, feature: str, cost: float) -> Point:
        """The recipe's own case. If it is costly, and its feature shows in a dry run, all later runs are dry."""
        self.dry = cost > DRY_COST
        point = self.at(self._recipe.case)
        if self.dry and feature not in point.features:
            self.dry, self._points = False, {}
            point = self.at(point.fields)
        return point if feature in point.features else self.built(point, feature)

    def at(self, fields: Fields) -> Point:
        trials, key = self._trials, tuple(fields.values())
        if key not in self._points:
            if trials.overdue or (trials.spent > self._until and self._runs <= 0):
                raise Exhausted
            self._runs -= 1
            self._points[key] = trials.run(trials.like(self._recipe, fields), may_build=False, dry=self.dry)
        return self._points[key]

    def built(self, point: Point, feature: str) -> Point:
        """The point with its build, if only that can show the feature.

        Not where every case needs a build: there the conditions are settled at compile time, and so are foreseen.
        """
        builds, hidden = self._feedback.builds, point.deferred and feature not in self._feedback.corpus.early
        if hidden and builds.lends and not builds.compiles_most_of(self._space):
            self._until += BUILD_COST
            point = self._points[tuple(point.fields.values())] = self._trials.run(point.trial, may_build=True)
        return point

    def near(self, point: Point, changes: Mapping[str, Any], most_work: float = math.inf) -> Point | None:
        self._trials.journal.enter("choosing a case", ORACLE_TIMEOUT)
        fields = moved(self._space, point.fields, changes, most_work)
        if fields is None or fields == point.fields:
            return None
        if (work := work_of(self._space.case_type(**fields))) > max(self.most_work, 2 * point.work):
            self.refused = min(self.refused or work, work)
            return None
        other = self.at(fields)
        if len(changes) == 1:
            self._note_influence(next(iter(changes)), point, other)
        return other

    def steps(self, point: Point, name: str) -> list[tuple[Any, float]]:
        """Values that show what the field does, each with the most work that it may cause."""
        own, most = point.fields[name], 2 * (point.work + UNIT_WORK)
        values = self._space.domains[name].values
        if not is_number(self._space, name, own):
            return [(value, 4 * most) for value in (values or ())[:FEW_OPTIONS] if value != own]
        if type(own) is float:
            return [(own + 1, most), (own / 2, most)]
        after = self._space.domains[name].place(own) + 1
        if values is not None and after >= len(values):
            return [(own - 1, most), (own // 2, most)]
        # A long step gets through a division. These keep any divisor, and the remainder by a power of two.
        for factor in (257, 65, 5, 2):
            if moved(self._space, point.fields, {name: (far := own * factor or factor - 1)}, most):
                break
        return [(values[after] if values else own + 1, 4 * most), (far, most)]

    def _note_influence(self, name: str, point: Point, other: Point) -> None:
        influences = self._feedback.corpus.influences
        for site, comparison in other.comparisons.items():
            if point.comparisons.get(site, comparison) != comparison and name not in influences.get(site, ()):
                influences[site] = (*influences.get(site, ()), name)
