"""Correct matrix products."""

from launch import (
    ACTIVATIONS,
    BOTH,
    CLAMPS,
    F32_SUMS,
    FAST_MATH,
    FLOATS,
    NATIVE_ULP,
    activation,
    ceil_div,
    floats,
    sub_group,
    types,
)

import kerneldiff as kd

SHARES = range(1, 9)
ALPHAS = [1.0, 0.125, -1.5, 0.3]
BETAS = [0.0, 1.0, -0.7]
GEMM = {
    "transpose_a": BOTH,
    "transpose_b": BOTH,
    "bias": BOTH,
    "share_b": SHARES,
    "alpha": ALPHAS,
    "beta": BETAS,
}

# Split k aims at slices of this length, which is enough work to pay for the second launch.
SLICE_LENGTH = 64
MAX_SLICES = 32


def a_strides(case):
    """Along m and along k."""
    return (1, case.m) if case.transpose_a else (case.k, 1)


def b_strides(case):
    """Along k and along n."""
    return (1, case.k) if case.transpose_b else (case.n, 1)


def gemm_arguments(case):
    strides = *a_strides(case), *b_strides(case)
    return case.m, case.n, case.k, *strides, case.share_b, case.alpha, case.beta, *activation(case)


@kd.target("matmul", **GEMM, activation=ACTIVATIONS)
def matmul_kahan(device, case, a, b, bias, dst):
    kernel = device.build("cl/matmul_kahan.cl", "matmul")
    kernel((case.n, case.m, case.batch), None, a, b, bias, dst, *gemm_arguments(case))


@kd.target(
    "matmul",
    **GEMM,
    activation=CLAMPS,
    knobs={
        "per_item": [1, 2, 4],
        "group": [(4, 4), (8, 8), (16, 4), (4, 16), (16, 16)],
        "tile_k": [4, 8, 16, 32],
    },
)
def matmul_tiled(device, case, a, b, bias, dst):
    kernel = device.build("cl/matmul_tiled.cl", "matmul", {"WORK": case.per_item})
    width, height = case.group
    tile_n, tile_m = width * case.per_item, height * case.per_item
    grid = (ceil_div(case.n, tile_n) * width, ceil_div(case.m, tile_m) * height, case.batch)
    tiles = floats(device, tile_m * case.tile_k), floats(device, tile_n * case.tile_k)
    kernel(grid, (width, height, 1), a, b, bias, dst, *tiles, case.tile_k, *gemm_arguments(case))


@kd.target(
    "matmul", dtype=FLOATS, bias=BOTH, share_b=SHARES, alpha=ALPHAS, activation=ACTIVATIONS, numerics=F32_SUMS
)
def matmul_blocked(device, case, a, b, bias, dst):
    kernel = device.build("cl/matmul_blocked.cl", "matmul", types(case, "dst"))
    grid = (ceil_div(case.n, 4), ceil_div(case.m, 4), case.batch)
    kernel(grid, None, a, b, bias, dst, case.m, case.n, case.k, case.share_b, case.alpha, *activation(case))


@kd.target(
    "matmul",
    dtype=["f32", "f16"],
    a_dtype=["f32", "f16"],
    b_dtype=["f16", "bf16"],
    transpose_b=BOTH,
    bias=BOTH,
    share_b=SHARES,
    alpha=ALPHAS,
    beta=BETAS,
    activation=[None, "relu", "gelu"],
    numerics=F32_SUMS,
)
def matmul_split_k(device, case, a, b, bias, dst):
    defines = types(case, "a", "b", "dst")
    outputs = case.batch * case.m * case.n
    count = min(ceil_div(case.k, SLICE_LENGTH), MAX_SLICES)
    slice_length = ceil_div(case.k, count)
    partial = device.scratch((count, outputs), "f32")
    shape = case.m, case.n, case.k, *b_strides(case), case.share_b
    slices = device.build("cl/matmul_split_k.cl", "slices", defines)
    slices((outputs, count), None, a, b, partial, *shape, slice_length)
    finish = device.build("cl/matmul_split_k.cl", "finish", defines)
    finish((outputs,), None, partial, bias, dst, case.n, count, case.alpha, case.beta, *activation(case))


@kd.target(
    "matmul",
    m=range(1, 9),
    transpose_b=True,
    b_dtype="q4_0",
    bias=BOTH,
    share_b=SHARES,
    knobs={"group": [16, 32, 64]},
)
def matmul_q4_0(device, case, a, b, bias, dst):
    kernel = device.build("cl/matmul_q4_0.cl", "matmul")
    grid = (ceil_div(case.n, 4) * case.group, case.m, case.batch)
    shape = case.m, case.n, case.k // 32, case.share_b
    kernel(grid, (case.group, 1, 1), a, b, bias, dst, floats(device, case.group), *shape)


@kd.target("matmul", transpose_b=True, a_dtype=["f32", "f16"], b_dtype=["q8_0", "q4_0"], share_b=SHARES)
def matmul_blocks(device, case, a, b, bias, dst):
    defines = {**types(case, "a"), "Q8_0": case.b_dtype == "q8_0"}
    shape = case.n, case.k // 32, case.share_b
    if case.m == 1:
        device.build("cl/matmul_blocks.cl", "vector", defines)((case.n, case.batch), None, a, b, dst, *shape)
    else:
        kernel = device.build("cl/matmul_blocks.cl", "tiles", defines)
        kernel((case.n, case.m, case.batch), (8, 8, 1), a, b, dst, case.m, *shape, round_up=True)


@kd.target(
    "matmul",
    m=range(1, 9),
    transpose_b=True,
    b_dtype=["f32", "f16"],
    bias=BOTH,
    share_b=SHARES,
    activation=[None, "relu", "gelu_tanh", "silu"],
    knobs={"group": [8, 32, 64]},
    numerics=kd.Numerics(fast_math=True, native={"exp": NATIVE_ULP, "divide": NATIVE_ULP}),
)
def matmul_fast(device, case, a, b, bias, dst):
    kernel = device.build("cl/matmul_fast.cl", "matmul", types(case, "b"), options=FAST_MATH)
    grid = (case.n * case.group, case.m, case.batch)
    shape = case.m, case.n, case.k, case.share_b
    kernel(grid, (case.group, 1, 1), a, b, bias, dst, floats(device, case.group), *shape, *activation(case))


@kd.target(
    "matmul",
    dtype="f16",
    transpose_b=True,
    bias=BOTH,
    share_b=SHARES,
    alpha=ALPHAS,
    beta=BETAS,
    activation=[None, "relu"],
)
def matmul_half(device, case, a, b, bias, dst):
    kernel = device.build("cl/matmul_half.cl", "matmul")
    scalars = case.m, case.n, case.k, case.share_b, case.alpha, case.beta, case.activation == "relu"
    kernel((case.n, case.m, case.batch), None, a, b, bias, dst, *scalars)


@kd.target(
    "matmul",
    transpose_b=True,
    b_dtype=["f32", "f16"],
    bias=BOTH,
    share_b=SHARES,
    knobs={"sub_group": [8, 16, 32], "group_cols": [4, 16]},
)
def matmul_sub_groups(device, case, a, b, bias, dst):
    kernel = device.build("cl/matmul_sub_groups.cl", "matmul", types(case, "b") | sub_group(device, case))
    grid = (ceil_div(case.n, case.group_cols) * 64, case.m, case.batch)
    kernel(grid, (64, 1, 1), a, b, bias, dst, case.m, case.n, case.k, case.share_b, case.group_cols)
