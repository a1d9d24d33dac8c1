"""Asks whether other cases show the failure in hand."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Literal

from ..model.regions import Known
from ..model.signature import Signature
from ..model.trial import FATAL_KINDS, FULL_ALIGNMENT, VALUE_KINDS, Conditions, Outcome, Roughness, Trial
from ..search.novelty import SECOND_LOOK, differs, news, portray
from ..strategies import UsageError
from ..strategies.space import Space
from ..workers.executor import WARM_UP, Executor

# Cases up to this much work are so cheap that several sets of values are tried on each.
CHEAP_WORK = 1 << 17
# Above this much work a run takes tens of milliseconds or more, so each must count.
COSTLY_WORK = 1 << 23
# In a case of a few elements, a wrong value is easily right by chance.
OTHER_SEEDS = (0, 1, 2, 3, 4, 5)
ORDINARY_STYLES = ("integers", "uniform")
# State that is left from another case shows as any of these, depending on which case was the larger.
STALE_KINDS = VALUE_KINDS | {"out-of-bounds"}

Answer = Trial | Literal["passes", "needs a build", "cannot run"]


class OutOfTime(Exception):
    pass


def along_with(space: Space, trials: Iterable[Trial], old: Trial, new: Trial) -> Iterator[Trial]:
    """The trials, with the change from `old` to `new` made in each field that they share with `old`."""
    changed = {name: value for name, value in new.case.items() if value != old.case[name]}
    for trial in trials:
        changes = {name: value for name, value in changed.items() if trial.case[name] == old.case[name]}
        fields = space.near(trial.case, changes) if changes else None
        yield trial.but(case=fields) if fields else trial


@dataclass
class Predicate:
    """`fresh` replaces the worker for every run, which then starts with `before`. Those launches follow a trial in
    the fields that they share with the `anchor`, if there is one.

    `twice` runs each trial with other values first. A failure that shows only what `unlike` does counts as a pass.
    One that the `others` explain gives no answer.
    """

    executor: Executor
    kinds: frozenset[str]
    timeout: float
    deadline: float = float("inf")
    before: Sequence[Trial] = ()
    fresh: bool = False
    twice: bool = False
    attempts: int = 1
    unlike: Signature | None = None
    others: Sequence[Known] = ()
    anchor: Trial | None = None
    _answers: dict[str, Answer] = field(default_factory=dict, init=False)
    # A failing trial, while builds may be rough, and whether it has been seen to fail on a rough one.
    _failing: Trial | None = field(default=None, init=False)
    was_rough: bool = field(default=False, init=False)

    @contextmanager
    def roughly(self, failing: Trial) -> Iterator[None]:
        """Inside, new builds for small cases are not optimised, which halves their cost, if that keeps this failure."""
        steady = not (self.fresh or self.before or self.attempts > 1 or "hang" in self.kinds)
        pays = (
            self.executor.info.kind == "cpu" and failing.mode == "plain" and self.executor.is_tuned("plain")
        )
        self._failing = failing if steady and pays else None
        try:
            yield
        finally:
            self._failing = None

    def conditions(self, trial: Trial, *, build: bool) -> Conditions:
        conditions = Conditions(self.timeout, "any" if build else "cached", warm_up=WARM_UP)
        if build and self._failing and not self.was_rough and self._work(trial) <= COSTLY_WORK:
            shown = self.executor.observe(self._failing, replace(conditions, rough="always")).kinds
            self.was_rough = not self.kinds.isdisjoint(shown)
            self._failing = self._failing if self.was_rough else None
        return replace(conditions, rough=self.roughness(trial))

    def glance(self, trial: Trial) -> Outcome:
        """Run the trial by itself, on the kind of build that its case has had."""
        return self.executor.run(trial, Conditions(self.executor.timeout, rough=self.roughness(trial)))

    def roughness(self, trial: Trial) -> Roughness:
        return "if new" if self._failing and self.was_rough and self._work(trial) <= COSTLY_WORK else "no"

    def run(self, trial: Trial, *, build: bool = True, detail: bool = False) -> Outcome:
        conditions = self.conditions(trial, build=build)
        if self.fresh:
            self.executor.worker(trial.mode).stop()
        for earlier in self.earlier(trial):
            outcome = self.executor.run(earlier, conditions)
            if outcome.status == "deferred":
                return outcome
        return self.executor.observe(trial, replace(conditions, detail=detail))

    def earlier(self, trial: Trial) -> tuple[Trial, ...]:
        """The launches that come before the trial."""
        if self.twice:
            return (trial.but(seed=trial.seed + 1),)
        space = self.executor.target.space
        return tuple(along_with(space, self.before, self.anchor, trial) if self.anchor else self.before)

    def shows(self, trial: Trial) -> bool:
        outcome = self.run(trial)
        return not self.kinds.isdisjoint(outcome.kinds) and self._differs(trial, outcome)

    def portrait(self, trial: Trial, outcome: Outcome) -> Signature:
        return portray(self.executor.target, trial, outcome, self.glance, SECOND_LOOK)

    def belongs_to_others(self, trial: Trial, outcome: Outcome) -> bool:
        case = self.executor.target.operator.case_type(**trial.case)
        return bool(self.others) and not news(
            self.executor.target, trial, case, outcome, self.others, self.glance
        )

    def _differs(self, trial: Trial, outcome: Outcome) -> bool:
        return self.unlike is None or differs(self.unlike, self.executor.target, trial, outcome, self.glance)

    def needs_rare_values(self, trial: Trial) -> bool:
        """Whether ordinary values seldom show the failure on this case."""
        styles = [style for style in ORDINARY_STYLES if style in self.executor.target.styles]
        if (
            self.kinds & FATAL_KINDS
            or self.fresh
            or self.attempts > 1
            or self.unlike
            or not styles
            or self._work(trial) > CHEAP_WORK
        ):
            return False
        results = [self.shows(trial.but(values=style, seed=seed)) for style in styles for seed in OTHER_SEEDS]
        return sum(results) <= len(results) / 4

    def _work(self, trial: Trial) -> int:
        return self.executor.target.operator.case_type(**trial.case).work()

    def ask(self, trial: Trial, *, build: bool = True, once: bool = False) -> Answer:
        """The trial, if it fails in the same way. Unless `once`, perhaps with another seed or placement."""
        key = repr((trial.case, trial.values, trial.spacing, trial.negative, trial.mode, self.before, once))
        if key not in self._answers:
            answer = self._ask([trial] * self.attempts if once else self._variants(trial), build)
            if answer == "needs a build":
                return answer
            self._answers[key] = answer
        return self._answers[key]

    def _ask(self, variants: Iterable[Trial], build: bool) -> Answer:
        for number, variant in enumerate(variants):
            if time.monotonic() > self.deadline:
                raise OutOfTime
            started = time.monotonic()
            try:
                outcome = self.run(variant, build=build)
            except UsageError:
                # The search reports the target's own exceptions when it meets them.
                return "cannot run"
            if not self.kinds.isdisjoint(outcome.kinds):
                if self.belongs_to_others(variant, outcome):
                    return "cannot run"
                if not self._differs(variant, outcome):
                    return "passes"
                # The latest is the smallest, and so the cheapest to try on a rough build.
                self._failing = self._failing and variant
                return variant
            if outcome.status == "deferred":
                return "needs a build"
            if outcome.status in ("unsupported", "failed"):
                return "cannot run"
            if self.attempts == 1 and number and time.monotonic() - started > 0.05:
                break
        return "passes"

    def _variants(self, trial: Trial) -> Iterator[Trial]:
        yield from [trial] * self.attempts
        if self.before or self._work(trial) > COSTLY_WORK:
            return
        if "out-of-bounds" in self.kinds and trial.mode != "oclgrind":
            yield trial.but(edge="start" if trial.edge == "end" else "end", align=1)
            if trial.edge == "end" and trial.align > 1:
                # Alignment leaves a gap before the guard, where a read or an added zero leaves no mark.
                yield trial.but(align=1)
        if self._work(trial) > CHEAP_WORK or self.attempts > 1:
            return
        if self.kinds & VALUE_KINDS or trial.spacing:
            aligned = trial.but(align=FULL_ALIGNMENT) if self.kinds & VALUE_KINDS else trial
            for seed in OTHER_SEEDS:
                yield aligned.but(seed=seed, spacing=trial.spacing and seed + 1)
