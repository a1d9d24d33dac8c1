"""The same two kernels, within the limits that the speed benchmark's other rows have."""

import kerneldiff as kd

from .targets import DILATIONS, TYPES, conv, pool

LIMITS = {
    **dict.fromkeys(("height", "width", "channels"), range(1, 17)),
    **dict.fromkeys(("kernel_h", "kernel_w"), range(1, 6)),
    **dict.fromkeys(("batch", "stride_h", "stride_w"), range(1, 4)),
    **dict.fromkeys(("pad_top", "pad_bottom", "pad_left", "pad_right"), range(3)),
}
BOTH = [False, True]


@kd.target(
    "conv2d", out_channels=range(1, 17), bias=BOTH, dilation_h=DILATIONS, dilation_w=DILATIONS, **LIMITS
)
def small_conv(device, case, src, weights, bias, dst):
    conv(device, case, src, weights, bias, dst)


@kd.target(
    "pool2d",
    dtype=list(TYPES),
    mode=["max", "avg"],
    exclude_padding=BOTH,
    ceil_mode=BOTH,
    numerics=kd.Numerics(accumulator="f32"),
    **LIMITS,
)
def small_pool(device, case, src, dst):
    pool(device, case, src, dst)
