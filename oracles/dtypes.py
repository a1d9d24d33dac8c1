"""The element types that tensors can have, and their limits."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

DTYPES: dict[str, np.dtype[Any]] = {
    "f32": np.dtype(np.float32),
    "f16": np.dtype(np.float16),
    "qasymm8": np.dtype(np.uint8),
    "qasymm8_signed": np.dtype(np.int8),
    "i32": np.dtype(np.int32),
}
INTEGER_RANGES = {"qasymm8": (0, 255), "qasymm8_signed": (-128, 127), "i32": (-(2**31), 2**31 - 1)}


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
}
