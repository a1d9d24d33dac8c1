"""What runs inside a worker: it answers its parent's requests, one at a time."""

import os
import sys
import traceback
import warnings
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
import pyopencl as cl

from ..errors import Untestable
from ..model.info import DeviceInfo
from ..model.trial import Conditions, Outcome, Trial
from ..runtime import probe
from ..runtime.device import BUILD_TIMEOUT, Driver
from ..runtime.jobs import MOST_BUILDS, BuildJob, Compiled
from ..runtime.journal import Journal
from ..runtime.runner import Runner
from ..runtime.toolchain import Toolchain
from ..search.audit import Audit
from ..search.batch import Batch, BatchResult
from ..search.fuzzer import Fuzzer
from ..search.replay import Replay
from ..strategies import UsageError
from ..targets.catalogue import Invocation
from ..targets.loading import TargetRef, load_plainly
from ..targets.target import Target


class Service:
    def __init__(self, connection: "Connection[Any, Any]", journal: Journal):
        self._connection, self._journal = connection, journal
        self._compiler: Toolchain | None = None
        # The one target of a worker that runs pytest, with its fixtures bound.
        self._hosted: Target | None = None
        self._xfail: str | None = None

    def _target(self, ref: TargetRef) -> Target:
        return self._hosted or load_plainly(ref)

    def adopt(self, target: Target, xfail: str | None) -> None:
        self._hosted, self._xfail = target, xfail

    def xfail(self) -> str | None:
        """The reason, if pytest expects the target to fail."""
        return self._xfail

    def prepare(self, env: Mapping[str, str], path: list[str], folder: str, whole: bool) -> None:
        """`env` is the `whole` environment, or else it adds to the inherited one."""
        if whole:
            # pyopencl sets this as it is imported, and the loader in its older wheels crashes without it.
            for name in os.environ.keys() - {"PYOPENCL_HOME"}:
                del os.environ[name]
        os.environ.update(env)
        os.chdir(folder)
        sys.path[:] = path

    def list_devices(self, library: str) -> list[DeviceInfo]:
        return [info for info, _ in probe.list_devices(library)]

    def probe(self, info: DeviceInfo) -> DeviceInfo:
        return probe.probe(info)

    def compile(self, info: DeviceInfo, job: BuildJob) -> Compiled | None:
        self._compiler = self._compiler or Toolchain(probe.open_queue(info).context, info, store=False)
        self._journal.enter("building for another worker", BUILD_TIMEOUT)
        return self._compiler.compile_for_another(job)

    def _delegate(self, job: BuildJob) -> Compiled | None:
        self._connection.send(job)
        compiled: Compiled | None = self._connection.recv()
        return compiled

    def open(self, info: DeviceInfo, specialised: bool, target: TargetRef) -> None:
        self._target(target)
        queue, compiler = probe.open_queue(info), self._delegate if info.is_pocl else None
        self._runner = Runner(Driver(queue, info, self._journal, specialised=specialised, compiler=compiler))

    def run(self, target: TargetRef, trial: Trial, conditions: Conditions) -> Outcome:
        return self._runner.run(self._target(target), trial, conditions)

    def search(self, target: TargetRef, batch: Batch) -> BatchResult:
        kind = Replay if batch.seeds else Audit if batch.paths else Fuzzer
        result = kind(self._runner, self._target(target), batch).perform()
        result.worn = result.bloated or self._runner.driver.programs.toolchain.count > MOST_BUILDS
        return result


def _host(connection: "Connection[Any, Any]", service: Service, invocation: Invocation, name: str) -> None:
    """Answers twice: when the target is set up, and after `leave`, when it is torn down."""
    from ..targets import inner_run

    def inside(target: Target, xfail: str | None) -> None:
        service.adopt(target, xfail)
        connection.send(None)
        _answer(connection, service)

    inner_run.host(invocation, name, inside)


def _answer(connection: "Connection[Any, Any]", service: Service) -> None:
    while (request := connection.recv())[0] != "leave":
        method, arguments = request
        handler = partial(_host, connection, service) if method == "host" else getattr(service, method)
        try:
            answer = handler(*arguments)
        except (UsageError, Untestable) as error:
            answer = error
        except BaseException:  # pytest's outcomes too, which would end the call phase and its fixtures
            answer = UsageError(f"An exception ended the worker's task:\n{traceback.format_exc()}")
        connection.send(answer)


def serve(connection_descriptor: int, journal_descriptor: int) -> None:
    # The driver's thread then does not preempt this one in the middle of a launch.
    with suppress(OSError):
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    np.seterr(all="ignore")
    warnings.simplefilter("ignore", cl.CompilerWarning)
    connection: Connection[Any, Any] = Connection(connection_descriptor)
    _answer(connection, Service(connection, Journal(journal_descriptor)))
