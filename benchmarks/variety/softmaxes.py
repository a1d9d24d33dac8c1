"""Correct softmaxes."""

import math

from launch import (
    BOTH,
    F32_SUMS,
    FAST_MATH,
    FLOATS,
    NATIVE_ULP,
    ceil_div,
    floats,
    next_power_of_two,
    sub_group,
    types,
)

import kerneldiff as kd

SCALES = [1.0, 0.125, 0.08838834764831845, 2.5]
ROWS = {"inner": 1, "scale": SCALES, "mask": BOTH, "share_mask": BOTH}


def mask_pitch(case):
    return 0 if case.share_mask else case.length * case.inner


@kd.target("softmax", **ROWS, mask_dtype=["f32", "f16"], masked_rows=[None, "nan"])
def softmax_two_pass(device, case, src, mask, dst):
    kernel = device.build("cl/softmax_two_pass.cl", "softmax", types(case, "mask"))
    group = min(max(next_power_of_two(case.length), 32), 256)
    scalars = case.length, mask_pitch(case), case.scale
    kernel((case.outer * group,), (group,), src, mask, dst, floats(device, group), *scalars)


@kd.target(
    "softmax",
    **ROWS,
    dtype=FLOATS,
    dst_dtype=[None, "f32"],
    log=BOTH,
    masked_rows="zeros",
    knobs={"group": [8, 32, 96, 256]},
    numerics=F32_SUMS,
)
def softmax_online(device, case, src, mask, dst):
    kernel = device.build("cl/softmax_online.cl", "softmax", types(case, "src", "dst"))
    scalars = case.length, mask_pitch(case), case.scale, case.log
    kernel((case.outer * case.group,), (case.group,), src, mask, dst, floats(device, case.group), *scalars)


@kd.target("softmax", **ROWS, length=range(1, 1025), dtype=FLOATS, masked_rows="any", numerics=F32_SUMS)
def softmax_exp2(device, case, src, mask, dst):
    kernel = device.build("cl/softmax_exp2.cl", "softmax", types(case, "dst"))
    lanes = min(next_power_of_two(case.length), 32)
    rows = 128 // lanes
    memory = floats(device, lanes * rows), floats(device, case.length * rows)
    scalars = case.outer, case.length, mask_pitch(case), case.scale * math.log2(math.e)
    kernel((lanes, case.outer), (lanes, rows), src, mask, dst, *memory, *scalars, round_up=True)


@kd.target(
    "softmax", scale=SCALES, mask=BOTH, share_mask=BOTH, log=BOTH, tensors={"dst": kd.Storage(in_place="src")}
)
def softmax_logsumexp(device, case, src, mask, dst):
    kernel = device.build("cl/softmax_logsumexp.cl", "softmax")
    scalars = case.length, case.inner, mask_pitch(case), case.scale, case.log
    kernel((case.inner, case.outer), None, dst, mask, *scalars)


@kd.target("softmax", **ROWS, log=BOTH, knobs={"chunk": [256, 1024], "group": [32, 64]})
def softmax_chunks(device, case, src, mask, dst):
    chunks = ceil_div(case.length, case.chunk)
    summaries = device.scratch((case.outer, chunks, 2), "f32")
    sizes = (chunks * case.group, case.outer), (case.group, 1)
    rest = floats(device, case.group), case.length, case.chunk, mask_pitch(case), case.scale
    device.build("cl/softmax_chunks.cl", "summarise")(*sizes, src, mask, summaries, *rest)
    device.build("cl/softmax_chunks.cl", "normalise")(*sizes, src, mask, summaries, dst, *rest, case.log)


@kd.target(
    "softmax",
    inner=1,
    scale=SCALES,
    mask=[False, "finite"],
    share_mask=BOTH,
    log=BOTH,
    numerics=kd.Numerics(fast_math=True, native=NATIVE_ULP),
)
def softmax_fast(device, case, src, mask, dst):
    kernel = device.build("cl/softmax_fast.cl", "softmax", options=FAST_MATH)
    kernel((case.outer,), None, src, mask, dst, case.length, mask_pitch(case), case.scale, case.log)


@kd.target("softmax", dtype="f16", scale=SCALES, mask=BOTH, log=BOTH)
def softmax_half(device, case, src, mask, dst):
    kernel = device.build("cl/softmax_half.cl", "softmax")
    kernel((case.inner, case.outer), None, src, mask, dst, case.length, case.inner, case.scale, case.log)


@kd.target("softmax", **ROWS, masked_rows="zeros", knobs={"sub_group": [8, 16, 32], "group_rows": [4, 16]})
def softmax_sub_groups(device, case, src, mask, dst):
    kernel = device.build("cl/softmax_sub_groups.cl", "softmax", sub_group(device, case))
    scalars = case.outer, case.group_rows, case.length, mask_pitch(case), case.scale
    kernel((ceil_div(case.outer, case.group_rows) * 64,), (64,), src, mask, dst, *scalars)
