"""Chooses the lifted cases that run again on their true builds, where the compiler sees the constants.

A minute has few of those, so each goes to the case that is least like the earlier ones.
"""

import dataclasses
import math
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from ..model.coverage import ZERO_DIVISOR
from ..model.trial import Trial
from ..strategies.space import Space
from . import arms
from .corpus import Corpus, cost_of
from .points import Point

# The true builds' share of all that the search spends.
TRUE_SHARE = 0.1
# A path that no true build has taken counts for so many new marks.
BUILD_WEIGHT = 4
# A divisor that is 0 counts for this many. PoCL lets a division by 0 pass at run time, with whatever its registers held.
ZERO_WEIGHT = 50
# Weighing a case takes a twentieth of the time that running it does, so only one in this many is weighed.
OFFER_EVERY = 3


@dataclass
class Sampling:
    """credit: what true builds may spend, in runs of the smallest case. seen: how many of them had each mark.

    best: the next one's case, which has the `marks` and is worth `worth`.
    """

    credit: float = 0.0
    seen: Counter[str] = field(default_factory=Counter)
    best: Trial | None = None
    marks: frozenset[str] = frozenset()
    worth: float = -math.inf
    passed: int = 0

    def copy(self) -> "Sampling":
        return dataclasses.replace(self, seen=self.seen.copy())

    def merge(self, earlier: "Sampling", later: "Sampling") -> None:
        self.seen += later.seen - earlier.seen
        self.credit += later.credit - earlier.credit
        # Batches that run side by side must not all build the same case.
        if later.worth > self.worth:
            self.best, self.marks, self.worth = later.best, later.marks, later.worth

    def lend(self) -> "Sampling":
        """A copy for one batch, which takes the waiting case along."""
        lent, self.best, self.worth = self.copy(), None, -math.inf
        return lent

    def earn(self, spent: float) -> None:
        self.credit += spent * TRUE_SHARE / (1 - TRUE_SHARE)

    def consider(self, point: Point, space: Space, corpus: Corpus) -> None:
        """The point has passed on a lifted build."""
        self.passed += 1
        if point.first or not self.best or not self.passed % OFFER_EVERY:
            marks = arms.marks(space, point.fields, {}).union(filter(corpus.is_major, point.features))
            self.offer(point.trial, point.work, point.outcome.builds, marks)

    def offer(self, trial: Trial, work: int, builds: Collection[str], marks: set[str]) -> None:
        seen = self.seen
        worth = math.fsum(
            [(ZERO_WEIGHT if ZERO_DIVISOR in mark else 1) / (1 + seen[mark]) ** 2 for mark in marks]
        )
        worth += BUILD_WEIGHT * math.fsum(1 / (1 + seen[key]) ** 2 for key in builds) - cost_of(work) / 64
        if worth > self.worth:
            self.best, self.marks, self.worth = trial, frozenset(marks.union(builds)), worth

    def take(self) -> Trial | None:
        best, self.best, self.worth = self.best, None, -math.inf
        self.seen.update(self.marks if best else ())
        return best
