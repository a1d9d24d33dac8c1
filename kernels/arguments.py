"""The defines and arguments that the headers in cl/ expect."""

from typing import Any

import kerneldiff as kd
from kerneldiff.oracles import Conv2dCase, Pool2dCase

C_TYPES = {"qasymm8": "uchar", "qasymm8_signed": "char"}


def blocks(length: int, block: int) -> int:
    return (length + block - 1) // block


def type_defines(dtype: str, *, half_arithmetic: bool = False) -> dict[str, object]:
    half = "HALF_ARITHMETIC" if half_arithmetic else "HALF_STORAGE"
    return {"QUANTISED": C_TYPES.get(dtype), half: dtype == "f16"}


def strided(tensor: kd.Tensor, axes: str = "NHWC") -> list[Any]:
    """For the TENSOR macro."""
    return tensor.arguments(axes, unit="elements")


def window(case: Conv2dCase | Pool2dCase) -> tuple[int, ...]:
    """For the WINDOW macro."""
    sizes = (case.height, case.width, case.out_h, case.out_w, case.kernel_h, case.kernel_w)
    steps = (case.stride_h, case.stride_w, case.dilation_h, case.dilation_w)
    return (*sizes, *steps, case.pad_top, case.pad_left)


def float_defines(dtype: str) -> dict[str, object]:
    """For cl/floats.h."""
    return {"F16_STORAGE": dtype == "f16", "BF16_STORAGE": dtype == "bf16"}


def rows_of(tensor: kd.Tensor) -> list[Any]:
    """The buffer, the stride of each axis but the last, and the offset."""
    return [tensor, *tensor.strides[:-1], tensor.offset]


def broadcast(tensor: kd.Tensor | None, axes: int) -> list[Any]:
    """As `rows_of`, for an optional tensor whose axes of length 1 stand for any length."""
    if tensor is None:
        return [None, *[0] * axes]
    strides = [stride if size > 1 else 0 for size, stride in zip(tensor.shape, tensor.strides, strict=True)]
    return [tensor, *strides[:-1], tensor.offset]


def lanes_for(parts: int, most: int) -> int:
    """For cl/reduce.h: the smallest power of two that gives each part an item, up to `most`."""
    return min(1 << (parts - 1).bit_length(), most)
