"""Where a campaign's tasks run. Each task takes a Executor first, and drives one worker process."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Protocol

from ..workers.executor import Executor, close_workers


class Pool(Protocol):
    @property
    def slots(self) -> int: ...

    def submit(
        self, slot: int, task: Callable[..., Any], executor: Executor, *arguments: Any
    ) -> Future[Any]: ...

    def close(self) -> None: ...


class Inline:
    """The calling thread, whose workers then serve the next campaign as well."""

    slots = 1

    def submit(self, slot: int, task: Callable[..., Any], executor: Executor, *arguments: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(task(executor, *arguments))
        except Exception as error:
            future.set_exception(error)
        return future

    def close(self) -> None:
        pass


class Threads:
    """A thread for each slot, so that a slot keeps its workers and their builds."""

    def __init__(self, slots: int):
        self.slots = slots
        self._threads = [ThreadPoolExecutor(1) for _ in range(slots)]

    def submit(self, slot: int, task: Callable[..., Any], executor: Executor, *arguments: Any) -> Future[Any]:
        return self._threads[slot].submit(task, executor, *arguments)

    def close(self) -> None:
        for thread in self._threads:
            thread.submit(close_workers)
        for thread in self._threads:
            thread.shutdown()
