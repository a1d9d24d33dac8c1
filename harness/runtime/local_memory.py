"""Poisons local memory, which most devices keep from one launch to the next."""

from pathlib import Path

import numpy as np
import pyopencl as cl

from ..model.info import DeviceInfo
from ..model.trial import Trial
from .programs import Programs, Request

# By a trial's edge, as for tensors: NaN or a huge number, in both f32 and f16.
BITS = {"end": 0x7FFF7FFF, "start": 0x7BEF7BEF}
SIGNS = 0x80008000
# A driver pads and aligns a kernel's arrays, so this much more is poisoned.
SLACK = 4096
# What a kernel is taken to use at least. A library's cannot be asked.
ASSUMED_BYTES = 32 << 10
# A GPU gets this many work-groups for each compute unit, so that they reach all of its local memory.
GROUPS_A_UNIT, GROUP_ITEMS = 16, 256


class LocalPoison:
    def __init__(self, queue: cl.CommandQueue, info: DeviceInfo, programs: Programs):
        self._queue, device = queue, queue.device
        self._most, own_bytes = device.local_mem_size - 1024, 0
        if info.kind == "gpu":
            # NVIDIA's driver starts a local argument some bytes in, so a GPU's kernel fills an array of its own.
            self._most, own_bytes = 16, self._most
        request = Request(Path(__file__).parent, "poison.cl", (("OWN_WORDS", str(own_bytes // 4)),))
        self._kernel = programs.kernel(request, programs.build(request, only_cached=False), "poison")
        self._arrived = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(1, np.uint32))
        self._groups, self._items = device.max_compute_units, 1
        self._waits = info.kind == "cpu" and self._groups > 1
        self._wanted = 0
        if info.kind == "gpu":
            self._groups, self._items = (
                self._groups * GROUPS_A_UNIT,
                min(GROUP_ITEMS, device.max_work_group_size),
            )
        self.spread(0, Trial({})).wait()

    def spread(self, nbytes: int, trial: Trial) -> cl.Event:
        bits = BITS[trial.edge] | SIGNS * trial.negative
        vectors = min(nbytes + SLACK, self._most) // 16
        self._wanted += self._groups * self._waits
        numbers = (np.int32(vectors), np.uint32(bits), self._arrived, np.uint32(self._wanted))
        for index, argument in enumerate((cl.LocalMemory(16 * vectors), *numbers)):
            self._kernel.set_arg(index, argument)  # type: ignore[arg-type]
        sizes = (self._groups * self._items,), (self._items,)
        return cl.enqueue_nd_range_kernel(self._queue, self._kernel, *sizes)
