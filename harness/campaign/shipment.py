"""A campaign's presence on a Dask worker: the targets' files, and the threads that drive its processes."""

import dataclasses
import importlib.metadata
import io
import queue
import shutil
import sys
import uuid
import zipfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import distributed

from ..errors import Untestable
from ..strategies import UsageError
from ..targets.loading import TargetRef
from ..workers.executor import Executor, close_workers
from .packing import pack

_PREFIX = "kerneldiff-shipment-"


class Shipment(distributed.WorkerPlugin):
    """Dask hands it to every worker, also to one that joins later."""

    def __init__(self, refs: Sequence[TargetRef]):
        self.name = f"{_PREFIX}{uuid.uuid4().hex}"
        self._archive, self._places = pack([Path(ref.source) for ref in refs if ref.is_file])
        self._version = importlib.metadata.version("kerneldiff")

    def setup(self, worker: distributed.Worker) -> None:
        self._folder = Path(worker.local_directory, self.name).resolve()
        # Threads of our own, because only the thread that started a process can end it.
        self._threads = [ThreadPoolExecutor(1) for _ in range(worker.state.nthreads)]
        self._idle: queue.LifoQueue[ThreadPoolExecutor] = queue.LifoQueue()
        for thread in self._threads:
            self._idle.put(thread)
        zipfile.ZipFile(io.BytesIO(self._archive)).extractall(self._folder)
        # A Dask worker outlives a campaign, and the next one may bring other versions of the same modules.
        for name, module in list(sys.modules.items()):
            attributes = getattr(module, "__dict__", {})
            if _PREFIX in f"{attributes.get('__file__')}{attributes.get('__path__')}":
                del sys.modules[name]

    def teardown(self, worker: distributed.Worker) -> None:
        for thread in self._threads:
            thread.submit(close_workers)
            thread.shutdown(wait=False)
        shutil.rmtree(self._folder, ignore_errors=True)

    def perform(self, task: Callable[..., Any], executor: Executor, *arguments: Any) -> Any:
        if (version := importlib.metadata.version("kerneldiff")) != self._version:
            raise UsageError(f"A Dask worker has kerneldiff {version}, and the client has {self._version}.")
        if place := self._places.get(executor.ref.source):
            executor = dataclasses.replace(
                executor, ref=dataclasses.replace(executor.ref, source=str(self._folder / place))
            )
        thread = self._idle.get()
        try:
            return thread.submit(task, executor, *arguments).result()
        finally:
            self._idle.put(thread)


def remotely(name: str, task: Callable[..., Any], executor: Executor, *arguments: Any) -> Any:
    shipment = distributed.get_worker().plugins[name]
    assert isinstance(shipment, Shipment)
    try:
        return shipment.perform(task, executor, *arguments)
    except (UsageError, Untestable) as error:
        return error  # raised, it would be logged as the cluster's own failure
