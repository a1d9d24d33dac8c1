"""Finds a smaller case for a feature, and the fields that the feature depends on."""

from ..oracles.case import WORK_PER_ELEMENT
from ..oracles.fields import Fields
from ..strategies.space import Space
from .comparisons import feature_of, is_comparison, side_of, site_of
from .corpus import UNIT_WORK, Corpus, Entry
from .neighbours import Neighbours
from .points import Point

# The budget of each half of a study, in runs of the smallest case.
STUDYING = 400
# A case with more work than this has its pins guessed, unless its feature shows without a launch.
STUDIED_WORK = 8 * UNIT_WORK
# What fewer than this share of the cases reach is part of a path.
PATH_SHARE = 0.3


def affordable(space: Space, neighbours: Neighbours, point: Point) -> bool:
    """Whether dozens of cases like this one can be run. A dry run still fills its tensors."""
    filling = WORK_PER_ELEMENT * space.case_type(**point.fields).elements() / 2
    return (filling if neighbours.dry else point.work) <= STUDIED_WORK


def trimmed(space: Space, neighbours: Neighbours, point: Point, feature: str) -> Point:
    """Fields go to their floors in halves, and the lengths that are left are halved."""

    def lower(changes: Fields) -> bool:
        nonlocal point
        other = neighbours.near(point, changes, 2 * point.work)
        if other and feature in other.features:
            point = other
        return point is other

    def reset(names: list[str]) -> None:
        floors = {name: floor for name in names if point.fields[name] != (floor := space.domains[name].floor)}
        if floors and not lower(floors) and len(floors) > 1:
            reset(list(floors)[: len(floors) // 2])
            reset(list(floors)[len(floors) // 2 :])

    # If every study has the first values of the knobs, they share a few builds.
    if first := neighbours.near(point, {name: values[0] for name, values in space.knobs.items()}):
        first = first if feature in first.features else neighbours.built(first, feature)
        point = first if feature in first.features else point
    reset(space.free)
    for name in (name for name in space.free if name in space.roles.axes):
        while point.fields[name] > 3 and lower({name: point.fields[name] // 2}):
            pass
    return point


def guess_pins(space: Space, corpus: Corpus, feature: str, entry: Entry) -> None:
    """The raised fields, and those that are known to move a comparison whose side the feature is."""
    names = [name for name in space.free if entry.trial.case[name] != space.domains[name].floor]
    moving = corpus.influences.get(site_of(feature), ()) if is_comparison(feature) else ()
    entry.pins = dict.fromkeys([*names, *moving], True)


def study(space: Space, corpus: Corpus, neighbours: Neighbours, point: Point, feature: str) -> None:
    """Learn the pins of the point's feature, and of each other one that has no smaller case."""
    entry = corpus.entries[feature]
    if not affordable(space, neighbours, point):
        rare = (
            s for s, c in point.comparisons.items() if corpus.share(feature_of(s, side_of(c))) < PATH_SHARE
        )
        entry.pins = dict.fromkeys((n for s in rare for n in corpus.influences.get(s, ())), True) | (
            entry.pins or {}
        )
        return
    point, around = trimmed(space, neighbours, point, feature), dict[str, list[Point]]()
    neighbours.allow(STUDYING)
    for name in space.free:
        steps = [*neighbours.steps(point, name), (space.domains[name].floor, 2 * point.work)]
        others = (neighbours.near(point, {name: value}, most) for value, most in steps)
        around[name] = [other for other in others if other]
        if name in space.roles.axes and not any(feature in each.features for each in around[name]):
            # A power of two, or a test of two lengths' ratio, may allow no other move.
            doubled = neighbours.near(point, {name: 2 * point.fields[name]}, 4 * point.work)
            around[name] += [doubled] if doubled else []
    signs = frozenset(
        each
        for each in point.features & corpus.early
        if corpus.is_major(each) and corpus.share(each) < PATH_SHARE
    )
    for each in point.features:
        other = corpus.entries.get(each)
        if other and (other is entry or (other.pins is None and other.work >= point.work)):
            other.trial, other.work, other.signs = point.trial, point.work, signs
            kept = {
                name: [corpus.reaches(each, near.features, near.deferred) for near in around[name]]
                for name in around
            }
            other.pins = {name: any(results) for name, results in kept.items() if not all(results)}
