"""Runs a campaign's tasks on a Dask cluster, after shipping the targets' files to its workers."""

import dataclasses
import hashlib
import io
import logging
import os
import time
import uuid
import zipfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

import distributed

from ..findings.regression import project_root
from ..strategies import UsageError
from ..targets.loading import TargetRef
from ..workers.lab import Lab

CONNECT_SECONDS = 10
WORKER_SECONDS = 60
MOST_BYTES = 64 << 20
SHIPPED = {".py", ".cl", ".clh", ".h", ".hpp", ".inc", ".inl", ".opencl", ".json", ".txt", ".npy", ".npz"}


def _files(root: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(root):
        foreign = {
            name for name in folders if name.startswith(".") or Path(folder, name, "pyvenv.cfg").exists()
        }
        campaigns = {name for name in folders if Path(folder, name, "campaign.sqlite").exists()}
        folders[:] = sorted(set(folders) - foreign - campaigns)
        paths = (Path(folder, name) for name in sorted(names))
        yield from (path for path in paths if path.suffix in SHIPPED and path.is_file())


def _root(ref: TargetRef) -> Path:
    """The project of the target. Without one, the working directory if the target lies below it."""
    folder = Path(ref.source).parent
    root = project_root(folder)
    return Path.cwd() if root == folder and folder.is_relative_to(Path.cwd()) else root


class Shipment(distributed.WorkerPlugin):
    """A project's sources. Dask hands it to every worker, also to one that joins later."""

    def __init__(self, root: Path):
        archive, size, digest = io.BytesIO(), 0, hashlib.sha256()
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as bundle:
            for path in _files(root):
                if (size := size + path.stat().st_size) > MOST_BYTES:
                    raise UsageError(
                        f"The sources under {root} are more than the {MOST_BYTES >> 20} MB that are shipped."
                    )
                name, content = path.relative_to(root).as_posix(), path.read_bytes()
                bundle.writestr(name, content)
                digest.update(repr((name, content)).encode())
        self.archive, self.folder = archive.getvalue(), f"kerneldiff-{digest.hexdigest()[:16]}"
        self.name = f"kerneldiff-{uuid.uuid4().hex}"

    def setup(self, worker: distributed.Worker) -> None:
        if not Path(worker.local_directory, self.folder).exists():
            zipfile.ZipFile(io.BytesIO(self.archive)).extractall(Path(worker.local_directory, self.folder))


def _remotely(task: Callable[..., Any], lab: Lab, shipped: str | None, *arguments: Any) -> Any:
    if shipped:
        source = Path(distributed.get_worker().local_directory, shipped).resolve()
        lab = dataclasses.replace(lab, ref=TargetRef(str(source), lab.ref.name))
    try:
        return task(lab, *arguments)
    except UsageError as error:
        return error  # raised, it would be logged as the cluster's own failure


class Cluster:
    def __init__(self, address: str, refs: Sequence[TargetRef]):
        roots = {ref: _root(ref) for ref in refs if ref.is_file}
        self._shipments = {root: Shipment(root) for root in set(roots.values())}
        self._places = {
            ref: f"{self._shipments[root].folder}/{Path(ref.source).relative_to(root).as_posix()}"
            for ref, root in roots.items()
        }
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        try:
            self._client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, RuntimeError) as error:
            raise UsageError(f"Cannot reach the scheduler at {address}: {error}") from None
        self._address, self._slots, self._counted, self._staffed = address, 0, 0.0, time.monotonic()
        self._executor = self._client.get_executor(pure=False)
        try:
            while not self.slots:
                time.sleep(0.2)
            for shipment in self._shipments.values():
                self._client.register_plugin(shipment)
        except BaseException:
            self._client.close()
            raise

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
                raise UsageError(f"Lost the scheduler at {self._address}: {error}") from None
        if self._slots:
            self._staffed = now
        elif now > self._staffed + WORKER_SECONDS:
            raise UsageError(f"The scheduler at {self._address} has had no worker for {WORKER_SECONDS} s.")
        return self._slots

    def submit(self, slot: int, task: Callable[..., Any], lab: Lab, *arguments: Any) -> Future[Any]:
        future: Future[Any] = self._executor.submit(
            _remotely, task, lab, self._places.get(lab.ref), *arguments
        )
        return future

    def close(self) -> None:
        self._executor.shutdown(wait=False)
        with suppress(OSError, ValueError):
            for shipment in self._shipments.values() if self._client.status == "running" else ():
                self._client.unregister_worker_plugin(shipment.name)
        self._client.close()
