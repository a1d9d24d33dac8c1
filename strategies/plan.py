"""How an operator's cases are made: wish for sizes, then settle each field on the nearest valid value.

Generation, pinning fields to reuse a build, shrinking and explanation all go through the same settling,
so none of them can make an invalid case.
"""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

from .limits import Domain

Fields = dict[str, Any]


class Picker:
    """Settles fields one at a time. A field that is tied to a settled one takes its value."""

    def __init__(self, domains: Mapping[str, Domain], leaders: Mapping[str, str], wishes: Mapping[str, Any]):
        self._domains, self._leaders, self._wishes = domains, leaders, wishes
        self.settled: Fields = {}

    def __call__(
        self, name: str, low: int | None = None, high: int | None = None, multiple_of: int = 1
    ) -> Any:
        leader = self._leaders[name]
        if leader not in self.settled:
            domain = self._domains[name]
            self.settled[leader] = domain.nearest(
                self._wishes.get(leader, domain.floor), low, high, multiple_of
            )
        return self.settled[leader]

    def unused(self, *names: str) -> None:
        """These fields mean nothing in this case, so they take their simplest values."""
        for name in names:
            self.settled.setdefault(self._leaders[name], self._domains[name].floor)

    def lowest(self, name: str) -> int:
        values = self._domains[name].values
        assert values is not None
        return int(self.settled.get(self._leaders[name], values[0]))

    def highest(self, name: str) -> int:
        values = self._domains[name].values
        assert values is not None
        return int(self.settled.get(self._leaders[name], values[-1]))


@dataclass(frozen=True)
class Plan:
    """An operator's knowledge of its own fields.

    wish: ordinary values for the fields, given the features and stretched fields already chosen.
    settle: picks the fields that constrain each other, in order. The rest take their nearest wish.
    sizes: fields that make a case large, in the order in which shrinking lowers them.
    axes: groups of fields to stretch together, each with the longest length worth trying.
    products: groups of fields whose product may overflow an index.
    sweeps: groups of fields that take every mid size together, more often than the other axes do.
    layers: wishes for the layers of well-known networks.
    thinned: wishes that make any layer cheap, and leave its input as it is.
    partners: for a field that takes room along an axis, that axis's length.
    pads: the partnered fields that only add to the axis's length.
    divides: for a field that counts groups, the fields that are multiples of it.
    symmetries: exchanges of fields that map a case to an equally valid one.
    """

    wish: Callable[[Random, Fields], Fields] = lambda rng, chosen: {}
    settle: Callable[[Picker], None] = lambda pick: None
    sizes: Sequence[str] = ()
    axes: Sequence[tuple[tuple[str, ...], int]] = ()
    products: Sequence[tuple[str, ...]] = ()
    sweeps: Sequence[tuple[str, ...]] = ()
    layers: Sequence[Fields] = ()
    thinned: Fields = dataclasses.field(default_factory=dict)
    partners: Mapping[str, str] = dataclasses.field(default_factory=dict)
    pads: Sequence[str] = ()
    divides: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)
    symmetries: Sequence[Sequence[tuple[str, str]]] = ()
