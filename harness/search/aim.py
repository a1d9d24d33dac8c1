"""What the search has learnt about a target: its builds, which fields choose them, and its speed.

A build costs as much as hundreds of launches. Builds are therefore rationed, by counting cases so that a
seeded run repeats, and most cases are aimed at a build that exists by pinning the fields that chose it.
"""

import dataclasses
from dataclasses import dataclass, field
from random import Random
from typing import Any

from ..strategies.lengths import one_of
from ..strategies.plan import Fields
from ..strategies.sampling import LAYER_WORK

MOST_ANCHORS = 150
# The first builds come quickly, for breadth. Later ones each wait for up to this many cases.
CASES_PER_BUILD = 160
# The work of the first cases. It grows as the device proves fast enough.
FIRST_REACH = 1 << 16
LEAST_REACH = 1 << 8


@dataclass
class Anchor:
    """A case that reached one combination of builds and kernels, and the fields that keep a case there."""

    pins: Fields
    builds: tuple[str, ...]
    kernels: tuple[str, ...]
    hits: int = 0


@dataclass
class Aim:
    anchors: dict[tuple[str, ...], Anchor] = field(default_factory=dict)
    credit: int = 100
    reach: int = FIRST_REACH
    reach_limit: int = LAYER_WORK
    align: int = 1
    launched: bool = False
    # How long the latest batch was, which tells the next one how many cases to draw.
    steps: int = 150

    @property
    def build_cost(self) -> int:
        return min(30 + 5 * len(self.anchors), CASES_PER_BUILD)

    def copy(self) -> "Aim":
        return dataclasses.replace(self, anchors=dict(self.anchors))

    def built(self) -> frozenset[str]:
        return frozenset(key for anchor in self.anchors.values() for key in anchor.builds)

    def compiles_most_of(self, fields: int) -> bool:
        """Whether the kernel has nearly every shape compiled in, so that there is no more to learn."""
        pins = [len(anchor.pins) for anchor in self.anchors.values()]
        return len(pins) >= 5 and sum(pins) >= 0.6 * fields * len(pins)

    def add(self, signature: tuple[str, ...], anchor: Anchor) -> None:
        self.anchors[signature] = anchor
        if len(self.anchors) > MOST_ANCHORS:
            del self.anchors[max(self.anchors, key=lambda key: self.anchors[key].hits)]

    def merge(self, later: "Aim") -> None:
        for signature, anchor in later.anchors.items():
            self.add(signature, anchor)
        self.credit, self.launched = later.credit, self.launched or later.launched
        self.steps = later.steps
        self.reach = min(later.reach, self.reach_limit)

    def choose(self, rng: Random) -> Anchor:
        """Each set of kernels equally often, and within it, mostly a build that has had few cases."""
        anchors = list(self.anchors.values())
        kernels = one_of(rng, list(dict.fromkeys(anchor.kernels for anchor in anchors)))
        anchors = [anchor for anchor in anchors if anchor.kernels == kernels]
        return min((one_of(rng, anchors) for _ in range(3)), key=lambda anchor: anchor.hits)

    def timed(self, work: int, seconds: float, limit: float) -> None:
        """Keep the next launches well under `limit` seconds, going by how long this much work took."""
        if seconds > limit / 4:
            self.reach = max(min(self.reach, int(work * limit / 8 / seconds)), LEAST_REACH)
        elif seconds < limit / 64:
            self.reach = min(max(self.reach, work * 8), self.reach_limit)


def bucket(value: Any) -> Any:
    """Large numbers count as new only by their magnitude."""
    return -value.bit_length() if type(value) is int and value > 17 else value
