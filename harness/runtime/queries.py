"""Asks a device what pyopencl has no name for, or was built without."""

import ctypes
import functools
from typing import Any

import pyopencl as cl

_MOST_ANSWERS = 32


@functools.cache
def _get_device_info() -> Any:
    # pyopencl may bring its own loader, which is found through the module that links to it.
    function = ctypes.CDLL(cl._cl.__file__).clGetDeviceInfo
    function.argtypes = [ctypes.c_void_p, ctypes.c_uint, ctypes.c_size_t, ctypes.c_void_p, ctypes.c_void_p]
    return function


def numbers_of(device: cl.Device, question: int, kind: Any) -> tuple[int, ...]:
    """The answer, as numbers of a ctypes type. Empty if the driver does not know the question."""
    answer, size = (kind * _MOST_ANSWERS)(), ctypes.c_size_t()
    failed = _get_device_info()(device.int_ptr, question, ctypes.sizeof(answer), answer, ctypes.byref(size))
    return () if failed else tuple(answer[: size.value // ctypes.sizeof(kind)])
