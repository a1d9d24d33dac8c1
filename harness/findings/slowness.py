"""Tells a slow kernel from one that hangs, without waiting for either.

A case's work does not show that a tile is mostly idle, or that each element's work-item reads its whole row.
"""

import math
from typing import Literal

from ..model.trial import Conditions, Trial
from ..search.batch import SMALL_WORK
from ..workers.executor import SHORT_LIBRARY_LIMIT, Executor

# A run of this many seconds is long enough to compare with another.
MEASURABLE = 0.02
# Doubling a length takes at least so much longer, in a kernel that is linear in it and in one that is quadratic.
LINEAR, STEEP = 1.5, 3
MOST_HALVINGS = 7


def foretold(executor: Executor, trial: Trial, waited: float) -> Literal["slow", "steep"] | None:
    """How a large case is slow, if its shorter forms end in times that account for the seconds `waited`."""
    space = executor.target.space
    axes = [name for name in space.roles.axes if name in space.free]
    if not axes or space.case_type(**trial.case).work() <= SMALL_WORK:
        return None
    axis, before = max(axes, key=trial.case.__getitem__), math.inf
    conditions = Conditions(min(executor.timeout, SHORT_LIBRARY_LIMIT))
    for halvings in range(MOST_HALVINGS, 0, -1):
        if not (shorter := space.near(trial.case, {axis: trial.case[axis] >> halvings})):
            continue
        seconds = math.inf
        # A driver may compile inside the first launch.
        for _ in range(2):
            if (outcome := executor.run(trial.but(case=shorter), conditions)).symptoms:
                return None
            seconds = min(seconds, outcome.seconds)
        if seconds > max(MEASURABLE, LINEAR * before):
            steep = seconds > STEEP * before
            if seconds * (trial.case[axis] / shorter[axis]) ** (1 + steep) > waited / 2:
                return "steep" if steep else "slow"
        if seconds > conditions.timeout / 8 and before < math.inf:
            return None
        before = seconds
    return None
