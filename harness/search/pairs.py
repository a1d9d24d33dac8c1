"""Chooses the next lifted build. Constants and arms have more mixes than there is time for, so new pairs go first."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable

from ..model.trial import Trial, Variant
from .corpus import cost_of

# Of a variant with more marks that vary, the rarest so many are paired.
MOST_PAIRED = 24

Mark = tuple[str, str]


class Pairs:
    """`best` is the case whose build would add most, and `new` whether that has a pair that no build has."""

    def __init__(self, built: Iterable[Variant]):
        self._built: dict[str, list[frozenset[Mark]]] = {}
        for kernel, marks in built:
            self._built.setdefault(kernel, []).append(frozenset(marks))
        self._counts = {kernel: Counter(itertools.chain(*each)) for kernel, each in self._built.items()}
        self._gains: dict[Variant, tuple[float, bool]] = {}
        self._together: dict[tuple[str, Mark, Mark], int] = {}
        self.best: Trial | None = None
        self.new, self._worth = False, 0.0

    def offer(self, trial: Trial, work: int, variant: Variant, weight: float = 1) -> None:
        """A case that lacks its build. Of two with one variant, the cheaper is the better."""
        if variant not in self._gains:
            self._gains[variant] = self._gain(variant)
        gain, new = self._gains[variant]
        if (worth := weight * gain / cost_of(work) ** 0.05) > self._worth:
            self.best, self.new, self._worth = trial, new, worth

    def _gain(self, variant: Variant) -> tuple[float, bool]:
        kernel, builds = variant[0], len(self._built.get(variant[0], ()))
        counts = self._counts.get(kernel, Counter())
        marks = sorted((each for each in variant[1] if counts[each] < max(builds, 1)), key=counts.__getitem__)
        pairs = itertools.combinations_with_replacement(marks[:MOST_PAIRED], 2)
        seen = [self._builds_with(kernel, *pair) for pair in pairs] or [builds]
        return math.fsum(1 / (1 + count) ** 3 for count in seen), 0 in seen

    def _builds_with(self, kernel: str, first: Mark, second: Mark) -> int:
        if (key := (kernel, first, second)) not in self._together:
            self._together[key] = sum(
                first in each and second in each for each in self._built.get(kernel, ())
            )
        return self._together[key]
