"""Takes the values of lifted defines to a kernel: through a shared page, or else in a buffer."""

import dataclasses
import os
from collections.abc import Sequence

import numpy as np
import pyopencl as cl

from ..lifting.numbers import DECLARATIONS, POINTER
from ..lifting.parameters import with_parameters
from ..lifting.plan import MOST_SLOTS, Plan
from ..model.info import DeviceInfo
from ..probes.units import unit_of
from .cells import VALUES_ADDRESS, mapped_values
from .mirrors import mirrored
from .sources import Source

_AT_THE_PAGE = f"__global const int *__constant {POINTER} = (__global const int *){VALUES_ADDRESS:#x}UL;\n"


class Values:
    def __init__(self, queue: cl.CommandQueue, info: DeviceInfo):
        self._queue = queue
        self._page = mapped_values() if info.kind == "cpu" and info.guard_pages else None
        self._buffer: cl.Buffer | None = None

    @property
    def shared(self) -> bool:
        return self._page is not None

    def reaching(self, source: Source, plan: Plan, names: Sequence[str]) -> Source:
        """The source, whose defines lift these names, with a way for it to reach their values."""
        if not self.shared:
            texts = with_parameters(plan.predictor, plan.reach, names)
            units = {path: unit_of(os.path.basename(path), content) for path, content in source.files}
            source, _ = mirrored(source, {path: texts.get(u.digest, u.text) for path, u in units.items()}, {})
        return dataclasses.replace(source, text=DECLARATIONS + _AT_THE_PAGE * self.shared + source.text)

    def give(self, values: Sequence[int], kernel: cl.Kernel, parameter: int | None) -> None:
        """For the next launch."""
        if self._page is not None:
            self._page[: len(values)] = values
        elif parameter is not None:
            self._buffer = self._buffer or cl.Buffer(
                self._queue.context, cl.mem_flags.READ_ONLY, 4 * MOST_SLOTS
            )
            cl.enqueue_copy(self._queue, self._buffer, np.array(values, np.int32))
            kernel.set_arg(parameter, self._buffer)
