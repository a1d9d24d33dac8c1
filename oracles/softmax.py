"""Softmax and log-softmax over the middle axis."""

from dataclasses import dataclass

import numpy as np
from numpy.random import RandomState

from .bounded import Bounded
from .bounds import Expected
from .case import WORK_PER_ELEMENT, TensorSpec
from .dtypes import Array
from .fields import axis, feature, field
from .masks import mask_feature, mask_values, masked_rows_feature, with_masked_rows
from .numerics import Numerics
from .typed import TypedCase, own_type

# Past these, a logit's own rounding changes its exponential by a quarter or more.
LARGEST_LOGIT = {"f32": 2.0**20, "f16": 2.0**7}


@dataclass(frozen=True, kw_only=True)
class SoftmaxCase(TypedCase):
    outer: int = axis()
    length: int = axis()
    inner: int = axis()
    log: bool = feature(False, True)
    mask: bool | str = mask_feature()
    scale: float = field(1.0, feature=True)
    share_mask: bool = feature(False, True, when=lambda case: case.mask)
    masked_rows: str | None = masked_rows_feature()
    src_dtype: str | None = own_type()
    mask_dtype: str | None = own_type(when=lambda case: case.mask)
    dst_dtype: str | None = own_type()

    def _spec(self, name: str) -> TensorSpec:
        return TensorSpec((self.outer, self.length, self.inner), self.dtype_of(name), along=1)

    def _mask_values(self, rng: RandomState, values: Array) -> Array:
        return mask_values(self, rng, values.swapaxes(1, 2).shape, self.length).swapaxes(1, 2)

    def inputs(self) -> dict[str, TensorSpec | None]:
        shape = (1 if self.share_mask else self.outer, self.length, self.inner)
        mask = TensorSpec(shape, self.dtype_of("mask"), generator=self._mask_values) if self.mask else None
        return {"src": self._spec("src"), "mask": mask}

    def outputs(self) -> dict[str, TensorSpec | None]:
        return {"dst": self._spec("dst")}

    def peak(self, numerics: Numerics) -> float:
        # A log-softmax is as large as the distance between two logits.
        stored = 2.0**14 if self.log and self.dtype_of("dst") == "f16" else np.inf
        return min(LARGEST_LOGIT[numerics.arithmetic], stored) / max(abs(self.scale), 1)

    def elements(self) -> int:
        return self.outer * self.length * self.inner * (3 if self.mask else 2)

    def work(self) -> int:
        return 2 * WORK_PER_ELEMENT * self.elements()

    def classes(self) -> dict[str, bool]:
        return {
            "several rows": self.outer * self.inner > 1,
            "strided rows": self.inner > 1,
            "a row shorter than 32": self.length < 32,
            "a row past 256": self.length > 256,
            "a row past 4,096": self.length > 4096,
            "masked": bool(self.mask),
            "fully masked rows": bool(self.masked_rows),
        }

    def describe(self) -> str:
        words = self._words("log", "scale", "mask", "share_mask", "masked_rows")
        return ", ".join([f"outer {self.outer}, length {self.length}, inner {self.inner}", *words])


def softmax(case: SoftmaxCase, numerics: Numerics, src: Array, mask: Array | None) -> Expected:
    """dst = softmax(scale * src + mask), or its logarithm."""
    logits = case.scale * Bounded(src, numerics)
    if mask is None:
        return (logits.log_softmax(1) if case.log else logits.softmax(1)).expected()
    logits += mask
    result = (logits.log_softmax(1) if case.log else logits.softmax(1)).expected()
    hidden = np.isneginf(logits.value)
    empty, zero = np.asarray(hidden.all(1, keepdims=True)), -np.inf if case.log else 0.0
    if case.log:
        hidden &= ~empty
        result = Expected(np.where(hidden, zero, result.value), np.where(hidden, 0.0, result.bound))
    return with_masked_rows(case, result, empty, zero)
