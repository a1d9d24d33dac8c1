"""What runs inside a worker: it answers its parent's requests, one at a time."""

import os
import sys
import traceback
import warnings
from collections.abc import Mapping
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
import pyopencl as cl

from ..runtime import probe
from ..runtime.device import Driver
from ..runtime.info import DeviceInfo
from ..runtime.runner import Runner
from ..runtime.trial import Conditions, Outcome, Trial
from ..search.audit import Audit
from ..search.batch import Batch
from ..search.order import Order, Yield
from ..strategies import UsageError
from ..targets.loading import TargetRef
from .journal import Journal

# Drivers do not give back all the memory of a program, so a worker retires after this many builds.
MOST_BUILDS = 400


class Service:
    def __init__(self, journal: Journal):
        self._journal = journal

    def prepare(self, env: Mapping[str, str], path: list[str], folder: str) -> None:
        os.environ.update(env)
        os.chdir(folder)
        sys.path[:] = path

    def list_devices(self, library: str) -> list[DeviceInfo]:
        return [info for info, _ in probe.list_devices(library)]

    def probe(self, info: DeviceInfo) -> DeviceInfo:
        return probe.probe(info)

    def open(self, info: DeviceInfo, specialised: bool, target: TargetRef) -> None:
        target.load()
        self._runner = Runner(Driver(probe.open_queue(info), info, self._journal, specialised=specialised))

    def run(self, target: TargetRef, trial: Trial, conditions: Conditions) -> Outcome:
        return self._runner.run(target.load(), trial, conditions)

    def search(self, target: TargetRef, order: Order) -> Yield:
        result = (Audit if order.paths else Batch)(self._runner, target.load(), order).perform()
        result.worn = result.bloated or self._runner.driver.programs.count > MOST_BUILDS
        return result


def serve(connection_descriptor: int, journal_descriptor: int) -> None:
    connection: Connection[Any, Any] = Connection(connection_descriptor)
    service = Service(Journal(journal_descriptor))
    np.seterr(all="ignore")
    warnings.simplefilter("ignore", cl.CompilerWarning)
    while True:
        method, arguments = connection.recv()
        try:
            answer = getattr(service, method)(*arguments)
        except UsageError as error:
            answer = error
        except Exception:
            answer = UsageError(f"An exception ended the worker's task:\n{traceback.format_exc()}")
        connection.send(answer)
