"""Launchers for pooling."""

import math
from collections.abc import Callable
from typing import Any

import kerneldiff as kd
from kerneldiff.oracles import Pool2dCase

from .arguments import blocks, strided, type_defines, window


def _defines(case: Pool2dCase, *, half_arithmetic: bool = False) -> dict[str, object]:
    options = {f"POOL_{case.mode.upper()}": True, "INDICES": case.indices}
    return type_defines(case.dtype, half_arithmetic=half_arithmetic) | options


def _arguments(case: Pool2dCase, src: kd.Tensor, dst: kd.Tensor, indices: kd.Tensor | None) -> list[Any]:
    arguments = [*strided(src), *strided(dst), *window(case), case.channels]
    arguments += [case.pad_bottom, case.pad_right, case.exclude_padding]
    if case.quantised:
        arguments += [case.src_zero_point, case.dst_zero_point, case.src_scale / case.dst_scale]
    return arguments + (strided(indices) if indices else [])


def _interleaved(
    device: kd.Device, case: Pool2dCase, arguments: list[Any], *, half_arithmetic: bool = False
) -> None:
    shape = (case.kernel_h, case.kernel_w, case.dilation_h, case.dilation_w)
    two_by_two = shape == (2, 2, 1, 1) and not case.indices
    defines = _defines(case, half_arithmetic=half_arithmetic) | {"TWO_BY_TWO": two_by_two}
    kernel = device.build("cl/pool_nhwc.cl", "pool_2x2_nhwc" if two_by_two else "pool_nhwc", defines)
    kernel((blocks(case.channels, 4), case.out_h * case.out_w, case.batch), None, *arguments)


def _planar(device: kd.Device, case: Pool2dCase, arguments: list[Any]) -> None:
    kernel = device.build("cl/pool_nchw.cl", "pool_nchw", _defines(case))
    kernel((case.out_w, case.out_h, case.channels * case.batch), None, *arguments)


def vectorised(
    device: kd.Device,
    case: Pool2dCase,
    src: kd.Tensor,
    dst: kd.Tensor,
    indices: kd.Tensor | None,
    *,
    half_arithmetic: bool = False,
) -> None:
    _interleaved(device, case, _arguments(case, src, dst, indices), half_arithmetic=half_arithmetic)


def configure(
    device: kd.Device, case: Pool2dCase, src: kd.Tensor, dst: kd.Tensor, indices: kd.Tensor | None
) -> Callable[[], None]:
    """As a library's layer: everything is decided here, and what is returned only runs."""
    arguments = _arguments(case, src, dst, indices)
    layout = src.layout

    def run() -> None:
        launch = _interleaved if layout == "NHWC" else _planar
        launch(device, case, arguments)

    return run


def bordered_storage(case: Pool2dCase) -> dict[str, kd.Storage]:
    columns = blocks(case.out_w, 4) * 4
    last_row = (case.out_h - 1) * case.stride_h + (case.kernel_h - 1) * case.dilation_h - case.pad_top
    last_column = (columns - 1) * case.stride_w + (case.kernel_w - 1) * case.dilation_w - case.pad_left
    border = {
        "H": (case.pad_top, max(last_row + 1 - case.height, 0)),
        "W": (case.pad_left, max(last_column + 1 - case.width, 0)),
    }
    neutral = -math.inf if case.mode == "max" else 0.0
    return {"src": kd.Storage(border=border, fill=neutral, pitch=True), "dst": kd.Storage(pitch=True)}


def bordered(device: kd.Device, case: Pool2dCase, src: kd.Tensor, dst: kd.Tensor) -> None:
    kernel = device.build("cl/pool_nchw.cl", "pool_nchw_bordered", _defines(case) | {"BORDERED": True})
    grid = (blocks(case.out_w, 4), case.out_h, case.channels * case.batch)
    kernel(grid, None, *_arguments(case, src, dst, None))
