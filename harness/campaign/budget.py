"""A run's time."""

from collections.abc import Callable

# Time spent on opening devices and on findings is given back to the search, up to this much in a run.
MOST_EXTRA_SECONDS = 30.0
# A run can spare half of its time beyond this, so a long one ends when it was asked to.
SHORT_RUN_SECONDS = 60.0
# Oclgrind's audits may always have this share of a run, at its end. Any that do not fit make the run longer.
AUDIT_SHARE = 0.25


class Budget:
    def __init__(self, seconds: float, now: Callable[[], float]):
        self._seconds, self._now, self._started = seconds, now, now()
        # What may go to other work than the search, before the run is made longer for it.
        self._spare = max(seconds - SHORT_RUN_SECONDS, 0) / 2
        self._extra = 0.0
        # How many tasks run at once. A cluster's number changes.
        self.slots = 1

    @property
    def elapsed(self) -> float:
        return self._now() - self._started

    @property
    def remaining(self) -> float:
        return self._seconds + self._extra - self.elapsed

    def is_closing(self, audits: float) -> bool:
        """Whether audits of this many seconds in all have to start now, for the run to end on time."""
        return 0 < self.remaining < min(audits / self.slots, max(self._spare, AUDIT_SHARE * self._seconds))

    def extend(self, seconds: float) -> None:
        self._extra = min(self._extra + seconds, MOST_EXTRA_SECONDS)

    def refund(self, seconds: float) -> None:
        """One slot spent this long on other work than the search."""
        lost = seconds / self.slots
        self.extend(max(lost - self._spare, 0))
        self._spare = max(self._spare - lost, 0)
