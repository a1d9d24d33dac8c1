"""Host memory between guard pages, for devices that run kernels in this process.

A kernel that touches a guard raises SIGSEGV. The handler notes the address, opens that guard and lets the
kernel go on. So an access counts as out of bounds only if the guard alone stopped it: any other fault
still kills the process, and is a crash.
"""

import ctypes
import mmap
import signal
import weakref
from dataclasses import dataclass

import numpy as np

from ..oracles.dtypes import Array

PAGE = mmap.PAGESIZE
# Address space on each side, which costs no memory. It is wide enough for a wrapped 16-bit index.
GUARD = 4 << 20
_READ_WRITE = mmap.PROT_READ | mmap.PROT_WRITE
_SA_SIGINFO = 4
_SI_ADDR_OFFSET = 16

_libc = ctypes.CDLL(None, use_errno=True)
_libc.mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
_Handler = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)


class _SigAction(ctypes.Structure):
    _fields_ = (
        ("handler", _Handler),
        ("mask", ctypes.c_byte * 128),
        ("flags", ctypes.c_int),
        ("restorer", ctypes.c_void_p),
    )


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
        self.hits: dict[bool, Hit] = {}  # by whether they lie before the open pages
        self._protect(0, len(self._map), 0)
        _arenas.add(self)

    def _protect(self, start: int, length: int, access: int) -> None:
        if _libc.mprotect(self._base + start, length, access):
            raise OSError(ctypes.get_errno(), "mprotect failed")

    def open(self, length: int) -> Array:
        """At least `length` bytes, in as few pages as hold them."""
        length += -length % PAGE
        if self.hits:
            self._protect(0, len(self._map), 0)
            self.hits, self._open = {}, 0
        if length != self._open:
            low, high = sorted((length, self._open))
            self._protect(GUARD + low, high - low, _READ_WRITE if length > self._open else 0)
            self._open = length
        return self._bytes[GUARD : GUARD + length]

    def absorb(self, address: int) -> bool:
        """Open the guard at `address` for reading, or for writing if it faults again."""
        position = address - self._base - GUARD
        if not -GUARD <= position < self.capacity + GUARD or 0 <= position < self._open:
            return False
        before = position < 0
        start, length = (0, GUARD) if before else (GUARD + self._open, self.capacity - self._open + GUARD)
        if before in self.hits:
            self.hits[before] = Hit(position, wrote=True)
            self._protect(start, length, _READ_WRITE)
        else:
            self.hits[before] = Hit(position)
            # What the kernel finds there must not depend on earlier cases.
            self._map.madvise(mmap.MADV_DONTNEED, start, length)
            self._protect(start, length, mmap.PROT_READ)
        return True


_arenas: weakref.WeakSet[Arena] = weakref.WeakSet()


def _on_fault(number: int, info: int, context: int) -> None:
    address = ctypes.c_size_t.from_address(info + _SI_ADDR_OFFSET).value
    if not any(arena.absorb(address) for arena in _arenas):
        _libc.signal(number, None)


_action = _SigAction(handler=_Handler(_on_fault), flags=_SA_SIGINFO)


def arm() -> None:
    """Install the handler. LLVM installs its own when a driver first compiles, so call this before each launch."""
    _libc.sigaction(int(signal.SIGSEGV), ctypes.byref(_action), None)
