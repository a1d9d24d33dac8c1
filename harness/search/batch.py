"""A request for one batch of cases, and its result."""

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..model.coverage import SourceMap
from ..model.regions import Known
from ..model.trial import Mode, Probes, Trial
from .builds import Build
from .feedback import Feedback
from .tally import Tally

BATCH_CASES = 300
# A case with no more work than this ends within moments on any device.
SMALL_WORK = 1 << 17
# Oclgrind runs the smallest known case of a path if it has no more work than this.
AUDITED_WORK = 1 << 22
STOPPED_BY_KNOWN = "a known finding stops it"
FAILS_AS_KNOWN = "it fails as a known finding does"
PASSED, FAILED, NOT_RUN = "passed", "failed", "not run"


@dataclass(frozen=True)
class Seed:
    """A case that is given, not drawn. `example` is its number among the examples, if it is one."""

    trial: Trial
    example: int | None = None


@dataclass(frozen=True)
class Batch:
    """`turn` counts the cases ordered before this batch. `seconds` cuts a batch short, builds included.

    With `paths`, the batch is an audit of them, which no time limit cuts short. With `stretch`, it tries very
    long axes too, beyond its `cases`. A `quick` batch feeds the generator from a plain seeded source, since
    Hypothesis takes about as long to draw a small case as the device takes to run it.

    With `seeds`, it runs those and nothing else. Otherwise `cases` counts the fresh ones, and `most` ends it by the
    cases judged. Any `probes` make the search a guided one. A `steering` batch runs on a CPU for a GPU's sake, so
    it hands its rare and its failing cases over, and goes on. A `hasty` one does not wait long for a small case.
    `lifting` and `held` are as for a trial.
    """

    seed: int
    turn: int
    feedback: Feedback
    known: Sequence[Known]
    timeout: float
    seconds: float
    cases: int = BATCH_CASES
    mode: Mode = "plain"
    paths: Sequence[Build] = ()
    stretch: bool = False
    quick: bool = True
    seeds: Sequence[Seed] = ()
    most: int = sys.maxsize
    probes: Probes = "none"
    steering: bool = False
    hasty: bool = False
    lifting: bool = False
    held: tuple[str, ...] = ()


@dataclass
class BatchResult:
    """A batch ends at the first `failure` that no known finding explains. `history` is what ran before it.

    steps: the turns that it took.
    missed: the cases that proved nothing, by reason. `untestable` lists the reasons that are not the target's doing.
    risky: trials that are left for the parent to run, as a known finding may end the worker on them.
    verdicts: for each seed that was run, PASSED, FAILED, or why it was not judged.
    hits, sources, gaps: the coverage of its cases, with the files that the corpus had not met.
    """

    feedback: Feedback
    failure: Trial | None = None
    kinds: list[str] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)
    history: list[Trial] = field(default_factory=list)
    steps: int = 0
    worn: bool = False
    bloated: bool = False
    # The judged cases in which some element was unspecified.
    unspecified: int = 0
    text: str = ""
    caught: str = ""
    missed: Counter[str] = field(default_factory=Counter)
    untestable: set[str] = field(default_factory=set)
    risky: list[Trial] = field(default_factory=list)
    verdicts: list[str] = field(default_factory=list)
    handed: list[Trial] = field(default_factory=list)
    hits: Counter[str] = field(default_factory=Counter)
    sources: dict[str, SourceMap] = field(default_factory=dict)
    gaps: set[str] = field(default_factory=set)
    caveats: set[str] = field(default_factory=set)

    def excuse(self, reason: str, count: int = 1) -> None:
        """Count cases that were not judged."""
        self.missed[reason] += count
        self.tally.not_judged[reason] += count
