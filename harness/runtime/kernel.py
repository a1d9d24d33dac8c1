"""A kernel as a target holds it, and its launch."""

import math
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import pyopencl as cl

from ..errors import LaunchError, Untestable
from ..strategies import UsageError
from .arguments import Parameters
from .cells import recording
from .features import NON_UNIFORM, reason
from .local_memory import ASSUMED_BYTES
from .programs import Request
from .tensor import Tensor
from .views import is_old_pocl

if TYPE_CHECKING:
    from .device import Device

# A driver may compile inside a first launch. Where that cannot be told from a running kernel, the launch gets
# this much on top of the timeout: in a search, and when a finding is confirmed.
FIRST_LAUNCH_ALLOWANCE, CONFIRMING_ALLOWANCE = 5.0, 60.0
# These have compiled a kernel by the time that it is enqueued.
EAGER_PLATFORMS = ("NVIDIA", "Intel", "Oclgrind")

# With these, a driver blames the argument and not its own resources.
_BAD_ARGUMENT = {
    getattr(cl.status_code, name): name
    for name in ("INVALID_ARG_SIZE", "INVALID_ARG_VALUE", "INVALID_MEM_OBJECT", "INVALID_SAMPLER")
}
_LOCAL_BYTES = cl.kernel_work_group_info.LOCAL_MEM_SIZE


class Kernel:
    def __init__(self, device: "Device", request: Request, name: str):
        self._device, self._request, self.name = device, request, name
        self._fetch()

    def _fetch(self) -> None:
        """Once in each case, so that a kernel which a launcher keeps is as good as one that it builds each time."""
        self._kernel = self._device._kernel(self._request, self.name)
        self._case = self._device._launches
        program = self._device._programs[self._request]
        self._layout, self._plan = program.layout, self._device._plans[self._request]
        known = self._device._driver.parameters.setdefault(program, {})
        if self.name not in known:
            lone = not is_old_pocl(self._device._driver.device)
            known[self.name] = Parameters(self._kernel, self.name, self._device._current, lone_images=lone)
        self._parameters = known[self.name]

    def _ask(self, after: str, topic: str, read: Callable[[cl.Program | None], Any]) -> Any:
        with self._device._building(f"building {self._request.path}"):
            return self._device._driver.programs.ask(
                self._device._programs[self._request], after, topic, read
            )

    def _set(self, arguments: tuple[Any, ...]) -> None:
        # pyopencl's own launches use the second for bytes. The first takes a hundred times as long over them.
        device, set_arg, set_bytes = self._device, self._kernel.set_arg, self._kernel._set_arg_buf  # type: ignore[attr-defined]
        for index, convert in enumerate(self._parameters.converters(arguments, self._ask)):
            argument = arguments[index]
            try:
                value = convert(device._current(argument) if type(argument) is Tensor else argument)
                (set_bytes if type(value) is bytes else set_arg)(index, value)
            except (OverflowError, ValueError, UsageError) as error:
                why = str(error).removesuffix(".")
                raise type(error)(self._parameters.refusal(index, argument, why)) from None
            except cl.Error as error:
                if error.code not in _BAD_ARGUMENT:
                    raise LaunchError(
                        f"{self.name} failed with argument {index} ({argument!r}): {error}"
                    ) from error
                why = f"the driver answers {_BAD_ARGUMENT[error.code]}"
                raise TypeError(self._parameters.refusal(index, argument, why)) from None

    def __call__(
        self,
        global_size: Sequence[int],
        local_size: Sequence[int] | None,
        *arguments: Any,
        global_offset: Sequence[int] | None = None,
        g_times_l: bool = False,
        round_up: bool = False,
    ) -> cl.Event:
        """Launch as in pyopencl, and wait. `round_up` makes the global size a multiple of the local size."""
        device, driver = self._device, self._device._driver
        if round_up and local_size:
            global_size = [size + -size % local for size, local in zip(global_size, local_size, strict=True)]
        if self._case is not device._launches:
            self._fetch()
        device._launches.append(self.name)
        if not device._conditions.launches:
            return cl.enqueue_marker(driver.queue)
        self._set(arguments)
        try:
            if self._plan:
                driver.values.give(self._plan.values, self._kernel, self._parameters.added)
            device._poison_local_memory(self._local_bytes())
            with recording(self._layout, device._trace if device._conditions.traced else None):
                event = self._start((global_size, local_size, global_offset), g_times_l)
                event.wait()
            device._work_items += math.prod(global_size) * (math.prod(local_size or ()) if g_times_l else 1)
        except cl.Error as error:
            ragged = any(
                size % local for size, local in zip(global_size, local_size or (), strict=False) if local
            )
            if ragged and not g_times_l and self._lacks_ragged_groups():
                raise Untestable(reason(NON_UNIFORM)) from error
            raise LaunchError(
                f"{self.name} failed with sizes {global_size}, {local_size}: {error}"
            ) from error
        driver.journal.enter("the target's code", device._patience)
        return event

    def _local_bytes(self) -> int:
        """PoCL 5 reports none for a kernel's own arrays, and NVIDIA's driver one byte for a kernel without any."""
        reported: Any = self._kernel.get_work_group_info(_LOCAL_BYTES, self._device._driver.device)
        mentioned = self._device._programs[self._request].source.dependencies.mentions_local
        return int(max(reported, ASSUMED_BYTES)) if mentioned or reported > 1 else 0

    def _lacks_ragged_groups(self) -> bool:
        """OpenCL C 2.0 promises them, and a device may accept the option without having them."""
        programs = self._device._driver.programs
        words = self._device._programs[self._request].source.options
        promised = "-cl-std=CL2.0" in words and "-cl-uniform-work-group-size" not in words
        return promised and NON_UNIFORM not in programs.features.present

    def _start(self, sizes: Any, g_times_l: bool) -> cl.Event:
        """Enqueue, and start the clock for a hang only when the driver has stopped compiling."""
        device, driver = self._device, self._device._driver
        activity, limit = (
            f"kernel {self.name}",
            min(device._conditions.timeout, device._conditions.kernel_timeout),
        )
        enqueue = partial(cl.enqueue_nd_range_kernel, driver.queue, self._kernel, *sizes, g_times_l=g_times_l)
        if self._kernel.int_ptr in driver.launched and not driver.recompiles:
            driver.journal.enter(activity, limit)
            return enqueue()
        driver.launched.add(self._kernel.int_ptr)
        with device._building(activity):
            event = enqueue()
            if driver.info.is_pocl:
                driver.queue.flush()
                while event.command_execution_status > cl.command_execution_status.RUNNING:
                    time.sleep(1e-4)
        if not driver.info.is_pocl and not driver.info.platform.startswith(EAGER_PLATFORMS):
            limit += CONFIRMING_ALLOWANCE if device._conditions.detail else FIRST_LAUNCH_ALLOWANCE
        driver.journal.enter(activity, limit)
        return event
