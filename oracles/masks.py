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
    # What is drawn first does not depend on the shape, so the first row keeps its pattern as a case shrinks.
    density, width = rng.choice([0.0, 0.1, 0.5, 0.9, 1.0]), rng.random_sample() * shape[-1] / 4
    one_place, one_pattern, beyond, plain, soft = rng.random_sample(5) < (1 / 2, 1 / 2, 1 / 2, 1 / 3, 1 / 8)
    place, pattern, emptied = np.moveaxis(rng.random_sample((*shape[:-1], 1, 3)), -1, 0)
    # Padding hides the same elements of every row.
    place, pattern = place.flat[0] if one_place else place, pattern.flat[0] if one_pattern else pattern
    places, kept = np.arange(shape[-1]), np.minimum(np.floor(1.2 * place * seen), np.subtract(seen, 1))
    scattered, before = rng.random_sample(shape) < density, places < kept
    patterns = [scattered, scattered, before, before, places > kept, abs(places - kept) > width]
    hidden = np.choose((pattern * len(patterns)).astype(int), patterns) & (places != kept)
    if case.masked_rows:
        hidden |= (emptied < 0.3) & (places < (shape[-1] if beyond else seen))
    finite = np.zeros(shape) if plain else rng.randint(-32, 33, shape) / 8
    return np.where(hidden, LARGE_NEGATIVE if soft or case.mask == "finite" else -np.inf, finite)


def with_masked_rows(case: Any, result: Expected, empty: Array, zero: float = 0.0) -> Expected:
    """Give the elements of `empty` rows what the case promises for them."""
    if case.masked_rows in (None, "any"):
        return result
    promised = zero if case.masked_rows == "zeros" else np.nan
    return Expected(np.where(empty, promised, result.value), np.where(empty, 0.0, result.bound))
