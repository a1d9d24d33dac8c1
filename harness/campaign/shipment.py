"""A campaign's presence on a Dask worker: the targets' files, and the threads that drive its processes."""

import dataclasses
import importlib.metadata
import io
import os
import queue
import shutil
import sys
import uuid
import zipfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import distributed

from ..findings.regression import project_root
from ..strategies import UsageError
from ..targets.loading import TargetRef
from ..workers.lab import Lab, close_workers
from .store import FILE_NAME

MOST_BYTES = 64 << 20
SHIPPED = {".py", ".cl", ".clh", ".h", ".hpp", ".inc", ".inl", ".opencl", ".json", ".txt", ".npy", ".npz"}
_PREFIX = "kerneldiff-shipment-"


def _files(root: Path) -> Iterator[Path]:
    """The sources, without hidden folders, virtual environments and campaigns."""
    for folder, folders, names in os.walk(root):
        folders[:] = [
            name
            for name in sorted(folders)
            if not name.startswith(".")
            and not any(os.path.exists(Path(folder, name, mark)) for mark in ("pyvenv.cfg", FILE_NAME))
        ]
        paths = (Path(folder, name) for name in sorted(names) if not name.startswith("."))
        yield from (path for path in paths if path.suffix in SHIPPED and path.is_file())


def _root(ref: TargetRef) -> Path:
    """The project of the target. Without one, the working directory if the target lies below it."""
    folder = Path(ref.source).parent
    return project_root(folder, Path.cwd() if folder.is_relative_to(Path.cwd()) else folder)


def _pack(roots: Sequence[Path]) -> bytes:
    archive, size = io.BytesIO(), 0
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as bundle:
        for number, root in enumerate(roots):
            for path in _files(root):
                if (size := size + path.stat().st_size) > MOST_BYTES:
                    raise UsageError(
                        f"The sources under {root} are more than the {MOST_BYTES >> 20} MB that are shipped."
                    )
                bundle.writestr(f"{number}/{path.relative_to(root).as_posix()}", path.read_bytes())
    return archive.getvalue()


class Shipment(distributed.WorkerPlugin):
    """Dask hands it to every worker, also to one that joins later."""

    def __init__(self, refs: Sequence[TargetRef]):
        homes = {ref.source: _root(ref) for ref in refs if ref.is_file}
        roots = sorted(set(homes.values()))
        self.name = f"{_PREFIX}{uuid.uuid4().hex}"
        self._archive, self._version = _pack(roots), importlib.metadata.version("kerneldiff")
        self._places = {
            source: f"{roots.index(root)}/{Path(source).relative_to(root).as_posix()}"
            for source, root in homes.items()
        }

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

    def perform(self, task: Callable[..., Any], lab: Lab, *arguments: Any) -> Any:
        if (version := importlib.metadata.version("kerneldiff")) != self._version:
            raise UsageError(f"A Dask worker has kerneldiff {version}, and the client has {self._version}.")
        if place := self._places.get(lab.ref.source):
            lab = dataclasses.replace(lab, ref=TargetRef(str(self._folder / place), lab.ref.name))
        thread = self._idle.get()
        try:
            return thread.submit(task, lab, *arguments).result()
        finally:
            self._idle.put(thread)


def remotely(name: str, task: Callable[..., Any], lab: Lab, *arguments: Any) -> Any:
    shipment = distributed.get_worker().plugins[name]
    assert isinstance(shipment, Shipment)
    try:
        return shipment.perform(task, lab, *arguments)
    except UsageError as error:
        return error  # raised, it would be logged as the cluster's own failure
