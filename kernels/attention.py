"""The launcher for flash attention."""

import math
from typing import Any

import kerneldiff as kd

from .arguments import blocks, broadcast, float_defines, lanes_for, rows_of

# At both limits, the keys and values of a block take 32 KB of local memory.
MAX_DEPTH, MAX_BLOCK = 256, 16


def flash(
    device: kd.Device,
    case: Any,
    q: kd.Tensor,
    k: kd.Tensor,
    v: kd.Tensor,
    mask: kd.Tensor | None,
    dst: kd.Tensor,
) -> None:
    """The knobs are `lanes`, the most queries of a work-group, and `block`, the keys that it holds at once."""
    defines = float_defines(case.dtype) | {"MAX_DEPTH": MAX_DEPTH, "MAX_BLOCK": MAX_BLOCK}
    kernel = device.build("cl/attention.cl", "flash_attention", defines)
    lanes = lanes_for(case.queries, case.lanes)
    groups = case.batch * case.heads * blocks(case.queries, lanes)
    tensors = (*rows_of(q), *rows_of(k), *rows_of(v), *broadcast(mask, 4), *rows_of(dst))
    sizes = (case.heads, case.queries, case.keys, case.depth, case.share_kv)
    options = (case.causal, 1 / math.sqrt(case.depth), case.block)
    held = (device.local(4 * case.block * case.depth), device.local(4 * case.block * case.depth))
    kernel((groups * lanes,), (lanes,), *tensors, *sizes, *options, *held)
