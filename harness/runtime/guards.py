"""Host memory between guard pages, for devices that run kernels in this process.

A guard that a kernel touches is opened, and the kernel goes on. So an access counts as out of bounds only if
the guard alone stopped it: any other fault still kills the process, and is a crash.
"""

import mmap
import weakref
from dataclasses import dataclass

import numpy as np

from ..oracles.dtypes import Array
from . import faults
from .faults import FAULTS, LENGTH, READ_AT, WROTE_AT

PAGE = mmap.PAGESIZE
# Address space on each side, which costs no memory. It is wide enough for a wrapped 16-bit index.
GUARD = 4 << 20
# Up to this many open bytes, clearing pages takes less time than giving them back and faulting them in again.
MOST_CLEARED = 1 << 17
_READ_WRITE = mmap.PROT_READ | mmap.PROT_WRITE


@dataclass
class Hit:
    position: int  # in bytes from the start of the open pages
    wrote: bool = False


class Arena:
    """Whole pages that can be used, with everything on both sides closed."""

    def __init__(self, capacity: int):
        self.capacity = capacity + -capacity % PAGE
        self._map = mmap.mmap(-1, self.capacity + 2 * GUARD, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
        self._bytes = np.frombuffer(self._map, np.uint8)
        self._base = self._bytes.ctypes.data
        self._open = 0
        self._guards = (faults.new_guard(), faults.new_guard())
        for guard in self._guards:
            weakref.finalize(self, guard.__setitem__, LENGTH, 0)
        self._close(0, len(self._map))

    def _close(self, start: int, length: int) -> None:
        # What a kernel finds behind a guard must not depend on earlier cases.
        self._map.madvise(mmap.MADV_DONTNEED, start, length)
        faults.protect(self._base + start, length, 0)

    def open(self, length: int) -> Array:
        """At least `length` bytes, in as few pages as hold them."""
        length += -length % PAGE
        before, after = self._guards
        if before[FAULTS] or after[FAULTS]:
            self._close(0, len(self._map))
            self._open = 0
        if length != self._open:
            if length > self._open:
                faults.protect(self._base + GUARD + self._open, length - self._open, _READ_WRITE)
            elif self._open <= MOST_CLEARED:
                self._bytes[GUARD + length : GUARD + self._open] = 0
                faults.protect(self._base + GUARD + length, self._open - length, 0)
            else:
                self._close(GUARD + length, self._open - length)
            self._open = length
            before[:] = (self._base, GUARD, 0, 0, 0)
            after[:] = (self._base + GUARD + length, self.capacity - length + GUARD, 0, 0, 0)
        return self._bytes[GUARD : GUARD + length]

    def hits(self) -> list[Hit]:
        return [
            Hit(int(guard[WROTE_AT] or guard[READ_AT]) - self._base - GUARD, wrote=bool(guard[WROTE_AT]))
            for guard in self._guards
            if guard[FAULTS]
        ]
