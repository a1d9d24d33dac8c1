"""The defines and arguments that cl/types.h expects."""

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
