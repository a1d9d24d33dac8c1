"""Launchers for the Winograd transforms, and the convolution that they make together."""

import kerneldiff as kd
from kerneldiff.oracles import Conv2dCase, WinogradFilterCase, WinogradInputCase, WinogradOutputCase

from .arguments import blocks, strided, type_defines

GEMM_BLOCK = 4


def _defines(dtype: str, tile: int, kernel: int) -> dict[str, object]:
    return type_defines(dtype) | {"TILE": tile, "KERNEL": kernel}


def _filter(device: kd.Device, defines: dict[str, object], weights: kd.Tensor, dst: kd.Tensor) -> None:
    # Axes are numbered from the innermost: (I, W, H, O) for NHWC and (W, H, I, O) for NCHW.
    sizes, nhwc = weights.shape[::-1], weights.layout == "OHWI"
    steps = (1, sizes[1], sizes[1]) if nhwc else (sizes[1], sizes[1], 1)
    channels = sizes[0 if nhwc else 2]
    grid = (sizes[0] // steps[0], sizes[1] // steps[1], sizes[2] // steps[2] * sizes[3])
    kernel = device.build("cl/winograd_filter.cl", "winograd_filter", defines | {"NHWC": nhwc})
    kernel(grid, None, *strided(weights, "OHWI"), dst, channels, sizes[3])


def _input(
    device: kd.Device,
    case: Conv2dCase | WinogradInputCase,
    defines: dict[str, object],
    tile: int,
    src: kd.Tensor,
    dst: kd.Tensor,
) -> None:
    across = blocks(case.out_w, tile)
    grid = (case.channels, blocks(case.out_h, tile) * across, case.batch)
    kernel = device.build("cl/winograd_input.cl", "winograd_input", defines)
    kernel(grid, None, *strided(src), dst, case.height, case.width, case.pad_top, case.pad_left, across)


def _output(
    device: kd.Device,
    case: Conv2dCase | WinogradOutputCase,
    defines: dict[str, object],
    tile: int,
    src: kd.Tensor,
    bias: kd.Tensor | None,
    dst: kd.Tensor,
) -> None:
    across = blocks(case.out_w, tile)
    grid = (case.out_channels, blocks(case.out_h, tile) * across, case.batch)
    kernel = device.build("cl/winograd_output.cl", "winograd_output", defines)
    kernel(grid, None, src, bias, *strided(dst), case.out_h, case.out_w, across)


def filter_transform(device: kd.Device, case: WinogradFilterCase, weights: kd.Tensor, dst: kd.Tensor) -> None:
    _filter(device, _defines(case.dtype, case.tile, case.kernel), weights, dst)


def input_transform(device: kd.Device, case: WinogradInputCase, src: kd.Tensor, dst: kd.Tensor) -> None:
    _input(device, case, _defines(case.dtype, case.tile, case.kernel), case.tile, src, dst)


def output_transform(
    device: kd.Device, case: WinogradOutputCase, src: kd.Tensor, bias: kd.Tensor | None, dst: kd.Tensor
) -> None:
    _output(device, case, _defines(case.dtype, case.tile, case.kernel), case.tile, src, bias, dst)


def tile_for(case: Conv2dCase) -> int:
    return 2 if case.kernel_h == 3 and min(case.out_h, case.out_w) < 4 else 4


def convolution(
    device: kd.Device,
    case: Conv2dCase,
    src: kd.Tensor,
    weights: kd.Tensor,
    bias: kd.Tensor | None,
    dst: kd.Tensor,
) -> None:
    tile = tile_for(case)
    defines = _defines(case.dtype, tile, case.kernel_h)
    elements, tiles = (tile + case.kernel_h - 1) ** 2, blocks(case.out_h, tile) * blocks(case.out_w, tile)
    filters = device.scratch((elements, case.channels, case.out_channels))
    patches = device.scratch((case.batch, elements, tiles, case.channels))
    products = device.scratch((case.batch, elements, tiles, case.out_channels))
    _filter(device, defines, weights, filters)
    _input(device, case, defines, tile, src, patches)
    gemm = device.build("cl/batched_gemm.cl", "batched_gemm", {"BLOCK": GEMM_BLOCK})
    grid, group = (case.out_channels, tiles, case.batch * elements), (GEMM_BLOCK, GEMM_BLOCK, 1)
    sizes = (tiles, case.channels, case.out_channels, elements)
    gemm(grid, group, patches, filters, products, *sizes, round_up=True)
    _output(device, case, defines, tile, products, bias, dst)
