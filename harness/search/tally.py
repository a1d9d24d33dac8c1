"""What a run of cases covered."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ..model.trial import LIFTED_KEY

# Up to this many different cases are counted exactly. Past it, a sample of their hashes gives an estimate.
EXACT_DISTINCT = 50_000
MOST_VALUES = 24
MOST_LABELS = 2000


def fingerprint(values: Iterable[object]) -> int:
    return int.from_bytes(hashlib.blake2b(repr(tuple(values)).encode(), digest_size=8).digest())


@dataclass
class Tally:
    cases: int = 0
    # Those of the cases that ran on a lifted build.
    lifted_cases: int = 0
    checked_on_oclgrind: int = 0
    known_failures: int = 0
    closeness: float = 0.0
    # Only hashes whose lowest `thinning` bits are zero are kept.
    hashes: set[int] = field(default_factory=set)
    thinning: int = 0
    classes: Counter[str] = field(default_factory=Counter)
    kernels: Counter[str] = field(default_factory=Counter)
    builds: Counter[str] = field(default_factory=Counter)
    styles: Counter[str] = field(default_factory=Counter)
    not_judged: Counter[str] = field(default_factory=Counter)
    # For a number, its least and greatest value. For any other field, its values.
    values: dict[str, list[Any]] = field(default_factory=dict)
    # The fields that meant something in some case.
    applied: set[str] = field(default_factory=set)

    @property
    def distinct(self) -> int:
        return min(len(self.hashes) << self.thinning, self.cases)

    @property
    def lifted_builds(self) -> int:
        return sum(key.startswith(LIFTED_KEY) for key in self.builds)

    def see(self, name: str, values: Iterable[Any]) -> None:
        seen = list(dict.fromkeys([*self.values.get(name, ()), *values]))
        numbers = all(type(value) in (int, float) for value in seen)
        self.values[name] = sorted({min(seen), max(seen)}) if numbers else seen[:MOST_VALUES]

    def add(self, other: "Tally") -> int:
        """Add another tally to this one. Gives the number of builds, kernels and classes that are new."""
        self.cases += other.cases
        self.lifted_cases += other.lifted_cases
        self.checked_on_oclgrind += other.checked_on_oclgrind
        self.known_failures += other.known_failures
        self.closeness = max(self.closeness, other.closeness)
        self.hashes.update(h for h in other.hashes if not h & (1 << self.thinning) - 1)
        if len(self.hashes) > EXACT_DISTINCT:
            self.thinning += 1
            self.hashes = {h for h in self.hashes if not h & (1 << self.thinning) - 1}
        self.applied |= other.applied
        new = 0
        for name in ("classes", "kernels", "builds", "styles", "not_judged"):
            ours = getattr(self, name)
            for label, count in getattr(other, name).items():
                new += bool(count and not ours[label] and name != "not_judged")
                ours[label if label in ours or len(ours) < MOST_LABELS else "others"] += count
        for name, values in other.values.items():
            self.see(name, values)
        return new
