"""The parent's end of a worker process. The parent never loads a driver."""

import atexit
import dataclasses
import os
import re
import shutil
import signal
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any

from ..errors import Stopped, Untestable
from ..model.trial import Symptom
from ..runtime.jobs import BuildJob, Compiler
from ..runtime.journal import Journal, memory_file
from ..strategies import UsageError
from ..targets.loading import TargetRef
from .forkserver import fork_server

POLL_SECONDS = 0.05
# For whatever a worker does outside a build or a launch, such as loading a driver or a target's file.
SET_UP_TIMEOUT = 120.0
# For the teardown of fixtures, when an idle worker is stopped.
TEARDOWN_SECONDS = 3.0
OUTPUT_TAIL = 1500

# Set to make every waiting thread give up its worker.
stopping = threading.Event()


class Lost(Exception):
    """The worker crashed or hung, and has been ended."""

    def __init__(self, symptom: Symptom, history: list[Any], judged: tuple[int, int]):
        super().__init__(symptom.text)
        self.symptom, self.history, self.judged = symptom, history, judged


class TeardownWarning(UserWarning):
    """A fixture failed as its worker was stopped."""


class Worker:
    """Starts on the first call, and again on the first call after it was lost or stopped."""

    def __init__(
        self,
        target_env: Mapping[str, str],
        driver_env: Mapping[str, str],
        opening: tuple[Any, ...] = (),
        compiler: Compiler | None = None,
    ):
        self._compiler = compiler
        self._target_env, self._driver_env, self._opening = target_env, driver_env, opening
        self._connection: Connection[Any, Any] | None = None
        self._folder = ""
        self._has_fixtures = self._busy = False

    def _start(self) -> None:
        ref = next((each for each in self._opening if isinstance(each, TargetRef)), None)
        invocation = ref.invocation if ref else None
        self._server = fork_server(self._target_env)
        if not os.path.isdir(self._folder):
            self._folder = tempfile.mkdtemp(dir=self._server.scratch)
        ours, theirs = Pipe()
        journal = memory_file()
        self._output = os.open(f"{self._folder}/output", os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_TRUNC)
        self.journal = Journal(journal)
        self._pid = self._server.fork(theirs.fileno(), journal, self._output, with_pytest=bool(invocation))
        self._connection = ours
        theirs.close()
        os.close(journal)
        # A driver's own cache lasts as long as this object, so that it is bounded and no kill can spoil it.
        caches = {"POCL_CACHE_DIR": f"{self._folder}/pocl", "OCLGRIND_LOG": f"{self._folder}/oclgrind"}
        env = {**caches, **self._driver_env, **self._target_env}
        # The forker may have been started inside a test, with the environment that its fixtures had set.
        whole = invocation.environ if invocation else None
        if whole is not None:
            env = self._server.environment(whole) | env
        try:
            self.call("prepare", env, sys.path, os.getcwd(), whole is not None)
            if ref and invocation:
                self.call("host", dataclasses.replace(invocation, scratch=self._folder), ref.name)
                self._has_fixtures = True
                atexit.register(self.stop)
            if self._opening:
                self.call("open", *self._opening)
        except Lost as lost:
            raise UsageError(f"A worker could not start. {lost}") from None
        except (UsageError, Untestable):
            self.stop()
            raise

    def call(self, method: str, *arguments: Any) -> Any:
        if self._connection is None:
            self._start()
        assert self._connection
        os.ftruncate(self._output, 0)
        self.journal.enter("setting up", SET_UP_TIMEOUT)
        self.journal.judged = 0, 0
        self._busy = True
        try:
            self._connection.send((method, arguments))
            while isinstance(answer := self._receive(), BuildJob):
                self._connection.send(self._compiler(answer) if self._compiler else None)
        except (EOFError, ConnectionError):
            raise self._lost(None) from None
        except BaseException:
            self.stop()
            raise
        self._busy = False
        if isinstance(answer, UsageError | Untestable):
            raise answer
        return answer

    def _receive(self) -> Any:
        assert self._connection
        while not self._connection.poll(POLL_SECONDS):
            deadline, limit, activity = self.journal.activity()
            if stopping.is_set():
                raise Stopped
            if time.monotonic() > deadline:
                raise self._lost(f"No end to {activity} within {limit:g} s.")
        return self._connection.recv()

    def output(self) -> str:
        """The end of what the worker printed during the latest call."""
        if self._connection is None:
            return ""
        size = os.fstat(self._output).st_size
        return (
            os.pread(self._output, OUTPUT_TAIL, max(size - OUTPUT_TAIL, 0)).decode(errors="replace").strip()
        )

    def _lost(self, overdue: str | None) -> Lost | Stopped:
        activity, history, judged = self.journal.activity()[2], self.journal.entries(), self.journal.judged
        output, status = self.output(), self.stop()
        if stopping.is_set():
            return Stopped()
        cause = (
            f"{signal.Signals(-status).name} ({signal.strsignal(-status)})"
            if status < 0
            else f"status {status}"
        )
        text = overdue or f"The worker died with {cause} in {activity}."
        return Lost(Symptom("hang" if overdue else "crash", f"{text}\n{output}".rstrip()), history, judged)

    def _tear_down(self) -> object:
        """What went wrong, if anything did."""
        assert self._connection
        atexit.unregister(self.stop)
        has_fixtures, self._has_fixtures = self._has_fixtures, False
        if has_fixtures and not self._busy:
            with suppress(EOFError, OSError):
                self._connection.send(("leave", ()))
                if self._connection.poll(TEARDOWN_SECONDS):
                    return self._connection.recv()
        return None

    def stop(self) -> int:
        if self._connection is None:
            return 0
        problem = self._tear_down()
        status = -signal.SIGKILL.value
        # Workers die with the forker, so there is nothing left to end if it has gone.
        with suppress(OSError):
            status = self._server.end(self._pid)
        self._connection.close()
        self._connection = None
        self.journal.close()
        os.close(self._output)
        if isinstance(problem, UsageError):
            warnings.warn(str(problem), TeardownWarning, stacklevel=1)
        return status

    def close(self) -> None:
        """Stop, and drop the driver's cache."""
        self.stop()
        shutil.rmtree(self._folder, ignore_errors=True)


def waited(text: str, timeout: float) -> float:
    """The seconds after which the hang with this text was declared. It is `timeout` itself unless they were fewer."""
    limit = re.match(r"No end to .* within (\S+) s\.", text)
    return float(limit[1]) if limit and float(limit[1]) < float(f"{timeout:g}") else timeout
