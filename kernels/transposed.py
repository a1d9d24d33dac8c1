"""The launcher for transposed convolution."""

import kerneldiff as kd
from kerneldiff.oracles import ConvTranspose2dCase

from .arguments import blocks, strided, window
from .convolution import conv_defines, epilogue


def gathered(
    device: kd.Device,
    case: ConvTranspose2dCase,
    src: kd.Tensor,
    weights: kd.Tensor,
    bias: kd.Tensor | None,
    dst: kd.Tensor,
) -> None:
    kernel = device.build("cl/conv_transpose.cl", "conv_transpose_nhwc", conv_defines(case))
    channels, kernels = case.channels // case.groups, case.out_channels // case.groups
    grid = (case.groups * blocks(kernels, 4), case.out_h * case.out_w, case.batch)
    tensors = (*strided(src), *strided(weights, "OHWI"), *strided(dst))
    kernel(grid, None, *tensors, *window(case), channels, kernels, *epilogue(device, case, bias))
