"""Additive masks: their values, and what becomes of a row that one hides completely."""

from typing import Any

import numpy as np
from numpy.random import RandomState

from .bounds import Expected
from .dtypes import Array
from .fields import feature

# What older models add in place of -inf.
LARGE_NEGATIVE = -10000.0


def mask_feature() -> Any:
    """A "finite" mask has no -inf, for a kernel that is built to assume none."""
    return feature(False, True, "finite")


def masked_rows_feature() -> Any:
    """What a fully masked row gives. With None, no mask has one."""
    return feature(None, "zeros", "nan", "any", when=lambda case: case.mask is True)


def mask_values(case: Any, rng: RandomState, shape: tuple[int, ...], seen: Array | int) -> Array:
    """Rows lie along the last axis. Each keeps an element among the first `seen`, unless the case allows it none.

    Runs of hidden elements at either end cover whole blocks of a kernel that works through a row in blocks.
    """
    rows, places = (*shape[:-1], 1), np.arange(shape[-1])

    def by_row() -> Array:
        """Numbers in [0, 1). Padding hides the same elements of every row, so often they are all one number."""
        return rng.random_sample(rows) if rng.randint(2) else np.full(rows, rng.random_sample())

    kept = np.minimum((by_row() * 1.2 * seen).astype(int), np.subtract(seen, 1))
    scattered = rng.random_sample(shape) < rng.choice([0.0, 0.1, 0.5, 0.9, 1.0])
    before, after = places < kept, places > kept
    window = abs(places - kept) > rng.random_sample() * shape[-1] / 4
    hidden = np.choose((by_row() * 6).astype(int), [scattered, scattered, before, before, after, window])
    hidden &= places != kept
    if case.masked_rows:
        hidden |= (rng.random_sample(rows) < 0.3) & (places < (seen if rng.randint(2) else shape[-1]))
    finite = rng.randint(-32, 33, shape) / 8 * (rng.randint(3) > 0)
    return np.where(
        hidden, LARGE_NEGATIVE if case.mask == "finite" or not rng.randint(8) else -np.inf, finite
    )


def with_masked_rows(case: Any, result: Expected, empty: Array, zero: float = 0.0) -> Expected:
    """Give the elements of `empty` rows what the case promises for them."""
    if case.masked_rows in (None, "any"):
        return result
    promised = zero if case.masked_rows == "zeros" else np.nan
    return Expected(np.where(empty, promised, result.value), np.where(empty, 0.0, result.bound))
