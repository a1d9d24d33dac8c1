"""Launchers for the kernels that give each row a work-group. The knob `lanes` is the largest one."""

from typing import Any

import kerneldiff as kd

from .arguments import blocks, broadcast, float_defines, lanes_for, rows_of


def softmax_storage(case: Any) -> dict[str, kd.Storage]:
    pitched = kd.Storage(pitch=True, offset=True)
    return {"src": pitched, "mask": pitched, "dst": kd.Storage(in_place="src") if case.in_place else pitched}


def softmax(device: kd.Device, case: Any, src: kd.Tensor, mask: kd.Tensor | None, dst: kd.Tensor) -> None:
    kernel = device.build("cl/softmax.cl", "softmax", float_defines(case.dtype))
    lanes = lanes_for(case.length, case.lanes)
    tensors = (*rows_of(src), *broadcast(mask, 3), *rows_of(dst))
    options = (float(case.scale), case.log, device.local(4 * lanes))
    kernel((case.outer * case.inner * lanes,), (lanes,), *tensors, case.length, case.inner, *options)


def norm(
    device: kd.Device,
    case: Any,
    src: kd.Tensor,
    gain: kd.Tensor | None,
    bias: kd.Tensor | None,
    dst: kd.Tensor,
) -> None:
    kernel = device.build("cl/norm.cl", "normalise", float_defines(case.dtype))
    lanes = lanes_for(blocks(case.length, 4), case.lanes)
    tensors = (*rows_of(src), *rows_of(dst), gain, bias)
    options = (case.mode == "layer", float(case.epsilon), device.local(4 * lanes))
    kernel((case.rows * lanes,), (lanes,), *tensors, case.length, *options)
