"""Runs coroutines side by side, one on each slot of a pool.

Only their tasks run in parallel. The code between two awaits runs alone, in the calling thread, so it needs no lock.
This is not asyncio, which cannot run in a test whose fixtures have an event loop going.
"""

from collections.abc import Callable, Coroutine, Generator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from ..workers.executor import Executor
from .budget import Budget
from .pools import Pool

T = TypeVar("T")
Turn = Coroutine[Any, Any, None]


class Abandoned(Exception):
    """Ends a turn, and the run goes on."""


@dataclass
class Task(Generic[T]):
    """Awaiting it calls `function(executor, *arguments)` on the turn's slot, which took `seconds` afterwards."""

    function: Callable[..., T]
    executor: Executor
    arguments: tuple[Any, ...]
    seconds: float = 0.0

    def __await__(self) -> Generator["Task[T]", Future[T], T]:
        return (yield self).result()


class Slots:
    def __init__(self, pool: Pool, budget: Budget):
        self._pool, self._budget = pool, budget
        self._turns: dict[int, Turn] = {}
        self._running: dict[int, tuple[Task[Any], float, Future[Any]]] = {}

    @property
    def tasks(self) -> list[Callable[..., Any]]:
        return [task.function for task, _, _ in self._running.values()]

    def fill(self, next_turn: Callable[[int], Turn | None]) -> None:
        self._budget.slots = max(self._pool.slots, 1)
        for slot in range(self._budget.slots):
            while slot not in self._running and (turn := next_turn(slot)):
                self._turns[slot] = turn
                self._resume(slot, None)

    def advance(self) -> None:
        """Wait a moment, and go on with each turn whose task has ended."""
        done = self._pool.wait([future for _, _, future in self._running.values()])
        for slot, (task, started, future) in list(self._running.items()):
            if future in done:
                del self._running[slot]
                task.seconds = self._pool.now() - started
                if task.function is not Executor.search:
                    self._budget.refund(task.seconds)
                self._resume(slot, future)

    def _resume(self, slot: int, ended: Future[Any] | None) -> None:
        with suppress(StopIteration, Abandoned):
            task, started = self._turns[slot].send(ended), self._pool.now()
            future = self._pool.submit(slot, task.function, task.executor, *task.arguments)
            self._running[slot] = task, started, future

    def close(self) -> None:
        for turn in self._turns.values():
            turn.close()
