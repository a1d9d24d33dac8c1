"""Sets of values as short text."""

from collections.abc import Iterable
from typing import Any

# Values that are not integers form no runs, so more of them are shown: every value style fits.
MOST_LISTED = 32


def format_ranges(values: Iterable[Any], most: int = 12, between: str = ", ") -> str:
    """[1, 2, 3, 5] gives "1-3, 5". Values that are not integers are listed."""
    values = list(values)
    if not all(type(value) is int for value in values):
        if len(values) > MOST_LISTED:
            return between.join([*map(repr, values[: most - 1]), "...", repr(values[-1])])
        return between.join(map(repr, values))
    values.sort()
    starts = [at for at, value in enumerate(values) if at == 0 or values[at - 1] != value - 1]

    def word(run: int) -> str:
        low, high = values[starts[run]], values[starts[run + 1] - 1 if run + 1 < len(starts) else -1]
        return str(low) if low == high else f"{low}-{high}"

    if len(starts) <= most:
        return between.join(map(word, range(len(starts))))
    return between.join([*map(word, range(most - 1)), "...", word(len(starts) - 1)])
