"""What a campaign is asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..findings.triage import SHRINK_SECONDS
from ..oracles.fields import Fields
from ..targets.loading import TargetRef
from ..workers.executor import DEFAULT_TIMEOUT
from .thinness import FEW_CASES

# A kernel with more faults than this needs mending before more searching can help.
MOST_FINDINGS_A_TARGET = 10


@dataclass(frozen=True)
class FuzzTarget:
    """A target to test. A `named` one was asked for by name, so it must judge a case.

    With a `defect`, `ref` is the patched copy, and regression files point at the `original`.
    `examples` are complete cases from outside the target's file, which run like its own.
    """

    ref: TargetRef
    named: bool = False
    defect: str = ""
    original: TargetRef | None = None
    examples: tuple[Fields, ...] = field(default=(), hash=False)

    @property
    def label(self) -> str:
        return self.defect or self.ref.name

    @property
    def home(self) -> TargetRef:
        return self.original or self.ref


@dataclass(frozen=True)
class Settings:
    """`stream` tells apart the `streams` searches that share a seed, and the given cases.

    `cases` ends each target's search early.
    `adopt_all` checks every regression file of a target first. Otherwise only the accepted ones are read.
    The findings that it takes from them do not count towards `findings_a_target`.
    Unless `quick`, Hypothesis draws every fresh case.
    A `guided` search starts from the corpus in each of the folders `corpora`, and leaves its own in `keeps`.
    With `lifting`, cases whose defines differ only in numbers may share a build.
    """

    seconds: float
    seed: int
    regressions: Path
    devices: Sequence[str | None] = (None,)
    timeout: float = DEFAULT_TIMEOUT
    shrink_seconds: float = SHRINK_SECONDS
    max_findings: int | None = None
    findings_a_target: int = MOST_FINDINGS_A_TARGET
    cases: int | None = None
    stream: int = 0
    adopt_all: bool = False
    few_cases: int = FEW_CASES
    quick: bool = True
    streams: int = 1
    guided: bool = True
    lifting: bool = True
    corpora: Sequence[Path] = ()
    keeps: Path | None = None
