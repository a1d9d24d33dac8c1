"""Correct attention."""

from launch import BOTH, F32_SUMS, FAST_MATH, FLOATS, NATIVE_ULP, ceil_div, floats, sub_group, types

import kerneldiff as kd

FEATURES = {
    "share_kv": range(1, 9),
    "causal": BOTH,
    "mask": BOTH,
    "share_mask": [None, "heads", "batch", "both"],
}


def shape(case):
    """The arguments for SHAPE."""
    plane = case.queries * case.keys
    mask_heads = 1 if case.share_mask in ("heads", "both") else case.heads
    mask_batch = 0 if case.share_mask in ("batch", "both") else mask_heads * plane
    mask_head = plane if mask_heads > 1 else 0
    sizes = case.heads, case.queries, case.keys, case.depth
    return *sizes, case.share_kv, case.causal, mask_batch, mask_head, case.depth**-0.5


@kd.target("attention", **FEATURES, masked_rows=[None, "nan"])
def attention_naive(device, case, q, k, v, mask, dst):
    kernel = device.build("cl/attention_naive.cl", "attention")
    kernel((case.queries, case.batch * case.heads), None, q, k, v, mask, dst, *shape(case))


@kd.target("attention", **FEATURES, dtype=FLOATS, masked_rows="zeros", numerics=F32_SUMS)
def attention_three_launches(device, case, q, k, v, mask, dst):
    score, softmax, weigh = (
        device.build("cl/attention_three_launches.cl", name, types(case, "dst"))
        for name in ("score", "softmax", "weigh")
    )
    heads = case.batch * case.heads
    scores = device.scratch((heads, case.queries, case.keys), "f32")
    score((case.keys, case.queries, heads), None, q, k, mask, scores, *shape(case))
    softmax((heads * case.queries * 32,), (32,), scores, floats(device, 32), case.keys)
    weigh((case.depth, case.queries, heads), None, scores, v, dst, *shape(case))


@kd.target(
    "attention",
    **FEATURES,
    depth=[8, 40, 64, 128],
    k_dtype=["f32", "f16"],
    v_dtype=kd.same("k_dtype"),
    mask_dtype=kd.same("k_dtype"),
    masked_rows="zeros",
    knobs={"tile_queries": [8, 16, 64], "tile_keys": [4, 16, 24]},
)
def attention_flash(device, case, q, k, v, mask, dst):
    kernel = device.build("cl/attention_flash.cl", "attention", {**types(case, "k"), "DEPTH": case.depth})
    sizes = (case.queries, case.batch * case.heads), (case.tile_queries, 1)
    tiles = floats(device, case.tile_keys * case.depth), floats(device, case.tile_keys * case.depth)
    kernel(*sizes, q, k, v, mask, dst, *tiles, case.tile_keys, *shape(case), round_up=True)


@kd.target(
    "attention",
    **FEATURES,
    depth=range(1, 513),
    dtype=FLOATS,
    masked_rows=[None, "any"],
    knobs={"group": [8, 32, 64]},
    numerics=F32_SUMS,
)
def attention_flash_exp2(device, case, q, k, v, mask, dst):
    kernel = device.build("cl/attention_flash_exp2.cl", "attention", types(case, "dst"))
    grid = (case.group, case.queries, case.batch * case.heads)
    memory = floats(device, case.group), floats(device, case.group), floats(device, case.depth)
    kernel(grid, (case.group, 1, 1), q, k, v, mask, dst, *memory, *shape(case))


@kd.target(
    "attention",
    **FEATURES,
    queries=range(1, 9),
    k_dtype=FLOATS,
    v_dtype=kd.same("k_dtype"),
    masked_rows="zeros",
    knobs={"slice_keys": [16, 64, 256]},
)
def attention_split_keys(device, case, q, k, v, mask, dst):
    heads = case.batch * case.heads
    rows, count = heads * case.queries, ceil_div(case.keys, case.slice_keys)
    partial, totals = device.scratch((rows, count, case.depth), "f32"), device.scratch((rows, count), "f32")
    memory = floats(device, 32), floats(device, case.slice_keys)
    sizes = (count * 32, case.queries, heads), (32, 1, 1)
    slices = device.build("cl/attention_split_keys.cl", "slices", types(case, "k"))
    slices(*sizes, q, k, v, mask, partial, totals, *memory, case.slice_keys, *shape(case))
    merge = device.build("cl/attention_split_keys.cl", "merge", types(case, "k"))
    merge((case.depth, rows), None, partial, totals, dst, count, case.depth)


@kd.target(
    "attention",
    **FEATURES | {"mask": [False, "finite"]},
    numerics=kd.Numerics(fast_math=True, native={"exp": NATIVE_ULP, "divide": NATIVE_ULP}),
)
def attention_fast(device, case, q, k, v, mask, dst):
    kernel = device.build("cl/attention_fast.cl", "attention", options=FAST_MATH)
    kernel((case.queries, case.batch * case.heads), None, q, k, v, mask, dst, *shape(case))


@kd.target("attention", **FEATURES, dtype="f16", masked_rows="zeros")
def attention_half(device, case, q, k, v, mask, dst):
    kernel = device.build("cl/attention_half.cl", "attention")
    kernel((case.queries, case.batch * case.heads), None, q, k, v, mask, dst, *shape(case))


@kd.target("attention", **FEATURES, masked_rows="zeros", knobs={"sub_group": [8, 16, 32]})
def attention_sub_groups(device, case, q, k, v, mask, dst):
    kernel = device.build("cl/attention_sub_groups.cl", "attention", sub_group(device, case))
    grid = (ceil_div(case.queries, 8) * 64, case.batch * case.heads)
    kernel(grid, (64, 1), q, k, v, mask, dst, 8, *shape(case))
