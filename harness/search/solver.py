"""Brings one comparison to a wanted side, by changing fields and watching its operands.

The operands are black boxes. Most are a field, or linear in one, or a remainder of such, so those are tried first.
"""

import itertools
import math
from collections.abc import Callable, Collection, Iterator
from random import Random
from typing import Any

from ..model.coverage import Comparison
from ..oracles.fields import Fields
from ..strategies.space import Space
from ..strategies.where import divisors
from .comparisons import feature_of, holds, lack, side_of
from .corpus import Corpus
from .neighbours import Neighbours, is_number
from .points import Point

ROUNDS = 8
# A move may upset so many terms in a row. Each time, so many of the comparisons that changed are suspected.
MOST_MENDED, MOST_UPSET = 4, 3
# An operand that equals more fields than this says little about which of them it is.
MOST_ALIKE = 4
# Blocks to try, where the text of a comparison names no modulus.
USUAL_BLOCKS = (16, 64)
MOST_MODULUS = 1 << 16
# When all else fails, a field takes so many of its next values.
SCANNED = 12


def _moduli(comparison: Comparison) -> list[int]:
    """A remainder lies below its modulus, and a mask is one short of it."""
    least = max(abs(comparison.left), abs(comparison.right), 1)
    masks = [number + 1 for number in comparison.numbers if number & (number + 1) == 0]
    named = [number for number in (*comparison.numbers, *masks) if least < number <= MOST_MODULUS]
    return list(dict.fromkeys(named))[:3] or [block for block in USUAL_BLOCKS if block > least]


class Solver:
    def __init__(self, space: Space, corpus: Corpus, neighbours: Neighbours, rng: Random):
        self._space, self._corpus, self._neighbours, self._rng = space, corpus, neighbours, rng

    def solve(
        self, point: Point, site: str, side: str, frozen: Collection[str] = (), *, quick: bool = False
    ) -> Point | None:
        """A `quick` attempt moves only the fields that are known to matter, and mends nothing that it breaks."""
        known = [name for name in self._corpus.influences.get(site, ()) if name not in frozen]
        self._rng.shuffle(known)
        axes = self._rng.sample(self._space.roles.axes, len(self._space.roles.axes))
        free = [name for name in self._space.free if name not in frozen]
        names = [name for name in dict.fromkeys(known if quick else [*known, *axes, *free]) if name in free]

        def gap(other: Point | None) -> float:
            return (
                abs(lack(other.comparisons[site], side)) if other and site in other.comparisons else math.inf
            )

        for _ in range(ROUNDS if gap(point) < math.inf else 0):
            best = point
            for changes in self._guesses(point, site, side, names, free, quick) if gap(point) else ():
                best = min(best, self._move(point, changes, site, frozen, mend=not quick) or best, key=gap)
                if gap(best) <= gap(point) / 4:
                    break
            if best is point or not gap(best):
                return None if gap(best) else best
            point = best
        return None

    def mend(
        self, before: Point, after: Point, frozen: Collection[str], wanted: Callable[[Point], bool]
    ) -> Point | None:
        """A `wanted` point that keeps the `frozen` fields' move. What that upset is put back, one term after another."""
        for _ in range(MOST_MENDED):
            furthest = after
            for other in self._restored(before, after, frozen):
                if wanted(other):
                    return other
                furthest = min(furthest, other, key=lambda each: len(before.features - each.features))
            if furthest is after:
                break
            frozen = [
                *frozen,
                *(name for name, value in furthest.fields.items() if value != after.fields[name]),
            ]
            after = furthest
        return None

    def _restored(self, before: Point, after: Point, frozen: Collection[str]) -> Iterator[Point]:
        upset = [
            (side_of(comparison) != "=", self._corpus.attention[feature_of(site, side_of(comparison))], site)
            for site, comparison in before.comparisons.items()
            if holds(after.comparisons.get(site, comparison)) != holds(comparison)
        ]
        moves = {
            name: (old, new)
            for name in frozen
            if type(old := before.fields[name]) is type(new := after.fields[name]) is int and old != new
        }
        for _, _, site in sorted(upset)[:MOST_UPSET]:
            comparison = before.comparisons[site]
            if other := self.solve(after, site, side_of(comparison), frozen, quick=True):
                yield other
            elif side_of(comparison) == "=" and moves:
                for block in _moduli(comparison):
                    # Further on, to where the remainder is what it was.
                    changes = {
                        name: new + (old - new) % (block if new > old else -block)
                        for name, (old, new) in moves.items()
                    }
                    if other := self._neighbours.near(after, changes):
                        yield other

    def _detour(self, after: Point, site: str, frozen: Collection[str]) -> Point | None:
        """The move led into another path that is tested earlier. A small change elsewhere may lead round that one."""
        names = [name for name in self._space.free if name not in frozen]
        # Paths seldom hang on the exact length of an axis.
        names.sort(key=lambda name: self._rng.random() + (name in self._space.roles.axes))
        for name in names:
            for value, most in self._neighbours.steps(after, name)[:1]:
                if (other := self._neighbours.near(after, {name: value}, most)) and site in other.comparisons:
                    return other
        return None

    def _move(
        self, point: Point, changes: Fields, site: str, frozen: Collection[str], *, mend: bool
    ) -> Point | None:
        other = self._neighbours.near(point, changes)
        if other and site not in other.comparisons and mend:
            other = self._neighbours.built(other, feature_of(site, side_of(point.comparisons[site])))
        if other and site not in other.comparisons and mend:
            kept = [*frozen, *changes]
            mended = self.mend(point, other, kept, lambda each: site in each.comparisons)
            diverted = other.outcome.variants != point.outcome.variants
            return mended or (self._detour(other, site, kept) if diverted else None)
        return other

    def _guesses(
        self, point: Point, site: str, side: str, names: list[str], free: list[str], quick: bool
    ) -> Iterator[Fields]:
        """Fields that prove to have no influence are taken out of `names`."""
        fields, comparison = point.fields, point.comparisons[site]
        needed, moduli = lack(comparison, side), _moduli(comparison) if side == "=" else []
        numbers = [name for name in free if is_number(self._space, name, fields[name])]
        for operand, sign in ((comparison.left, 1), (comparison.right, -1)):
            alike = [name for name in numbers if fields[name] == operand]
            likely = [name for name in alike if name in self._corpus.influences.get(site, ())]
            for name in likely or (alike if len(alike) <= MOST_ALIKE else ()):
                yield {name: operand + sign * needed}
        moving, held = [], []
        for name in list(names):
            slope = None
            for value, most in self._neighbours.steps(point, name):
                other = self._neighbours.near(point, {name: value}, most)
                if other and site not in other.comparisons:
                    held.append((name, value))
                elif other and other.comparisons[site][:3] != comparison[:3]:
                    yield {name: value}
                    slope = self._slope(point, other, site, name) if name in numbers else 0
                    if name in numbers:
                        break
            if slope:
                moving.append(name)
                yield from ({name: value} for value in _along(fields[name], needed, slope, moduli, side))
            elif slope is None and name not in dict(held):
                names.remove(name)
        yield from self._together(fields, comparison, side, [n for n in moving if type(fields[n]) is int])
        if quick:
            return
        for group in self._tied(point, [name for name, _ in held if name in numbers]):
            own = fields[group[0]]
            other = self._neighbours.near(point, dict.fromkeys(group, own + 1))
            if other and site in other.comparisons and (slope := self._slope(point, other, site, group[0])):
                yield from (dict.fromkeys(group, each) for each in _along(own, needed, slope, moduli, side))
        # These fields cannot move alone, as when one must stay a multiple of another.
        for name, value in held:
            other = self._move(point, {name: value}, site, (), mend=True) if name in numbers else None
            if other and site in other.comparisons and (slope := self._slope(point, other, site, name)):
                yield from ({name: each} for each in _along(fields[name], needed, slope, moduli, side))
        for step, name in itertools.product(range(2, SCANNED), moving[:2] if side == "=" else ()):
            yield {name: fields[name] + step}

    def _tied(self, point: Point, names: list[str]) -> list[list[str]]:
        """The groups of those fields that the path's equalities hold to one value, such as a window and its stride."""
        groups: dict[float, set[str]] = {}
        for site, each in point.comparisons.items():
            if side_of(each) == "=" and each.operator in ("==", "!=") and each.left not in each.numbers:
                movers = set(names).intersection(self._corpus.influences.get(site, ()))
                groups.setdefault(each.left, set()).update(n for n in movers if point.fields[n] == each.left)
        return [sorted(group) for group in groups.values() if len(group) > 1]

    @staticmethod
    def _slope(point: Point, other: Point, site: str, name: str) -> float:
        before, after = point.comparisons[site], other.comparisons[site]
        rise, run = (
            after.left - after.right - before.left + before.right,
            other.fields[name] - point.fields[name],
        )
        return rise / run if run and abs(rise) < 2.0**128 else 0

    def _together(
        self, fields: Fields, comparison: Comparison, side: str, names: list[str]
    ) -> Iterator[Fields]:
        """For a remainder that several fields make, and for a product."""
        if len(names) < 2:
            return
        for block in _moduli(comparison) if side == "=" else ():
            for chosen in ([n for n in names if n in self._space.roles.axes], names):
                yield {name: fields[name] + -fields[name] % block for name in chosen}
        factors = [name for name in names if fields[name] > 0]
        for own, wanted in ((comparison.left, comparison.right), (comparison.right, comparison.left)):
            for pair in itertools.islice(itertools.combinations(factors, 2), 6):
                rest, odd = divmod(own, fields[pair[0]] * fields[pair[1]])
                if type(wanted) is int and rest > 0 and not odd and wanted > 0 and wanted % rest == 0:
                    product = int(wanted // rest)
                    first = min(divisors(product), key=lambda divisor: abs(divisor**2 - product))
                    yield dict(zip(pair, (first, product // first + (side != "=")), strict=True))


def _along(own: Any, needed: float, slope: float, moduli: list[int], side: str) -> list[Any]:
    """Values of a field for which an operand that is linear in it, or a remainder of such, gains what it needs."""
    if type(own) is float:
        return [own + needed / slope]
    step = needed / slope
    steps = [round(step) if side == "=" else math.copysign(math.ceil(abs(step)), step)]
    for block in moduli:
        steps += [round(needed % math.copysign(block, slope) / slope), -own % block]
    return [own + int(step) for step in dict.fromkeys(steps) if step]
