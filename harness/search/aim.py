"""What the search has learnt about a target: its builds, which fields choose them, and its speed.

A build costs as much as hundreds of launches. Builds are therefore rationed, by counting cases so that a
seeded run repeats, and most cases are aimed at a build that exists by pinning the fields that chose it.
"""

import dataclasses
import functools
import math
from dataclasses import dataclass, field
from random import Random

from ..runtime.trial import Variant
from ..strategies.lengths import chance, one_of
from ..strategies.plan import Fields
from ..strategies.sampling import LAYER_WORK

MOST_ANCHORS = 150
# The first builds come quickly, for breadth. Later ones each wait for up to this many cases.
CASES_PER_BUILD = 160
MOST_DEBT = 300
# The work of the first cases. It grows as the device proves fast enough.
FIRST_REACH = 1 << 16
LEAST_REACH = 1 << 8


@dataclass
class Anchor:
    """A case that reached one combination of builds and kernels, and the fields that keep a case there."""

    pins: Fields
    builds: tuple[str, ...]
    kernels: tuple[str, ...]
    variants: tuple[Variant, ...]
    hits: int = 0
    smallest: Fields = field(default_factory=dict)
    least_work: float = math.inf


@dataclass
class Aim:
    anchors: dict[tuple[str, ...], Anchor] = field(default_factory=dict)
    credit: int = 100
    # The kernels that have had their one build on credit.
    on_credit: frozenset[str] = frozenset()
    # The builds that failed.
    broken: frozenset[str] = frozenset()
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
        return self.broken.union(key for anchor in self.anchors.values() for key in anchor.builds)

    def grant_build(self, variant: Variant, rng: Random) -> bool:
        """A new kernel may go into debt. A new value of a define goes before a new mix of known ones."""
        kernel, own = variant[0], _marks(variant[1])
        known = [(name, defines) for anchor in self.anchors.values() for name, defines in anchor.variants]
        if self.credit > -MOST_DEBT and kernel not in self.on_credit and kernel not in dict(known):
            self.on_credit |= {kernel}
            return True
        if self.credit < self.build_cost:
            return False
        others = [_marks(defines) for name, defines in known if name == kernel]
        # Leaving out a define that every build had is new too.
        familiar = others and frozenset.intersection(*others) <= own <= frozenset.union(*others)
        return not familiar or chance(rng, 20)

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
        self.steps, self.on_credit = later.steps, self.on_credit | later.on_credit
        self.broken = later.broken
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


@functools.lru_cache(4 * MOST_ANCHORS)
def _marks(defines: tuple[tuple[str, str], ...]) -> frozenset[tuple[str, object]]:
    """Large numbers count as new only by their magnitude."""
    return frozenset(
        (name, int(value).bit_length() if value.isdecimal() and int(value) > 17 else value)
        for name, value in defines
    )
