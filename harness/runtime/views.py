"""Images over a tensor's own buffer. They share its bytes, and so its poison, its guards and its checks."""

import ctypes
import functools
import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyopencl as cl
from numpy.typing import DTypeLike

from ..errors import LaunchError, Untestable
from ..oracles.dtypes import DTYPES
from ..strategies import UsageError
from .features import IMAGES, reason
from .memory import CHANNEL_TYPES
from .queries import numbers_of

if TYPE_CHECKING:
    from .tensor import Tensor

FROM_BUFFER_2D = "cl_khr_image2d_from_buffer"
_PITCH_ALIGNMENT = 0x104A  # CL_DEVICE_IMAGE_PITCH_ALIGNMENT
_ORDERS = {1: "R", 2: "RG", 4: "RGBA"}
_TYPES = "uint8, uint16, uint32, int8, int16, int32, float16 or float32"


class Format(NamedTuple):
    """By OpenCL's names, without `CL_`."""

    order: str
    type: str

    def native(self) -> cl.ImageFormat:
        return cl.ImageFormat(getattr(cl.channel_order, self.order), getattr(cl.channel_type, self.type))


class ImageView:
    """An image over a tensor. Pass it to a kernel as it is, or give a library its `buffer` or its raw `handle`.

    `shape` is (pixels,) for an image1d_buffer_t, and (rows, pixels) for an image2d_t.
    """

    def __init__(self, tensor: "Tensor", channels: int, dtype: DTypeLike | None, width: int | None):
        name = tensor.name
        if tensor._storage.image:
            raise UsageError(f"{name} is stored as an image, so it has no buffer to make an image over.")
        if not _is_count(channels) or channels not in _ORDERS:
            raise UsageError(f"An image over {name} can have 1, 2 or 4 channels, not {channels!r}.")
        if width is not None and not _is_count(width):
            raise UsageError(f"The width of an image over {name} must be 1 pixel or more, not {width!r}.")
        self.tensor, self.channels, self.dtype = tensor, int(channels), _channel_dtype(tensor, dtype)
        pixel_bytes = self.channels * self.dtype.itemsize
        pixels, rest = divmod(tensor.nbytes, pixel_bytes)
        if rest:
            raise UsageError(
                f"{name}, of shape {tensor.shape}, has {tensor.nbytes} bytes, which is no whole number of pixels of "
                f"{channels} x {self.dtype} ({pixel_bytes} bytes). Limit the target's sizes, or use fewer channels."
            )
        if width is not None and pixels % width:
            raise UsageError(
                f"{name}, of shape {tensor.shape}, has {pixels} pixels of {channels} x {self.dtype}, "
                f"which is no whole number of rows of width {width}."
            )
        self.shape = (pixels,) if width is None else (pixels // int(width), int(width))
        self._format = Format(_ORDERS[channels], CHANNEL_TYPES[self.dtype.str[1:]])
        self._over(tensor)

    def __repr__(self) -> str:
        return f"the {len(self.shape)}-D image over {self.tensor.name!r}"

    @property
    def buffer(self) -> cl.Image:
        """The pyopencl Image."""
        self.tensor._shared = True
        return self._over(self.tensor)

    @property
    def handle(self) -> int:
        """The raw cl_mem."""
        return int(self.buffer.int_ptr)

    def _over(self, tensor: "Tensor") -> cl.Image:
        """`tensor` is its own, or the one that stands in for that in a later case."""
        images, key = tensor._block.images, (self._format, self.shape)
        if key not in images:
            images[key] = self._create(tensor)
        return images[key]

    def _create(self, tensor: "Tensor") -> cl.Image:
        buffer, flat = tensor._block.memory, len(self.shape) == 1
        context, description = buffer.context, cl.ImageDescriptor()
        if lack := _lack(context, self._format, self.shape):
            raise Untestable(lack)
        description.image_type = _image_type(flat=flat)
        rows = 1 if flat else self.shape[0]
        description.shape, description.buffer = (self.shape[-1], rows, 1), buffer
        description.pitches = (0 if flat else tensor.nbytes // rows, 0)
        try:
            return cl.Image(context, cl.mem_flags.READ_WRITE, self._format.native(), desc=description)
        except cl.Error as error:
            if tensor._block.is_sub_buffer:
                # PoCL makes no image over a sub-buffer. As for a library, this has the case run on whole buffers.
                tensor._shared = True
                raise LaunchError(f"No image can be made over a sub-buffer: {error}") from error
            raise Untestable(f"this device's driver refuses an image over a buffer ({error})") from error


def is_old_pocl(device: cl.Device) -> bool:
    """PoCL 3 has two faults that 7.1 has not, and the releases between them are taken to have them too.

    It reads every R/HALF_FLOAT pixel as 234, and crashes if an image over a buffer is a kernel's only memory object.
    """
    return bool(re.search(r"PoCL [1-6]\.", device.platform.version, re.I))


def _is_count(number: object) -> bool:
    return isinstance(number, int | np.integer) and not isinstance(number, bool) and bool(number > 0)


def _channel_dtype(tensor: "Tensor", given: DTypeLike | None) -> np.dtype[Any]:
    with suppress(TypeError, ValueError):
        dtype = tensor.dtype if given is None else np.dtype(DTYPES.get(str(given), given))
        if dtype.isnative and dtype.str[1:] in CHANNEL_TYPES:
            return dtype
    if given is None:
        raise UsageError(
            f"No image has channels of {tensor.name}'s type, {tensor.dtype}. "
            f"Say how to read its bytes, with image(dtype=...): {_TYPES}."
        )
    raise UsageError(f"The dtype of an image over {tensor.name} can be {_TYPES}, not {given!r}.")


def _image_type(*, flat: bool) -> Any:
    return cl.mem_object_type.IMAGE1D_BUFFER if flat else cl.mem_object_type.IMAGE2D


@functools.cache
def _formats(context: cl.Context, *, flat: bool) -> list[cl.ImageFormat]:
    return list(cl.get_supported_image_formats(context, cl.mem_flags.READ_WRITE, _image_type(flat=flat)))


def _lack(context: cl.Context, wanted: Format, shape: tuple[int, ...]) -> str:
    """Why the device cannot have this image. Cases are counted by it, so it has none of their numbers."""
    device, flat = context.devices[0], len(shape) == 1
    if not device.image_support:
        return reason(IMAGES)
    if not flat and FROM_BUFFER_2D not in device.extensions.split():
        return f"no 2-D images over a buffer ({FROM_BUFFER_2D}) on this device"
    misread = wanted == ("R", "HALF_FLOAT") and is_old_pocl(device)
    if misread or wanted.native() not in _formats(context, flat=flat):
        return f"no images of format {wanted.order}/{wanted.type} on this device"
    if flat:
        most = device.image_max_buffer_size
        return f"no image1d_buffer_t of more than {most} pixels on this device" * (shape[0] > most)
    rows, width = device.image2d_max_height, device.image2d_max_width
    if shape[0] > rows or shape[1] > width:
        return f"no image2d_t of more than {rows} rows or {width} pixels a row on this device"
    step = max((1, *numbers_of(device, _PITCH_ALIGNMENT, ctypes.c_uint)))
    if shape[1] % step:
        return f"the width of a 2-D image over a buffer must be a multiple of {step} pixels on this device"
    return ""
