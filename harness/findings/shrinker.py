"""Reduces a failing trial, pass by pass, until no pass finds a simpler one.

A build costs as much as a thousand launches, so candidates that need none go first, and the passes that seldom
succeed have few builds to spend. benchmarks/passes.py measures what each pass adds to Hypothesis's shrinker.
"""

import itertools
import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol, TypeGuard

from ..model.trial import Trial
from ..oracles.fields import Fields
from ..strategies import choices
from ..strategies.space import Space
from . import forms
from .predicate import Answer, OutOfTime

# Every lower value is tried for a field with this many below it. Larger ones get a ladder and bisection.
EXHAUSTIVE = 24
# At the end, this many of the lowest values of each large field are tried once, for so many seconds.
SWEPT_VALUES, SWEEP_SECONDS = 320, 1.5
MOST_ADDED_WORK = 1 << 20
POLISH_BUILDS = 4
# Only Hypothesis can lower some fields of a user's strategy, and only new builds can try other knobs.
STEERED_BUILDS = KNOB_BUILDS = 24


class Asking(Protocol):
    def __call__(self, trial: Trial, *, build: bool, once: bool = False) -> Answer: ...


class Shrinker:
    """`covered` marks trials that belong to a known finding, into which this one must not slip.

    `rare` marks those that fail only for rare values. `styles` are the value styles, simplest first.
    """

    def __init__(
        self,
        space: Space,
        styles: Sequence[str],
        trial: Trial,
        ask: Asking,
        covered: Callable[[Trial], bool] = lambda trial: False,
        rare: Callable[[Trial], bool] = lambda trial: False,
    ):
        self._space, self._styles, self._ask, self._covered, self._rare = space, styles, ask, covered, rare
        self.best = trial
        self._builds: float = 0
        # Each pass with its builds. After one succeeds, the first has its turn again.
        self.passes: list[tuple[Callable[[], object], float]] = [
            (self.fields_alone, math.inf),
            (self.knobs, KNOB_BUILDS),
            (self.other_forms, POLISH_BUILDS),
            (self.fields_together, POLISH_BUILDS),
            (self.scattered_sizes, 0),
            (self.other_values, 0),
            (self.hypothesis, STEERED_BUILDS * space.steered),
        ]

    def shrink(self) -> bool:
        """False if time ran out first."""
        try:
            self._simplify_recipe()
            start = None
            while start != self.best.case:
                start = self.best.case
                for attempt, builds in self.passes:
                    self._builds = builds
                    attempt()
                    if start != self.best.case:
                        break
            self._on_the_other_axis()
        except OutOfTime:
            return False
        return True

    def fields_alone(self) -> None:
        """Most fields do not matter, and the rest mostly have a threshold."""
        for self._builds in (0, math.inf):
            self._reset(self._raised())
            for name in self._order():
                self._lower(name)
        self._simplify_recipe()

    def knobs(self) -> None:
        """A lower knob is worth a larger size, since the lowest knobs say most about where the fault is."""
        for knob in (name for name in self._raised() if name in self._space.knobs):
            values = self._space.knobs[knob]
            for value in values[: min(values.index(self.best.case[knob]), EXHAUSTIVE)]:
                if any(map(self._try, forms.to_suit(self._space, self.best.case, knob, value))):
                    return

    def other_forms(self) -> None:
        """These are the same case in another form, so they may lead into a known finding."""
        space, case = self._space, self.best.case
        others = [*forms.traded(space, case), *forms.turned(space, case), *forms.exchanged(space, case)]
        self._first(others, anywhere=True)

    def fields_together(self) -> None:
        """Leave a local minimum, so that one fault tends to end at one case."""
        space, case = self._space, self.best.case
        self._first(
            [*forms.together(space, case), *forms.along_axes(space, case), *forms.gathered(space, case)]
        )

    def scattered_sizes(self) -> None:
        """Bisection misses a failure at scattered sizes."""
        space, case, deadline = self._space, self.best.case, time.monotonic() + SWEEP_SECONDS
        for name in (
            name for name in self._raised() if name in space.roles.sizes and case[name] > EXHAUSTIVE
        ):
            for value in (space.domain(case, name).values or ())[EXHAUSTIVE // 4 : SWEPT_VALUES]:
                if value >= case[name] or time.monotonic() > deadline:
                    break
                if self._try(space.changed(case, {name: value}), once=True):
                    return

    def other_values(self) -> None:
        """A failure that needs rare values may fit a smaller case in another style."""
        floors = {name: self._space.domains[name].floor for name in self._raised()}
        each = [floors, *({name: floor} for name, floor in floors.items())]
        for changes in each if floors and self._rare(self.best) else ():
            if self._simpler(fields := self._space.near(self.best.case, changes)):
                trials = (self.best.but(case=fields, values=style) for style in self._styles)
                if any(not self._covered(trial) and self._take(trial) for trial in trials):
                    return

    def hypothesis(self) -> None:
        """Hypothesis shrinks the choices behind the case. That pays for floats, and for any strategy of a user's."""
        start, late = self.best.case, False
        failing = [start]

        def fails(fields: Fields) -> bool:
            nonlocal late
            try:
                if fields not in failing and not late and self._try(fields, than=start):
                    failing.append(fields)
            except OutOfTime:
                late = True
            return fields in failing

        if any(self._space.steered or self._space.domains[name].values is None for name in self._raised()):
            choices.shrink(self._space.shrinkable(start), fails)
        if late:
            raise OutOfTime

    def _on_the_other_axis(self) -> None:
        """A kernel that takes rows for columns fails either way round, and one way may need fewer elements."""
        space, least = self._space, self.best
        if sum(least.case[name] > 1 for name in space.roles.plane) < 2:
            return
        try:
            for fields in forms.turned(space, least.case):
                self._builds, self.best = POLISH_BUILDS, least
                if not self._covered(other := least.but(case=fields)) and self._take(other):
                    for name in (name for name in space.roles.plane if name in space.free):
                        self._lower(name)
                    least = min(least, self.best, key=lambda trial: space.case_type(**trial.case).elements())
        finally:
            self.best = least

    def _raised(self) -> list[str]:
        return forms.raised(self._space, self.best.case)

    def _work(self, fields: Fields) -> int:
        return self._space.case_type(**fields).work()

    def _order(self) -> list[str]:
        """A large case loses its length first. Numbers such as zero points go last: near zero they hide much."""
        roles, domains = self._space.roles, self._space.domains
        lengths = [slide.length for slide in roles.slides] * (self._work(self.best.case) > MOST_ADDED_WORK)
        order = sorted(self._space.free, key=lambda name: domains[name].ordered and name not in roles.sizes)
        return [name for name in lengths if name in order] + order

    def _answer(self, trial: Trial, *, once: bool = False) -> Answer:
        answer = self._ask(trial, build=False, once=once)
        if answer == "needs a build" and self._builds > 0:
            self._builds -= 1
            answer = self._ask(trial, build=True, once=once)
        return answer

    def _take(self, trial: Trial) -> bool:
        if isinstance(answer := self._answer(trial), Trial):
            self.best = answer
        return isinstance(answer, Trial)

    def _simpler(self, fields: Fields | None, than: Fields | None = None) -> TypeGuard[Fields]:
        than = than or self.best.case
        if fields is None or self._space.complexity(fields) >= self._space.complexity(than):
            return False
        # A smaller stride makes a larger output.
        return self._work(fields) <= 2 * self._work(than) + MOST_ADDED_WORK

    def _try(
        self, fields: Fields | None, *, than: Fields | None = None, anywhere: bool = False, once: bool = False
    ) -> bool:
        """Whether the case is simpler than the best, or than another, and fails. The best is kept up to date."""
        if not self._simpler(fields, than):
            return False
        trial = self.best.but(case=fields)
        if (not anywhere and self._covered(trial)) or not isinstance(
            answer := self._answer(trial, once=once), Trial
        ):
            return False
        if self._space.complexity(fields) < self._space.complexity(self.best.case):
            self.best = answer
        return True

    def _change(self, changes: Mapping[str, Any]) -> bool:
        return self._try(self._space.changed(self.best.case, changes))

    def _first(self, candidates: Iterable[Fields | None], *, anywhere: bool = False) -> bool:
        simplest_first = sorted(filter(None, candidates), key=self._space.complexity)
        return any(self._try(fields, anywhere=anywhere) for fields in simplest_first)

    def _simplify_recipe(self) -> None:
        if self.best.spacing and not self._covered(self.best.but(spacing=0)):
            self._take(self.best.but(spacing=0))
        if self.best.negative:
            self._take(self.best.but(negative=False))
        for style in itertools.takewhile(lambda style: style != self.best.values, self._styles):
            trial = self.best.but(values=style)
            if not self._covered(trial) and self._take(trial):
                break

    def _reset(self, names: list[str]) -> None:
        """Put the fields to their floors, in halves."""
        floors = {name: self._space.domains[name].floor for name in self._raised() if name in names}
        if floors and not self._try(self._space.near(self.best.case, floors)) and len(floors) > 1:
            names = list(floors)
            self._reset(names[: len(names) // 2])
            self._reset(names[len(names) // 2 :])

    def _lower(self, name: str) -> None:
        if name not in self._raised():
            return
        domain = self._space.domain(self.best.case, name)
        if domain.values is None:
            self._change({name: domain.floor})
            return
        # The values from the floor to the case's own, which lies below the floor if it is negative.
        first, own = domain.place(domain.floor), domain.place(self.best.case[name])
        values = domain.values[first:own] if own >= first else domain.values[first:own:-1]
        if (at := len(values)) <= EXHAUSTIVE:
            any(self._change({name: lower}) for lower in values)
            return
        low = -1
        for rung in sorted({*range(7), *_rungs(values if domain.ordered else ())}):
            if self._change({name: values[rung]}):
                at = rung
                break
            low = rung
        while at - low > 1:
            middle = (low + at) // 2
            low, at = (low, middle) if self._change({name: values[middle]}) else (middle, at)
        any(self._change({name: values[at - step]}) for step in (32, 16, 8, 4, 3, 2, 1) if step <= at)


def _rungs(values: Sequence[int]) -> Iterator[int]:
    """Thresholds lie at powers of two more often than anywhere else."""
    powers = (2**power + extra for power in range(3, 26) for extra in (0, 1))
    return (values.index(power) for power in powers if power in values)
