"""The parent's end of the forker. It imports little, so that the forker can load while the parent does."""

import atexit
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

# Read when NumPy and pyopencl are imported. One thread, because a worker keeps to one core.
_BASE_ENV = {
    "OPENBLAS_NUM_THREADS": "1",
    "PYOPENCL_NO_CACHE": "1",
    "PYTHONUNBUFFERED": "1",
    "PYTHONHASHSEED": "0",
    # Without these, glibc maps every large array afresh, and page faults take a fifth of the time.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
}

_servers: dict[tuple[tuple[str, str], ...], "ForkServer"] = {}
_lock = threading.Lock()


class ForkServer:
    def __init__(self, env: Mapping[str, str]):
        self.scratch = Path(tempfile.mkdtemp(prefix="kerneldiff-"))
        self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._lock = threading.Lock()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "kerneldiff.workers.forker", str(theirs.fileno()), self.scratch],
                env=self.environment(os.environ) | dict(env),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        atexit.register(self.close)

    def environment(self, inherited: Mapping[str, str]) -> dict[str, str]:
        return {**inherited, **_BASE_ENV, "HYPOTHESIS_STORAGE_DIRECTORY": str(self.scratch)}

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def _ask(self, request: int, descriptors: Sequence[int] = ()) -> int:
        with self._lock:
            socket.send_fds(self._control, [json.dumps(request).encode()], descriptors)
            if not (answer := self._control.recv(64)):
                raise ConnectionError("the process that starts kerneldiff's workers has ended")
            return int(json.loads(answer))

    def fork(self, connection: int, journal: int, output: int, *, with_pytest: bool = False) -> int:
        return self._ask(-1 if with_pytest else 0, [connection, journal, output])

    def end(self, pid: int) -> int:
        """Kill a worker if it lives, and give its exit status: negative for a signal."""
        return self._ask(pid)

    def close(self) -> None:
        self._control.close()
        self._process.wait()


def fork_server(env: Mapping[str, str] | None = None) -> ForkServer:
    key = tuple(sorted((env or {}).items()))
    with _lock:
        if key not in _servers or not _servers[key].alive:
            _servers[key] = ForkServer(env or {})
        return _servers[key]
