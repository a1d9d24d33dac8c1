"""The builds that the search has, which fields choose them, and when it may have another.

A build costs as much as hundreds of launches. Builds are therefore rationed, by counting cases so that a
seeded run repeats, and most cases are aimed at a build that exists by pinning the fields that chose it.
"""

import dataclasses
import functools
import itertools
import math
from dataclasses import dataclass, field
from random import Random

from ..lifting.numbers import as_written, define_of
from ..model.trial import LIFTED_KEY, Variant
from ..oracles.fields import Fields
from ..strategies.lengths import chance, one_of
from ..strategies.space import Space

MOST_BUILDS = 150
# The first builds come quickly, for breadth. Later ones each wait for up to this many cases.
CASES_PER_BUILD = 160
MOST_DEBT = 300
# A lifted build with a new pair of constants or arms waits for at most this many.
CASES_PER_NEW_PAIR = 25
# A roomy build gets this many cases at once.
FIRST_HITS = 30
# With more defines than this, nearly every mix has a new pair.
PAIRED_DEFINES = 8
COMPILED_SHARE = 0.6
# Oclgrind needs about a tenth of a second for this much.
QUICK_WORK = 1 << 18


@dataclass
class Build:
    """One combination of programs and kernels, and the fields that keep a case there.

    `forms` has True if the programs were built with probes, and False if without.
    A `roomy` build is lifted, and leaves some axis free. It is `owed` some cases, which cost little beside it.
    """

    pins: Fields
    keys: tuple[str, ...]
    kernels: tuple[str, ...]
    variants: tuple[Variant, ...]
    hits: int = 0
    smallest: Fields = field(default_factory=dict)
    least_work: float = math.inf
    forms: frozenset[bool] = frozenset()
    roomy: bool = False
    owed: int = 0

    @property
    def lifted(self) -> bool:
        """If so, its pins are only one of many sets of values that lead to it."""
        return any(key.startswith(LIFTED_KEY) for key in self.keys)


@dataclass
class Builds:
    table: dict[tuple[str, ...], Build] = field(default_factory=dict)
    credit: int = 100
    # The kernels that have had their one build on credit, each with its form.
    on_credit: frozenset[tuple[str, bool]] = frozenset()
    # The programs that failed.
    broken: frozenset[str] = frozenset()

    @property
    def cost(self) -> int:
        return min(30 + 5 * len(self.table), CASES_PER_BUILD)

    @property
    def affordable(self) -> bool:
        return self.credit >= self.cost

    @property
    def lends(self) -> bool:
        return self.credit > -MOST_DEBT

    def earn(self, credit: int) -> None:
        self.credit = min(self.credit + credit, 3 * self.cost)

    def copy(self) -> "Builds":
        return dataclasses.replace(self, table=dict(self.table))

    def in_form(self, probed: bool) -> list[Build]:
        return [build for build in self.table.values() if probed in build.forms]

    def grant(self, variant: Variant, probed: bool, rng: Random) -> bool:
        """A new kernel may go into debt. A new value of a define goes first, and then a new pair of values."""
        kernel, own = variant[0], _marks(variant[1])
        known = [each for build in self.in_form(probed) for each in build.variants]
        if self.lends and (kernel, probed) not in self.on_credit and kernel not in dict(known):
            self.on_credit |= {(kernel, probed)}
            return True
        if not self.affordable:
            return False
        others = [_marks(each[1]) for b in self.table.values() for each in b.variants if each[0] == kernel]
        # Leaving out a define that every build had is new too.
        familiar = others and frozenset.intersection(*others) <= own <= frozenset.union(*others)
        paired = all(
            any(other.issuperset(pair) for other in others) for pair in itertools.combinations(own, 2)
        )
        return not familiar or chance(rng, 20 if paired or len(own) > PAIRED_DEFINES else 60)

    def compiles_most_of(self, space: Space) -> bool:
        """Whether the kernel has nearly every shape compiled in, so that nearly every new case needs a build."""
        sizes = set(space.free).intersection(space.roles.sizes)
        pins = [len(sizes.intersection(build.pins)) * (not build.roomy) for build in self.table.values()]
        return len(pins) >= 5 and sum(pins) > COMPILED_SHARE * len(sizes) * len(pins)

    def varying(self) -> list[str]:
        """The defines that have had several numbers, each with builds of its own."""
        values: dict[str, set[str]] = {}
        for name, value in (
            pair for build in self.table.values() for _, pairs in build.variants for pair in pairs
        ):
            values.setdefault(name, set()).update([value] * bool(define_of(name, value).numbers))
        return list(dict.fromkeys(as_written(name) for name, each in values.items() if len(each) > 1))

    def to_audit(self, space: Space) -> list[Build]:
        """Where there is no end of builds, an interpreter's time goes to the small ones, if their kernels have any."""
        builds = list(self.table.values())
        if not self.compiles_most_of(space):
            return builds
        served = {build.kernels for build in builds if build.least_work <= QUICK_WORK}
        return [build for build in builds if build.least_work <= QUICK_WORK or build.kernels not in served]

    def add(self, build: Build) -> None:
        signature = (*build.keys, *build.kernels)
        build.forms |= self.table.get(signature, build).forms
        self.table[signature] = build
        if len(self.table) > MOST_BUILDS:
            del self.table[max(self.table, key=lambda key: self.table[key].hits)]

    def merge(self, later: "Builds") -> None:
        for build in later.table.values():
            self.add(build)
        self.credit, self.broken = later.credit, later.broken
        self.on_credit |= later.on_credit

    def owing(self) -> Build | None:
        """The latest build, if it has not had its first cases."""
        build = next(reversed(self.table.values()), None)
        if build is None or not build.owed:
            return None
        build.owed -= 1
        return build

    def choose(self, rng: Random) -> Build:
        """Each set of kernels equally often, and within it, mostly a build that has had few cases."""
        builds = list(self.table.values())
        kernels = one_of(rng, list(dict.fromkeys(build.kernels for build in builds)))
        builds = [build for build in builds if build.kernels == kernels]
        return min((one_of(rng, builds) for _ in range(3)), key=lambda build: build.hits)


@functools.lru_cache(4 * MOST_BUILDS)
def _marks(defines: tuple[tuple[str, str], ...]) -> frozenset[tuple[str, object]]:
    """Large numbers count as new only by their magnitude."""
    return frozenset(
        (name, int(value).bit_length() if value.isdecimal() and int(value) > 17 else value)
        for name, value in defines
    )
