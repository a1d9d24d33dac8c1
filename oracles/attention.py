"""Scaled dot-product attention, with shared key and value heads."""

import math
from collections.abc import Iterator, Sequence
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

# Scores are worked out about this many at a time, which bounds memory and keeps them in cache.
AT_ONCE = 1 << 15
# The error that the largest logit may have, and the roundings that it takes beside those of its sum.
LOGIT_ERROR, OTHER_ROUNDINGS = 0.25, 20


@dataclass(frozen=True, kw_only=True)
class AttentionCase(TypedCase):
    batch: int = axis()
    heads: int = axis(block="share_kv")
    queries: int = axis(within=lambda case: (1, case.keys if case.causal else None))
    keys: int = axis()
    depth: int = axis()
    share_kv: int = field(1, minimum=1, feature=True)
    causal: bool = feature(False, True)
    mask: bool | str = mask_feature()
    share_mask: str | None = feature(None, "heads", "batch", "both", when=lambda case: case.mask)
    masked_rows: str | None = masked_rows_feature()
    q_dtype: str | None = own_type()
    k_dtype: str | None = own_type()
    v_dtype: str | None = own_type()
    mask_dtype: str | None = own_type(when=lambda case: case.mask)
    dst_dtype: str | None = own_type()

    def problem(self) -> str | None:
        return "causal attention needs queries <= keys" if self.causal and self.queries > self.keys else None

    def _seen(self) -> Array:
        """How many keys each query sees, as a column."""
        later = np.arange(self.queries)[::-1, None]
        return self.keys - later * self.causal

    def _mask_values(self, rng: RandomState, values: Array) -> Array:
        return mask_values(self, rng, values.shape, self._seen())

    def _mask(self) -> TensorSpec:
        batch = 1 if self.share_mask in ("batch", "both") else self.batch
        heads = 1 if self.share_mask in ("heads", "both") else self.heads
        shape = (batch, heads, self.queries, self.keys)
        return TensorSpec(shape, self.dtype_of("mask"), "NAQK", generator=self._mask_values)

    def inputs(self) -> dict[str, TensorSpec | None]:
        own = (self.batch, self.heads, self.queries, self.depth)
        shared = (self.batch, self.heads // self.share_kv, self.keys, self.depth)
        # The keys alone grow with a value style, and the logits follow them.
        return {
            "q": TensorSpec(own, self.dtype_of("q"), "NAQD", degree=0),
            "k": TensorSpec(shared, self.dtype_of("k"), "NAKD", along=2),
            "v": TensorSpec(shared, self.dtype_of("v"), "NAKD", degree=0),
            "mask": self._mask() if self.mask else None,
        }

    def outputs(self) -> dict[str, TensorSpec | None]:
        return {
            "dst": TensorSpec(
                (self.batch, self.heads, self.queries, self.depth), self.dtype_of("dst"), "NAQD"
            )
        }

    def peak(self, numerics: Numerics) -> float:
        return LOGIT_ERROR / (numerics.unit * (self.depth + OTHER_ROUNDINGS) * math.sqrt(self.depth))

    def elements(self) -> int:
        rows = self.heads * self.queries + self.heads // self.share_kv * self.keys
        return self.batch * (2 * rows * self.depth + self.heads * self.queries * self.keys * bool(self.mask))

    def work(self) -> int:
        scores = self.batch * self.heads * self.queries * self.keys
        return scores * (self.depth + 2 * WORK_PER_ELEMENT) + WORK_PER_ELEMENT * self.elements()

    def classes(self) -> dict[str, bool]:
        return {
            "several heads": self.heads > 1,
            "shared keys and values": self.share_kv > 1,
            "one query": self.queries == 1,
            "fewer queries than keys": self.queries < self.keys,
            "keys past 64": self.keys > 64,
            "keys past 1,024": self.keys > 1024,
            "depth of 64 or more": self.depth >= 64,
            "causal": self.causal,
            "masked": bool(self.mask),
            "fully masked rows": bool(self.masked_rows),
        }

    def describe(self) -> str:
        sizes = (f"{name} {getattr(self, name)}" for name in ("batch", "heads", "queries", "keys", "depth"))
        return ", ".join([*sizes, *self._words("share_kv", "causal", "mask", "share_mask", "masked_rows")])


def _attend(case: AttentionCase, q: Array, k: Bounded, v: Bounded, masks: Sequence[Array]) -> Expected:
    logits = q @ k.swapaxes(-1, -2) / Bounded(case.depth, k.numerics).sqrt()
    for mask in masks:
        logits += mask
    empty = np.asarray(np.isneginf(logits.value).all(-1, keepdims=True))
    return with_masked_rows(case, (logits.softmax(-1) @ v).expected(), empty)


def _values(v: Array, numerics: Numerics) -> Bounded:
    """An online kernel may normalise its result after every key, by two products and a reciprocal."""
    if numerics.softmax != "online" or (later_keys := v.shape[-2] - 1) == 0:
        return Bounded(v, numerics)
    roundings = later_keys * (float((1 / Bounded(1.0, numerics)).bound) / numerics.unit + 2)
    return Bounded(v, numerics, bound=numerics.growth(roundings) * np.abs(v, dtype=np.float64))


def _pieces(count: int, size_of_each: int) -> Iterator[slice]:
    step = max(AT_ONCE // size_of_each, 1)
    return (slice(start, start + step) for start in range(0, count, step))


def attention(
    case: AttentionCase, numerics: Numerics, q: Array, k: Array, v: Array, mask: Array | None
) -> Expected:
    """dst = softmax(q @ k.T / sqrt(depth) + mask) @ v, where head h uses the keys and values h // share_kv."""
    shape, grouped = q.shape, (-1, case.share_kv, case.queries)
    # The heads that share keys and values get an axis of their own, over which those are broadcast.
    q, (k, v) = q.reshape(*grouped, case.depth), (x.reshape(-1, 1, case.keys, case.depth) for x in (k, v))
    if mask is not None:
        mask = np.broadcast_to(mask, (*shape[:3], case.keys)).reshape(*grouped, case.keys)
    value, bound = np.empty(q.shape), np.empty(q.shape)
    for groups in _pieces(len(q), case.keys * max(case.share_kv * case.queries, case.depth)):
        keys, values = Bounded(k[groups], numerics), _values(v[groups], numerics)
        for rows in _pieces(case.queries, case.keys * case.share_kv):
            some = np.s_[groups, :, rows]
            masks = [] if mask is None else [mask[some]]
            if case.causal:
                masks.append(np.where(np.arange(case.keys) < case._seen()[rows], np.float16(0), -np.inf))
            part = _attend(case, q[some], keys, values, masks)
            value[some], bound[some] = part.value, part.bound
    return Expected(value.reshape(shape), bound.reshape(shape))
