"""The targets of the speed benchmark. Their limits are also the ranges of the hand-written loops."""

import time
from typing import Any

import kerneldiff as kd

SIZES = (
    "batch",
    "height",
    "width",
    "channels",
    "out_channels",
    "kernel_h",
    "kernel_w",
    "stride_h",
    "stride_w",
)
SIZES_PASSED = (*SIZES, "pad_top", "pad_left", "out_h", "out_w")
LIMITS: dict[str, Any] = {
    **dict.fromkeys(("height", "width", "channels", "out_channels"), range(1, 17)),
    **dict.fromkeys(("kernel_h", "kernel_w"), range(1, 6)),
    **dict.fromkeys(("batch", "stride_h", "stride_w"), range(1, 4)),
    **dict.fromkeys(("pad_top", "pad_bottom", "pad_left", "pad_right"), range(3)),
}


@kd.target("conv2d", **LIMITS)
def run_time(
    device: kd.Device, case: Any, src: kd.Tensor, weights: kd.Tensor, bias: None, dst: kd.Tensor
) -> None:
    grid = (case.out_channels, case.out_h * case.out_w, case.batch)
    device.build("shapes_conv.cl", "conv")(
        grid, None, src, weights, dst, *(getattr(case, n) for n in SIZES_PASSED)
    )


@kd.target("conv2d", **LIMITS)
def compiled(
    device: kd.Device, case: Any, src: kd.Tensor, weights: kd.Tensor, bias: None, dst: kd.Tensor
) -> None:
    defines = {"COMPILED": 1} | {name: getattr(case, name) for name in SIZES_PASSED}
    grid = (case.out_channels, case.out_h * case.out_w, case.batch)
    device.build("shapes_conv.cl", "conv", defines)(grid, None, src, weights, dst)


@kd.target("conv2d", **LIMITS)
def stamped(*arguments: Any) -> None:
    """Notes when each case has run."""
    run_time(*arguments)
    with open("stamps", "a") as file:
        print(time.monotonic(), file=file)
