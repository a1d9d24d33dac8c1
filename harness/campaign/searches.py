"""The searches of one job, and how they share its time."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection
from typing import Literal

from ..model.trial import Mode
from ..search.batch import BATCH_CASES, Batch

# A "steering" search is a plain one on another device.
Search = Mode | Literal["steering"]
# The searches beside the plain one: the share of a job's time, a batch's cases, and its seconds.
SIDE_SEARCHES: dict[Search, tuple[float, int, float]] = {
    "oclgrind": (0.06, 40, 0.3),
    "specialised": (0.02, 8, 0.3),
    "steering": (0.5, BATCH_CASES, 2.0),
}
# Oclgrind takes most of a second to start, so its audits wait for this many cases or for the end of the search.
CASES_BEFORE_OCLGRIND = 600
# So does a worker with the user's own driver settings. Both start after this many seconds, however few cases ran.
CASES_BEFORE_SPECIALISED, SECONDS_BEFORE_SIDE = 1200, 10.0
# A kernel with many builds is owed many audits. Before the end, they take at most this share beside the search.
AUDIT_SHARE = 0.2


def search_of(batch: Batch) -> Search:
    return "steering" if batch.steering else batch.mode


class Shares:
    def __init__(self) -> None:
        self.in_flight: Counter[Search] = Counter()
        self._spent: dict[Search, float] = defaultdict(float)

    def spend(self, search: Search, seconds: float) -> None:
        self._spent[search] += seconds

    def end(self, search: Search) -> None:
        self._spent[search] = math.inf

    def has_ended(self, search: Search) -> bool:
        return self._spent[search] == math.inf

    def may_audit(self, cases: int) -> bool:
        return (
            cases >= CASES_BEFORE_OCLGRIND and self._spent["oclgrind"] <= AUDIT_SHARE * self._spent["plain"]
        )

    def due(self, possible: Collection[Search], cases: int, stream: int) -> Search:
        """The first side search that is behind its share, or else the plain one."""
        plain = self._spent["plain"]
        late = plain > SECONDS_BEFORE_SIDE
        ready = {
            "oclgrind": late or cases >= CASES_BEFORE_OCLGRIND,
            "specialised": late or (cases >= CASES_BEFORE_SPECIALISED and not stream),
            "steering": True,
        }
        for search, (share, _, _) in SIDE_SEARCHES.items():
            behind = self._spent[search] < share * plain and not self.in_flight[search]
            if search in possible and ready[search] and behind:
                return search
        return "plain"
