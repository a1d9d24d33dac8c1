"""The bundled targets: each launcher, and the cases that it claims to handle."""

from functools import partial
from typing import Any

import kerneldiff as kd

from . import attention, convolution, pooling, products, rows, transposed, winograd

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

STORED_FLOATS = [*FLOATS, "bf16"]
MASKED: Options = {"mask": [False, True, "finite"], "masked_rows": [None, "zeros"]}
LANES = [4, 32, 64, 256]

gemm_tiled = kd.target(
    "matmul",
    name="gemm_tiled",
    dtype=STORED_FLOATS,
    transpose_a=EITHER,
    transpose_b=EITHER,
    share_b=range(1, 5),
    alpha=[1.0, 0.5, -1.25],
    beta=[0.0, 1.0, -0.75],
    bias=EITHER,
    activation=list(products.ACTIVATIONS),
    knobs={"side": [2, 4, 8], "step": [4, 8, 16]},
    numerics=F32_SUMS,
    tensors={"a": PITCHED, "b": PITCHED, "dst": PITCHED},
)(products.gemm)
gemv_blocks = kd.target(
    "matmul",
    name="gemv_blocks",
    m=range(1, 9),
    b_dtype=["q4_0", "q8_0"],
    transpose_b=True,
    share_b=range(1, 5),
    bias=EITHER,
    knobs={"lanes": LANES},
    tensors={"a": PITCHED, "b": PITCHED, "dst": PITCHED},
)(products.gemv_blocks)
softmax_rows = kd.target(
    "softmax",
    name="softmax_rows",
    dtype=STORED_FLOATS,
    log=EITHER,
    scale=[1.0, 0.125, 2.5],
    share_mask=EITHER,
    knobs={"lanes": LANES, "in_place": EITHER},
    numerics=kd.Numerics(accumulator="f32", softmax="two-pass"),
    tensors=rows.softmax_storage,
    **MASKED,
)(rows.softmax)
norm_rows = kd.target(
    "norm",
    name="norm_rows",
    dtype=STORED_FLOATS,
    mode=["layer", "rms"],
    gain=EITHER,
    bias=EITHER,
    epsilon=[1e-5, 1e-6],
    knobs={"lanes": LANES},
    numerics=F32_SUMS,
    tensors={"src": PITCHED, "dst": PITCHED},
)(rows.norm)
attention_flash = kd.target(
    "attention",
    name="attention_flash",
    dtype=FLOATS,
    depth=range(1, attention.MAX_DEPTH + 1),
    share_kv=range(1, 5),
    causal=EITHER,
    share_mask=[None, "heads", "batch", "both"],
    knobs={"lanes": [4, 16, 64], "block": [4, attention.MAX_BLOCK]},
    numerics=F32_SUMS,
    tensors=PITCHED,
    **MASKED,
)(attention.flash)
conv_transposed = kd.target(
    "conv_transpose2d", name="conv_transposed", dtype=[*FLOATS, "qasymm8"], numerics=F32_SUMS, **GROUPED
)(transposed.gathered)
