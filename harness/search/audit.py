"""A batch that Oclgrind owes to some of a target's paths. It ends by count, however busy the machine is."""

from collections.abc import Iterator

from ..oracles import Case
from ..runtime.runner import ORACLE_TIMEOUT
from ..strategies.lengths import one_of
from .batch import Batch

# An interpreter is slow, so most cases get little work. A few have room for several tiles.
WORK = (1 << 12, 1 << 13, 1 << 11, 1 << 14, 1 << 12, 1 << 13, 1 << 12, 1 << 16)
# Every other case has one axis at such a length, with or without a remainder for the usual blocks.
LENGTHS = (19, 64, 37, 6, 32, 131)
# The smallest case that was seen on a path is run if it has no more work than this.
MOST_WORK = 1 << 22
# Draws for each case that is owed. Some are declined or too large, or lead to another build.
DRAWS_A_CASE = 8


class Audit(Batch):
    def _search(self) -> None:
        order, tally = self._order, self._result.tally
        self._built = frozenset(key for path in order.paths for key in path.builds)
        for case, may_build in self._cases():
            outcome = self._try(case, may_build=may_build or not self._built, learn=False)
            self._built |= frozenset(outcome.builds if self._built else ())
            if tally.checked_on_oclgrind >= order.cases or outcome.bloated:
                return

    def _cases(self) -> Iterator[tuple[Case, bool]]:
        order, space = self._order, self._space
        # A launcher may choose another build on this device, so a path's own case may build what it needs.
        smallest = [space.operator.case_type(**path.smallest) for path in order.paths if path.smallest]
        if smallest and (case := min(smallest, key=lambda case: case.work())).work() <= MOST_WORK:
            yield case, True
        axes = [name for name in space.plan.sizes if name in space.free and name not in space.plan.partners]
        most = min(max(*WORK, *(4 * case.work() for case in smallest)), MOST_WORK)
        for number, drawn in enumerate(self._draws(DRAWS_A_CASE * order.cases)):
            self._journal.enter("choosing a case", ORACLE_TIMEOUT)
            pins = dict(one_of(self._rng, order.paths).pins)
            if axes and number % 2:
                turn, axis = divmod(number // 2, len(axes))
                turn += order.turn * (turn > 0)
                pins[axes[axis]] = space.domains[axes[axis]].nearest(LENGTHS[turn % len(LENGTHS)])
            self._aim.reach = WORK[(number + number // len(WORK)) % len(WORK)]
            if (fresh := self._draw(0, drawn, pins)) and fresh.work() <= most:
                yield fresh, False
