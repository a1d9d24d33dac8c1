"""The branches of the user's sources, what one trial reached of them, and what a whole run did.

A feature is a string that names one thing that a trial can reach, such as the true side of one condition. It starts
with its file's digest, so it means the same in every process and for every target, and nothing after an edit.
"""

import hashlib
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Operator = Literal["==", "!=", "<", "<=", ">", ">="]
# A feature ends so if it is no source's own, but a guess that the defines will select some code.
FORESEEN_ARM = ":arm"
# Such a guess has this in its name if the defines make a divisor 0.
ZERO_DIVISOR = "zero divisor"


def digest_of(name: str, text: str) -> str:
    """`name` is the file's last part, which is the same on every machine."""
    return hashlib.sha256(ascii((name, text)).encode()).hexdigest()[:8]


@dataclass(frozen=True)
class Branch:
    """A place where the code goes one of several ways.

    kind: as the source spells it, such as "if", "for", "?:", "&&", "switch" or "#if". text: its condition, in short.
    outcomes: the feature of each way, by a label such as "true", "false" or "case 3".
    turns: for a loop, the features of "none", "one" and "many". Few loops can take all three, so these are not counted.
    needs: it is counted only if all these were reached, such as the `#if` arm or the Python function that holds it.
    """

    line: int
    kind: str
    text: str
    outcomes: dict[str, str]
    turns: dict[str, str] = field(default_factory=dict)
    needs: tuple[str, ...] = ()


@dataclass(frozen=True)
class Line:
    """A line of code. It ran as often as the rarest of its `guards` was reached. `needs` is as for a branch."""

    number: int
    guards: tuple[str, ...]
    needs: tuple[str, ...] = ()


@dataclass(frozen=True)
class SourceMap:
    """`path` is relative to the target's folder. `numbers` are the integers that the file mentions."""

    digest: str
    path: str
    text: str
    branches: tuple[Branch, ...]
    lines: tuple[Line, ...]
    numbers: tuple[int, ...] = ()


class Comparison(NamedTuple):
    """The operands of a comparison's latest evaluation. `numbers` are the integers that its own text mentions.

    A number that is tested for its truth is compared with 0 by "!=", and a `switch` with each of its labels by "==".
    """

    operator: Operator
    left: float
    right: float
    numbers: tuple[int, ...] = ()


@dataclass
class Trace:
    """What one trial did. A feature that no source map lists steers the search, and is never reported.

    comparisons: by a name for their site, which starts as a feature does.
    sources: the files that it ran code of, by digest.
    gaps: for the user, a sentence on each part of the code that could not be instrumented.
    """

    reached: set[str] = field(default_factory=set)
    comparisons: dict[str, Comparison] = field(default_factory=dict)
    sources: dict[str, SourceMap] = field(default_factory=dict)
    gaps: set[str] = field(default_factory=set)


# The method of a search whose kernels should have been measured, and were not.
NO_KERNEL = "the launcher alone: no kernel ran with probes"


@dataclass
class Coverage:
    """What the judged cases of one target reached in one run.

    hits: for each feature, the number of cases. history: (seconds into the run, a feature's name) for each first hit.
    method: how the kernels' branches were seen, or why they were not.
    """

    sources: dict[str, SourceMap] = field(default_factory=dict)
    hits: Counter[str] = field(default_factory=Counter)
    history: list[tuple[float, str]] = field(default_factory=list)
    method: str = ""
