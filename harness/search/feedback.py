"""What the search has learnt about a target. A batch takes a copy along, and what it learns is merged back."""

import dataclasses
from dataclasses import dataclass, field

from ..oracles.fields import Fields
from ..strategies.extremes import FURTHEST_REACH
from .builds import Builds
from .corpus import Corpus
from .sampling import Sampling

# The work of the first cases. It grows as the device proves fast enough.
FIRST_REACH = 1 << 16
LEAST_REACH = 1 << 8
# A first call that takes this long, and this many times as long as the next, has compiled.
COMPILING_SECONDS, COMPILING_RATIO = 0.25, 4
# The cases that keep a library's knobs: so many for each second that it compiled, up to the most.
CASES_A_SECOND, MOST_TUNING_CASES = 40, 400


@dataclass
class Feedback:
    builds: Builds = field(default_factory=Builds)
    corpus: Corpus = field(default_factory=Corpus)
    sampling: Sampling = field(default_factory=Sampling)
    reach: int = FIRST_REACH
    reach_limit: int = FURTHEST_REACH
    align: int = 1
    launched: bool = False
    # The knobs for which a library has just compiled, and how many more fresh cases keep them.
    tuning: Fields = field(default_factory=dict)
    tuning_cases: int = 0

    def copy(self) -> "Feedback":
        return dataclasses.replace(
            self, builds=self.builds.copy(), corpus=self.corpus.copy(), sampling=self.sampling.lend()
        )

    def merge(self, earlier: "Feedback", later: "Feedback") -> None:
        """Take in what a batch learnt, which began with `earlier`. Other batches may have ended meanwhile."""
        self.builds.merge(later.builds)
        self.corpus.merge(earlier.corpus, later.corpus)
        self.sampling.merge(earlier.sampling, later.sampling)
        self.launched |= later.launched
        self.tuning, self.tuning_cases = later.tuning, later.tuning_cases
        self.reach = min(later.reach, self.reach_limit)

    def compiled(self, knobs: Fields, first: float, second: float) -> None:
        """A library's builds cannot be rationed, so each slow one is followed by many shapes that need no other."""
        if knobs and not self.tuning_cases and first > max(COMPILING_SECONDS, COMPILING_RATIO * second):
            self.tuning, self.tuning_cases = knobs, min(int(CASES_A_SECOND * first), MOST_TUNING_CASES)

    def timed(self, work: int, seconds: float, limit: float) -> None:
        """Keep the next launches well under `limit` seconds, going by how long this much work took."""
        if seconds > limit / 4:
            self.reach = max(min(self.reach, int(work * limit / 8 / seconds)), LEAST_REACH)
        else:
            growth = limit / 4 / max(seconds, limit / 32)
            self.reach = min(max(self.reach, int(work * growth)), self.reach_limit)
