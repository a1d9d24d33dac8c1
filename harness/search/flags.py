"""Reaches a condition on flags: `if (wide && aligned)`, or a mask of them. No operand of its own leads there.

The comparisons that the flags were made from are somewhere in the trace, so each is turned over in turn.
"""

from collections.abc import Callable, Collection, Iterable, Iterator

from .comparisons import feature_of, holds, sides
from .corpus import Corpus
from .points import Point
from .solver import Solver

# The flags that are set one after another, and the terms of one flag that show only when the one before holds.
MOST_FLAGS, MOST_TERMS = 8, 5


def turns(corpus: Corpus, point: Point, sites: Iterable[str]) -> list[tuple[float, str, str]]:
    """For those of the sites that some case has turned over: the share of such cases, and the side. Rarest first."""
    found = []
    for site in sites:
        comparison = point.comparisons[site]
        others = (side for side in sides(comparison) if holds(comparison, side) != holds(comparison))
        if seen := [side for side in others if feature_of(site, side) in corpus.entries]:
            found.append((sum(corpus.share(feature_of(site, side)) for side in seen), site, seen[0]))
    return sorted(found)


def turned(
    solver: Solver, corpus: Corpus, point: Point, site: str, side: str, frozen: Collection[str] = ()
) -> Iterator[Point]:
    """The point with one comparison turned over, and then with each further term that this brings to light."""
    start = point
    for _ in range(MOST_TERMS):
        moved = [name for name, value in point.fields.items() if value != start.fields[name]]
        if not (other := solver.solve(point, site, side, [*frozen, *moved], quick=True)):
            return
        yield other
        # Of the terms of a conjunction, the last that was evaluated is the one that failed.
        if not (
            following := turns(
                corpus, other, [s for s in other.comparisons if s not in point.comparisons][-1:]
            )
        ):
            return
        point, (_, site, side) = other, following[0]


def reach(solver: Solver, corpus: Corpus, point: Point, gap: Callable[[Point], float]) -> Point | None:
    """A point whose gap is zero."""
    for _ in range(MOST_FLAGS):
        others = (
            other
            for _, site, side in turns(corpus, point, point.comparisons)
            for other in turned(solver, corpus, point, site, side)
        )
        if not (nearer := next((other for other in others if gap(other) < gap(point)), None)):
            return None
        if not gap(point := nearer):
            return point
    return None
