"""Shows the faults in CLBlast's matrix products against NumPy, without kerneldiff.

Usage: python confirm_products.py [part of a device's name] [CHECK ...]

Each check prints its controls, which are right, and then calls that differ from them in one way.
"""

import math
import sys
from collections.abc import Callable, Iterator

import blas
import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

Array = NDArray[np.float32]
Outcomes = Iterator[tuple[str, str]]

# Elements after each buffer's matrices, so that a stray access spoils a result and not the process.
MARGIN, CANARY = 1 << 16, 1000.0
# The smallest set that the tuner of the GEMMK=1 kernel tries.
REGISTERS = {
    **dict.fromkeys(("MWG", "NWG"), 8),
    **dict.fromkeys(("MDIMC", "NDIMC", "MDIMA", "NDIMB"), 2),
    **dict.fromkeys(("GEMMK", "KWG", "KWI", "KREG", "VWM", "VWN"), 1),
    **dict.fromkeys(("STRM", "STRN", "SA", "SB"), 0),
}


def _numbers(*shape: int) -> Array:
    """Small integers, whose sums of products are exact."""
    return np.random.default_rng(shape).integers(1, 6, shape).astype(np.float32)


class Stored:
    """A dense batch of matrices that starts `offset` elements into a buffer."""

    def __init__(self, queue: cl.CommandQueue, values: Array, offset: int = 0, transposed: bool = False):
        values = values.swapaxes(1, 2) if transposed else values
        self._queue, self._shape, self._place = queue, values.shape, slice(offset, offset + values.size)
        self._memory = np.full(offset + values.size + MARGIN, CANARY, np.float32)
        self._memory[self._place] = values.ravel()
        self._buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=self._memory)
        offsets = range(offset, offset + values.size, values[0].size)
        self.matrices = blas.Matrices(self._buffer.int_ptr, offsets, values.shape[2], transposed)

    def after(self, call: Callable[[], None], expected: Array) -> str:
        try:
            call()
        except blas.Refused as error:
            return str(error)
        cl.enqueue_copy(self._queue, self._memory, self._buffer)
        wrong = np.count_nonzero(self._memory[self._place].reshape(self._shape) != expected)
        strays = np.count_nonzero(np.delete(self._memory, self._place) != CANARY)
        values = f"{wrong} of {expected.size} wrong" if wrong else "right"
        return f"{values}, {strays} written outside" if strays else values


def gemm(queue: cl.CommandQueue, routine: str, batch: int, m: int, n: int, k: int, offset: int = 0) -> str:
    """b starts at `offset`."""
    left, right = _numbers(batch, m, k), _numbers(batch, k, n)
    a, b = Stored(queue, left), Stored(queue, right, offset)
    c = Stored(queue, np.zeros((batch, m, n), np.float32))
    operands = (a.matrices, b.matrices, c.matrices)
    return c.after(lambda: blas.gemm(routine, queue.int_ptr, (m, n, k), *operands), left @ right)


def gemv(queue: cl.CommandQueue, m: int, k: int, *, transposed: bool = False, initial: float = 0.0) -> str:
    """y holds `initial` before the call, and beta is 0."""
    matrix, vector = _numbers(1, m, k), _numbers(1, k, 1)
    a, x = Stored(queue, matrix, transposed=transposed), Stored(queue, vector)
    y = Stored(queue, np.full((1, m, 1), initial, np.float32))
    sizes, operands = (k, m) if transposed else (m, k), (a.matrices, x.matrices, y.matrices)
    return y.after(lambda: blas.gemv(queue.int_ptr, sizes, *operands), matrix @ vector)


def unset_output(queue: cl.CommandQueue) -> Outcomes:
    for initial in (7.0, math.nan, math.inf):
        yield f"Gemv, beta 0, y holds {initial}", gemv(queue, 1, 1, initial=initial)


def offsets(queue: cl.CommandQueue) -> Outcomes:
    """With the database's parameters, and so large enough for CLBlast to choose the indirect kernel itself."""
    for k, offset in ((1024, 0), (1023, 16), (1024, 16)):
        outcome = gemm(queue, "GemmStridedBatched", 1, 1024, 1024, k, offset)
        yield f"GemmStridedBatched, k {k}, offset {offset}", outcome


def swapped_sides(queue: cl.CommandQueue) -> Outcomes:
    blas.override(queue.device.int_ptr, "XgemvFast", {"WGS2": 16, "WPT2": 2, "VW2": 1})
    for m, k in ((32, 32), (16, 32), (48, 32)):
        yield f"Gemv, transposed, WPT2 2, {m} outputs of {k} terms", gemv(queue, m, k, transposed=True)


def _tune(queue: cl.CommandQueue, **changes: int) -> None:
    blas.override(queue.device.int_ptr, "GemmRoutine", blas.INDIRECT)
    blas.override(queue.device.int_ptr, "Xgemm", REGISTERS | changes)


def oblong_tiles(queue: cl.CommandQueue) -> Outcomes:
    """With whole tiles the kernel works on these buffers. In a padded copy, its stray writes corrupt the heap."""
    for side in (8, 16):
        _tune(queue, NWG=side)
        yield f"Gemm, GEMMK 1, MWG 8, NWG {side}", gemm(queue, "Gemm", 1, 16, 16, 1)
    yield "GemmBatched, GEMMK 1, MWG 8, NWG 16", gemm(queue, "GemmBatched", 1, 24, 16, 1)


def leftover_terms(queue: cl.CommandQueue) -> Outcomes:
    _tune(queue, KREG=2)
    for routine, k in (("Gemm", 3), ("GemmBatched", 4), ("GemmBatched", 3), ("GemmStridedBatched", 3)):
        yield f"{routine}, GEMMK 1, KREG 2, k {k}", gemm(queue, routine, 2, 8, 8, k)


# An override stays in force, so the checks that make none come first.
CHECKS = {
    check.__name__: check for check in (unset_output, offsets, swapped_sides, oblong_tiles, leftover_terms)
}


def main(name: str = "", *chosen: str) -> None:
    if unknown := set(chosen) - set(CHECKS):
        sys.exit(f"There is no check {min(unknown)!r}. There are: {', '.join(CHECKS)}")
    devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
    if not (matching := [device for device in devices if name in device.name]):
        sys.exit(f"No device matches {name!r}. There are: {[device.name for device in devices]}")
    # On Intel's runtime, a queue does not keep its context alive.
    context = cl.Context(matching[:1])
    queue = cl.CommandQueue(context)
    print(queue.device.platform.name, queue.device.name, sep=": ")
    for title, check in CHECKS.items():
        if title in chosen or not chosen:
            for call, outcome in check(queue):
                print(f"{call}: {outcome}", flush=True)
    # CLBlast would release its programs at exit, after their context, which Oclgrind does not survive.
    blas.clear_cache()


if __name__ == "__main__":
    main(*sys.argv[1:])
