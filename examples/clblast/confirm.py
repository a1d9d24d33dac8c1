"""Checks CLBlast's Col2im against plain loops, without kerneldiff.

Usage: python confirm.py [part of a device's name]
"""

import itertools
import math
import sys
from collections import Counter
from typing import NamedTuple

import binding
import numpy as np
import pyopencl as cl

# Elements after the image. They hold -0.0, which adding anything changes, even +0.0.
MARGIN = 256


class Axis(NamedTuple):
    length: int = 1
    kernel: int = 1
    pad: int = 0
    stride: int = 1
    dilation: int = 1

    @property
    def starts(self) -> range:
        """Where each window's first tap lies."""
        return range(-self.pad, self.length + self.pad - (self.kernel - 1) * self.dilation, self.stride)


class Result(NamedTuple):
    got: list[float]
    expected: list[float]
    strays: dict[int, float]  # what was written, by its distance past the image's last element


def col2im(queue: cl.CommandQueue, rows: Axis, columns: Axis) -> Result:
    """One channel, from a matrix that holds 1, 2, 3 and so on."""
    expected, count = [0.0] * (rows.length * columns.length), 0
    for tap_y in range(rows.kernel):
        for tap_x in range(columns.kernel):
            for top in rows.starts:
                for left in columns.starts:
                    count += 1
                    y, x = top + tap_y * rows.dilation, left + tap_x * columns.dilation
                    if 0 <= y < rows.length and 0 <= x < columns.length:
                        expected[y * columns.length + x] += count

    memory = np.array([0.0] * len(expected) + [-0.0] * MARGIN, np.float32)
    matrix, image = (
        cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array)
        for array in (np.arange(1, count + 1, dtype=np.float32), memory)
    )
    sizes = [1, *itertools.chain(*zip(rows, columns, strict=True))]
    if status := binding.call("col2im", queue.int_ptr, sizes, [(matrix.int_ptr, 0), (image.int_ptr, 0)]):
        raise RuntimeError(f"CLBlastScol2im returned status {status}.")
    cl.enqueue_copy(queue, memory, image)
    got, margin = memory[:-MARGIN].tolist(), memory[-MARGIN:].tolist()
    return Result(got, expected, {at: value for at, value in enumerate(margin, 1) if str(value) != "-0.0"})


def sweep(queue: cl.CommandQueue) -> Counter[tuple[str, str]]:
    """Every small window along one axis, counted by its kind and by what happened."""
    counts: Counter[tuple[str, str]] = Counter()
    for numbers in itertools.product(range(1, 9), range(1, 4), range(4), range(1, 5), range(1, 5)):
        axis = Axis(*numbers)
        kind = "padded" if axis.pad else "unpadded"
        kind = f"common factor, {kind}" if math.gcd(axis.stride, axis.dilation) > 1 else "coprime"
        for name, axes in (("rows", (axis, Axis())), ("columns", (Axis(), axis))) if axis.starts else ():
            got, expected, strays = col2im(queue, *axes)
            faults = ["wrong value"] * (got != expected) + ["stray write"] * bool(strays)
            counts[f"{name}, {kind}", " and ".join(faults) or "right"] += 1
    return counts


def main(name: str = "") -> None:
    devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
    if not (matching := [device for device in devices if name in device.name]):
        sys.exit(f"No device matches {name!r}. There are: {[device.name for device in devices]}")
    queue = cl.CommandQueue(cl.Context(matching[:1]))
    print(queue.device.name)
    print("stride_w = dilation_w = 2:", col2im(queue, Axis(), Axis(stride=2, dilation=2)))
    print("stride_h = dilation_h = 2:", col2im(queue, Axis(stride=2, dilation=2), Axis()))
    print("the same, with pad_h = 1: ", col2im(queue, Axis(pad=1, stride=2, dilation=2), Axis()))
    for (kind, outcome), count in sorted(sweep(queue).items()):
        print(f"{kind}: {count} {outcome}")


if __name__ == "__main__":
    main(*sys.argv[1:2])
