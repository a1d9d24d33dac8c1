"""Shared memory in which a worker notes what it is doing, so that its parent can tell after it dies or hangs."""

import ctypes
import mmap
import os
import pickle
import struct
import time
from typing import Any

# How many of the latest trials are kept, for failures that need an earlier launch.
HISTORY = 4096
SLOT = 8192
_MFD_CLOEXEC = 1
_ACTIVITY = struct.Struct("dd120p")
_COUNT = struct.Struct("q")
_JUDGED_COUNTS = struct.Struct("qq")
_WRITTEN, _JUDGED = _ACTIVITY.size, _ACTIVITY.size + _COUNT.size


def memory_file() -> int:
    """Not on disk, where a full one would kill the worker. conda-forge's Python lacks os.memfd_create."""
    descriptor = int(ctypes.CDLL(None, use_errno=True).memfd_create(b"journal", _MFD_CLOEXEC))
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), "memfd_create failed")
    return descriptor


class Journal:
    def __init__(self, descriptor: int):
        os.ftruncate(descriptor, SLOT * (HISTORY + 1))
        self._map = mmap.mmap(descriptor, 0)

    def close(self) -> None:
        self._map.close()

    def enter(self, activity: str, limit: float) -> None:
        """Begin an activity that may take `limit` seconds."""
        # struct.pack_into would zero the deadline before it writes the new one.
        self._map[: _ACTIVITY.size] = _ACTIVITY.pack(time.monotonic() + limit, limit, activity.encode())

    def activity(self) -> tuple[float, float, str]:
        """The deadline, the limit and the name of the current activity."""
        deadline, limit, name = _ACTIVITY.unpack_from(self._map)
        return deadline, limit, name.decode(errors="replace")

    def note(self, entry: object) -> None:
        written = _COUNT.unpack_from(self._map, _WRITTEN)[0]
        data = pickle.dumps(entry)
        if len(data) > SLOT:
            raise ValueError(f"a case takes {len(data)} bytes, and the limit is {SLOT}")
        start = SLOT * (1 + written % HISTORY)
        self._map[start : start + len(data)] = data
        _COUNT.pack_into(self._map, _WRITTEN, written + 1)

    def retract(self) -> None:
        """Drop the latest entry."""
        _COUNT.pack_into(self._map, _WRITTEN, _COUNT.unpack_from(self._map, _WRITTEN)[0] - 1)

    def entries(self) -> list[Any]:
        """The latest entries, oldest first."""
        written = _COUNT.unpack_from(self._map, _WRITTEN)[0]
        starts = [SLOT * (1 + index % HISTORY) for index in range(max(written - HISTORY + 1, 0), written)]
        return [pickle.loads(self._map[start : start + SLOT]) for start in starts]

    @property
    def judged(self) -> tuple[int, int]:
        """Cases judged in the current batch, and how many of those ran on lifted builds."""
        return _JUDGED_COUNTS.unpack_from(self._map, _JUDGED)

    @judged.setter
    def judged(self, counts: tuple[int, int]) -> None:
        _JUDGED_COUNTS.pack_into(self._map, _JUDGED, *counts)
