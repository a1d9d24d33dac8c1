"""Tells a kernel whose time grows steeply from one that hangs, without waiting for either.

Where each element's work-item reads its whole row, a long row takes minutes, though its work looks modest.
"""

import math

from ..model.trial import Conditions, Trial
from ..search.batch import SMALL_WORK
from ..workers.executor import SHORT_LIBRARY_LIMIT, Executor

# A run of this many seconds is long enough to compare with another.
MEASURABLE = 0.02
# Doubling a length takes this much longer, or more, in a kernel that is quadratic in it.
STEEP = 3
# The search suspects no hang before this many seconds.
SUSPICIOUS = 1.0
MOST_HALVINGS = 7


def grows_steeply(executor: Executor, trial: Trial) -> bool:
    """Whether shorter forms of a large case end, in times that foretell how long it has taken."""
    space = executor.target.space
    axes = [name for name in space.roles.axes if name in space.free]
    if not axes or space.case_type(**trial.case).work() <= SMALL_WORK:
        return False
    axis, before = max(axes, key=trial.case.__getitem__), math.inf
    conditions = Conditions(min(executor.timeout, SHORT_LIBRARY_LIMIT))
    for halvings in range(MOST_HALVINGS, 0, -1):
        if not (shorter := space.near(trial.case, {axis: trial.case[axis] >> halvings})):
            continue
        seconds = math.inf
        # A driver may compile inside the first launch.
        for _ in range(2):
            if (outcome := executor.run(trial.but(case=shorter), conditions)).symptoms:
                return False
            seconds = min(seconds, outcome.seconds)
        if seconds > max(MEASURABLE, STEEP * before):
            return bool(seconds * (trial.case[axis] / shorter[axis]) ** 2 > SUSPICIOUS)
        if seconds > conditions.timeout / 8:
            return False
        before = seconds
    return False
