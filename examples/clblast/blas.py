"""CLBlast's single-precision matrix products and its tuning parameters, by ctypes. It does not use kerneldiff."""

import ctypes
from collections.abc import Mapping, Sequence
from ctypes import byref, c_char_p, c_float, c_int, c_size_t, c_void_p
from typing import NamedTuple

import binding

_ROW_MAJOR, _COLUMN_MAJOR = 101, 102
_AS_IT_IS, _TRANSPOSED = 111, 112
_SINGLE = 32

# Gemm takes its direct kernel while m * n * k is below the cube of this parameter.
DIRECT = {"XGEMM_MIN_INDIRECT_SIZE": 1 << 20}
INDIRECT = {"XGEMM_MIN_INDIRECT_SIZE": 0}


class Refused(RuntimeError):
    """A call returned a status other than success."""


class Matrices(NamedTuple):
    """A batch of matrices in one cl_mem, with lengths in elements. A vector's `pitch` is its increment."""

    handle: int
    offsets: Sequence[int]
    pitch: int
    transposed: bool = False


def _call(name: str, *arguments: object) -> None:
    if status := getattr(binding.library(), f"CLBlast{name}")(*arguments):
        raise Refused(f"CLBlast{name} returned status {status}.")


def _enqueue(name: str, queue: int, *arguments: object) -> None:
    _call(name, *arguments, byref(c_void_p(queue)), None)


def _array(kind: type, values: Sequence[object]) -> "ctypes.Array[ctypes._CData]":
    return (kind * len(values))(*values)


def _shape(column_major: bool, operands: Sequence[Matrices], sizes: Sequence[int]) -> list[object]:
    layout = c_int(_COLUMN_MAJOR if column_major else _ROW_MAJOR)
    transposes = [c_int(_TRANSPOSED if operand.transposed else _AS_IT_IS) for operand in operands]
    return [layout, *transposes, *map(c_size_t, sizes)]


def _one(matrices: Matrices, index: int) -> list[object]:
    return [c_void_p(matrices.handle), c_size_t(matrices.offsets[index]), c_size_t(matrices.pitch)]


def _listed(matrices: Matrices) -> list[object]:
    return [c_void_p(matrices.handle), _array(c_size_t, matrices.offsets), c_size_t(matrices.pitch)]


def _strided(matrices: Matrices) -> list[object]:
    first, *others = matrices.offsets
    # One matrix needs no stride, but CLBlast refuses 0 for c.
    stride = others[0] - first if others else 1
    if any(offset != first + index * stride for index, offset in enumerate(others, 1)):
        raise ValueError(f"The offsets {matrices.offsets} are not evenly spaced.")
    return [*_one(matrices, 0), c_size_t(stride)]


def clear_cache() -> None:
    """Release the programs that CLBlast has built."""
    _call("ClearCache")


def override(device: int, kernel: str, parameters: Mapping[str, int]) -> None:
    """Set all of a kernel's tuning parameters on a cl_device_id, for the rest of the process."""
    names = _array(c_char_p, [name.encode() for name in parameters])
    values = _array(c_size_t, list(parameters.values()))
    which = (c_void_p(device), kernel.encode(), c_int(_SINGLE))
    _call("OverrideParameters", *which, c_size_t(len(parameters)), names, values)


def gemm(
    routine: str,
    queue: int,
    sizes: tuple[int, int, int],
    a: Matrices,
    b: Matrices,
    c: Matrices,
    *,
    alpha: float = 1.0,
    beta: float = 0.0,
    column_major: bool = False,
) -> None:
    """c = alpha * a @ b + beta * c, with `sizes` m, n and k. Plain "Gemm" is called once for each product."""
    shape, count = _shape(column_major, (a, b), sizes), len(c.offsets)
    if routine == "Gemm":
        for index in range(count):
            operands = [c_float(alpha), *_one(a, index), *_one(b, index), c_float(beta), *_one(c, index)]
            _enqueue("Sgemm", queue, *shape, *operands)
    elif routine == "GemmBatched":
        alphas, betas = (_array(c_float, [factor] * count) for factor in (alpha, beta))
        operands = [alphas, *_listed(a), *_listed(b), betas, *_listed(c)]
        _enqueue("SgemmBatched", queue, *shape, *operands, c_size_t(count))
    elif routine == "GemmStridedBatched":
        operands = [c_float(alpha), *_strided(a), *_strided(b), c_float(beta), *_strided(c)]
        _enqueue("SgemmStridedBatched", queue, *shape, *operands, c_size_t(count))
    else:
        raise ValueError(f"CLBlast has no routine {routine!r}.")


def gemv(
    queue: int,
    sizes: tuple[int, int],
    a: Matrices,
    x: Matrices,
    y: Matrices,
    *,
    alpha: float = 1.0,
    beta: float = 0.0,
    column_major: bool = False,
) -> None:
    """y = alpha * a @ x + beta * y. `sizes` are a's rows and columns before it is transposed."""
    operands = [c_float(alpha), *_one(a, 0), *_one(x, 0), c_float(beta), *_one(y, 0)]
    _enqueue("Sgemv", queue, *_shape(column_major, (a,), sizes), *operands)
