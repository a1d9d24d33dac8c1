"""One run of the search, as its steps see it."""

from dataclasses import dataclass, field

from ..model.coverage import Comparison
from ..model.trial import Outcome, Trial
from ..oracles.fields import Fields


@dataclass
class Point:
    """A trial and what it reached. `first` has the features that no earlier one had."""

    trial: Trial
    work: int
    outcome: Outcome
    features: set[str] = field(default_factory=set)
    comparisons: dict[str, Comparison] = field(default_factory=dict)
    first: list[str] = field(default_factory=list)

    @property
    def fields(self) -> Fields:
        return self.trial.case

    @property
    def deferred(self) -> bool:
        return self.outcome.status == "deferred"

    @property
    def unbuilt_lifted(self) -> bool:
        return self.deferred and bool(self.outcome.lifted)
