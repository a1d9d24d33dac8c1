"""The bundled targets: each launcher, and the cases that it claims to handle."""

from functools import partial
from typing import Any

import kerneldiff as kd

from . import convolution, pooling, winograd

Options = dict[str, Any]

EITHER = [False, True]
LAYOUTS = ["NHWC", "NCHW"]
FLOATS = ["f32", "f16"]
QUANTISED = ["qasymm8", "qasymm8_signed"]
PITCHED = kd.Storage(pitch=True, offset=True)
F32_SUMS, F16_SUMS = kd.Numerics(accumulator="f32"), kd.Numerics(accumulator="f16")

DILATED: Options = {"dilation_h": range(1, 5), "dilation_w": range(1, 5)}
FUSED: Options = {"bias": EITHER, "activation": [None, "relu", "bounded_relu", "clamp", "leaky_relu"]}
GROUPED: Options = {**DILATED, **FUSED, "groups": range(1, 5)}
GROUPED["tensors"] = {"src": PITCHED, "weights": PITCHED, "dst": PITCHED}
EVERY_TYPE: Options = {"dtype": FLOATS + QUANTISED, "per_channel": EITHER, "numerics": F32_SUMS}

conv_nhwc = kd.target("conv2d", name="conv_nhwc", **GROUPED)(convolution.tiled)
TILES = {"m0": range(1, 9), "n0": [1, 2, 3, 4, 8], "k0": [1, 2, 3, 4, 8, 16]}
conv_tuned = kd.target("conv2d", name="conv_tuned", knobs=TILES, **GROUPED)(convolution.tuned)
conv_f16 = kd.target("conv2d", name="conv_f16", dtype="f16", numerics=F32_SUMS, **GROUPED)(convolution.tiled)
conv_half = kd.target("conv2d", name="conv_half", dtype="f16", numerics=F16_SUMS, **GROUPED)(
    partial(convolution.tiled, half_arithmetic=True)
)
conv_quantised = kd.target("conv2d", name="conv_quantised", dtype=QUANTISED, per_channel=EITHER, **GROUPED)(
    convolution.tiled
)
conv_9x9 = kd.target(
    "conv2d", name="conv_9x9", kernel_h=9, kernel_w=9, tensors=convolution.storage_9x9, **FUSED
)(convolution.nine_by_nine)
conv_nchw = kd.target("conv2d", name="conv_nchw", layout="NCHW", **GROUPED, **EVERY_TYPE)(convolution.planar)
conv_depthwise = kd.target(
    "conv2d",
    name="conv_depthwise",
    groups=kd.same("channels"),
    tensors=convolution.DEPTHWISE_STORAGE,
    **DILATED,
    **FUSED,
    **EVERY_TYPE,
)(convolution.depthwise)
conv_winograd = kd.target(
    "conv2d",
    name="conv_winograd",
    layout=LAYOUTS,
    kernel_h=[3, 5],
    kernel_w=kd.same("kernel_h"),
    stride_h=1,
    stride_w=1,
    bias=EITHER,
    numerics=lambda case: kd.Numerics(winograd=winograd.tile_for(case)),
)(winograd.convolution)

TRANSFORMS: Options = {
    "layout": LAYOUTS,
    "dtype": FLOATS,
    "tile": [2, 4],
    "kernel": [3, 5],
    "where": lambda case: (case.tile, case.kernel) != (2, 5),
    "numerics": F32_SUMS,
}
winograd_filter = kd.target(
    "winograd_filter", name="winograd_filter", tensors={"weights": PITCHED}, **TRANSFORMS
)(winograd.filter_transform)
winograd_input = kd.target("winograd_input", name="winograd_input", tensors={"src": PITCHED}, **TRANSFORMS)(
    winograd.input_transform
)
winograd_output = kd.target(
    "winograd_output", name="winograd_output", bias=EITHER, tensors={"dst": PITCHED}, **TRANSFORMS
)(winograd.output_transform)

POOLS: Options = {**DILATED, "mode": ["max", "avg", "l2"], "ceil_mode": EITHER, "exclude_padding": EITHER}
INDEXED: Options = {**POOLS, "indices": EITHER, "ties": "first", "nan": "skip"}

pool_nhwc = kd.target(
    "pool2d",
    name="pool_nhwc",
    dtype=FLOATS,
    numerics=F32_SUMS,
    tensors=PITCHED,
    values=["+nan", "+inf"],
    **INDEXED,
)(pooling.vectorised)
pool_half = kd.target("pool2d", name="pool_half", dtype="f16", numerics=F16_SUMS, **INDEXED)(
    partial(pooling.vectorised, half_arithmetic=True)
)
pool_quantised = kd.target("pool2d", name="pool_quantised", dtype=QUANTISED, tensors=PITCHED, **INDEXED)(
    pooling.vectorised
)
pool_nchw = kd.target(
    "pool2d",
    name="pool_nchw",
    layout="NCHW",
    dtype=FLOATS,
    numerics=F32_SUMS,
    tensors=pooling.bordered_storage,
    **POOLS,
)(pooling.bordered)
pool_layer = kd.target(
    "pool2d",
    name="pool_layer",
    layout=LAYOUTS,
    dtype=["f32", "qasymm8"],
    tensors=kd.Storage(retag=True),
    **INDEXED,
)(pooling.configure)
