"""A confirmed failure, with all that is known about it."""

from dataclasses import dataclass, field
from typing import Any, Literal

from ..strategies.space import Space
from .regions import Known, Region
from .signature import Signature
from .trial import Symptom, Trial


@dataclass(frozen=True)
class Reproducer:
    """`before` runs first, in the same fresh worker. A failure that comes and goes needs several `repeats`."""

    trial: Trial
    before: tuple[Trial, ...] = ()
    repeats: int = 1

    @property
    def steady(self) -> bool:
        """Whether the case fails every time, by itself."""
        return not self.before and self.repeats == 1

    @property
    def probed(self) -> bool:
        return any(trial.probes != "none" for trial in (self.trial, *self.before))

    @property
    def unaltered(self) -> "Reproducer":
        return Reproducer(self.trial.unaltered, tuple(each.unaltered for each in self.before), self.repeats)

    def but(self, **changes: Any) -> "Reproducer":
        trial, *before = (each.but(**changes) for each in (self.trial, *self.before))
        return Reproducer(trial, tuple(before), self.repeats)

    def parsed(self, space: Space) -> "Reproducer":
        """With its cases checked and completed: it may be from a run when the operator had fewer fields."""
        trials = (self.trial, *self.before)
        trial, *before = (t.but(case=space.parse(t.case), tensors=t.tensors) for t in trials)
        return Reproducer(trial, tuple(before), self.repeats)


@dataclass(frozen=True)
class Inquiry:
    """How to try other cases for a finding, as a Predicate takes it, and whether only rare values show it."""

    kinds: list[str]
    timeout: float
    fresh: bool
    twice: bool
    attempts: int
    rare_values: bool


@dataclass(frozen=True)
class Pattern:
    """The wrong elements of a larger case that fails in the same way: a minimal one has too few to show a pattern."""

    described: str
    text: str
    pictures: tuple[tuple[str, list[list[float]]], ...]


@dataclass
class Finding:
    """`kinds` holds every way in which the fault showed. `devices` says, for each, if it "fails" or "passes".

    A finding has an `inquiry` until it is explained. A `rate` of 0 marks one that only the search has seen.
    `earlier` describes the launches that must come first, if they are few.
    """

    kind: str
    kinds: list[str]
    reproducer: Reproducer
    described: str
    device: str
    symptoms: list[Symptom] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    explanation: list[str] = field(default_factory=list)
    regions: list[Region] = field(default_factory=list)
    rate: float = 1.0
    shrunk: bool = True
    shrink_seconds: float = 0.0
    inquiry: Inquiry | None = None
    explain_seconds: float = 0.0
    devices: dict[str, str] = field(default_factory=dict)
    signature: Signature | None = None
    pattern: Pattern | None = None
    earlier: list[str] = field(default_factory=list)
    # The rest is filled in by the run that records it.
    id: str = ""
    platform: str = ""
    status: Literal["failing", "fixed", "known"] = "failing"
    regression: str = ""
    seed: int | None = None
    found_after_s: float = 0.0

    @property
    def known(self) -> Known:
        signature = self.signature and self.signature | Signature({kind: [] for kind in self.kinds})
        trial, regions = self.reproducer.trial, tuple(self.regions)
        stateful = bool(self.reproducer.before and self.rate)
        return Known(self.id, frozenset(self.kinds), trial, regions, self.shrunk, signature, stateful)


@dataclass(frozen=True)
class Sighting:
    """A failure as the search first saw it. `history` is what the worker had run before."""

    trial: Trial
    kinds: list[str]
    history: list[Trial]
    seed: int
    after_s: float
    text: str = ""
