"""Sets of values as short text."""

from collections.abc import Iterable
from typing import Any


def format_ranges(values: Iterable[Any], most: int = 12) -> str:
    """[1, 2, 3, 5] gives "1-3, 5". Values that are not integers are listed."""
    values = list(values)
    if not all(type(value) is int for value in values):
        return ", ".join(map(repr, values))
    runs: list[list[int]] = []
    for value in sorted(values):
        if runs and runs[-1][1] == value - 1:
            runs[-1][1] = value
        else:
            runs.append([value, value])
    words = [str(low) if low == high else f"{low}-{high}" for low, high in runs]
    return ", ".join(words if len(words) <= most else [*words[: most - 1], "...", words[-1]])
