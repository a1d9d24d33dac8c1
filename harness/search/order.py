"""A request for one batch of cases, and its result."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..findings.regions import Known
from ..runtime.trial import Mode, Trial
from .aim import Aim
from .tally import Tally

BATCH_CASES = 300


@dataclass(frozen=True)
class Order:
    """`turn` counts the cases ordered before this batch. `seconds` cuts a batch short, builds included."""

    seed: int
    turn: int
    aim: Aim
    known: Sequence[Known]
    timeout: float
    seconds: float
    cases: int = BATCH_CASES
    mode: Mode = "plain"


@dataclass
class Yield:
    """A batch ends at the first `failure` that no known finding covers. `history` is what ran before it."""

    aim: Aim
    failure: Trial | None = None
    kinds: list[str] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)
    history: list[Trial] = field(default_factory=list)
    worn: bool = False
