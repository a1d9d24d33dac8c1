"""Layer normalisation and RMS normalisation over the last axis."""

import math
from dataclasses import dataclass

from .bounded import Bounded
from .bounds import Expected
from .case import WORK_PER_ELEMENT, TensorSpec
from .dtypes import FLOATS, Array
from .fields import axis, feature, field
from .numerics import Numerics
from .typed import TypedCase, own_type

# Merging two parts of a row multiplies a squared difference by both their lengths.
LARGEST_INPUT = 2.0**32


@dataclass(frozen=True, kw_only=True)
class NormCase(TypedCase):
    rows: int = axis()
    length: int = axis()
    mode: str = feature("layer", "rms")
    gain: bool = feature(False, True)
    bias: bool = feature(False, True)
    epsilon: float = field(1e-5, minimum=0.0, feature=True)
    src_dtype: str | None = own_type()
    gain_dtype: str | None = own_type(when=lambda case: case.gain)
    bias_dtype: str | None = own_type(when=lambda case: case.bias)
    dst_dtype: str | None = own_type()

    def inputs(self) -> dict[str, TensorSpec | None]:
        return {
            "src": TensorSpec((self.rows, self.length), self.dtype_of("src"), "HW"),
            "gain": TensorSpec((self.length,), self.dtype_of("gain"), "W", degree=0) if self.gain else None,
            "bias": TensorSpec((self.length,), self.dtype_of("bias"), "W", degree=0) if self.bias else None,
        }

    def outputs(self) -> dict[str, TensorSpec | None]:
        return {"dst": TensorSpec((self.rows, self.length), self.dtype_of("dst"), "HW")}

    def peak(self, numerics: Numerics) -> float:
        return min(math.sqrt(FLOATS[numerics.arithmetic].largest / 8 / self.length), LARGEST_INPUT)

    def elements(self) -> int:
        return (2 * self.rows + self.gain + self.bias) * self.length

    def work(self) -> int:
        return 2 * WORK_PER_ELEMENT * self.elements()

    def classes(self) -> dict[str, bool]:
        return {
            "several rows": self.rows > 1,
            "a row shorter than 32": self.length < 32,
            "a row past 256": self.length > 256,
            "a row past 4,096": self.length > 4096,
        }

    def describe(self) -> str:
        words = self._words("gain", "bias", "epsilon")
        return ", ".join([f"{self.mode} norm, rows {self.rows}, length {self.length}", *words])


def norm(case: NormCase, numerics: Numerics, src: Array, gain: Array | None, bias: Array | None) -> Expected:
    """dst = (src - mean) / sqrt(variance + epsilon) * gain + bias. An RMS norm takes the mean to be 0."""
    x = Bounded(src, numerics)
    if case.mode == "layer":
        y = (x - x.mean(1, keepdims=True)) / (x.var(1, keepdims=True) + case.epsilon).sqrt()
    else:
        y = x / ((x * x).mean(1, keepdims=True) + case.epsilon).sqrt()
    if gain is not None:
        y *= gain
    if bias is not None:
        y += bias
    return y.expected()
