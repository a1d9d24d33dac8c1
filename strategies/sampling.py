"""The generator: draws a space's cases from any source of chance, Hypothesis's or a faster one."""

import copy
import itertools
import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property
from random import Random
from typing import Any

from hypothesis.strategies import SearchStrategy

from ..oracles.case import Case
from ..oracles.fields import Fields, shown
from .choices import Drawing, draw_batch
from .drawing import drawing
from .lengths import QuickRandom
from .limits import UsageError
from .proposals import Habits, Proposer
from .space import REJECTED, TOO_LARGE, Space
from .stretches import LAYER_WORK, STRETCHED_WORK, Stretch, Stretches
from .where import Filter

# Work is counted as no more than this, which a float can hold.
_BEYOND_WORK = 1 << 1000
# Draws that may fail in a row before the limits are declared to allow no case.
ATTEMPTS = 3000
# A case that is too large has been halved as far as the limits let it, so fewer of those settle the matter.
OVERSIZED_ATTEMPTS = 200
# Hypothesis draws this many cases in one run, at first and at most.
FIRST_RUN, LONGEST_RUN = 8, 64


class Sampler:
    def __init__(self, space: Space, habits: Habits):
        self.space, self._habits = space, habits
        self._proposer = Proposer(space, habits)
        self.stretches = Stretches(space, habits, self._proposer.plain)

    def strategy(self) -> SearchStrategy[Case]:
        return Drawing(lambda data: self._drawing.do_draw(data))

    @cached_property
    def _drawing(self) -> Drawing[Case]:
        # An error in the middle of a draw would not come again in Hypothesis's replay, and so would look flaky.
        # Hypothesis also makes up cases, and copies choices from field to field. Those may be far too large.
        most = max(self.sample(Random(0)).work(), STRETCHED_WORK) * 4

        def propose(seed: int) -> Fields:
            nonlocal most
            case = self.sample(QuickRandom(seed))
            most = max(most, case.work())
            return case.fields()

        return drawing(self.space.assembler, lambda c: self.space.problem(c) or c.work() > most, propose)

    def draws(self, seed: int, turn: int, reach: Callable[[], int], *, quick: bool) -> Iterator[Case | None]:
        """A fresh case for each turn from this one on, drawn by Hypothesis. If `quick`, `case` draws them."""
        if quick:
            yield from itertools.repeat(None)
        rng, count = Random(seed), FIRST_RUN
        while True:
            most = reach()
            for case in self._run(rng.getrandbits(64), count, turn, most):
                yield case
                turn += 1
                if reach() != most:
                    break
            count = min(2 * count, LONGEST_RUN) if reach() == most else FIRST_RUN

    def _run(self, seed: int, count: int, turn: int, reach: int) -> list[Case]:
        """One run of Hypothesis. It mixes in cases of its own, which keep to no turn and to no reach."""
        cases: list[Case] = []
        proposed: Case | None = None

        def propose(seed: int) -> Fields:
            nonlocal proposed
            proposed = self.sample(QuickRandom(seed), turn + len(cases), reach)
            return proposed.fields()

        def keep(case: Case) -> Case:
            nonlocal proposed
            cases.extend([case] * (case == proposed))
            proposed = None
            return case

        drawn = draw_batch(
            drawing(self.space.assembler, self.space.problem, propose, shrinks=False).map(keep), count, seed
        )
        return cases or drawn

    def case(self, rng: Random, drawn: Any, turn: int, reach: int, pins: Fields) -> Case | None:
        """The case to run on this turn, given what `draws` gave for it and the fields to hold."""
        return drawn if isinstance(drawn, Case) and not pins else self.sample(rng, turn, reach, pins)

    def is_layer(self, turn: int) -> bool:
        return bool(self.stretches.layer(turn))

    def sample(
        self, rng: Random, turn: int = 0, reach: int = LAYER_WORK, pins: Mapping[str, Any] | None = None
    ) -> Case:
        """A valid case. `turn` counts the cases so far, and `reach` is the most work to ask of the device."""
        problems: Counter[str] = Counter()
        for attempt in range(ATTEMPTS):
            due = self.stretches.due(turn) if attempt == 0 else None
            # What is due comes seldom, so it is not given up for a pin.
            kept = {n: v for n, v in (pins or {}).items() if attempt < 8 and not (due and n in due.fields)}
            case = self._fit(rng, due or self.stretches.any(rng), reach, kept)
            if not (problem := self._problem(case)):
                assert case
                return case
            problems[problem] += 1
            if problems[TOO_LARGE] >= OVERSIZED_ATTEMPTS:
                break
            # The plain draws come first, so that any case which satisfies where= keeps its chance.
            solving = attempt == 2 and self.space.where and self._filter.rare
            if solving and (solved := self._solved(rng, turn, reach, pins or {})):
                return solved
        raise no_case(self.space, problems.most_common(1)[0][0])

    def _problem(self, case: Case | None) -> str | None:
        return self.space.problem(case) if case else "the case type raises ValueError"

    @cached_property
    def _filter(self) -> Filter:
        space, rng = copy.copy(self.space), Random(0)
        space.where = None
        sampler = Sampler(space, self._habits)
        return Filter(space, self.space.where, (sampler.sample(rng) for _ in itertools.count()))

    def _solved(self, rng: Random, turn: int, reach: int, pins: Mapping[str, Any]) -> Case | None:
        """An ordinary case, with the fields that where= reads taken from a solution."""
        if not self._filter.solver.solutions:
            raise no_case(self.space, REJECTED)
        cheapest = min((probe.case for probe in self._filter.solver.solutions), key=lambda case: case.work())
        for attempt in range(8):
            stretch = (attempt == 0 and self.stretches.due(turn)) or self.stretches.any(rng)
            needed = self._filter.needed(rng, pins)
            case = self._fit(rng, stretch, reach, dict(pins) | needed, needed)
            # A predicate may ask for more work than a device is usually given.
            allowed = max(min(stretch.most, reach), 2 * cheapest.work())
            if case and not self.space.problem(case) and case.work() <= allowed:
                return case
        return None if self.space.problem(cheapest) else cheapest

    def _fit(
        self, rng: Random, stretch: Stretch, reach: int, pins: Fields, held: Collection[str] = ()
    ) -> Case | None:
        """Halve the largest fields until the case is cheap enough: ordinary ones first, then stretched ones."""
        space, proposal = self.space, self._proposer.propose(rng, stretch.fields | pins)
        case = space.repair(proposal)
        if not case or case.problem() or case.work() <= min(stretch.usual, reach):
            return case
        protected = {space.leaders[name] for name in (*stretch.fields, *pins)}
        sizes = [name for name in space.roles.sizes if name in space.free and name not in held]
        # Small strides and pads cost little, and dropping them would leave large cases plain.
        cheap = {*space.roles.pads, *space.roles.strides}
        least = {name: max(space.domains[name].floor, 2 * (name in cheap)) for name in sizes}
        for names, cap in (([n for n in sizes if n not in protected], stretch.usual), (sizes, stretch.most)):
            while case and not case.problem():
                excess = min(case.work(), _BEYOND_WORK) / min(cap, reach)
                if excess <= 1 or not (large := [n for n in names if proposal.get(n, 0) > least[n]]):
                    break
                for _ in range(math.ceil(math.log2(excess))):
                    name = max(
                        large, key=lambda n: proposal[n] * (2 + rng.randrange(4)) * (proposal[n] > least[n])
                    )
                    proposal[name] = max(proposal[name] // 2, least[name])
                case = space.repair(proposal)
        return case


def no_case(space: Space, problem: str) -> UsageError:
    message = f"The limits allow no valid case. Most often, {problem}."
    floors = {name: space.domains[name].floor for name in space.roles.sizes if name in space.limits}
    if problem == TOO_LARGE and floors:
        name = max(floors, key=floors.__getitem__)
        message += f" The limit on {name} starts at {shown(floors[name])}."
    if problem == REJECTED:
        message += " If some case does satisfy it, limit the fields that it reads to values near that case."
    return UsageError(message)
