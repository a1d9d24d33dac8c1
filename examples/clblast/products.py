"""CLBlast's Gemm, batched Gemm and Gemv, with their tuning parameters as knobs. See docs/third-party.md.

A knob in capitals is CLBlast's parameter of that name. Its values, and the conditions in `where=`, are those
of CLBlast's tuners, in src/tuning/kernels/. CLBlast builds its program again for each set of parameters, so
the first four targets leave them at what its database gives for the device, and run many more cases.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import blas

import kerneldiff as kd

# A MatmulCase, with the target's knobs as further attributes.
Case = Any

FLOAT_BYTES = 4
SPACED = kd.Storage(pitch=True, offset=True)
SCALED: dict[str, Any] = {"alpha": [1.0, -0.5, 3.0], "beta": [0.0, 1.0, -1.5]}
GEMM: dict[str, Any] = {
    "transpose_a": [False, True],
    "transpose_b": [False, True],
    "tensors": SPACED,
    **SCALED,
}
GEMV: dict[str, Any] = {"batch": 1, "n": 1, **SCALED}

LAYOUT = {"column_major": [False, True]}
METHOD = {"indirect": [False, True]}
ROUTINE = {"routine": ["Gemm", "GemmBatched", "GemmStridedBatched"]}


@contextmanager
def _launching() -> Iterator[None]:
    try:
        yield
    except blas.Refused as error:
        raise kd.LaunchError(str(error)) from None


def _matrices(tensor: kd.Tensor, batch: int, transposed: bool = False) -> blas.Matrices:
    share = batch // tensor.shape[0]
    offsets = [tensor.offset + index // share * tensor.strides[0] for index in range(batch)]
    return blas.Matrices(tensor.handle, offsets, tensor.strides[1], transposed)


def _override(device: kd.Device, kernel: str, parameters: dict[str, int]) -> None:
    blas.override(device.queue.device.int_ptr, kernel, parameters)


def _chosen(case: Case, knobs: Iterable[str]) -> dict[str, int]:
    return {name: getattr(case, name) for name in knobs}


def _require(device: kd.Device, work_items: int, local_floats: int) -> None:
    """The tuners also pass over a set that the device has no room for."""
    limits = device.queue.device
    if work_items > limits.max_work_group_size or local_floats * FLOAT_BYTES > limits.local_mem_size:
        raise kd.Unsupported("the work-group or its local memory is too large for this device")


def _gemm(routine: str, indirect: bool, device: kd.Device, case: Case, *tensors: kd.Tensor) -> None:
    _override(device, "GemmRoutine", blas.INDIRECT if indirect else blas.DIRECT)
    transposes = (case.transpose_a, case.transpose_b, False)
    a, b, c = (_matrices(tensor, case.batch, flag) for tensor, flag in zip(tensors, transposes, strict=True))
    # Read by columns, each matrix is its own transpose, and c.T = b.T @ a.T.
    product = ((case.n, case.m, case.k), b, a) if case.column_major else ((case.m, case.n, case.k), a, b)
    options = {"alpha": case.alpha, "beta": case.beta, "column_major": case.column_major}
    with _launching():
        blas.gemm(routine, device.queue_handle, *product, c, **options)


def _gemv(device: kd.Device, case: Case, a: kd.Tensor, x: kd.Tensor, y: kd.Tensor) -> None:
    transposed = case.transpose_a != case.column_major
    sizes = (case.k, case.m) if transposed else (case.m, case.k)
    operands = (_matrices(a, 1, transposed), _matrices(x, 1), _matrices(y, 1))
    options = {"alpha": case.alpha, "beta": case.beta, "column_major": case.column_major}
    with _launching():
        blas.gemv(device.queue_handle, sizes, *operands, **options)


@kd.target("matmul", batch=1, knobs=METHOD | LAYOUT, **GEMM)
def gemm(device: kd.Device, case: Case, a: kd.Tensor, b: kd.Tensor, bias: None, dst: kd.Tensor) -> None:
    _gemm("Gemm", case.indirect, device, case, a, b, dst)


# The indirect kernel pads every matrix to whole tiles, so a long batch of small ones takes gigabytes.
BATCHES = range(1, 33)
# It takes a matrix as it lies only if that has whole tiles already, which few cases do by chance.
WHOLE_TILES = [
    {"batch": 2, "share_b": share, "m": 128, "n": 128, "k": 32, "transpose_a": True, "indirect": True}
    for share in (1, 2)
]


@kd.target("matmul", batch=BATCHES, share_b=range(1, 5), knobs=METHOD | LAYOUT, examples=WHOLE_TILES, **GEMM)
def gemm_batched(
    device: kd.Device, case: Case, a: kd.Tensor, b: kd.Tensor, bias: None, dst: kd.Tensor
) -> None:
    _gemm("GemmBatched", case.indirect, device, case, a, b, dst)


@kd.target(
    "matmul",
    batch=BATCHES,
    share_b=range(1, 5),
    where=lambda case: case.share_b in (1, case.batch),
    knobs=METHOD | LAYOUT,
    examples=WHOLE_TILES,
    **GEMM,
)
def gemm_strided(
    device: kd.Device, case: Case, a: kd.Tensor, b: kd.Tensor, bias: None, dst: kd.Tensor
) -> None:
    _gemm("GemmStridedBatched", case.indirect, device, case, a, b, dst)


@kd.target("matmul", transpose_a=[False, True], knobs=LAYOUT, tensors=SPACED, **GEMV)
def gemv(device: kd.Device, case: Case, a: kd.Tensor, x: kd.Tensor, bias: None, y: kd.Tensor) -> None:
    _gemv(device, case, a, x, y)


def _tuning(kernel: str) -> dict[str, str]:
    """An override lasts as long as the process. Nothing reads this variable, but it gives a target its own workers."""
    return {"OVERRIDDEN_KERNEL": kernel}


THREADS, WIDTHS, FLAG = [8, 16, 32], [1, 2, 4, 8], [0, 1]
XGEMM_DIRECT = {
    "WGD": [8, 16, 32, 64],
    **dict.fromkeys(("MDIMCD", "NDIMCD", "MDIMAD", "NDIMBD"), THREADS),
    "KWID": [2, 8, 16],
    **dict.fromkeys(("VWMD", "VWND"), WIDTHS),
    **dict.fromkeys(("PADA", "PADB"), FLAG),
}


def direct_is_valid(case: Case) -> bool:
    return (
        case.WGD % case.KWID == 0
        and case.WGD % (case.MDIMCD * case.VWMD) == 0
        and case.WGD % (case.NDIMCD * case.VWND) == 0
        and case.WGD % (case.MDIMAD * case.VWMD) == 0
        and case.WGD % (case.NDIMBD * case.VWND) == 0
        and case.WGD % (case.MDIMCD * case.NDIMCD // case.MDIMAD) == 0
        and case.WGD % (case.MDIMCD * case.NDIMCD // case.NDIMBD) == 0
    )


@kd.target(
    "matmul",
    batch=BATCHES,
    knobs=ROUTINE | XGEMM_DIRECT | LAYOUT,
    where=direct_is_valid,
    env=_tuning("XgemmDirect"),
    **GEMM,
)
def tuned_direct(
    device: kd.Device, case: Case, a: kd.Tensor, b: kd.Tensor, bias: None, dst: kd.Tensor
) -> None:
    _require(device, case.MDIMCD * case.NDIMCD, case.WGD * (2 * case.WGD + case.PADA + case.PADB))
    _override(device, "XgemmDirect", _chosen(case, XGEMM_DIRECT))
    _gemm(case.routine, False, device, case, a, b, dst)


# The indirect kernel has two forms. This one, GEMMK=0, can keep its tiles in local memory.
XGEMM = {
    **dict.fromkeys(("MWG", "NWG"), (16, 32, 64, 128)),
    "KWG": [16, 32],
    **dict.fromkeys(("MDIMC", "NDIMC", "MDIMA", "NDIMB"), THREADS),
    **dict.fromkeys(("VWM", "VWN"), WIDTHS),
    **dict.fromkeys(("STRM", "STRN", "SA", "SB"), FLAG),
}


def indirect_is_valid(case: Case) -> bool:
    return (
        case.MWG % (case.MDIMC * case.VWM) == 0
        and case.NWG % (case.NDIMC * case.VWN) == 0
        and case.MWG % (case.MDIMA * case.VWM) == 0
        and case.NWG % (case.NDIMB * case.VWN) == 0
        and case.KWG % (case.MDIMC * case.NDIMC // case.MDIMA) == 0
        and case.KWG % (case.MDIMC * case.NDIMC // case.NDIMB) == 0
    )


@kd.target(
    "matmul",
    batch=BATCHES,
    knobs=ROUTINE | XGEMM | LAYOUT,
    where=indirect_is_valid,
    env=_tuning("Xgemm"),
    **GEMM,
)
def tuned_indirect(
    device: kd.Device, case: Case, a: kd.Tensor, b: kd.Tensor, bias: None, dst: kd.Tensor
) -> None:
    _require(device, case.MDIMC * case.NDIMC, case.KWG * (case.SA * case.MWG + case.SB * case.NWG))
    _override(device, "Xgemm", _chosen(case, XGEMM) | {"GEMMK": 0, "KWI": 2, "KREG": 1})
    _gemm(case.routine, True, device, case, a, b, dst)


# GEMMK=1 keeps its tiles in registers. Its tuner fixes or ties the other parameters.
XGEMM_REGISTERS = {
    **dict.fromkeys(("MWG", "NWG"), (8, 16, 32, 64, 128)),
    **dict.fromkeys(("MDIMC", "NDIMC"), (2, 4, 8, 16, 32)),
    **dict.fromkeys(("VWM", "VWN"), WIDTHS),
    "KREG": [1, 2, 4, 8, 16],
}


def registers_is_valid(case: Case) -> bool:
    return (
        case.MWG % (case.MDIMC * case.VWM) == 0
        and case.NWG % (case.NDIMC * case.VWN) == 0
        and case.KREG % case.VWN == 0
    )


@kd.target(
    "matmul",
    batch=BATCHES,
    knobs=ROUTINE | XGEMM_REGISTERS | LAYOUT,
    where=registers_is_valid,
    env=_tuning("Xgemm"),
    **GEMM,
)
def tuned_registers(
    device: kd.Device, case: Case, a: kd.Tensor, b: kd.Tensor, bias: None, dst: kd.Tensor
) -> None:
    _require(device, case.MDIMC * case.NDIMC, 0)
    fixed = {"GEMMK": 1, "KWG": 1, "KWI": 1, "STRM": 0, "STRN": 0, "SA": 0, "SB": 0}
    tied = {"MDIMA": case.MDIMC, "NDIMB": case.NDIMC}
    _override(device, "Xgemm", _chosen(case, XGEMM_REGISTERS) | fixed | tied)
    _gemm(case.routine, True, device, case, a, b, dst)


XGEMV = {"WGS1": [32, 64, 128, 256], "WPT1": [1, 2, 4]}


@kd.target(
    "matmul", transpose_a=[False, True], knobs=XGEMV | LAYOUT, env=_tuning("Xgemv"), tensors=SPACED, **GEMV
)
def tuned_gemv(device: kd.Device, case: Case, a: kd.Tensor, x: kd.Tensor, bias: None, y: kd.Tensor) -> None:
    _require(device, case.WGS1, case.WGS1)
    _override(device, "Xgemv", _chosen(case, XGEMV))
    _gemv(device, case, a, x, y)


# Gemv takes a fast kernel only for a matrix of whole work-groups that starts where its buffer does.
FAST: dict[str, Any] = {
    "m": range(16, 2049, 16),
    "k": range(16, 2049, 16),
    "tensors": {"a": kd.Storage(pitch=True, align=8), "b": SPACED, "dst": SPACED},
    **GEMV,
}
XGEMV_FAST = {"WGS2": [16, 32, 64, 128, 256], "WPT2": [1, 2, 4], "VW2": WIDTHS}
XGEMV_FAST_ROT = {"WGS3": [16, 32, 64, 128], "WPT3": [1, 2, 4, 8, 16, 32], "VW3": WIDTHS}


def fast_is_valid(case: Case) -> bool:
    return case.WPT2 % case.VW2 == 0 and case.m % case.WGS2 == 0 and case.k % case.WGS2 == 0


@kd.target(
    "matmul",
    transpose_a=True,
    knobs=XGEMV_FAST | LAYOUT,
    where=fast_is_valid,
    env=_tuning("XgemvFast"),
    **FAST,
)
def tuned_gemv_fast(
    device: kd.Device, case: Case, a: kd.Tensor, x: kd.Tensor, bias: None, y: kd.Tensor
) -> None:
    _require(device, case.WGS2, case.WGS2)
    _override(device, "XgemvFast", _chosen(case, XGEMV_FAST))
    _gemv(device, case, a, x, y)


def rotated_is_valid(case: Case) -> bool:
    return (
        case.WPT3 % case.VW3 == 0
        and case.WGS3 >= case.WPT3
        and case.m % case.WGS3 == 0
        and case.k % case.WGS3 == 0
    )


@kd.target(
    "matmul", knobs=XGEMV_FAST_ROT | LAYOUT, where=rotated_is_valid, env=_tuning("XgemvFastRot"), **FAST
)
def tuned_gemv_rotated(
    device: kd.Device, case: Case, a: kd.Tensor, x: kd.Tensor, bias: None, y: kd.Tensor
) -> None:
    _require(device, case.WGS3, case.WGS3 * (1 + case.WPT3))
    _override(device, "XgemvFastRot", _chosen(case, XGEMV_FAST_ROT))
    _gemv(device, case, a, x, y)
