"""Shrinks a confirmed failure on the build that the search runs. The verdict is on the user's own."""

import dataclasses
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ..model.finding import Reproducer
from ..model.regions import Known, uncovered
from ..model.trial import FATAL_KINDS, VALUE_KINDS, Outcome, Trial
from ..search.batch import SMALL_WORK
from ..workers.executor import Executor
from .confirmation import STEADY_RUNS, SURENESS, Confirmed
from .predicate import Predicate
from .sequences import SHORT_HISTORY, SequenceShrinker
from .shrinker import Shrinker

# The user's own build runs on every core, where a race that always showed on one may seldom show.
OWN_BUILD_TRIES, OWN_BUILD_SECONDS = 100, 3.0


@dataclass
class Reduced:
    """A shrunk failure, and what it gave on the user's own build."""

    reproducer: Reproducer
    shrunk: bool
    predicate: Predicate
    rate: float
    outcome: Outcome
    # Where shrinking ended, if the user's own build does not fail there.
    smallest: Trial | None = None

    @property
    def shown(self) -> frozenset[str]:
        return _shown(self.predicate, self.outcome)


def reduce(confirmed: Confirmed, known: Sequence[Known], budget: float) -> Reduced:
    predicate = confirmed.predicate
    original, predicate.deadline = confirmed.reproducer, time.monotonic() + budget
    with predicate.roughly(confirmed.trial):
        shrunk = _shrink(confirmed, known)
    reduced = _examine(*shrunk, predicate, confirmed.rate)
    if not reduced.shown and reduced.reproducer != original:
        slipped, predicate.before = reduced.reproducer, () if predicate.twice else original.before
        reduced = _examine(original, False, predicate, confirmed.rate)
        reduced.smallest = slipped.trial
        for again in _stricter(confirmed, slipped) if reduced.shown else ():
            again.predicate.deadline = max(predicate.deadline, time.monotonic() + budget / 3)
            smaller = _examine(*_shrink(again, known), again.predicate, confirmed.rate)
            if smaller.shown:
                reduced = smaller
                break
    if reduced.shrunk and reduced.shown and (stray := _stray_access(reduced, known)):
        with stray.predicate.roughly(stray.trial):
            shrunk = _shrink(stray, known)
        smaller = _examine(*shrunk, stray.predicate, 1.0)
        reduced = smaller if smaller.shown else reduced
    return reduced


def recurs(reproducer: Reproducer, predicate: Predicate) -> bool:
    """Whether it shows in a fresh worker of the kind that the predicate uses."""
    trial, before = reproducer.trial, () if predicate.twice else reproducer.before
    predicate.executor.worker(trial.mode).stop()
    own = dataclasses.replace(predicate, before=before, unlike=None)
    return any(own.shows(trial) for _ in range(reproducer.repeats))


def _stricter(confirmed: Confirmed, slipped: Reproducer) -> Iterator[Confirmed]:
    """Shrinking slipped into a failure that stale state or our own changes cause. These shrink without them."""
    predicate, original = confirmed.predicate, confirmed.reproducer
    executor, bare = predicate.executor, original.unaltered

    def having(**changes: Any) -> Confirmed:
        before = () if predicate.twice else bare.before
        return Confirmed(bare.trial, dataclasses.replace(predicate, before=before, **changes), confirmed.rate)

    if original.steady and not predicate.fresh and not recurs(slipped, predicate):
        yield having(fresh=True)
    if predicate.was_rough:
        yield Confirmed(original.trial, dataclasses.replace(predicate), confirmed.rate)
    if (original.probed or original.trial.lifting) and not recurs(slipped.unaltered, predicate):
        yield having()
    if original.steady and executor.is_tuned(original.trial.mode):
        yield having(executor=executor.faithful)


def _shown(predicate: Predicate, outcome: Outcome) -> frozenset[str]:
    """A value that equals one poison looks unwritten, until the other poison shows that it is only wrong."""
    return predicate.kinds & {*outcome.kinds, *(VALUE_KINDS if "wrong-value" in outcome.kinds else ())}


def _stray_access(reduced: Reduced, known: Sequence[Known]) -> Confirmed | None:
    """A wrong value may prove to come from a stray access, which names the finding and may fit a smaller case."""
    trial, predicate, executor, kinds = (
        reduced.reproducer.trial,
        reduced.predicate,
        reduced.predicate.executor,
        ["out-of-bounds"],
    )
    hidden = reduced.outcome.kinds[:1] == kinds and predicate.kinds <= VALUE_KINDS
    hidden &= not predicate.fresh and predicate.attempts == 1
    if not (hidden and uncovered(kinds, trial, executor.target.operator.case_type(**trial.case), known)):
        return None
    other = dataclasses.replace(predicate, kinds=frozenset(kinds))
    return next(
        (Confirmed(placed, other) for placed in executor.placements(trial) if other.shows(placed)), None
    )


def _shrink(confirmed: Confirmed, known: Sequence[Known]) -> tuple[Reproducer, bool]:
    target, predicate = confirmed.predicate.executor.target, confirmed.predicate
    space = target.space
    if len(predicate.before) > SHORT_HISTORY:
        return Reproducer(confirmed.trial, tuple(predicate.before)), False

    def covered(trial: Trial) -> bool:
        return not uncovered(list(predicate.kinds), trial, target.operator.case_type(**trial.case), known)

    if predicate.before:
        # Any of several kinds will do, so a known fault has to be told by what it shows.
        sequence = SequenceShrinker(confirmed.trial, dataclasses.replace(predicate, others=known), covered)
        shrunk = sequence.shrink()
        *before, best = (each.but(choices=space.choices(each.case)) for each in sequence.trials)
        predicate.before = before
    else:
        rare = predicate.needs_rare_values
        shrinker = Shrinker(
            space, target.styles, confirmed.trial, predicate.ask, covered, rare, restarts=predicate.fresh
        )
        shrunk = shrinker.shrink()
        best = shrinker.best.but(choices=space.choices(shrinker.best.case))
    return Reproducer(best, predicate.earlier(best), confirmed.repeats), shrunk


def _examine(reproducer: Reproducer, shrunk: bool, predicate: Predicate, rate: float) -> Reduced:
    """Run it as its regression file will."""
    executor, trial, timeout = predicate.executor.faithful, reproducer.trial, predicate.executor.timeout
    if "hang" in predicate.kinds:
        small = executor.target.operator.case_type(**trial.case).work() <= SMALL_WORK
        timeout = timeout * 1.2 + 1 if small else max(4 * timeout, 30)
    outcome = executor.examine(trial, reproducer.before, reproducer.repeats, timeout)
    reduced = Reduced(reproducer, shrunk, predicate, rate, outcome)
    threaded = executor.info.kind == "cpu" and trial.mode != "oclgrind"
    if threaded and reproducer.steady and not predicate.fresh and not predicate.kinds & FATAL_KINDS:
        _allow_for_threads(reduced, executor)
    return reduced


def _allow_for_threads(reduced: Reduced, executor: Executor) -> None:
    """Give the failure the repeats that it needs if it comes and goes on the user's own build."""
    trial, deadline = reduced.reproducer.trial, time.monotonic() + OWN_BUILD_SECONDS
    predicate, results = Predicate(executor, reduced.predicate.kinds, executor.timeout), [bool(reduced.shown)]
    while len(results) < (STEADY_RUNS if all(results) else OWN_BUILD_TRIES) and time.monotonic() < deadline:
        results.append(predicate.shows(trial))
    if any(results[1:]) and not all(results):
        reduced.rate = sum(results) / len(results)
        reduced.reproducer = Reproducer(trial, (), math.ceil(SURENESS / reduced.rate))
        if not results[0]:
            reduced.outcome = executor.examine(trial, (), reduced.reproducer.repeats)
