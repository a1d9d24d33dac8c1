"""Compares an output with the oracle's, and says where and how they differ."""

import textwrap
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..model.ranges import format_ranges
from ..model.trial import Damage, Symptom
from ..oracles import Expected, TensorSpec
from ..oracles.blocks import dequantised
from ..oracles.dtypes import BLOCK_TYPES, Array, largest_of, name_of

AXIS_NAMES = {"N": "batch", "H": "row", "W": "column", "C": "channel", "O": "kernel", "I": "channel"}
AXIS_NAMES |= {"E": "tile element", "T": "tile", "A": "head", "Q": "query", "K": "key", "D": "depth"}
# The most cells along one side of a picture.
PICTURE_SIDE = 48
SAMPLED_ELEMENTS = 32
# A tensor is printed whole up to this many elements, and a larger one if all but a few are the same.
MOST_LISTED, MOST_ODD = 64, 8


class Comparison(NamedTuple):
    wrong: Array | None  # a mask, or None if every element is right
    closeness: float = 0.0
    decisive: bool = True
    unspecified: bool = False  # in some element


def compare(got: Array, expected: Expected) -> Comparison:
    if expected.accepts:
        wrong = ~expected.accepts(got)
        return Comparison(wrong if wrong.any() else None)
    if not got.size:
        return Comparison(None, decisive=False)
    value, bound = expected.value, np.asarray(expected.bound)
    share = np.abs(got - value)
    share /= bound + 1e-300
    worst = float(share.item(share.argmax()))  # a reduction takes several times as long to start
    if not worst <= 1:
        unspecified = np.isfinite(value) & ~np.isfinite(bound)
        if largest := largest_of(got.dtype):
            # A result that the output's type may not hold is rightly stored as infinity.
            beyond = np.abs(value) + bound > largest
            unspecified |= beyond & np.isfinite(value) & (got == np.copysign(np.inf, value))
        wrong = ~((share <= 1) | (got == value) | (np.isnan(got) & np.isnan(value)) | unspecified)
        if wrong.any():
            return Comparison(wrong)
        return Comparison(
            None, float(np.nan_to_num(share).max()), not unspecified.all(), bool(unspecified.any())
        )
    some = bool(bound.item(bound.argmax()) == np.inf)
    # A bound that would let an output of zeros through has tested nothing. The first element mostly settles it.
    if bound.item(0) == 0 or bound.item(0) < abs(value.item(0)):
        return Comparison(None, worst, True, some)
    tightest = bound.min()
    return Comparison(None, worst, bool(tightest == 0 or tightest < np.abs(value).max()), some)


def explains(
    reading: Mapping[str, Expected], got: Mapping[str, Array], wrongs: Mapping[str, Array]
) -> bool | None:
    """Whether another reading gives these outputs. None if it only leaves the wrong elements open, or none is wrong."""
    if any(compare(got[name], expected).wrong is not None for name, expected in reading.items()):
        return False
    vague = any((np.isposinf(reading[name].bound) & wrong).any() for name, wrong in wrongs.items())
    return True if wrongs and not vague else None


def _number(value: Any) -> str:
    """An expected value that f32 can hold is spelt as the same input or output is."""
    if isinstance(value, np.float64):
        value = np.float32(value) if np.float32(value) == value else f"{value:.9g}"
    return str(value).removesuffix(".0")


def _elements(array: Array) -> str:
    """Axes of length 1 get no brackets. Empty if there is too much to read."""
    array = array.astype(np.float32) if name_of(array.dtype) == "bf16" else array
    values, counts = np.unique(array.flat[: 2 * MOST_ODD + 1], return_counts=True)
    common = values[counts.argmax()]
    odd = array != common if common == common else array == array  # NaN equals nothing
    if array.size > MOST_ODD and odd.sum() <= min(MOST_ODD, array.size // MOST_ODD):
        others = ", ".join(f"{_number(array[tuple(at)])} at {at.tolist()}" for at in np.argwhere(odd))
        return f"all {_number(common)}" + f", but {others}" * bool(others)

    def nested(part: Array) -> str:
        return f"[{', '.join(map(nested, part))}]" if part.ndim else _number(part[()])

    return nested(np.atleast_1d(array.squeeze())) if array.size <= MOST_LISTED else ""


def listing(arrays: Mapping[str, Array]) -> str:
    """The tensors that are small or plain enough to print, by name and shape."""
    blocks = {name: array for name, array in arrays.items() if name_of(array.dtype) in BLOCK_TYPES}
    parts = {f"{name}.{part}": array[part] for name, array in blocks.items() for part in ("d", "qs")}
    arrays = parts | {
        name: dequantised(array)[0] if name in blocks else array for name, array in arrays.items()
    }
    texts = {
        f"{name} ({'x'.join(map(str, array.shape)) or 1})": _elements(array)
        for name, array in arrays.items()
        if array.size
    }
    return "\n".join(
        textwrap.fill(f"{title} = {text}", 100, subsequent_indent="    ")
        for title, text in texts.items()
        if text
    )


def _axis_names(spec: TensorSpec) -> list[str]:
    if len(spec.axes) != len(spec.shape):
        return [f"axis {axis}" for axis in range(len(spec.shape))]
    return [AXIS_NAMES.get(letter, letter) for letter in spec.axes]


def _hit(wrong: Array, axis: int) -> Array:
    return np.flatnonzero(wrong.any(axis=tuple(a for a in range(wrong.ndim) if a != axis)))


def damage(
    name: str, spec: TensorSpec, got: Array, expected: Expected, wrong: Array, written: Array
) -> Damage:
    spans = {}
    for axis, label in enumerate(_axis_names(spec)):
        hit = _hit(wrong, axis)
        spans[f"{name} {label}"] = (int(hit[0]), int(hit[-1]) + 1, wrong.shape[axis])
    # An index, for which several answers may be right, follows the shape and not the values.
    at = np.flatnonzero(wrong & written & (expected.accepts is None))
    at = at[np.linspace(0, len(at) - 1, min(len(at), SAMPLED_ELEMENTS)).astype(int)]
    pairs = zip(map(float, got.flat[at]), map(float, expected.value.flat[at]), strict=True)
    peak = np.abs(expected.value).max(initial=0, where=np.isfinite(expected.value))
    return Damage(spans, list(pairs), float(peak))


def where_wrong(wrong: Array, spec: TensorSpec) -> str:
    if wrong.all():
        return "everywhere"
    parts = []
    for axis, (name, length) in enumerate(zip(_axis_names(spec), wrong.shape, strict=True)):
        hit = _hit(wrong, axis).tolist()
        if len(hit) < length:
            which = (
                " (the last)" if hit == list(range(hit[0], length)) else " (the first)" * (hit[-1] < len(hit))
            )
            parts.append(f"{name}{':' * name[-1].isdigit()} {format_ranges(hit)} of 0-{length - 1}{which}")
    if "H" in spec.axes and "W" in spec.axes and len(spec.axes) == wrong.ndim:
        inner = wrong[tuple(slice(1, -1) if letter in "HW" else slice(None) for letter in spec.axes)]
        if inner.size and not inner.any():
            parts.append("only on the border")
    return "; ".join(parts) or "scattered over every axis"


def pictures(wrong: Array, spec: TensorSpec) -> tuple[tuple[str, list[list[float]]], ...]:
    """The mask seen along pairs of axes: rows by columns, and the remaining two."""
    names = _axis_names(spec)
    if wrong.ndim < 2:
        wrong, names = wrong.reshape(1, -1), ["all", *(names or ["all"])]
    order = sorted(range(wrong.ndim), key=lambda axis: names[axis] in ("row", "column"))
    views = []
    for pair in (order[-2:], order[-4:-2] if wrong.ndim > 3 else [order[0], order[-1]])[
        : 1 + (wrong.ndim > 2)
    ]:
        shares = wrong.mean(axis=tuple(a for a in range(wrong.ndim) if a not in pair))
        first, second = sorted(pair)
        title = f"{names[first]} ({wrong.shape[first]}) by {names[second]} ({wrong.shape[second]})"
        for axis, length in enumerate(shares.shape):
            shares = np.maximum.reduceat(shares, np.arange(0, length, -(-length // PICTURE_SIDE)), axis=axis)
        views.append((title, (np.ceil(shares * 100) / 100).tolist()))
    return tuple(views)


def describe(name: str, spec: TensorSpec, got: Array, expected: Expected, wrong: Array, kind: str) -> Symptom:
    count = f"{int(wrong.sum())} of {wrong.size} elements"
    where = f"Where: {where_wrong(wrong, spec)}."
    if kind == "unwritten-output":
        return Symptom(kind, f"{name}: {count} were never written.\n{where}", pictures(wrong, spec))
    error = np.nan_to_num(np.abs(got - expected.value), nan=np.inf, posinf=np.inf)
    at = np.unravel_index(np.argmax(np.where(wrong, error, -1)), wrong.shape)
    bound = float(np.broadcast_to(expected.bound, wrong.shape)[at])
    lines = [
        f"{name}: {count} are wrong.",
        f"Worst: {name}{[int(i) for i in at]} got {float(got[at]):.9g}, expected {expected.value[at]:.9g}"
        + (
            f", off by {error[at]:.3g} where the bound is {bound:.3g}."
            if bound
            else " exactly (the bound is 0)."
        ),
        where,
    ]
    if (largest := largest_of(got.dtype)) and np.isfinite(expected.value[at]):
        if not abs(float(got[at])) < largest * 0.9:
            lines.append(
                "The kernel overflowed, divided 0 by 0, or read poison. "
                "The harness fills outputs, scratch and the gaps around inputs with NaN or huge numbers."
            )
        elif error[wrong].max() < 2e-3 * np.abs(expected.value).max():
            lines.append(
                "The errors are small. If f16 sums or Winograd are intended, declare them in numerics=, and likewise "
                "fast math, native_ functions or a one-pass variance."
            )
    return Symptom(kind, "\n".join(lines), pictures(wrong, spec))
