"""The memory that probes write and lifted defines read. Its address is the same in every process, for binaries' sake."""

import ctypes
import functools
import mmap
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from ..lifting.plan import MOST_SLOTS
from ..model.coverage import Trace
from ..probes.layout import ADDRESS, UNSET, Layout

# Pages that no program uses cost nothing.
MOST_CELLS = 1 << 20
VALUES_ADDRESS = ADDRESS + 8 * MOST_CELLS
_MAP_FIXED_NOREPLACE = 0x100000


@functools.cache
def mapped_cells() -> NDArray[np.int64] | None:
    """None if something else has the address."""
    libc, length = ctypes.CDLL(None), ctypes.c_size_t(8 * MOST_CELLS + 4 * MOST_SLOTS)
    libc.mmap.restype = ctypes.c_ssize_t
    access, flags = (
        mmap.PROT_READ | mmap.PROT_WRITE,
        mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_FIXED_NOREPLACE,
    )
    address = libc.mmap(ctypes.c_void_p(ADDRESS), length, access, flags, -1, ctypes.c_long(0))
    if address == ADDRESS:
        return np.frombuffer(memoryview((ctypes.c_int64 * MOST_CELLS).from_address(ADDRESS)), np.int64)
    # Before Linux 4.17, the address is only a hint.
    if address != -1:
        libc.munmap(ctypes.c_void_p(address), length)
    return None


@functools.cache
def mapped_values() -> NDArray[np.int32] | None:
    if mapped_cells() is None:
        return None
    return np.frombuffer(memoryview((ctypes.c_int32 * MOST_SLOTS).from_address(VALUES_ADDRESS)), np.int32)


@contextmanager
def recording(layout: Layout | None, trace: Trace | None) -> Iterator[None]:
    """Adds to the trace what the launch inside reaches. All programs share the cells, so they are cleared first."""
    if layout is None or trace is None or (cells := mapped_cells()) is None:
        yield
        return
    cells[: layout.size] = UNSET
    yield
    layout.read(cells, trace)
