"""Keeps the worker that probed PoCL, to compile for the others.

PoCL reads its library of built-in functions at a process's first build, which takes as long as three more builds.
Workers come and go with every finding, and each would pay that again.
"""

import functools
import threading

from ..model.info import DeviceInfo
from ..runtime.jobs import MOST_BUILDS, BuildJob, Compiled
from ..strategies import UsageError
from .worker import Lost, Worker

# Enough for a fresh worker to get what the one before it had.
REMEMBERED = 32


class SharedCompiler:
    def __init__(self, info: DeviceInfo, worker: Worker):
        self._info, self._worker, self._builds = info, worker, 0
        self._lock = threading.Lock()
        self._compiled = functools.lru_cache(REMEMBERED)(self._compile)

    def __call__(self, job: BuildJob) -> Compiled | None:
        """None while it is busy: the worker that asks has a core of its own to build on."""
        if not self._lock.acquire(blocking=False):
            return None
        try:
            return self._compiled(job)
        finally:
            self._lock.release()

    def _compile(self, job: BuildJob) -> Compiled | None:
        self._builds += 1
        if self._builds % MOST_BUILDS == 0:
            self._worker.close()
        try:
            compiled: Compiled | None = self._worker.call("compile", self._info, job)
        except (Lost, UsageError):
            # If the source is the cause, the worker that asked meets it too, and reports it.
            return None
        return compiled
