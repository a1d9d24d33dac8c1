"""Chooses a device: a GPU, then a compiling CPU runtime, then Oclgrind, each only after a probe."""

import dataclasses
import functools
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..runtime.info import DeviceInfo
from ..strategies import UsageError
from .worker import Lost, Worker

HOW_TO_GET_ONE = "Install your GPU's OpenCL driver, or PoCL (`apt install pocl-opencl-icd`), or kerneldiff's `intel` extra."
_lock = threading.RLock()


def driver_env(library: str = "", *, specialised: bool = False) -> dict[str, str]:
    return ({"OCL_ICD_VENDORS": library} if library else {}) | {
        # One core a worker, and no compiling for each new local size.
        "POCL_MAX_PTHREAD_COUNT": "1",
        "POCL_CPU_MAX_CU_COUNT": "1",
        "POCL_WORK_GROUP_SPECIALIZATION": str(int(specialised)),
        "DPCPP_CPU_NUM_CUS": "1",
        "OCLGRIND_NUM_THREADS": "1",
        "OCLGRIND_DATA_RACES": "1",
        # Oclgrind falls silent after this many reports in its life.
        "OCLGRIND_MAX_ERRORS": "2000000000",
        "OCLGRIND_LOCAL_MEM_SIZE": str(1 << 20),
    }


def _ask(library: str, method: str, *arguments: Any) -> Any:
    worker = Worker({}, driver_env(library))
    try:
        return worker.call(method, *arguments)
    finally:
        worker.close()


@functools.cache
def listed() -> list[DeviceInfo]:
    """Every device, best first, not yet probed."""
    # The .icd file in Intel's wheel names a path that does not exist.
    intel = Path(sys.prefix, "lib", "libintelocl.so")
    devices: dict[str, DeviceInfo] = {}
    for library in ["", *([str(intel)] if intel.exists() else [])]:
        try:
            devices = {info.label: info for info in _ask(library, "list_devices", library)} | devices
        except Lost as lost:
            raise UsageError(f"An OpenCL driver failed while listing its devices. {lost}") from None
    newest_first = sorted(devices.values(), key=lambda info: info.version, reverse=True)
    return sorted(
        newest_first, key=lambda info: (("gpu", "cpu", "simulator").index(info.kind), not info.is_pocl)
    )


@functools.cache
def probed(info: DeviceInfo) -> DeviceInfo:
    try:
        result: DeviceInfo = _ask(info.library, "probe", info)
    except Lost as lost:
        return dataclasses.replace(info, problem=f"the probe failed: {lost}")
    return result


def choose(wanted: str | None = None, say: Callable[[str], object] = lambda note: None) -> DeviceInfo:
    """The best working device whose platform, name or version contains `wanted`."""
    wanted = (wanted or os.environ.get("KERNELDIFF_DEVICE", "")).lower()
    with _lock:
        matching = [info for info in listed() if wanted in info.label.lower()]
        # "intel" means Intel's runtime more than PoCL on an Intel processor.
        matching.sort(key=lambda info: wanted not in info.platform.lower())
        passed_over = []
        for info in map(probed, matching):
            if info.problem:
                passed_over.append(f"Passed over {info.label}: {info.problem}.")
                continue
            for note in passed_over:
                say(note)
            if info.kind == "simulator" and not wanted:
                say(f"Oclgrind is an interpreter, so few and small cases will run. {HOW_TO_GET_ONE}")
            return info
    if listed() and not matching:
        raise UsageError(
            f"No device matches {wanted!r}. There are: {'; '.join(info.label for info in listed())}."
        )
    raise UsageError(" ".join(["No usable OpenCL device.", *passed_over, HOW_TO_GET_ONE]))


def checker() -> DeviceInfo | None:
    """Oclgrind, if it is installed and works."""
    with _lock:
        working = (probed(info) for info in listed() if info.kind == "simulator")
        return next((info for info in working if not info.problem), None)
