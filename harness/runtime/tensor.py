"""A tensor on the device, as a target sees it, and the memory checks around it."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from ..errors import Unsupported, Untestable
from ..model.trial import Symptom, Trial
from ..oracles.dtypes import Array, name_of
from ..strategies import UsageError
from ..targets.storage import Storage
from .arrangement import arrange, axis_number
from .memory import Memory
from .views import ImageView

Role = Literal["input", "output", "both", "scratch"]

# Bit patterns by float type and edge. NaN spoils any sum, even times zero, and a huge number wins a
# maximum, which ignores NaN. The NaN is signalling, so arithmetic on it leaves other bits than no write.
_FLOAT_POISON = {
    "f32": {"end": 0x7FA5DEAD, "start": 0x7F7DBEEF},
    "f16": {"end": 0x7DAD, "start": 0x7BEF},
    "bf16": {"end": 0x7FA5, "start": 0x7F7D},
}
# Around outputs. It is finite and modest, so that adding to it changes it.
_FLOAT_CANARY = {"f32": 0x3C49D3A7, "f16": 0x224F, "bf16": 0x3C49}
_OTHER_POISON = {"end": 0xA5, "start": 0x5A}
_INTEGER_SIZES = (1, 2, 4, 8)


def _poison(dtype: np.dtype[Any], trial: Trial) -> int:
    if patterns := _FLOAT_POISON.get(name_of(dtype)):
        return patterns[trial.edge] | trial.negative << 8 * dtype.itemsize - 1
    return int.from_bytes(bytes([_OTHER_POISON[trial.edge]]) * dtype.itemsize)


def _surroundings(dtype: np.dtype[Any], trial: Trial, *, output: bool) -> int:
    if not output:
        # Other bits than an output's, so that copying them does not look like writing nothing.
        return _poison(dtype, trial) - 2
    return _FLOAT_CANARY.get(name_of(dtype)) or int.from_bytes(b"\xc3" * dtype.itemsize)


def _element(pattern: int, size: int) -> Any:
    """A block of weights is wider than any integer."""
    return pattern if size in _INTEGER_SIZES else np.void(pattern.to_bytes(size, "little"))


class Tensor:
    """Pass it to a kernel as it is, or give a library its `buffer` or its raw `handle`.

    `shape` is in NumPy order, with a letter for each axis in `layout`. `strides` and `offset` are in elements.
    """

    def __init__(
        self,
        name: str,
        role: Role,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        layout: str,
        storage: Storage,
        memory: Memory,
        slot: int,
        trial: Trial,
    ):
        self.name, self.shape, self.dtype, self.layout = name, shape, dtype, layout
        self._role, self._storage, self._trial = role, storage, trial
        self._arrangement = place = arrange(name, shape, layout, storage, trial.spacing)
        self.strides, self.offset, self.nbytes = place.strides, place.offset, place.length * dtype.itemsize
        if storage.image:
            if not memory.has_images:
                raise Untestable("no images on this device")
            rows = math.prod(shape[:-2])
            # A target's own scratch image that is too large is the target's fault, so the driver reports it.
            if role != "scratch" and not memory.fits_image(rows, place.length // rows // 4):
                raise Unsupported("a tensor does not fit in an image on this device")
            self._block = memory.image(rows, place.length // rows // 4, dtype)
        else:
            self._block = memory.block(slot, self.nbytes, trial)
        self._bits = self._as_bits(self._block.host)
        self._start = self._block.start // dtype.itemsize
        self._shared = False
        # For when a launcher keeps it for later cases: an input's values, and the tensor that stands in for it.
        self._values: Array | None = None
        self._successor: Tensor | None = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def buffer(self) -> Any:
        """The pyopencl Buffer or Image."""
        self._shared = True
        return self._block.memory

    @property
    def handle(self) -> int:
        """The raw cl_mem."""
        return int(self.buffer.int_ptr)

    def image(
        self, channels: int = 4, dtype: DTypeLike | None = None, *, width: int | None = None
    ) -> ImageView:
        """An image1d_buffer_t over the whole buffer, or an image2d_t of `width` pixels. `dtype` reinterprets the bytes."""
        return ImageView(self, channels, dtype, width)

    def read(self) -> Array:
        """A copy of the elements as they are on the device now."""
        self._block.download()
        return self._elements(self._bits).view(self.dtype).copy()

    def arguments(
        self,
        axes: Sequence[str | int] | None = None,
        *,
        steps: Sequence[int] | None = None,
        unit: Literal["bytes", "elements"] = "bytes",
    ) -> list[Any]:
        """Kernel arguments: the buffer, each axis's stride, and the offset. Axes default to innermost first.

        With `steps`, each stride is followed by its step: the stride times that many elements.
        """
        count = len(self.shape)
        order = (
            range(count - 1, -1, -1) if axes is None else [axis_number(a, self.layout, count) for a in axes]
        )
        if steps is not None and len(steps) != len(order):
            raise UsageError(
                f"{self.name}.arguments() needs one step for each of {len(order)} axes, not {steps}."
            )
        size = {"bytes": self.dtype.itemsize, "elements": 1}[unit]
        numbers = []
        for place, axis in enumerate(order):
            stride = self.strides[axis] * size
            numbers += [stride] if steps is None else [stride, stride * steps[place]]
        return [self, *numbers, self.offset * size]

    def _as_bits(self, host: Array) -> Array:
        """All the whole elements that there is room for, in step with the tensor's own."""
        if (size := self.dtype.itemsize) in _INTEGER_SIZES:
            return host.view(f"u{size}")
        host = host[self._block.start % size :]
        return host[: len(host) // size * size].view(f"V{size}")

    def _elements(self, whole: Array, *, bordered: bool = False) -> Array:
        return self._arrangement.view(
            whole[self._start : self._start + self._arrangement.length], bordered=bordered
        )

    def _load(self, values: Array | None) -> None:
        """Write an input's values, or poison an output, and remember every byte."""
        fill, numbers, size = self._storage.fill, self._bits.view(self.dtype), self.dtype.itemsize
        self._bits.fill(_element(_surroundings(self.dtype, self._trial, output=values is None), size))
        if values is None:
            self._elements(self._bits, bordered=True).fill(_element(_poison(self.dtype, self._trial), size))
            if self._storage.initial is not None:
                self._elements(numbers).fill(self._storage.initial)
        else:
            if fill == "edge":
                self._elements(numbers, bordered=True)[...] = np.pad(values, self._arrangement.border, "edge")
            elif fill is not None:
                self._elements(numbers, bordered=True).fill(fill)
            self._elements(numbers)[...] = values
        self._before = self._block.host.tobytes()
        self._block.upload()

    def _poisoned(self) -> Array:
        return np.asarray(
            self._elements(self._bits) == _element(_poison(self.dtype, self._trial), self.dtype.itemsize)
        )

    def _place(self, position: int) -> str:
        """Words for a position, in elements from the start of the host view."""
        index = position - self._start
        if index < 0:
            return f"{-index} element{'s' * (index < -1)} before the start of {self.name}"
        if (past := index - self._arrangement.length + 1) > 0:
            return f"{past} element{'s' * (past > 1)} after the end of {self.name} ({self.nbytes} bytes)"
        return f"in a gap of {self.name}, at element {index} (strides {self.strides}, offset {self.offset})"

    def _stray(self, position: int, *, wrote: bool, at_guard: bool = False) -> Symptom:
        verb = "wrote" if wrote else "read"
        text, mark = f"The kernel {verb} {self._place(position)}.", f"{verb} outside {self.name}"
        return Symptom("out-of-bounds", text, at_guard=at_guard, wrote=wrote, marks=(mark,))

    def _violations(self) -> Iterator[Symptom]:
        for hit in self._block.hits():
            position = self._start + (hit.position - self._block.start) // self.dtype.itemsize
            yield self._stray(position, wrote=hit.wrote, at_guard=True)
        now, first = self._block.host, self._block.start
        if self._role != "input" and self._arrangement.dense:
            end = first + self.nbytes
            if now[:first].tobytes() == self._before[:first] and now[end:].tobytes() == self._before[end:]:
                return
        elif now.tobytes() == self._before:
            return
        changed = self._bits != self._as_bits(np.frombuffer(self._before, np.uint8))
        if self._role == "input" and (inside := np.argwhere(self._elements(changed))).size:
            where = f"first at {self.name}{inside[0].tolist()}"
            text = f"The kernel changed {len(inside)} of the input's elements, {where}."
            yield Symptom("input-modified", text, marks=(self.name,))
        self._elements(changed, bordered=True).fill(False)
        if changed.any():
            yield self._stray(int(changed.argmax()), wrote=True)
