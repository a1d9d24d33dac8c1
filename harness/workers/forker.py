"""A process that has imported everything but a driver, and forks workers on request.

A fork takes milliseconds where a new interpreter takes most of a second, which matters when every step of
shrinking a crash needs a new worker. When its parent goes, however it goes, this process kills its workers.
"""

import ctypes
import functools
import gc
import json
import os
import resource
import shutil
import signal
import socket
import sys
import traceback
from contextlib import suppress

_PR_SET_PDEATHSIG = 1


def _become_worker(descriptors: list[int]) -> None:
    from .service import serve

    try:
        os.setpgid(0, 0)
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        connection, journal, output = descriptors
        os.dup2(output, 1)
        os.dup2(output, 2)
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        serve(connection, journal)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


@functools.cache
def _import_pytest() -> None:
    """Here, once, and not in each worker. No code of the user's is run, since it might load a driver."""
    from ..targets import inner_run

    inner_run.import_ahead()


def _end(pid: int) -> int:
    for kill in (os.killpg, os.kill):
        with suppress(ProcessLookupError):
            kill(pid, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def main(control_descriptor: int, scratch: str) -> None:
    """A request is a process id to end, or else comes with a new worker's descriptors: 0, or -1 if it runs pytest."""
    control = socket.socket(fileno=control_descriptor)
    workers: set[int] = set()
    # A service manager signals every process. The parent decides when workers stop.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    try:
        # Imports make little garbage, and a collection in a worker would copy every page that they filled.
        gc.disable()
        from . import service  # noqa: F401

        gc.freeze()
        gc.enable()

        while (received := socket.recv_fds(control, 64, 3))[0]:
            request, descriptors = json.loads(received[0]), received[1]
            if request < 0:
                _import_pytest()
            if request > 0:
                workers.remove(request)
                answer = _end(request)
            elif answer := os.fork():
                workers.add(answer)
            else:
                control.close()
                _become_worker(descriptors)
            for descriptor in descriptors:
                os.close(descriptor)
            control.send(json.dumps(answer).encode())
    except ConnectionError:
        pass
    finally:
        for pid in workers:
            _end(pid)
        shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
    os._exit(0)
