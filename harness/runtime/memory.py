"""Device memory with a host view of it and of the margins on both sides."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyopencl as cl

from ..errors import Unsupported
from ..model.trial import Trial
from ..oracles.dtypes import Array
from .guards import Arena, Hit

# The least margin, in bytes, on a side that has no guard page. A multiple of any device's base alignment.
MARGIN = 1024
_READ_WRITE = cl.mem_flags.READ_WRITE
CHANNEL_TYPES = {
    "f4": "FLOAT",
    "f2": "HALF_FLOAT",
    "u1": "UNSIGNED_INT8",
    "u2": "UNSIGNED_INT16",
    "u4": "UNSIGNED_INT32",
    "i1": "SIGNED_INT8",
    "i2": "SIGNED_INT16",
    "i4": "SIGNED_INT32",
}


class Block:
    """`host` mirrors the device's bytes. The kernel's `memory` starts at `start` in it."""

    def __init__(self, host: Array, start: int, memory: Any):
        self.host, self.start, self.memory = host, start, memory
        self.is_sub_buffer = False
        # Those that were made over `memory`, by format and shape. A launch does not keep its arguments alive.
        self.images: dict[object, cl.Image] = {}

    def upload(self) -> None:
        pass

    def download(self) -> None:
        pass

    def hits(self) -> Iterable[Hit]:
        return ()


class GuardedBlock(Block):
    """The device works on `host` itself."""

    def __init__(self, context: cl.Context, arena: Arena, size: int, trial: Trial):
        host = arena.open(size + MARGIN)
        start = 0 if trial.edge == "start" else (len(host) - size) // trial.align * trial.align
        flags = _READ_WRITE | cl.mem_flags.USE_HOST_PTR
        super().__init__(host, start, cl.Buffer(context, flags, hostbuf=host[start : start + size]))
        self._arena = arena

    def hits(self) -> Iterable[Hit]:
        return self._arena.hits()


class CopiedBlock(Block):
    def __init__(self, queue: cl.CommandQueue, size: int, start: int, memory: Any, whole: Any, **region: Any):
        super().__init__(np.empty(size, np.uint8), start, memory)
        self._queue, self._whole, self._region = queue, whole, region
        self.is_sub_buffer = memory is not whole

    # The copies block. With one core, NVIDIA's driver takes milliseconds over each that does not.
    def upload(self) -> None:
        cl.enqueue_copy(self._queue, self._whole, self.host, **self._region)

    def download(self) -> None:
        cl.enqueue_copy(self._queue, self.host, self._whole, **self._region)


class Memory:
    """Hands out blocks for one trial at a time. The nth block of every trial reuses the same memory.

    Without guard pages, a block is a sub-buffer between two margins. OpenCL makes no sub-buffer of a sub-buffer, so
    for a library that needs one, `whole` gives buffers that have only the margin at their end.
    """

    def __init__(self, queue: cl.CommandQueue, *, guarded: bool, exact: bool):
        self._queue, self._context, self._guarded, self._exact = queue, queue.context, guarded, exact
        self.sub_buffers, self.whole = not guarded and not exact, False
        self._margin = max(MARGIN, queue.device.mem_base_addr_align // 8)
        self._largest = queue.device.max_mem_alloc_size - 2 * self._margin
        self.has_images = bool(queue.device.image_support)
        self._arenas: dict[int, Arena] = {}
        self._buffers: dict[int, cl.Buffer] = {}

    def block(self, slot: int, size: int, trial: Trial) -> Block:
        if size > self._largest:
            raise Unsupported("a tensor is larger than this device's largest buffer")
        if self._guarded:
            if slot not in self._arenas or self._arenas[slot].capacity < size + MARGIN:
                self._arenas[slot] = Arena(max(2 * (size + MARGIN), 1 << 20))
            return GuardedBlock(self._context, self._arenas[slot], size, trial)
        if self._exact:
            # Oclgrind checks the bounds of a buffer, and a margin would hide them.
            buffer = cl.Buffer(self._context, _READ_WRITE, size)
            return CopiedBlock(self._queue, size, 0, buffer, buffer)
        if self.whole:
            buffer = cl.Buffer(self._context, _READ_WRITE, size + self._margin)
            return CopiedBlock(self._queue, size + self._margin, 0, buffer, buffer)
        total = size + 2 * self._margin
        if slot not in self._buffers or self._buffers[slot].size < total:
            self._buffers[slot] = cl.Buffer(self._context, _READ_WRITE, max(total, 1 << 20))
        whole = self._buffers[slot]
        return CopiedBlock(self._queue, total, self._margin, whole.get_sub_region(self._margin, size), whole)

    def fits_image(self, rows: int, pixels: int) -> bool:
        device = self._queue.device
        return rows <= device.image2d_max_height and pixels <= device.image2d_max_width

    def image(self, rows: int, pixels: int, dtype: np.dtype[Any]) -> Block:
        kind = cl.ImageFormat(cl.channel_order.RGBA, getattr(cl.channel_type, CHANNEL_TYPES[dtype.str[1:]]))
        image = cl.create_image(self._context, _READ_WRITE, kind, shape=(pixels, rows))
        size = rows * pixels * 4 * dtype.itemsize
        return CopiedBlock(self._queue, size, 0, image, image, origin=(0, 0), region=(pixels, rows))
