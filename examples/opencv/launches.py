"""Records the kernels that any library in this process launches through one OpenCL driver.

OpenCV falls back to its CPU code, layer by layer, and tells nobody. But every OpenCL object starts with a pointer
to its driver's table of functions (cl_khr_icd), and every ICD loader calls through that table.
"""

import ctypes
import functools
import mmap
import os
from typing import Any

import pyopencl as cl

# The place of clEnqueueNDRangeKernel in the table, and its type.
_SLOT = 59
_POINTER = ctypes.c_void_p
_ENQUEUE = ctypes.CFUNCTYPE(
    ctypes.c_int, *[_POINTER] * 2, ctypes.c_uint, *[_POINTER] * 3, ctypes.c_uint, *[_POINTER] * 2
)

# Cuts every launch to one work-item. Outputs then go wrong if, and only if, they come from OpenCL.
_CUT = bool(os.environ.get("CUT_LAUNCHES"))

launched: list[str] = []


@functools.cache
def watch(device: cl.Device) -> Any:
    """From now on, add the name of each kernel that this device's driver accepts to `launched`."""
    table = _POINTER.from_address(device.int_ptr).value or 0
    address = table + _SLOT * ctypes.sizeof(_POINTER)
    entry = _POINTER.from_address(address)
    original = _ENQUEUE(entry.value or 0)

    def enqueue(queue: int, kernel: int, axes: int, offset: int, size: Any, local: Any, *events: Any) -> int:
        if _CUT:
            size, local = (ctypes.c_size_t * axes)(*[1] * axes), None
        status: int = original(queue, kernel, axes, offset, size, local, *events)
        if status == 0:
            launched.append(cl.Kernel.from_int_ptr(kernel).function_name)
        return status

    page, size = _POINTER(address - address % mmap.PAGESIZE), ctypes.c_size_t(mmap.PAGESIZE)
    if ctypes.CDLL(None, use_errno=True).mprotect(page, size, mmap.PROT_READ | mmap.PROT_WRITE):
        raise OSError(ctypes.get_errno(), "The driver's table of functions cannot be made writable")
    callback = _ENQUEUE(enqueue)
    entry.value = ctypes.cast(callback, _POINTER).value
    return callback  # the cache keeps it alive
