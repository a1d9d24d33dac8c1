"""The shapes that a careful person writes into a test of a product, a row operator or a transposed convolution.

Each list has a tiny case, whole tiles, ragged ones, a batch, and the sizes of a real model.
"""

import itertools
from collections.abc import Iterator
from random import Random
from typing import Any

from kerneldiff.targets.target import Target


def _table(fields: str, *rows: tuple[int, ...]) -> list[dict[str, Any]]:
    return [dict(zip(fields.split(), row, strict=True)) for row in rows]


def _square(
    side: int, window: int, stride: int, pad: int, extra: int, dilation: int, **rest: int
) -> dict[str, Any]:
    paired = {"kernel": window, "stride": stride, "output_pad": extra, "dilation": dilation}
    fields = {f"{name}_{axis}": value for name, value in paired.items() for axis in "hw"}
    pads = {f"pad_{edge}": pad for edge in ("top", "bottom", "left", "right")}
    return {"height": side, "width": side, **fields, **pads, **rest}


SHAPES = {
    "gemm_tiled": _table(
        "batch share_b m n k",
        (1, 1, 4, 4, 4),
        (1, 1, 64, 64, 64),
        (2, 1, 32, 128, 256),
        (1, 1, 1, 256, 512),
        (3, 1, 17, 33, 65),
        (4, 2, 16, 16, 32),
        (1, 1, 100, 50, 30),
        (1, 1, 128, 192, 768),
    ),
    "gemv_blocks": _table(
        "batch share_b m n k",
        (1, 1, 1, 1, 32),
        (1, 1, 1, 16, 256),
        (1, 1, 8, 16, 256),
        (3, 1, 2, 64, 1024),
        (4, 2, 1, 32, 512),
        (1, 1, 3, 33, 96),
        (2, 1, 4, 127, 320),
        (1, 1, 1, 512, 4096),
    ),
    "softmax_rows": _table(
        "outer length inner",
        (1, 4, 1),
        (16, 16, 1),
        (15, 15, 1),
        (8, 128, 1),
        (4, 1000, 1),
        (32, 1024, 1),
        (2, 21, 49),
        (2, 4097, 1),
    ),
    "norm_rows": _table(
        "rows length", (1, 4), (5, 64), (3, 127), (16, 256), (7, 1025), (32, 768), (2, 4096), (10, 10)
    ),
    "attention_flash": _table(
        "batch heads share_kv queries keys depth",
        (1, 1, 1, 4, 4, 8),
        (2, 4, 1, 32, 32, 64),
        (1, 8, 4, 1, 512, 128),
        (1, 2, 1, 128, 128, 64),
        (2, 4, 2, 7, 113, 80),
        (1, 3, 1, 35, 35, 40),
        (1, 2, 2, 64, 256, 32),
        (1, 1, 1, 8, 64, 256),
    ),
    "conv_transposed": [
        _square(**row)
        for row in _table(
            "side window stride pad extra dilation batch channels out_channels groups",
            (4, 3, 1, 0, 0, 1, 1, 1, 1, 1),
            (8, 4, 2, 1, 0, 1, 2, 16, 8, 1),
            (14, 2, 2, 0, 0, 1, 1, 32, 16, 1),
            (16, 3, 2, 1, 1, 1, 1, 8, 3, 1),
            (7, 5, 3, 2, 2, 1, 2, 3, 5, 1),
            (8, 3, 1, 2, 0, 2, 1, 4, 4, 1),
            (8, 3, 2, 1, 0, 1, 1, 8, 16, 2),
        )
    ],
}
# A careful person also tries one shape whose axes differ.
SHAPES["conv_transposed"].append(
    _square(6, 3, 2, 1, 0, 1, batch=1, channels=6, out_channels=7, groups=1)
    | {"width": 9, "kernel_w": 2, "stride_w": 1, "pad_left": 0, "pad_right": 0}
)
ROUNDS = 3


def typical(target: Target, options: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Each shape three times. Each option and knob goes through all its values, in an order of its own."""
    rng, shapes = Random(0), SHAPES[target.name] * ROUNDS
    turns = {
        name: rng.sample(list(itertools.islice(itertools.cycle(values), len(shapes))), len(shapes))
        for name, values in options.items()
    }
    for turn, shape in enumerate(shapes):
        yield {name: values[turn] for name, values in turns.items()} | shape
