"""The speed benchmark's baselines. `python loops.py NAME ARGUMENT` runs one in process, and prints a JSON result."""

import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import baselines
import hypothesis
import numpy as np
import pyopencl as cl
from bare import BareDevice
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from speed_targets import LIMITS, SIZES_PASSED

from kerneldiff.model.trial import Conditions, Trial
from kerneldiff.runtime.device import Driver
from kerneldiff.runtime.journal import Journal
from kerneldiff.runtime.probe import open_queue
from kerneldiff.runtime.runner import Runner
from kerneldiff.strategies.choices import quiet_settings
from kerneldiff.targets.defects import installed_defects
from kerneldiff.targets.loading import TargetRef
from kerneldiff.workers import devices

SOURCE = (Path(__file__).parent / "shapes_conv.cl").read_text()
RNG = np.random.default_rng(0)


class TimeIsUp(BaseException):
    pass


def _queue(*, tuned: bool) -> cl.CommandQueue:
    info = devices.choose()
    os.environ.update(devices.driver_env(info.library, faithful=not tuned))
    return open_queue(info)


def _rate(strategy: st.SearchStrategy[Any], test: Callable[[Any], bool], seconds: float) -> dict[str, float]:
    """Different configurations judged in a second."""
    seen, started = set(), time.monotonic()

    @hypothesis.seed(0)
    @quiet_settings(10**9, hypothesis.Phase.generate)
    @hypothesis.given(strategy)
    def run(fields: dict[str, Any]) -> None:
        if test(fields):
            seen.add(repr(fields))
        if time.monotonic() > started + seconds:
            raise TimeIsUp

    with suppress(TimeIsUp):
        run()
    return {"rate": len(seen) / (time.monotonic() - started)}


def _by_hand(seconds: float, *, compiled: bool) -> dict[str, float]:
    queue = _queue(tuned=not compiled)
    prebuilt = None if compiled else cl.Kernel(cl.Program(queue.context, SOURCE).build(), "conv")
    if prebuilt:
        prebuilt.set_scalar_arg_dtypes([None] * 3 + [np.int32] * len(SIZES_PASSED))

    def test(fields: dict[str, int]) -> bool:
        c = SimpleNamespace(**fields)
        c.out_h = (c.height + c.pad_top + c.pad_bottom - c.kernel_h) // c.stride_h + 1
        c.out_w = (c.width + c.pad_left + c.pad_right - c.kernel_w) // c.stride_w + 1
        if min(c.out_h, c.out_w) < 1:
            return False
        x = RNG.random((c.batch, c.height, c.width, c.channels), np.float32)
        w = RNG.random((c.out_channels, c.kernel_h, c.kernel_w, c.channels), np.float32)
        y = np.empty((c.batch, c.out_h, c.out_w, c.out_channels), np.float32)
        buffers = [cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array) for array in (x, w, y)]
        grid, sizes = (c.out_channels, c.out_h * c.out_w, c.batch), {n: getattr(c, n) for n in SIZES_PASSED}
        if prebuilt:
            prebuilt(queue, grid, None, *buffers, *sizes.values())
        else:
            options = ["-DCOMPILED", *(f"-D{name}={value}" for name, value in sizes.items())]
            cl.Program(queue.context, SOURCE).build(options).conv(queue, grid, None, *buffers)
        cl.enqueue_copy(queue, y, buffers[2])
        padded = np.pad(
            x.astype(np.float64), ((0, 0), (c.pad_top, c.pad_bottom), (c.pad_left, c.pad_right), (0, 0))
        )
        patches = sliding_window_view(padded, (c.kernel_h, c.kernel_w), (1, 2))[
            :, :: c.stride_h, :: c.stride_w
        ]
        assert np.allclose(y, np.tensordot(patches, w, ((4, 5, 3), (1, 2, 3))), 1e-4, 1e-4)
        return True

    return _rate(
        st.fixed_dictionaries({n: st.integers(r[0], r[-1]) for n, r in LIMITS.items()}), test, seconds
    )


def _tiled(seconds: float) -> dict[str, float]:
    target = TargetRef("kerneldiff.kernels.targets", "conv_nhwc").load()
    device = BareDevice(target, _queue(tuned=False))

    def test(proposal: dict[str, Any]) -> bool:
        device.kernels.clear()
        fields = target.space.valid(proposal)
        assert fields and device.passes(target.operator.case_type(**fields), RNG), fields or proposal
        return True

    return _rate(baselines.plain_strategy(target.space), test, seconds)


def _shrinking(defect: str) -> dict[str, Any]:
    """Hypothesis's own shrinker, with a build for each call. It gets kerneldiff's checks, to see every defect."""
    with tempfile.TemporaryDirectory() as folder:
        target = installed_defects()[defect].planted(Path(folder)).load()
        driver = Driver(
            _queue(tuned=False), devices.choose(), Journal(os.memfd_create("j")), specialised=True
        )
        runner, failures = Runner(driver), []

        def fails(proposal: dict[str, Any]) -> bool:
            driver.programs._programs.clear()
            fields = target.space.valid(baselines.QUANTISATION | proposal)
            if failed := bool(
                fields and runner.run(target, Trial(fields, edge="end", align=1), Conditions(10)).kinds
            ):
                failures.append(time.monotonic())
            return failed

        settings = quiet_settings(5000, hypothesis.Phase.generate, hypothesis.Phase.shrink)
        smallest = hypothesis.find(baselines.plain_strategy(target.space, 20), fails, settings=settings)
        case = target.space.repair(smallest)
        assert case
    return {"seconds": time.monotonic() - failures[0], "elements": case.elements()}


if __name__ == "__main__":
    np.seterr(all="ignore")
    loops: dict[str, Callable[[str], object]] = {
        "run_time": lambda seconds: _by_hand(float(seconds), compiled=False),
        "compiled": lambda seconds: _by_hand(float(seconds), compiled=True),
        "tiled": lambda seconds: _tiled(float(seconds)),
        "shrinking": _shrinking,
    }
    print(json.dumps(loops[sys.argv[1]](sys.argv[2])))
