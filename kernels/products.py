"""Launchers for the matrix products."""

import math
from typing import Any

import kerneldiff as kd
from kerneldiff.oracles import MatmulCase

from .arguments import blocks, float_defines, lanes_for, rows_of

# The outputs that one work-group of the matrix-vector product computes, and the weights that an item takes at once.
ROWS, HALF_BLOCK = 4, 16
ACTIVATIONS = {
    None: 0,
    "relu": 1,
    "bounded_relu": 1,
    "clamp": 1,
    "leaky_relu": 2,
    "gelu": 3,
    "gelu_tanh": 4,
    "silu": 5,
}


def _activation(case: MatmulCase) -> list[Any]:
    low = float(case.activation_min) if case.activation == "clamp" else 0.0
    high = math.inf if case.activation == "relu" else float(case.activation_max)
    return [ACTIVATIONS[case.activation], low, high, float(case.activation_slope)]


def _operand(tensor: kd.Tensor, axes: str, *, aligned: bool) -> list[Any]:
    """For the OPERAND macro. Strides go by an axis's letter, so they take care of a transpose."""
    return [*tensor.arguments(axes, unit="elements"), aligned]


def gemm(
    device: kd.Device, case: Any, a: kd.Tensor, b: kd.Tensor, bias: kd.Tensor | None, dst: kd.Tensor
) -> None:
    """The knobs are `side`, of the square work-group, and `step`, the depth of a slice: a multiple of 4."""
    kernel = device.build("cl/gemm.cl", "gemm", float_defines(case.dtype))
    span, items = 4 * case.side, case.side**2
    tiles = case.batch * blocks(case.m, span) * blocks(case.n, span)
    whole_steps = case.k % case.step == 0
    rows = _operand(a, "Nmk", aligned=whole_steps and case.m % span == 0)
    columns = _operand(b, "Nnk", aligned=whole_steps and case.n % span == 0)
    sizes = (case.m, case.n, case.k, case.share_b, case.side, case.step)
    epilogue = (float(case.alpha), float(case.beta), bias, *_activation(case))
    slices = (device.local(4 * case.step * span), device.local(4 * case.step * span))
    kernel((tiles * items,), (items,), *rows, *columns, *rows_of(dst), *sizes, *epilogue, *slices)


def gemv_blocks(
    device: kd.Device, case: Any, a: kd.Tensor, b: kd.Tensor, bias: kd.Tensor | None, dst: kd.Tensor
) -> None:
    """The knob `lanes` is the largest work-group."""
    kernel = device.build("cl/gemv_blocks.cl", "gemv_blocks", {"Q4_0": case.b_dtype == "q4_0", "ROWS": ROWS})
    lanes = lanes_for(case.k // HALF_BLOCK, case.lanes)
    groups = case.batch * case.m * blocks(case.n, ROWS)
    tensors = (*rows_of(a), *rows_of(b), *rows_of(dst), bias)
    kernel(
        (groups * lanes,), (lanes,), *tensors, case.m, case.n, case.k, case.share_b, device.local(4 * lanes)
    )
