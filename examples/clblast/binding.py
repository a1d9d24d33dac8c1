"""CLBlast's C interface, by ctypes. It does not use kerneldiff."""

import ctypes
import functools
from collections.abc import Sequence

LIBRARY = "libclblast.so.1"
_CROSS_CORRELATION, _CONVOLUTION = 151, 152


@functools.cache
def library() -> ctypes.CDLL:
    return ctypes.CDLL(LIBRARY)


def call(
    routine: str, queue: int, sizes: Sequence[int], buffers: Sequence[tuple[int, int]], *, flip: bool = False
) -> int:
    """Enqueue a single-precision routine and return its status. A buffer is a cl_mem and an element offset."""
    arguments: list[object] = [ctypes.c_int(_CONVOLUTION if flip else _CROSS_CORRELATION)]
    arguments += map(ctypes.c_size_t, sizes)
    for handle, offset in buffers:
        arguments += [ctypes.c_void_p(handle), ctypes.c_size_t(offset)]
    function = getattr(library(), f"CLBlastS{routine}")
    return int(function(*arguments, ctypes.byref(ctypes.c_void_p(queue)), None))
