"""Where a tensor's elements lie in its buffer: pitches, base offset and borders."""

import hashlib
import math
from typing import NamedTuple

import numpy as np

from ..oracles.dtypes import Array
from ..strategies import UsageError
from ..targets.storage import Storage

# Extra elements of pitch or offset, of which a trial's `spacing` chooses one for each place.
EXTRAS = (0, 0, 1, 1, 2, 3, 4, 7)


class Arrangement(NamedTuple):
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int  # of the first element
    length: int  # of the buffer
    border: tuple[tuple[int, int], ...]
    dense: bool  # the buffer holds nothing but the elements

    def view(self, flat: Array, *, bordered: bool = False) -> Array:
        if self.dense:
            return flat.reshape(self.shape)
        shape, start = self.shape, self.offset
        if bordered:
            shape = tuple(size + sum(sides) for size, sides in zip(shape, self.border, strict=True))
            start -= sum(
                before * stride for (before, _), stride in zip(self.border, self.strides, strict=True)
            )
        strides = [stride * flat.itemsize for stride in self.strides]
        return np.ndarray(shape, flat.dtype, flat, start * flat.itemsize, strides)


def axis_number(axis: str | int, axes: str, count: int) -> int:
    if isinstance(axis, int) and -count <= axis < count:
        return axis % count
    if isinstance(axis, str) and len(axis) == 1 and axis in axes:
        return axes.index(axis)
    raise UsageError(f"A tensor with {count} axes {f'({axes}) ' * bool(axes)}has no axis {axis!r}.")


def _dense(shape: tuple[int, ...]) -> Arrangement:
    strides, length = [], 1
    for size in reversed(shape):
        strides.append(length)
        length *= size
    return Arrangement(shape, tuple(strides[::-1]), 0, length, ((0, 0),) * len(shape), True)


def arrange(name: str, shape: tuple[int, ...], axes: str, storage: Storage, spacing: int) -> Arrangement:
    count = len(shape)
    if storage.pitch is False and not (storage.offset or storage.border or storage.image):
        return _dense(shape)
    border = [(0, 0)] * count
    for axis, (before, after) in (storage.border or {}).items():
        border[axis_number(axis, axes, count)] = (before, after)
    if storage.image:
        border[-1] = (0, -shape[-1] % 4)
    if isinstance(storage.pitch, bool):
        pitched = set(range(count - 1)) if storage.pitch else set()
    else:
        pitched = {axis_number(axis, axes, count) for axis in storage.pitch}
    extras = [0] * (count + 1)
    if spacing and (pitched or storage.offset):
        extras = [
            EXTRAS[byte % 8] for byte in hashlib.shake_128(f"{name} {spacing}".encode()).digest(count + 1)
        ]

    strides, block = [0] * count, 1
    for place in reversed(range(count)):
        if place in pitched:
            block += -block % storage.align + extras[place] * storage.align
        strides[place] = block
        block *= shape[place] + sum(border[place])
    base = extras[-1] * storage.align if storage.offset else 0
    offset = base + sum(before * stride for (before, _), stride in zip(border, strides, strict=True))
    last = sum(
        (size + after - 1) * stride for size, (_, after), stride in zip(shape, border, strides, strict=True)
    )
    length = offset + last + 1
    return Arrangement(shape, tuple(strides), offset, length, tuple(border), length == math.prod(shape))
