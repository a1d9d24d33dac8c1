"""How a target wants a tensor held in memory."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

from ..oracles.dtypes import Array
from ..strategies import UsageError


@dataclass(frozen=True, kw_only=True)
class Storage:
    """Axes are named by letter or by number. Lengths are in elements. docs/targets.md has examples.

    pitch: the axes whose stride may be larger than dense. True means all but the last.
    offset: the first element may lie some way into the buffer.
    align: pitched strides and the base offset are multiples of this.
    border: for each axis, the elements (before, after) that the kernel may touch.
    fill: what an input's border holds: a number or "edge". By default, poison.
    pack: rearranges an input before it is stored. On an output it gives the stored shape.
    unpack: the inverse of `pack`, for an output.
    image: an image2d with four channels a pixel, in place of a buffer.
    initial: what an output holds before the launch. By default, poison.
    retag: between the runs of a configured target, the tensor's `layout` tag changes.
    in_place: for an output, the name of the input that it overwrites. The launcher gets one tensor for both.
    """

    pitch: bool | str | tuple[int, ...] = False
    offset: bool = False
    align: int = 1
    border: Mapping[str, tuple[int, int]] | Mapping[int, tuple[int, int]] | None = None
    fill: float | Literal["edge"] | None = None
    pack: Callable[[Array], Array] | None = None
    unpack: Callable[[Array], Array] | None = None
    image: bool = False
    initial: float | None = None
    retag: bool = False
    in_place: str | None = None

    def __post_init__(self) -> None:
        if self.image and (self.pitch or self.offset or self.border):
            raise UsageError("An image has no pitch, offset or border.")
        if self.in_place is not None and not isinstance(self.in_place, str):
            raise UsageError(f"in_place must be the name of an input, such as 'src', not {self.in_place!r}.")
        if self.in_place and dataclasses.replace(self, in_place=None) != Storage():
            raise UsageError(
                f"An output in place is stored as its input is. Give {self.in_place!r} the other options."
            )
        if self.align < 1:
            raise UsageError(f"align must be at least 1, not {self.align}.")
        if isinstance(self.fill, str) and self.fill != "edge":
            raise UsageError(f"fill must be a number or 'edge', not {self.fill!r}.")
        if any(min(sides) < 0 for sides in (self.border or {}).values()):
            raise UsageError(f"A border cannot be negative: {self.border}.")


DENSE = Storage()
