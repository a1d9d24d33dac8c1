"""Notices a worker whose target, library or driver leaks memory."""

import mmap
import os
import time

# Growth beyond what the worker held after its first case. The largest cases leave some hundred MB behind.
MOST_GROWTH = 1 << 30

# Nothing grows by much in this many seconds, and a look takes as long as drawing a case's values.
LOOK_EVERY = 0.01


class Growth:
    def __init__(self) -> None:
        self._statm = os.open("/proc/self/statm", os.O_RDONLY)
        self._first = self._last = 0
        self._due = 0.0

    def excessive(self) -> bool:
        """After two cases in a row, since a large case holds its tensors until the next begins."""
        if (now := time.monotonic()) < self._due and self._last - self._first <= MOST_GROWTH:
            return False
        self._due = now + LOOK_EVERY
        resident = int(os.pread(self._statm, 128, 0).split()[1]) * mmap.PAGESIZE
        self._first = self._first or resident
        held, self._last = min(resident, self._last), resident
        return held - self._first > MOST_GROWTH
