"""Where a campaign's tasks run. Each task takes an Executor first, and drives one worker process."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any

from ..workers.executor import Executor, close_workers

TICK_SECONDS = 0.2


class Pool(ABC):
    @property
    def slots(self) -> int:
        return 1

    @abstractmethod
    def submit(
        self, slot: int, task: Callable[..., Any], executor: Executor, *arguments: Any
    ) -> Future[Any]: ...

    def wait(self, futures: Sequence[Future[Any]]) -> set[Future[Any]]:
        """Those that have ended, after a tick at most."""
        return wait(futures, TICK_SECONDS, FIRST_COMPLETED).done

    def now(self) -> float:
        return time.monotonic()

    def close(self) -> None:  # noqa: B027
        pass


class Inline(Pool):
    """The calling thread, whose workers then serve the next campaign as well."""

    def submit(self, slot: int, task: Callable[..., Any], executor: Executor, *arguments: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(task(executor, *arguments))
        except Exception as error:
            future.set_exception(error)
        return future


class Threads(Pool):
    """A thread for each slot, so that a slot keeps its workers and their builds."""

    def __init__(self, slots: int):
        self._threads = [ThreadPoolExecutor(1) for _ in range(slots)]

    @property
    def slots(self) -> int:
        return len(self._threads)

    def submit(self, slot: int, task: Callable[..., Any], executor: Executor, *arguments: Any) -> Future[Any]:
        return self._threads[slot].submit(task, executor, *arguments)

    def close(self) -> None:
        for thread in self._threads:
            thread.submit(close_workers)
        for thread in self._threads:
            thread.shutdown()
