"""Launchers for the direct convolutions."""

import math
from typing import Any

import numpy as np

import kerneldiff as kd
from kerneldiff.oracles import Conv2dCase

from .arguments import C_TYPES, blocks, strided, type_defines, window

VECTOR_WIDTHS = (16, 8, 4, 3, 2, 1)
NO_ACTIVATION, CLAMPED, LEAKY = range(3)


def conv_defines(case: Conv2dCase, *, half_arithmetic: bool = False) -> dict[str, object]:
    weight = "char" if case.per_channel else C_TYPES.get(case.dtype)
    return type_defines(case.dtype, half_arithmetic=half_arithmetic) | {"QUANTISED_WEIGHT": weight}


def epilogue(device: kd.Device, case: Conv2dCase, bias: kd.Tensor | None) -> list[Any]:
    kind = {None: NO_ACTIVATION, "leaky_relu": LEAKY}.get(case.activation, CLAMPED)
    low = float(case.activation_min) if case.activation == "clamp" else 0.0
    high = math.inf if case.activation == "relu" else float(case.activation_max)
    if not case.quantised:
        return [bias, kind, low, high, float(case.activation_slope)]
    limits = [float(round(min(limit / case.dst_scale, 2**30))) for limit in (low, high)]
    fractions, exponents = np.frexp(case.src_scale * case.weight_scales.astype(np.float64) / case.dst_scale)
    multipliers = np.minimum(np.rint(fractions * 2**31), 2**31 - 1).astype(np.int32)
    zero_points = (case.src_zero_point, case.weight_zero_point, case.dst_zero_point)
    tables = (device.constant(multipliers), device.constant(-exponents.astype(np.int32)))
    return [bias, kind, *limits, float(case.activation_slope), *zero_points, *tables]


def tiled(
    device: kd.Device,
    case: Conv2dCase,
    src: kd.Tensor,
    weights: kd.Tensor,
    bias: kd.Tensor | None,
    dst: kd.Tensor,
    *,
    half_arithmetic: bool = False,
    tile: tuple[int, int, int] | None = None,
) -> None:
    channels, kernels = case.channels // case.groups, case.out_channels // case.groups
    pixels = case.out_h * case.out_w
    m0 = 4 if pixels > 2 else 1
    n0 = 4 if kernels > 2 else 1
    k0 = next(width for width in VECTOR_WIDTHS if width <= channels)
    m0, n0, k0 = tile or (m0, n0, k0)
    tiling = {"M0": m0, "N0": n0, "K0": k0, "LEFTOVER": channels % k0 != 0}
    defines = conv_defines(case, half_arithmetic=half_arithmetic) | tiling
    kernel = device.build("cl/conv_nhwc.cl", "conv_nhwc_tiled", defines)
    grid = (case.groups * blocks(kernels, n0), blocks(pixels, m0), case.batch)
    tensors = (*strided(src), *strided(weights, "OHWI"), *strided(dst))
    kernel(grid, None, *tensors, *window(case), channels, kernels, *epilogue(device, case, bias))


def tuned(
    device: kd.Device, case: Any, src: kd.Tensor, weights: kd.Tensor, bias: kd.Tensor | None, dst: kd.Tensor
) -> None:
    """The tiled kernel, with its tile taken from the knobs and not from the shape."""
    tiled(device, case, src, weights, bias, dst, tile=(case.m0, case.n0, case.k0))


def storage_9x9(case: Conv2dCase) -> dict[str, kd.Storage]:
    spare = -case.channels % 4
    return {
        "src": kd.Storage(border={"C": (0, spare)}, fill=0),
        "weights": kd.Storage(border={"I": (0, spare)}, fill=0),
    }


def nine_by_nine(
    device: kd.Device,
    case: Conv2dCase,
    src: kd.Tensor,
    weights: kd.Tensor,
    bias: kd.Tensor | None,
    dst: kd.Tensor,
) -> None:
    kernel = device.build("cl/conv_9x9.cl", "conv_9x9_nhwc")
    grid = (case.out_channels, blocks(case.out_w, 2), case.out_h * case.batch)
    tensors = (*strided(src), *strided(weights, "OHWI"), *strided(dst))
    kernel(grid, None, *tensors, *window(case), case.channels, *epilogue(device, case, bias))


def planar(
    device: kd.Device,
    case: Conv2dCase,
    src: kd.Tensor,
    weights: kd.Tensor,
    bias: kd.Tensor | None,
    dst: kd.Tensor,
) -> None:
    kernel = device.build("cl/conv_nchw.cl", "conv_nchw", conv_defines(case))
    grid = (blocks(case.out_w, 4), case.out_h, case.out_channels * case.batch)
    tensors = (*strided(src), *strided(weights, "OHWI"), *strided(dst))
    sizes = (case.channels // case.groups, case.out_channels // case.groups, case.out_channels)
    kernel(grid, None, *tensors, *window(case), *sizes, *epilogue(device, case, bias))


DEPTHWISE_STORAGE = {
    "src": kd.Storage(pitch=True, offset=True),
    "weights": kd.Storage(pack=lambda ohwi: ohwi[..., 0].transpose(1, 2, 0)),
}


def depthwise(
    device: kd.Device,
    case: Conv2dCase,
    src: kd.Tensor,
    weights: kd.Tensor,
    bias: kd.Tensor | None,
    dst: kd.Tensor,
) -> None:
    kernel = device.build("cl/depthwise.cl", "depthwise_nhwc", conv_defines(case))
    grid = (blocks(case.out_channels, 4), case.out_h * case.out_w, case.batch)
    sizes = (case.out_channels, case.out_channels // case.channels)
    kernel(
        grid,
        None,
        *strided(src),
        weights,
        *strided(dst),
        *window(case),
        *sizes,
        *epilogue(device, case, bias),
    )
