"""Runs a campaign's tasks on a Dask cluster."""

import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

import distributed

from ..errors import Untestable
from ..strategies import UsageError
from ..targets.loading import TargetRef
from ..workers.executor import Executor
from .pools import Pool
from .shipment import Shipment, remotely

CONNECT_SECONDS = 10
# How long a cluster may be without a worker, at the start or after losing its last one.
WORKER_SECONDS = 60


class Cluster(Pool):
    def __init__(self, address: str, refs: Sequence[TargetRef]):
        self._shipment = Shipment(refs)
        # They log the tracebacks of what becomes a one-line error here.
        for name in ("distributed", "distributed.client"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        try:
            self._client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise UsageError(f"Cannot reach the scheduler at {address}: {error}") from None
        self._address, self._slots, self._counted, self._staffed = address, 0, 0.0, time.monotonic()
        self._executor = self._client.get_executor(pure=False)
        try:
            self._ship()
        except BaseException:
            self.close()
            raise

    def _ship(self) -> None:
        while not self.slots:
            time.sleep(0.2)
        try:
            self._client.register_plugin(self._shipment)
        except (OSError, ImportError) as error:
            advice = "Its scheduler and workers need this release of kerneldiff."
            raise UsageError(f"Cannot set up the cluster at {self._address}: {error}. {advice}") from None

    @property
    def slots(self) -> int:
        """The cluster's threads, which change as workers come and go."""
        now = time.monotonic()
        if now > self._counted + 1:
            try:
                if self._client.status != "running":
                    raise OSError(f"the connection is {self._client.status}")
                self._slots, self._counted = sum(self._client.nthreads().values()), now
            except OSError as error:
                raise self._lost(error) from None
        if self._slots:
            self._staffed = now
        elif now > self._staffed + WORKER_SECONDS:
            raise UsageError(f"The scheduler at {self._address} has had no worker for {WORKER_SECONDS} s.")
        return self._slots

    def _lost(self, why: object) -> UsageError:
        return UsageError(f"Lost the scheduler at {self._address}: {why}")

    def submit(self, slot: int, task: Callable[..., Any], executor: Executor, *arguments: Any) -> Future[Any]:
        """Dask runs a task again if its worker dies. When Dask gives up, the result is a UsageError."""
        answer: Future[Any] = Future()

        def relay(future: Future[Any]) -> None:
            if future.cancelled():
                answer.set_exception(self._lost("it dropped a task"))
            elif error := future.exception():
                answer.set_exception(UsageError(f"The cluster could not run a task: {error!r}"))
            elif isinstance(future.result(), Untestable):
                answer.set_exception(future.result())
            else:
                answer.set_result(future.result())

        if self._client.status != "running":
            raise self._lost(f"the connection is {self._client.status}")
        self._executor.submit(remotely, self._shipment.name, task, executor, *arguments).add_done_callback(
            relay
        )
        return answer

    def close(self) -> None:
        with suppress(OSError, ValueError, KeyError):
            if self._client.status == "running":
                self._executor.shutdown(wait=False)
                self._client.unregister_worker_plugin(self._shipment.name)
        self._client.close()
