"""Draws cases from a space: mostly small, often with one or two axes stretched, now and then a real layer."""

import copy
import itertools
import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from random import Random
from typing import Any

from hypothesis import strategies as st

from ..oracles.case import Case, shown
from . import lengths
from .lengths import chance, one_of
from .limits import UsageError
from .plan import Fields, Plan
from .space import REJECTED, TOO_LARGE, Space
from .where import Solver

# Work, in multiply-adds. Fields that are not stretched are lowered until a case fits one of the usual amounts.
USUAL_WORK = (*[1 << 19] * 5, *[1 << 21] * 4, 1 << 23)
STRETCHED_WORK = 1 << 25
LAYER_WORK = 1 << 29
# Work is counted as no more than this, which a float can hold.
_BEYOND_WORK = 1 << 1000
# One case in so many sweeps the mid sizes, is a real layer (which costs 100 small cases), or is a thinned one.
# The first round of each pair comes sooner than the later ones, so that a short run gets through it.
SWEEP_EVERY = (3, 6)
LAYER_EVERY = 900
THIN_LAYER_EVERY = (39, 201)
# Draws that may fail in a row before the limits are declared to allow no case.
ATTEMPTS = 3000
# A case that is too large has been halved as far as the limits let it, so fewer of those settle the matter.
OVERSIZED_ATTEMPTS = 200
# A where= that fewer than so many of so many ordinary cases satisfy is solved, not waited for.
RARE = (20, 200)


def _visit(turn: int, every: tuple[int, int], first_round: int, phase: int) -> int | None:
    """The number of the visit that falls on this turn, if one does."""
    early, late = every
    later = turn - early * first_round
    visit, rest = divmod(turn, early) if later < 0 else divmod(later + late * first_round, late)
    return visit if rest == phase else None


class Sampler:
    def __init__(self, space: Space):
        self.space, self.plan = space, space.plan
        free = {name for name, leader in space.leaders.items() if leader in space.free}
        self._axes = [(names, longest) for names, longest in self.plan.axes if free.intersection(names)]
        alone = dict.fromkeys(names for names, longest in self._axes if longest == lengths.LONGEST)
        # Each entry takes every mid size, and the plan's own sweeps come round before and after the others.
        rounds = [list(self.plan.sweeps), list(alone), list(self.plan.sweeps)]
        rounds = [[names for names in each if any(map(self._reaches_mid_sizes, names))] for each in rounds]
        self._sweep = [
            (names, step) for each in rounds for step in range(len(lengths.MID_SIZES)) for names in each
        ]
        self._first_sweep = len(rounds[0]) * len(lengths.MID_SIZES)
        self._features = [name for name, rule in space.rules.items() if rule.feature]
        # Fast paths and most layers have no dilation and no groups, which would seldom come together by chance.
        counted = [name for name in self._features if name in space.free and space.domains[name].ordered]
        self._plain = {name: space.domains[name].floor for name in counted}
        layers = [layer for layer in self.plan.layers if layer["width"] in space.domains["width"]]
        self._layers = [self._plain | layer for layer in layers]
        self._limited = [n for n in space.free if space.domains[n].limited and not space.rules[n].feature]

    def _reaches_mid_sizes(self, name: str) -> bool:
        values = self.space.domains[name].values
        return bool(values and len(values) > 1 and values[-1] >= lengths.MID_SIZES.start)

    def strategy(self) -> st.SearchStrategy[Case]:
        cases = self.space.operator.cases
        if isinstance(cases, Plan):
            return st.randoms(use_true_random=False).map(self.sample)
        return cases

    def sample(
        self, rng: Random, turn: int = 0, reach: int = LAYER_WORK, pins: Mapping[str, Any] | None = None
    ) -> Case:
        """A valid case. `turn` counts the cases so far, and `reach` is the most work to ask of the device."""
        problems: Counter[str] = Counter()
        for attempt in range(ATTEMPTS):
            due = self.due(turn) if attempt == 0 else None
            stretch, usual, most = due or self._stretch(rng)
            # What is due comes seldom, so it is not given up for a pin.
            kept = {n: v for n, v in (pins or {}).items() if attempt < 8 and not (due and n in stretch)}
            wishes = self._wishes(rng, stretch | kept)
            case = self._fit(rng, wishes, stretch, kept, min(usual, reach), min(most, reach))
            if not (problem := self.space.problem(case)):
                return case
            problems[problem] += 1
            if problems[TOO_LARGE] >= OVERSIZED_ATTEMPTS:
                break
            # Hypothesis would give up on so long a draw.
            rng = Random(rng.randrange(1 << 32)) if attempt == 2 else rng
            # The plain draws come first, so that any case which satisfies where= keeps its chance.
            solving = attempt == 2 and self.space.where and self._rare
            if solving and (solved := self._solved(rng, turn, reach, pins or {})):
                return solved
        raise self._no_case(problems.most_common(1)[0][0])

    def _no_case(self, problem: str) -> UsageError:
        message = f"The limits allow no valid case. Most often, {problem}."
        floors = {n: self.space.domains[n].floor for n in self.plan.sizes if n in self.space.limits}
        if problem == TOO_LARGE and floors:
            name = max(floors, key=floors.__getitem__)
            message += f" The limit on {name} starts at {shown(floors[name])}."
        if problem == REJECTED:
            message += (
                " If some case does satisfy it, limit the fields that it reads to values near that case."
            )
        return UsageError(message)

    @cached_property
    def _unfiltered(self) -> "Sampler":
        space = copy.copy(self.space)
        space.where = None
        return Sampler(space)

    def _ordinary(self) -> Iterator[Case]:
        """Cases drawn without regard to where=. Their seed is fixed, so a draw depends on its generator alone."""
        rng, sampler, make = Random(0), self._unfiltered, self.space.operator.case_type
        if isinstance(self.space.operator.cases, Plan):
            return (sampler.sample(rng) for _ in range(RARE[1]))
        return (make(**fields) for drawn in self.space.surveyed if (fields := sampler.adopt(drawn, rng)))

    @cached_property
    def _rare(self) -> bool:
        return len(list(itertools.islice(filter(self.space.where, self._ordinary()), RARE[0]))) < RARE[0]

    @cached_property
    def _solver(self) -> Solver:
        return Solver(self._unfiltered.space, self.space.where, list(self._ordinary()))

    def _needed(self, rng: Random, pins: Mapping[str, Any]) -> Fields:
        """The fields that where= read in a case that satisfies it."""
        if not self._solver.solutions:
            raise self._no_case(REJECTED)
        probe = self._solver.solution(rng, pins)
        return {name: getattr(probe.case, name) for name in probe.names}

    def _solved(self, rng: Random, turn: int, reach: int, pins: Mapping[str, Any]) -> Case | None:
        """An ordinary case, with the fields that where= reads taken from a solution."""
        for attempt in range(8):
            due = self.due(turn) if attempt == 0 else None
            stretch, usual, most = due or self._stretch(rng)
            needed = self._needed(rng, pins)
            wishes = self._wishes(rng, stretch | dict(pins) | needed)
            case = self._fit(rng, wishes, stretch, dict(pins), min(usual, reach), min(most, reach), needed)
            # A predicate may ask for more work than a device is usually given.
            allowed = max(min(most, reach), 2 * self._cheapest.work())
            if not self.space.problem(case) and case.work() <= allowed:
                return case
        return None if self.space.problem(self._cheapest) else self._cheapest

    @cached_property
    def _cheapest(self) -> Case:
        return min((probe.case for probe in self._solver.solutions), key=lambda case: case.work())

    def adopt(self, drawn: Case, rng: Random, pins: Mapping[str, Any] | None = None) -> Fields | None:
        """A case from a user's strategy, moved inside the target's limits. None if that breaks it."""
        wishes = drawn.fields()
        for name in (*self._features, *self._limited):
            if name in self._features or wishes[name] not in self.space.domains[name]:
                wishes[name] = self._any(rng, name)
        wishes |= pins or {}
        if (fields := self.space.near(wishes)) or not self.space.where:
            return fields
        if not self._unfiltered.space.near(wishes):
            return None
        return self.space.near(wishes | self._needed(rng, pins or {}))

    def layer(self, turn: int) -> Fields | None:
        """The network layer that is due on this turn."""
        if self._layers and turn % LAYER_EVERY == LAYER_EVERY - 1:
            return self._layers[turn // LAYER_EVERY % len(self._layers)]
        visit = _visit(turn, THIN_LAYER_EVERY, len(self._layers), 20)
        if self._layers and self.plan.thinned and visit is not None:
            return self._layers[visit % len(self._layers)] | self.plan.thinned
        return None

    def due(self, turn: int) -> tuple[Fields, int, int] | None:
        """What this turn owes to the sweeps and the layers, in the form that `_stretch` gives."""
        if layer := self.layer(turn):
            return layer, LAYER_WORK, LAYER_WORK
        if self._sweep and (visit := _visit(turn, SWEEP_EVERY, self._first_sweep, 1)) is not None:
            names, step = self._sweep[visit % len(self._sweep)]
            # 113 is coprime with the number of mid sizes, so each comes once in a round, well scattered.
            length = lengths.MID_SIZES[step * 113 % len(lengths.MID_SIZES)]
            return dict.fromkeys(names, length), USUAL_WORK[visit % 7], STRETCHED_WORK
        return None

    def _stretch(self, rng: Random) -> tuple[Fields, int, int]:
        """The stretched fields, the work that the other fields may add up to, and the most work in all."""
        usual = one_of(rng, USUAL_WORK)
        kind = rng.randrange(100) if self._axes else 0
        if kind >= 97 and self.plan.products:
            names = one_of(rng, self.plan.products)
            product = dict(zip(names, lengths.factors(rng, len(names)), strict=True))
            return product, usual * 4, STRETCHED_WORK * 4
        stretch: Fields = {}
        for count in range((kind >= 55) + (kind >= 83) + (kind >= 95)):
            names, longest = one_of(rng, self._axes)
            length = lengths.stretched(rng, min(longest, (lengths.LONGEST, 520, 40)[count]))
            stretch = dict.fromkeys(names, length) | stretch
        if max(stretch.values(), default=0) > 30_000:
            usual *= 8
        return stretch, usual, STRETCHED_WORK

    def _any(self, rng: Random, name: str) -> Any:
        domain = self.space.domains[name]
        values = domain.values or (domain.floor,)
        if len(values) == 1:
            return values[0]
        return one_of(rng, values[: one_of(rng, (2, 4, 8, 64))] if domain.ordered else values)

    def _wishes(self, rng: Random, forced: Fields) -> Fields:
        domains, leaders = self.space.domains, self.space.leaders
        chosen = {name: self._any(rng, name) for name in self._features}
        if self._plain and chance(rng, 35):
            chosen |= self._plain
        chosen |= {name: domains[name].nearest(value) for name, value in forced.items()}
        chosen |= {name: domains[name].floor for name in self.plan.sizes if domains[name].fixed}
        wishes = self.plan.wish(rng, chosen) | chosen
        for name in self._limited:
            values = domains[name].values
            assert values is not None
            if name not in forced and (wishes.get(name) not in domains[name] or chance(rng, 20)):
                wishes[name] = one_of(rng, values[:64])
        return wishes | {leaders[name]: value for name, value in forced.items()}

    def _fit(
        self,
        rng: Random,
        wishes: Fields,
        stretch: Fields,
        pins: Fields,
        usual: int,
        most: int,
        held: Collection[str] = (),
    ) -> Case:
        """Halve the largest fields until the case is cheap enough: ordinary ones first, then stretched ones."""
        case = self.space.settle(wishes)
        if case.problem() or case.work() <= usual:
            return case
        leaders, domains = self.space.leaders, self.space.domains
        protected = {leaders[name] for name in (*stretch, *pins)}
        sizes = [name for name in self.plan.sizes if name in self.space.free and name not in held]
        # Small strides and pads cost little, and dropping them would leave large cases plain.
        least = {
            n: max(domains[n].floor, 2 if n in self.plan.pads or n.startswith("stride") else 0) for n in sizes
        }
        for names, cap in (([n for n in sizes if n not in protected], usual), (sizes, most)):
            while not case.problem() and (excess := min(case.work(), _BEYOND_WORK) / cap) > 1:
                if not (large := [name for name in names if wishes.get(name, 0) > least[name]]):
                    break
                for _ in range(math.ceil(math.log2(excess))):
                    name = max(
                        large, key=lambda n: wishes[n] * (2 + rng.randrange(4)) * (wishes[n] > least[n])
                    )
                    wishes[name] = max(wishes[name] // 2, least[name])
                case = self.space.settle(wishes)
        return case
