"""When a pass says little."""

from collections import Counter
from collections.abc import Mapping

from ..search.batch import FAILS_AS_KNOWN

# For each target, unless fewer were asked for.
FEW_CASES = 200
MOST_REASONS = 3


def thinness(judged: int, missed: Mapping[str, int], few: int) -> str | None:
    """The counts and the reasons, if few cases passed or most proved nothing."""
    passed, others = judged - missed.get(FAILS_AS_KNOWN, 0), sum(missed.values())
    if passed >= max(few, others):
        return None
    counts = f"only {passed:,} case{'s' * (passed != 1)} passed"
    if not others:
        return f"{counts}; give it more time"
    reasons = "; ".join(
        f"{reason} ({count:,})" for reason, count in Counter(missed).most_common(MOST_REASONS)
    )
    return (
        f"{counts}, and {others:,} {'was' if others == 1 else 'were'} declined or proved nothing: {reasons}"
    )
