"""A direct convolution and a vectorised pooling, each with all its shapes given as defines."""

import kerneldiff as kd

DILATIONS = range(1, 5)
# For each dtype, its name in OpenCL C and the elements in 16 bytes.
TYPES = {"f32": ("float", 4), "f16": ("half", 8)}


@kd.target("conv2d", layout="NHWC", bias=[False, True], dilation_h=DILATIONS, dilation_w=DILATIONS)
def conv(device, case, src, weights, bias, dst):
    defines = {
        "SRC_WIDTH": case.width,
        "SRC_HEIGHT": case.height,
        "SRC_CHANNELS": case.channels,
        "DST_WIDTH": case.out_w,
        "DST_HEIGHT": case.out_h,
        "DST_CHANNELS": case.out_channels,
        "WEI_WIDTH": case.kernel_w,
        "WEI_HEIGHT": case.kernel_h,
        "STRIDE_X": case.stride_w,
        "STRIDE_Y": case.stride_h,
        "PAD_LEFT": case.pad_left,
        "PAD_TOP": case.pad_top,
        "DILATION_X": case.dilation_w,
        "DILATION_Y": case.dilation_h,
        "HAS_BIAS": case.bias,
    }
    kernel = device.build("conv.cl", "conv_nhwc", defines)
    grid = (-(-case.out_channels // 4), case.out_h * case.out_w, case.batch)
    kernel(grid, None, src, weights, *([bias] if case.bias else []), dst)


def vector_size(widest, channels):
    """The widest vector that fits in a pixel."""
    return next(size for size in (8, 4, 3, 2, 1) if size <= min(widest, channels))


@kd.target(
    "pool2d",
    layout="NHWC",
    dtype=list(TYPES),
    mode=["max", "avg"],
    exclude_padding=[False, True],
    ceil_mode=[False, True],
    numerics=kd.Numerics(accumulator="f32"),
)
def pool(device, case, src, dst):
    data_type, widest = TYPES[case.dtype]
    size = vector_size(widest, case.channels)
    defines = {
        "DATA_TYPE": data_type,
        "VEC_SIZE": size,
        "VEC_SIZE_LEFTOVER": case.channels % size,
        "BATCH": case.batch,
        "CHANNELS": case.channels,
        "SRC_WIDTH": case.width,
        "SRC_HEIGHT": case.height,
        "DST_WIDTH": case.out_w,
        "DST_HEIGHT": case.out_h,
        "POOL_WIDTH": case.kernel_w,
        "POOL_HEIGHT": case.kernel_h,
        "STRIDE_X": case.stride_w,
        "STRIDE_Y": case.stride_h,
        "PAD_LEFT": case.pad_left,
        "PAD_RIGHT": case.pad_right,
        "PAD_TOP": case.pad_top,
        "PAD_BOTTOM": case.pad_bottom,
        "POOL_MAX": case.mode == "max",
        "POOL_AVG": case.mode == "avg",
        "EXCLUDE_PADDING": case.mode == "avg" and case.exclude_padding,
        "CEIL_MODE": case.ceil_mode,
    }
    kernel = device.build("pool.cl", "pool_nhwc", defines)
    kernel((-(-case.channels // size), case.out_w, case.out_h * case.batch), None, src, dst)
