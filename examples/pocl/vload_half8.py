"""Shows PoCL 3.1 crashing in vload_half8, without kerneldiff.

Usage: python vload_half8.py STEP [part of a device's name]

It takes the maximum of four vectors that lie STEP halves apart. OpenCL asks only that each is aligned as a half.
"""

import sys

import numpy as np
import pyopencl as cl

SOURCE = """
kernel void largest(global const half *src, global float *dst, int step)
{
    float8 most = -INFINITY;
    for (int i = 0; i < 4; ++i)
        most = fmax(most, vload_half8(0, src + i * step));
    vstore8(most, 0, dst);
}
"""


def main(step: int, name: str = "") -> None:
    devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
    if not (matching := [device for device in devices if name in device.name]):
        sys.exit(f"No device matches {name!r}. There are: {[device.name for device in devices]}")
    context = cl.Context(matching[:1])
    queue = cl.CommandQueue(context)
    halves, result = np.arange(3 * step + 8, dtype=np.float16), np.zeros(8, np.float32)
    src, dst = (cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array) for array in (halves, result))
    cl.Program(context, SOURCE).build().largest(queue, (1,), None, src, dst, np.int32(step))
    cl.enqueue_copy(queue, result, dst)
    print(queue.device.name, "right" if np.array_equal(result, halves[-8:]) else f"wrong: {result}", sep=": ")


if __name__ == "__main__":
    main(int(sys.argv[1]), *sys.argv[2:3])
