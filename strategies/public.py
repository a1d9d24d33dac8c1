"""Strategies for use in any Hypothesis test."""

from typing import Any

from hypothesis import strategies as st

from ..oracles import Conv2dCase, Pool2dCase
from . import lengths
from .limits import UsageError
from .operators import BUILT_IN
from .sampling import Sampler
from .space import Space


def _cases(operator: str, limits: dict[str, Any]) -> st.SearchStrategy[Any]:
    return Sampler(Space(BUILT_IN[operator], limits, None)).strategy()


def conv2d_cases(**limits: Any) -> st.SearchStrategy[Conv2dCase]:
    """Valid convolution cases. Each keyword limits a field, as on a target."""
    return _cases("conv2d", limits)


def pool2d_cases(**limits: Any) -> st.SearchStrategy[Pool2dCase]:
    """Valid pooling cases. Each keyword limits a field, as on a target."""
    return _cases("pool2d", limits)


def sizes(*, minimum: int = 1, maximum: int = lengths.LONGEST) -> st.SearchStrategy[int]:
    """Axis lengths: mostly small, and sometimes a mid size, a block size give or take one, or past 16 bits."""
    if minimum > maximum:
        raise UsageError(f"sizes(minimum={minimum}, maximum={maximum}) is empty: it allows no value.")
    small = st.integers(minimum, min(minimum + 15, maximum))
    long = st.randoms(use_true_random=False).map(
        lambda rng: min(max(lengths.stretched(rng), minimum), maximum)
    )
    return st.integers(0, 5).flatmap(lambda kind: long if kind == 5 else small)
