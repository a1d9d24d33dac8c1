"""Prints the CPU time that a trivial kernel takes to build and launch once, with empty caches."""

import os
import statistics
import tempfile
import time
from pathlib import Path

import click

from kerneldiff.workers import devices


def _cpu_seconds() -> float:
    """PoCL links in a process of its own."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


@click.command()
@click.option("--device", default=None, help="Text that the device's label contains.")
@click.option("--builds", default=15)
def main(device: str | None, builds: int) -> None:
    info, seconds = devices.choose(device), []
    with tempfile.TemporaryDirectory() as folder:
        caches = {"KERNELDIFF_CACHE": folder, "POCL_CACHE_DIR": folder, "CUDA_CACHE_DISABLE": "1"}
        os.environ.update(devices.driver_env(info.library) | caches | {"PYOPENCL_NO_CACHE": "1"})
        # These read the environment as they load.
        import pyopencl as cl

        from kerneldiff.runtime.probe import open_queue
        from kerneldiff.runtime.programs import Programs, Request
        from kerneldiff.runtime.toolchain import Toolchain

        queue = open_queue(info)
        programs = Programs(Toolchain(queue.context, info, store=info.kind != "simulator"))
        buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 16)
        Path(folder, "k.cl").write_text("kernel void k(global float *a) { a[get_global_id(0)] = N; }\n")
        for number in range(builds + 1):
            request = Request(Path(folder), "k.cl", (("N", str(number)),))
            started = _cpu_seconds()
            kernel = programs.kernel(request, programs.build(request, only_cached=False), "k")
            kernel(queue, (4,), None, buffer).wait()
            seconds.append(_cpu_seconds() - started)
    first, median = 1000 * seconds[0], 1000 * statistics.median(seconds[1:])
    click.echo(f"{info.label}: {median:.0f} ms a build, and {first:.0f} ms for the first of a process")


if __name__ == "__main__":
    main()
