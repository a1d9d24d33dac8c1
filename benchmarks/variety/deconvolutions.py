"""Correct transposed convolutions."""

import numpy as np
from launch import BOTH, CLAMPS, F32_SUMS, FAST_MATH, FLOATS, activation, ceil_div, types

import kerneldiff as kd

GROUPS = range(1, 33)
FEATURES = {"dilation_h": range(1, 5), "dilation_w": range(1, 5), "groups": GROUPS, "bias": BOTH}


def geometry(case):
    """The arguments for GEOMETRY."""
    planes = case.height, case.width, case.out_h, case.out_w
    channels = case.groups, case.channels // case.groups, case.multiplier
    window = case.kernel_h, case.kernel_w, case.stride_h, case.stride_w, case.dilation_h, case.dilation_w
    return *planes, *channels, *window, case.pad_top, case.pad_left


def output_grid(case):
    return case.out_channels, case.out_h * case.out_w, case.batch


def phase_filters(case, weights):
    """OHWI weights as (phase row, phase column, o, taps_h, taps_w, c), with zeros where a phase has fewer taps."""
    taps_h, taps_w = ceil_div(case.kernel_h, case.stride_h), ceil_div(case.kernel_w, case.stride_w)
    extra_h, extra_w = -case.kernel_h % case.stride_h, -case.kernel_w % case.stride_w
    padded = np.pad(weights, ((0, 0), (0, extra_h), (0, extra_w), (0, 0)))
    split = padded.reshape(case.out_channels, taps_h, case.stride_h, taps_w, case.stride_w, -1)
    return np.ascontiguousarray(split.transpose(2, 4, 0, 1, 3, 5))


@kd.target(
    "conv_transpose2d",
    **FEATURES,
    dtype=FLOATS,
    weights_dtype=[None, "f16"],
    activation=CLAMPS,
    numerics=F32_SUMS,
)
def conv_transpose2d_gather(device, case, src, weights, bias, dst):
    kernel = device.build("cl/deconv_gather.cl", "deconv", types(case, "dst", "weights"))
    kernel(output_grid(case), None, src, weights, bias, dst, *geometry(case), *activation(case))


@kd.target("conv_transpose2d", **FEATURES, layout="NCHW", activation=CLAMPS)
def conv_transpose2d_col2im(device, case, src, weights, bias, dst):
    grid = (case.height * case.width, case.out_channels * case.kernel_h * case.kernel_w, case.batch)
    columns = device.scratch(grid[::-1], "f32")
    device.build("cl/deconv_col2im.cl", "multiply")(grid, None, src, weights, columns, *geometry(case))
    grid = (case.out_w, case.out_h, case.batch * case.out_channels)
    col2im = device.build("cl/deconv_col2im.cl", "col2im")
    col2im(grid, None, columns, bias, dst, *geometry(case), *activation(case))


@kd.target(
    "conv_transpose2d",
    stride_h=range(1, 9),
    stride_w=range(1, 9),
    groups=GROUPS,
    bias=BOTH,
    activation=CLAMPS,
)
def conv_transpose2d_sub_pixel(device, case, src, weights, bias, dst):
    filters = phase_filters(case, weights.read())
    cells_h = ceil_div(case.out_h + case.pad_top, case.stride_h)
    cells_w = ceil_div(case.out_w + case.pad_left, case.stride_w)
    grid = (case.out_channels, cells_h * cells_w, case.batch * case.stride_h * case.stride_w)
    phases = device.scratch(grid[::-1], "f32")
    convolve = device.build("cl/deconv_sub_pixel.cl", "convolve")
    convolve(grid, None, src, device.constant(filters), phases, *filters.shape[3:5], cells_w, *geometry(case))
    interleave = device.build("cl/deconv_sub_pixel.cl", "interleave")
    interleave(
        output_grid(case), None, phases, bias, dst, cells_h, cells_w, *geometry(case), *activation(case)
    )


@kd.target("conv_transpose2d", **FEATURES, kernel_h=range(1, 6), kernel_w=range(1, 6))
def conv_transpose2d_scatter(device, case, src, weights, bias, dst):
    device.build("cl/deconv_scatter.cl", "start")((dst.size,), None, bias, dst, case.out_channels)
    scatter = device.build("cl/deconv_scatter.cl", "scatter")
    grid = (case.out_channels, case.height * case.width, case.batch)
    for i, j in np.ndindex(case.kernel_h, case.kernel_w):
        scatter(grid, None, src, weights, dst, i, j, *geometry(case))


@kd.target("conv_transpose2d", **FEATURES, dtype=["qasymm8", "qasymm8_signed"], per_channel=BOTH)
def conv_transpose2d_quantised(device, case, src, weights, bias, dst):
    byte = "uchar" if case.dtype == "qasymm8" else "char"
    defines = {"BYTE": byte, "WEIGHT_BYTE": "char" if case.per_channel else byte}
    kernel = device.build("cl/deconv_quantised.cl", "deconv", defines)
    scales = case.weight_scales.astype(np.float64) * case.src_scale / case.dst_scale
    multipliers = device.constant(scales.astype(np.float32))
    zeros = case.src_zero_point, case.weight_zero_point, case.dst_zero_point
    kernel(output_grid(case), None, src, weights, bias, multipliers, dst, *zeros, *geometry(case))


@kd.target("conv_transpose2d", bias=BOTH, activation=CLAMPS, numerics=kd.Numerics(fast_math=True))
def conv_transpose2d_fast(device, case, src, weights, bias, dst):
    kernel = device.build("cl/deconv_fast.cl", "deconv", options=FAST_MATH)
    grid = (ceil_div(case.out_channels, 4), case.out_h * case.out_w, case.batch)
    kernel(grid, None, src, weights, bias, dst, *geometry(case), *activation(case))


@kd.target("conv_transpose2d", **FEATURES, dtype="f16", activation=[None, "relu"])
def conv_transpose2d_half(device, case, src, weights, bias, dst):
    kernel = device.build("cl/deconv_half.cl", "deconv")
    kernel(output_grid(case), None, src, weights, bias, dst, *geometry(case), case.activation == "relu")
