"""Lists devices, and proves what each can do by running kernels on it."""

import ctypes
import dataclasses
import functools
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Literal

import numpy as np
import pyopencl as cl

from ..errors import Unsupported
from ..model.info import DeviceInfo
from ..strategies import UsageError
from .features import SIZE_ATTRIBUTES, SUB_GROUPS
from .guards import Arena
from .programs import BuildError, Programs, Request
from .queries import numbers_of
from .toolchain import Toolchain

_SUB_GROUP_SIZES = 0x4108  # CL_DEVICE_SUB_GROUP_SIZES_INTEL
# PoCL 7.1 has the attribute and no list, since it takes any size that divides the local size.
_POCL_SIZES = (4, 8, 16, 32, 64, 128)
# A work-group that holds a whole sub-group of any device.
_LARGE_GROUP = 256


def list_devices(library: str) -> list[tuple[DeviceInfo, cl.Device]]:
    try:
        platforms = cl.get_platforms()
    except cl.Error:
        return []
    found = []
    seen: Counter[tuple[str, str, str]] = Counter()
    # A loader lists a driver once for each way in which it was told of it.
    for platform in dict.fromkeys(platforms):
        try:
            devices = platform.get_devices()
        except cl.Error:
            continue
        for device in devices:
            kind: Literal["gpu", "cpu", "simulator"] = "cpu" if device.type & cl.device_type.CPU else "gpu"
            kind = "simulator" if platform.name == "Oclgrind" else kind
            version = " ".join(platform.version.split("  ")[0].split())
            if kind == "gpu":
                version += f", driver {device.driver_version}"
            names = (platform.name.strip(), device.name.strip(), version)
            embedded = device.profile == "EMBEDDED_PROFILE"
            found.append((DeviceInfo(*names, kind, seen[names], library, embedded), device))
            seen[names] += 1
    return found


@functools.cache
def _context(device: cl.Device) -> cl.Context:
    """Kept for good: Intel's runtime drops a context that only a queue refers to."""
    return cl.Context([device])


def open_queue(info: DeviceInfo) -> cl.CommandQueue:
    for listed, device in list_devices(info.library):
        if listed.label == info.label:
            return cl.CommandQueue(_context(device))
    raise UsageError(f"The device {info.label} is no longer listed.")


def kernel_of(programs: Programs, name: str, *options: str) -> cl.Kernel:
    request = Request(Path(__file__).parent, "probe.cl", ((name.upper(), "1"),), options=options)
    return programs.kernel(
        request, programs.known(request) or programs.build(request, only_cached=False), name
    )


def probe(info: DeviceInfo) -> DeviceInfo:
    """Values are checked, since a device can be listed and unable to build, or build and compute wrongly."""
    try:
        queue = open_queue(info)
        # A stored binary would run on a driver that can no longer compile.
        programs = Programs(Toolchain(queue.context, info, store=False))
        # Not aligned, and ending at a guard page, as tensors are.
        host = Arena(64).open(64)[-28:].view(np.float32)
        host[:] = np.arange(7)
        shared = cl.mem_flags.USE_HOST_PTR if info.kind == "cpu" else cl.mem_flags.COPY_HOST_PTR
        buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE | shared, hostbuf=host)
        kernel_of(programs, "probe")(queue, (7,), None, buffer).wait()
        expected, got = np.arange(7) * 3 + 1, np.empty(7, np.float32)
        in_place = bool((host == expected).all())
        cl.enqueue_copy(queue, got, buffer)
    except (cl.Error, BuildError) as error:
        cause = re.search(r"error: (.*)", str(error))
        return dataclasses.replace(info, problem=f"it cannot run a kernel: {cause[1] if cause else error}")
    if not (got == expected).all():
        return dataclasses.replace(
            info, problem=f"a probe kernel gave {got.tolist()}, not {expected.tolist()}"
        )
    half, sizes = _computes_half(queue, programs, info), _sub_group_sizes(queue, programs, info)
    return dataclasses.replace(info, guard_pages=in_place, half=half, sub_group_sizes=sizes)


def _sub_group_sizes(queue: cl.CommandQueue, programs: Programs, info: DeviceInfo) -> tuple[int, ...]:
    """Only Intel's extension lists them. Without it, a kernel counts its sub-group."""
    lacks = programs.features.lacks
    if lacks(SUB_GROUPS):
        return ()
    sizes = set(numbers_of(queue.device, _SUB_GROUP_SIZES, ctypes.c_size_t))
    if not sizes and info.is_pocl and not lacks(SIZE_ATTRIBUTES["intel_reqd_sub_group_size"]):
        return _POCL_SIZES
    if not sizes:
        has_waves = not lacks(SIZE_ATTRIBUTES["qcom_reqd_sub_group_size"])
        choices = [["-DHALF_WAVE"], ["-DFULL_WAVE"]] if has_waves else [[]]
        sizes = {_count_sub_group(queue, programs, options) for options in choices}
    return tuple(sorted(sizes - {0}))


def _count_sub_group(queue: cl.CommandQueue, programs: Programs, options: list[str]) -> int:
    """0 if that fails. A compiler may declare the functions only in a later language than its default."""
    size, group = np.zeros(1, np.int32), (min(_LARGE_GROUP, queue.device.max_work_group_size),)
    for language in ([], ["-cl-std=CL2.0"], ["-cl-std=CL3.0"]):
        with suppress(cl.Error, BuildError, Unsupported):
            buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=size)
            kernel_of(programs, "probe_sub_groups", *options, *language)(queue, group, group, buffer)
            cl.enqueue_copy(queue, size, buffer)
            break
    return int(size[0])


def _computes_half(queue: cl.CommandQueue, programs: Programs, info: DeviceInfo) -> bool:
    # GPUs may do it without advertising it. On a CPU runtime, the attempt would cost a second in every run.
    if info.kind == "cpu" and "cl_khr_fp16" not in queue.device.extensions:
        return False
    values = np.arange(1, 9, dtype=np.float16) / 4
    got = np.empty_like(values)
    try:
        buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
        kernel_of(programs, "probe_half")(queue, (2,), None, buffer)
        cl.enqueue_copy(queue, got, buffer)
    except (cl.Error, BuildError, Unsupported):
        return False
    return bool((got == np.maximum(values * values + np.float16(0.5), 1)).all())
