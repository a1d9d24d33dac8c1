"""Fast math as the device really does it. Some drivers are looser than OpenCL allows, which is no fault of a kernel."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pyopencl as cl

from ..oracles import Bounded, Numerics
from ..oracles.dtypes import Array
from .programs import Programs, Request

OPTIONS = ("-cl-fast-relaxed-math", "-cl-unsafe-math-optimizations")
SAMPLES = 4096
# The error of a `half_` function, the loosest that OpenCL knows. A function that is worse is simply wrong.
MOST_ULPS = 8192
# The samples may miss a function's worst argument.
MARGIN = 2

_POSITIVE = np.concatenate([np.geomspace(1e-9, 1e9, SAMPLES // 2), np.linspace(0.25, 4, SAMPLES // 2)])
_SIGNED = np.concatenate([np.geomspace(1e-6, 1, SAMPLES // 2), np.linspace(-1, 1, SAMPLES // 2)])
FUNCTIONS: dict[str, tuple[Callable[[Bounded], Bounded], Array]] = {
    "divide": (lambda x: 1 / x, _POSITIVE),
    "sqrt": (Bounded.sqrt, _POSITIVE),
    "rsqrt": (Bounded.rsqrt, _POSITIVE),
    "exp": (Bounded.exp, 20 * _SIGNED),
    "log": (Bounded.log, _POSITIVE),
    "erf": (Bounded.erf, 5 * _SIGNED),
    "sin": (Bounded.sin, 3 * _SIGNED),
    "cos": (Bounded.cos, 3 * _SIGNED),
}


def _ulps_needed(name: str, arguments: Array, results: Array, embedded: bool) -> int:
    """The least power of two that covers the results. 0 if they keep to OpenCL's limit, or if none covers them."""
    for ulps in (0, *(2**power for power in range(int(math.log2(MOST_ULPS)) + 1))):
        numerics = Numerics(fast_math=True, toward_zero=embedded, native={name: ulps} if ulps else None)
        expected = FUNCTIONS[name][0](Bounded(arguments, numerics))
        if (np.abs(results - expected.value) <= expected.bound).all():
            return ulps
    return 0


class RelaxedMath:
    def __init__(self, queue: cl.CommandQueue, programs: Programs):
        self._queue, self._programs = queue, programs
        self._measured: dict[tuple[str, ...], dict[str, int]] = {}

    def excess(self, options: Sequence[str]) -> dict[str, int]:
        """The error in ULP to allow each function that breaks its limit in a build with these options."""
        if (key := tuple(options)) not in self._measured:
            self._measured[key] = self._measure(key)
        return self._measured[key]

    def _measure(self, options: tuple[str, ...]) -> dict[str, int]:
        request = Request(Path(__file__).parent, "relaxed.cl", (), options=options)
        kernel = self._programs.kernel(request, self._programs.build(request, only_cached=False), "relaxed")
        arguments = np.array([samples for _, samples in FUNCTIONS.values()], np.float32)
        # A CPU runtime has other instructions for a work-group that it makes a vector of.
        results = np.stack([self._launch(kernel, arguments, group) for group in (None, (1,))], axis=1)
        embedded = self._programs.toolchain.info.embedded
        needed = (
            (name, _ulps_needed(name, given, got, embedded))
            for name, given, got in zip(FUNCTIONS, arguments, results, strict=True)
        )
        return {name: MARGIN * ulps for name, ulps in needed if ulps}

    def _launch(self, kernel: cl.Kernel, arguments: Array, group: tuple[int] | None) -> Array:
        buffer = cl.Buffer(self._queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=arguments)
        kernel.set_arg(0, buffer)
        cl.enqueue_nd_range_kernel(self._queue, kernel, (SAMPLES,), group)
        cl.enqueue_copy(self._queue, results := np.empty_like(arguments), buffer)
        return results


def allowing(numerics: Numerics, excess: Mapping[str, int]) -> Numerics:
    wider = {name: max(ulps, numerics.natives.get(name, 0)) for name, ulps in excess.items()}
    return dataclasses.replace(numerics, native={**numerics.natives, **wider})


def describe(excess: Mapping[str, int]) -> str:
    limits = ", ".join(f"{name} {ulps:,} ULP" for name, ulps in excess.items())
    return f"With fast math this device is less accurate than OpenCL 3 allows, so the bounds take: {limits}."
