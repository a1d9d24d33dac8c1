"""How much of one job's defines may be lifted. A failure that only a lifted build has makes that less."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..lifting.numbers import as_written
from .record import Record

# After this many such failures, each of which costs several builds, nothing is lifted.
MOST_LESSONS = 4


@dataclass
class Lifting:
    record: Record
    on: bool
    held: tuple[str, ...] = ()
    _lessons: int = 0

    def hold(self, culprits: Sequence[str], seen: str) -> None:
        """Without `culprits`, it is not known which defines are to blame."""
        self._lessons += 1
        self.held = tuple(sorted({*self.held, *culprits}))
        self.on &= bool(culprits) and self._lessons < MOST_LESSONS
        names = ", ".join(dict.fromkeys(map(as_written, culprits)))
        lesson = f"kept {names} constant" if self.on else "went on without lifting"
        self.record.note(f"A failure came only on a lifted build, so the search {lesson}. It was {seen}")
