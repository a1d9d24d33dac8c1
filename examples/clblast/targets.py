"""CLBlast's Convgemm, Im2col and Col2im, on kerneldiff's queue and buffers. See docs/third-party.md."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import binding
import numpy as np
from hypothesis import strategies as st
from numpy.typing import NDArray

import kerneldiff as kd
from kerneldiff.oracles import Conv2dCase

Array = NDArray[Any]


@dataclass(frozen=True, kw_only=True)
class Patches(kd.Case):
    """An image, and the matrix that holds every window of it. `flip` stores each window's taps in reverse."""

    flip: bool = kd.field(False, choices=[False, True])
    height: int = kd.field(1, minimum=1)
    width: int = kd.field(1, minimum=1)
    channels: int = kd.field(1, minimum=1)
    kernel_h: int = kd.field(1, minimum=1)
    kernel_w: int = kd.field(1, minimum=1)
    stride_h: int = kd.field(1, minimum=1)
    stride_w: int = kd.field(1, minimum=1)
    pad_top: int = kd.field(0, minimum=0)
    pad_bottom: int = kd.field(0, minimum=0)
    pad_left: int = kd.field(0, minimum=0)
    pad_right: int = kd.field(0, minimum=0)
    dilation_h: int = kd.field(1, minimum=1)
    dilation_w: int = kd.field(1, minimum=1)

    @property
    def padded(self) -> tuple[int, int]:
        return self.pad_top + self.height + self.pad_bottom, self.pad_left + self.width + self.pad_right

    @property
    def out_h(self) -> int:
        return (self.padded[0] - (self.kernel_h - 1) * self.dilation_h - 1) // self.stride_h + 1

    @property
    def out_w(self) -> int:
        return (self.padded[1] - (self.kernel_w - 1) * self.dilation_w - 1) // self.stride_w + 1

    @property
    def image(self) -> kd.TensorSpec:
        return kd.TensorSpec((self.channels, self.height, self.width), axes="CHW")

    @property
    def matrix(self) -> kd.TensorSpec:
        return kd.TensorSpec(
            (self.channels, self.kernel_h * self.kernel_w, self.out_h, self.out_w), axes="CKHW"
        )

    def problem(self) -> str | None:
        return "the window is larger than the padded image" if min(self.out_h, self.out_w) < 1 else None

    def canvas(self) -> tuple[Array, Array]:
        """A padded image of zeros, and a view of its inside."""
        padded = np.zeros((self.channels, *self.padded))
        return padded, padded[:, self.pad_top :, self.pad_left :][:, : self.height, : self.width]

    def taps(self, padded: Array) -> Iterator[Array]:
        """For each tap, in the matrix's order, a view of the pixels that it meets as the window slides."""
        for y, x in sorted(np.ndindex(self.kernel_h, self.kernel_w), reverse=self.flip):
            met = padded[:, y * self.dilation_h :: self.stride_h, x * self.dilation_w :: self.stride_w]
            yield met[:, : self.out_h, : self.out_w]


class Im2colCase(Patches):
    def inputs(self) -> dict[str, kd.TensorSpec]:
        return {"image": self.image}

    def outputs(self) -> dict[str, kd.TensorSpec]:
        return {"matrix": self.matrix}


class Col2imCase(Patches):
    def inputs(self) -> dict[str, kd.TensorSpec]:
        return {"matrix": self.matrix}

    def outputs(self) -> dict[str, kd.TensorSpec]:
        return {"image": self.image}


def gathered(case: Patches, numerics: kd.Numerics, image: Array) -> kd.Expected:
    padded, inside = case.canvas()
    inside[...] = image
    return kd.exact(np.stack(list(case.taps(padded)), axis=1))


def scattered(case: Patches, numerics: kd.Numerics, matrix: Array) -> kd.Expected:
    def add_up(matrix: Array) -> Array:
        padded, inside = case.canvas()
        for tap, pixels in enumerate(case.taps(padded)):
            pixels += matrix[:, tap]
        return inside

    return kd.sum_of_products(add_up, matrix, terms=case.kernel_h * case.kernel_w, numerics=numerics)


@st.composite
def patches(draw: st.DrawFn, case_type: type[Patches]) -> Patches:
    """Each axis draws its window, and then a length that has room for it."""
    fields = {"flip": draw(st.booleans()), "channels": draw(kd.sizes(maximum=70))}
    for length, axis, sides in (("height", "h", ("top", "bottom")), ("width", "w", ("left", "right"))):
        kernel, stride, dilation = (draw(st.integers(1, most)) for most in (7, 4, 4))
        pad = draw(st.integers(0, 4))
        fields |= {f"kernel_{axis}": kernel, f"stride_{axis}": stride, f"dilation_{axis}": dilation}
        fields |= {f"pad_{side}": pad for side in sides}
        fields[length] = draw(kd.sizes(minimum=max((kernel - 1) * dilation + 1 - 2 * pad, 1), maximum=300))
    return case_type(**fields)


IM2COL = kd.Operator("im2col", Im2colCase, patches(Im2colCase), gathered)
COL2IM = kd.Operator("col2im", Col2imCase, patches(Col2imCase), scattered)

# CLBlast takes one pad for both ends of an axis, and an offset into every buffer.
EVEN_PADS: dict[str, Any] = {"pad_bottom": kd.same("pad_top"), "pad_right": kd.same("pad_left")}
OFFSET = kd.Storage(offset=True)


def _run(
    routine: str,
    device: kd.Device,
    case: Patches | Conv2dCase,
    *tensors: kd.Tensor,
    more: tuple[int, ...] = (),
) -> None:
    sizes = (
        *(case.channels, case.height, case.width, case.kernel_h, case.kernel_w, case.pad_top, case.pad_left),
        *(case.stride_h, case.stride_w, case.dilation_h, case.dilation_w, *more),
    )
    buffers = [(tensor.handle, tensor.offset) for tensor in tensors]
    flip = isinstance(case, Patches) and case.flip
    if status := binding.call(routine, device.queue_handle, sizes, buffers, flip=flip):
        raise kd.LaunchError(f"CLBlastS{routine} returned status {status}.")


@kd.target(
    "conv2d", layout="NCHW", dilation_h=range(1, 5), dilation_w=range(1, 5), tensors=OFFSET, **EVEN_PADS
)
def convgemm(
    device: kd.Device, case: Conv2dCase, src: kd.Tensor, weights: kd.Tensor, bias: None, dst: kd.Tensor
) -> None:
    _run("convgemm", device, case, src, weights, dst, more=(case.out_channels, case.batch))


@kd.target(IM2COL, tensors=OFFSET, **EVEN_PADS)
def im2col(device: kd.Device, case: Patches, image: kd.Tensor, matrix: kd.Tensor) -> None:
    _run("im2col", device, case, image, matrix)


# Col2im adds to its output.
@kd.target(COL2IM, tensors={"matrix": OFFSET, "image": kd.Storage(offset=True, initial=0)}, **EVEN_PADS)
def col2im(device: kd.Device, case: Patches, matrix: kd.Tensor, image: kd.Tensor) -> None:
    _run("col2im", device, case, matrix, image)
