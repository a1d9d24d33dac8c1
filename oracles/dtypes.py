"""The element types that tensors can have, and their limits."""

from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# An element of a block type stands for this many numbers.
BLOCK = 32
BLOCK_TYPES: dict[str, np.dtype[Any]] = {
    "q8_0": np.dtype([("d", "<f2"), ("qs", "i1", BLOCK)]),
    "q4_0": np.dtype([("d", "<f2"), ("qs", "u1", BLOCK // 2)]),
}
DTYPES: dict[str, np.dtype[Any]] = {
    "f32": np.dtype(np.float32),
    "f16": np.dtype(np.float16),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "qasymm8": np.dtype(np.uint8),
    "qasymm8_signed": np.dtype(np.int8),
    "i32": np.dtype(np.int32),
    "i64": np.dtype(np.int64),
    **BLOCK_TYPES,
}
INTEGER_RANGES = {
    "qasymm8": (0, 255),
    "qasymm8_signed": (-128, 127),
    "i32": (-(2**31), 2**31 - 1),
    "i64": (-(2**63), 2**63 - 1),
}


@dataclass(frozen=True)
class FloatFormat:
    unit: float  # largest relative error of rounding to nearest
    tiny: float  # smallest normal number
    largest: float

    @property
    def exact_up_to(self) -> float:
        """Every integer up to this one is representable."""
        return 1 / self.unit


FLOATS = {
    "f32": FloatFormat(2.0**-24, 2.0**-126, float(np.finfo(np.float32).max)),
    "f16": FloatFormat(2.0**-11, 2.0**-14, 65504.0),
    "bf16": FloatFormat(2.0**-8, 2.0**-126, (2 - 2.0**-7) * 2.0**127),
}
# OpenCL computes in these. A bf16 number is only stored.
ARITHMETICS = ("f32", "f16")
_NAMES = {dtype: name for name, dtype in DTYPES.items()}


def name_of(dtype: np.dtype[Any]) -> str:
    """Empty for a type that no case can name."""
    return _NAMES.get(dtype, "")


def largest_of(dtype: np.dtype[Any]) -> float | None:
    """The largest finite number of a float type. To NumPy, bf16 is none."""
    if kind := FLOATS.get(name_of(dtype)):
        return kind.largest
    return float(np.finfo(dtype).max) if dtype.kind == "f" else None
