"""The parts of a plan that convolution and pooling share."""

from random import Random

import numpy as np

from ..oracles.dtypes import INTEGER_RANGES
from .lengths import LONGEST, chance, one_of, small
from .plan import Fields, Picker, Plan

# (length, kernel, stride, dilation, pad before, pad after)
ROWS = ("height", "kernel_h", "stride_h", "dilation_h", "pad_top", "pad_bottom")
COLUMNS = ("width", "kernel_w", "stride_w", "dilation_w", "pad_left", "pad_right")

PARTNERS = {name: axis[0] for axis in (ROWS, COLUMNS) for name in axis[1:]}
PADS = (*ROWS[4:], *COLUMNS[4:])
WINDOW_SIZES = tuple(axis[i] for i in (3, 1, 2, 4, 5) for axis in (ROWS, COLUMNS))
MIRROR = tuple(zip(ROWS, COLUMNS, strict=True))
FLIP = (("pad_top", "pad_bottom"), ("pad_left", "pad_right"))
IMAGE_AXES = (
    (("channels",), LONGEST),
    (("channels",), LONGEST),
    (("width",), LONGEST),
    (("width",), LONGEST),
    (("height",), LONGEST),
    (("height", "width"), 520),
    (("batch",), LONGEST),
)
WINDOW_AXES = (
    (("kernel_h",), 300),
    (("kernel_w",), 300),
    (("kernel_h", "kernel_w"), 40),
    (("stride_h", "stride_w"), 40),
    (("stride_w",), 300),
    (("stride_h",), 300),
    (("dilation_h", "dilation_w"), 40),
    (PADS, 20),
)


def plan_by_names(sizes: list[str]) -> Plan:
    """For a user's operator: where its integer fields have the usual names, they play the usual parts."""
    partners = {name: length for name, length in PARTNERS.items() if name in sizes and length in sizes}
    exchanges = [[pair for pair in pairs if set(pair) <= set(sizes)] for pairs in (MIRROR, FLIP)]
    return Plan(
        sizes=[
            *(name for name in WINDOW_SIZES if name in partners),
            *(n for n in sizes if n not in partners),
        ],
        partners=partners,
        pads=[name for name in PADS if name in partners],
        symmetries=[pairs for pairs in exchanges if pairs],
    )


def _wish_axis(
    rng: Random, chosen: Fields, names: tuple[str, ...], kernel: int, stride: int, style: int
) -> Fields:
    kernel, stride = chosen.get(names[1], kernel), chosen.get(names[2], stride)
    dilation = chosen.get(names[3], 1)
    extent = (kernel - 1) * dilation + 1
    if style < 2:
        before = after = 0
    elif style < 4:
        before, after = (extent - 1) // 2, extent // 2
    else:
        # One time in eight, a pad may be as large as the window.
        most = min(extent, 6) + 2 * chance(rng, 12)
        before = rng.randrange(most)
        after = before if style == 4 else rng.randrange(most)
    before, after = chosen.get(names[4], before), chosen.get(names[5], after)
    fitted = extent - before - after + stride * rng.randrange(4) + rng.randrange(stride)
    length = max(fitted, 1) if chance(rng, 30) or stride > 4 or extent > 9 else small(rng)
    return dict(zip(names, (length, kernel, stride, dilation, before, after), strict=True))


def wish_windows(rng: Random, chosen: Fields, usual_kernels: tuple[int, ...]) -> Fields:
    """Often the square windows that have fast paths, and otherwise each axis on its own."""
    style = rng.randrange(8)
    if chance(rng, 35):
        kernel = one_of(rng, usual_kernels)
        strides = [one_of(rng, (1, 1, 2, 2, min(kernel, 4)))] * 2
        kernels = [kernel] * 2
    else:
        kernels = [one_of(rng, (1, 1, 2, 2, 3, 3, 3, 4, 5, 6, 7)) for _ in range(2)]
        strides = [one_of(rng, (1, 1, 1, 1, 2, 2, 3, 4)) for _ in range(2)]
    return {
        "batch": one_of(rng, (1, 1, 1, 1, 1, 2, 2, 2, 3, 4, 5)),
        "channels": small(rng),
        **_wish_axis(rng, chosen, ROWS, kernels[0], strides[0], style),
        **_wish_axis(rng, chosen, COLUMNS, kernels[1], strides[1], style),
    }


def settle_windows(pick: Picker, *, must_touch_input: bool) -> None:
    for length, kernel, stride, dilation, before, after in (ROWS, COLUMNS):
        step = pick(dilation, high=pick.highest(length) if must_touch_input else None)
        room = pick.highest(length) + pick.highest(before) + pick.highest(after)
        fewest = -(-max(pick.lowest(before), pick.lowest(after)) // step) + 1 if must_touch_input else None
        taps = pick(kernel, low=fewest, high=(room - 1) // step + 1)
        extent = (taps - 1) * step + 1
        pick(stride)
        most = extent - 1 if must_touch_input else None
        lacking = extent - pick.highest(length)
        lead = pick(before, low=lacking - min(pick.highest(after), extent - 1), high=most)
        padding = lead + pick(after, low=lacking - lead, high=most)
        pick(length, low=max(extent - padding, step if must_touch_input and taps > 1 else 1))


def scale(rng: Random, low: int, high: int) -> float:
    """A float32 between 2^low and 2^high, sometimes a power of two."""
    fraction = rng.randrange(1 << 16) / (1 << 16) if chance(rng, 80) else 0.0
    return float(np.float32(2.0 ** (high - 1 - rng.randrange(high - low)) * (1 + fraction)))


def zero_point(rng: Random, dtype: str) -> int:
    low, high = INTEGER_RANGES[dtype]
    central = low + 96 + rng.randrange(64)
    return one_of(
        rng, (0, central, central, central, low + rng.randrange(256), low + rng.randrange(256), low, high)
    )


def settle_zero_points(pick: Picker, names: tuple[str, ...], scales: tuple[str, ...]) -> None:
    if pick("dtype") not in INTEGER_RANGES:
        pick.unused(*names, *scales)
        return
    for name in names:
        pick(name, *INTEGER_RANGES[pick("dtype")])
