"""A batch that Oclgrind owes to some of a target's paths. It ends by count, however busy the machine is."""

import math
from collections.abc import Iterator

from ..model.trial import Outcome
from ..oracles import Case
from ..runtime.run import ORACLE_TIMEOUT
from ..strategies.lengths import one_of
from .batch import AUDITED_WORK
from .fuzzer import Fuzzer

# An interpreter is slow, so most cases get little work. A few have room for several tiles.
WORK = (1 << 12, 1 << 13, 1 << 11, 1 << 14, 1 << 12, 1 << 13, 1 << 12, 1 << 16)
# Every other case has one axis at such a length, with or without a remainder for the usual blocks.
LENGTHS = (19, 64, 37, 6, 32, 131)
# A race between two tiles needs an axis longer than one. So the smallest case is stretched along each axis: first a
# little, to see how the launch grows, and then to the first of these lengths that stays within both limits.
SHORT_STRETCH, STRETCHES = 19, (2069, 1031, 523, 263)
STRETCHED_ITEMS, STRETCHED_WORK = 1 << 13, 1 << 19
# A mostly idle tile makes a little work slow, so the shortest stretch must also foretell no more than these seconds.
# Time that has grown this much faster than the length is taken to grow with its square.
STRETCH_SECONDS, STEEP = 3.0, 1.5
# Draws for each case that is owed. Some are declined or too large, or lead to another build.
DRAWS_A_CASE = 8


class Audit(Fuzzer):
    def _search(self) -> None:
        batch, tally = self._batch, self._result.tally
        self._trials.stock.keys[False] = frozenset(key for path in batch.paths for key in path.keys)
        # A launcher may choose another build on this device, so a path's own case may build what it needs.
        smallest = [self._space.case_type(**path.smallest) for path in batch.paths if path.smallest]
        if smallest and (case := min(smallest, key=lambda case: case.work())).work() <= AUDITED_WORK:
            items = self._run_on_path(case).work_items
            if batch.stretch and items:
                self._stretch(case, items)
        owed = batch.cases + max(tally.checked_on_oclgrind - 1, 0)
        for case in self._cases(smallest):
            if tally.checked_on_oclgrind >= owed or self._result.bloated:
                return
            self._run_on_path(case, may_build=False)

    def _run_on_path(self, case: Case, *, may_build: bool = True) -> Outcome:
        trials, paths = self._trials, self._batch.paths
        # A library has no keys, and Oclgrind lifts nothing.
        may_build |= not any(path.keys for path in paths) or any(path.lifted for path in paths)
        return trials.run(trials.recipe(case.fields()), case, may_build=may_build, learn=False).outcome

    @property
    def _axes(self) -> list[str]:
        space = self._space
        return [name for name in space.roles.sizes if name in space.free and name not in space.roles.partners]

    def _stretch(self, case: Case, items: int) -> None:
        space, fields = self._space, case.fields()

        def along(axis: str, length: int) -> Case | None:
            nearest = space.domain(fields, axis).nearest(length)
            changed = space.changed(fields, {axis: nearest}) if nearest > fields[axis] else None
            longer = space.case_type(**changed) if changed else None
            return longer if longer and longer.work() <= max(STRETCHED_WORK, 4 * case.work()) else None

        for axis in self._axes:
            slope, seconds = items / max(fields[axis], 1), math.inf
            if short := along(axis, SHORT_STRETCH):
                outcome = self._run_on_path(short)
                slope = (outcome.work_items - items) / (getattr(short, axis) - fields[axis])
                seconds = outcome.seconds
            affordable = (along(axis, length) for length in STRETCHES if slope * length <= STRETCHED_ITEMS)
            if not (longer := list(filter(None, affordable))):
                continue
            least = longer.pop()
            taken, length = self._run_on_path(least).seconds, getattr(least, axis)
            power = 2 if taken > STEEP * seconds * length / SHORT_STRETCH else 1
            longer = [c for c in longer if taken * (getattr(c, axis) / length) ** power <= STRETCH_SECONDS]
            if longer and longer[0] != least:
                self._run_on_path(longer[0])

    def _cases(self, smallest: list[Case]) -> Iterator[Case]:
        batch, space, axes = self._batch, self._space, self._axes
        most = min(max(*WORK, *(4 * case.work() for case in smallest)), AUDITED_WORK)
        for number, drawn in zip(range(DRAWS_A_CASE * batch.cases), self._draws(quick=True), strict=False):
            self._trials.journal.enter("choosing a case", ORACLE_TIMEOUT)
            pins = dict(one_of(self._rng, batch.paths).pins)
            if axes and number % 2:
                turn, axis = divmod(number // 2, len(axes))
                turn += batch.turn * (turn > 0)
                pins[axes[axis]] = space.domains[axes[axis]].nearest(LENGTHS[turn % len(LENGTHS)])
            self._feedback.reach = WORK[(number + number // len(WORK)) % len(WORK)]
            if (fresh := self._draw(0, drawn, pins)) and fresh.work() <= most:
                yield fresh
