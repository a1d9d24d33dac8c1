"""The cases that a finding accounts for. The search steps round them and goes on to the next fault."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ..oracles import Case
from ..runtime.trial import Trial


@dataclass(frozen=True)
class Region:
    """The cases that can shrink to one minimal case, less those that were seen to pass.

    at_least: the fields that are above their floors in the minimal case.
    at_most: the fields at which the failure was seen to end, and not to come back.
    passes: values of a field at which the minimal case passes.
    rare_values: ordinary values seldom show the failure, so its minimal case is partly luck.
    """

    at_least: dict[str, int] = field(default_factory=dict)
    at_most: dict[str, int] = field(default_factory=dict)
    passes: dict[str, list[Any]] = field(default_factory=dict)
    passing_styles: list[str] = field(default_factory=list)
    needs_spacing: bool = False
    elements: int = 0
    rare_values: bool = False

    def covers(self, trial: Trial, case: Case) -> bool:
        fields = trial.case
        return (
            all(fields.get(name, least) >= least for name, least in self.at_least.items())
            and all(fields.get(name, most) <= most for name, most in self.at_most.items())
            and not any(fields.get(name) in values for name, values in self.passes.items())
            and trial.values not in self.passing_styles
            and not (self.needs_spacing and not trial.spacing)
            and (not self.elements or case.elements() >= self.elements)
        )


@dataclass(frozen=True)
class Known:
    """The part of a finding that the search needs."""

    id: str
    kinds: frozenset[str]
    trial: Trial
    regions: Sequence[Region]
    shrunk: bool = True

    def covers(self, trial: Trial, case: Case) -> bool:
        return any(region.covers(trial, case) for region in self.regions)


def uncovered(kinds: list[str], trial: Trial, case: Case, known: Sequence[Known]) -> list[str]:
    """The kinds of symptom that no known finding accounts for."""
    return [kind for kind in kinds if not any(kind in k.kinds and k.covers(trial, case) for k in known)]
