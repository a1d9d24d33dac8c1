"""Reduces a failing trial until lowering any one field makes the failure vanish.

A build costs as much as a thousand launches, so every pass first tries the candidates that need none.
"""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from random import Random
from typing import Any, Protocol, TypeGuard

import hypothesis
from hypothesis import strategies as st

from ..model.trial import Trial
from ..strategies.drawing import quiet_settings
from ..strategies.plan import Fields
from ..strategies.where import exchanged
from ..targets.target import Target
from .predicate import Answer, OutOfTime

# Every lower value is tried for a field with this many below it. Larger ones get a ladder and bisection.
EXHAUSTIVE = 24
MOST_SCANNED = 150
# At the end, this many of the lowest values of each large field are tried once, for so many seconds.
SWEPT_VALUES, SWEEP_SECONDS = 320, 1.5
MOST_ADDED_WORK = 1 << 20
HYPOTHESIS_EXAMPLES = 25
# Builds for the moves that change several fields at once, which seldom succeed.
POLISH_BUILDS = 4


class Asking(Protocol):
    def __call__(self, trial: Trial, *, build: bool, once: bool = False) -> Answer: ...


class Shrinker:
    """`covered` marks trials that belong to a known finding, into which this one must not slip.

    `rare` marks those that fail only for rare values.
    """

    def __init__(
        self,
        target: Target,
        trial: Trial,
        ask: Asking,
        covered: Callable[[Trial], bool],
        rare: Callable[[Trial], bool],
    ):
        self._rare = rare
        self._target, self._space, self._ask, self._covered = target, target.space, ask, covered
        self.best = trial
        self._builds: float = 0

    def shrink(self) -> bool:
        """False if time ran out first."""
        try:
            self._simplify_recipe()
            start = None
            while start != self.best.case:
                start = self.best.case
                for self._builds in (0, float("inf")):
                    self._reset([name for name in self._space.free if self._raised(name)])
                    for name in self._order():
                        self._lower(name)
                self._simplify_recipe()
                if start == self.best.case:
                    self._polish()
        except OutOfTime:
            return False
        return True

    def _work(self, fields: Fields) -> int:
        return self._target.operator.case_type(**fields).work()

    def _order(self) -> list[str]:
        """A large case loses its length first. Numbers such as zero points go last: near zero they hide much."""
        plan, domains = self._space.plan, self._space.domains
        lengths = list(dict.fromkeys(plan.partners.values())) * (self._work(self.best.case) > MOST_ADDED_WORK)
        order = sorted(self._space.free, key=lambda name: domains[name].ordered and name not in plan.sizes)
        return [name for name in lengths if name in order] + order

    def _raised(self, name: str) -> bool:
        return bool(self.best.case[name] != self._space.domains[name].floor)

    def _take(self, trial: Trial) -> bool:
        answer = self._ask(trial, build=False)
        if answer == "needs a build" and self._builds > 0:
            self._builds -= 1
            answer = self._ask(trial, build=True)
        if isinstance(answer, Trial):
            self.best = answer
        return isinstance(answer, Trial)

    def _simpler(self, fields: Fields | None) -> TypeGuard[Fields]:
        if fields is None or self._space.complexity(fields) >= self._space.complexity(self.best.case):
            return False
        # A smaller stride makes a larger output.
        return self._work(fields) <= 2 * self._work(self.best.case) + MOST_ADDED_WORK

    def _try(self, fields: Fields | None, *, anywhere: bool = False) -> bool:
        if not self._simpler(fields):
            return False
        trial = self.best.but(case=fields)
        return (anywhere or not self._covered(trial)) and self._take(trial)

    def _change(self, changes: Mapping[str, Any]) -> bool:
        return self._try(self._space.changed(self.best.case, changes))

    def _simplify_recipe(self) -> None:
        if self.best.spacing and not self._covered(self.best.but(spacing=0)):
            self._take(self.best.but(spacing=0))
        if self.best.negative:
            self._take(self.best.but(negative=False))
        for style in itertools.takewhile(lambda style: style != self.best.values, self._target.styles):
            trial = self.best.but(values=style)
            if not self._covered(trial) and self._take(trial):
                break

    def _reset(self, names: list[str]) -> None:
        """Most fields do not matter, so they are put to their floors in halves."""
        floors = {name: self._space.domains[name].floor for name in names if self._raised(name)}
        if floors and not self._try(self._space.near(self.best.case | floors)) and len(floors) > 1:
            names = list(floors)
            self._reset(names[: len(names) // 2])
            self._reset(names[len(names) // 2 :])

    def _lower(self, name: str) -> None:
        domain, value = self._space.domains[name], self.best.case[name]
        if not self._raised(name):
            return
        if domain.values is None:
            self._change({name: domain.floor})
            return
        values, at = domain.values, domain.values.index(value)
        if at <= EXHAUSTIVE:
            any(self._change({name: lower}) for lower in values[:at])
            return
        # Thresholds lie at powers of two more often than anywhere else.
        powers = (2**power + extra for power in range(3, 26) for extra in (0, 1))
        rungs = [*range(7), *(values.index(v) for v in powers if domain.ordered and v in values)]
        low = -1
        for rung in sorted({rung for rung in rungs if rung < at}):
            if self._change({name: values[rung]}):
                at = rung
                break
            low = rung
        while at - low > 1:
            middle = (low + at) // 2
            low, at = (low, middle) if self._change({name: values[middle]}) else (middle, at)
        steps = (32, 16, 8, 4, 3, 2, 1)
        any(self._change({name: values[at - step]}) for step in steps if step <= at)

    def _polish(self) -> None:
        """Leave a local minimum, so that one fault tends to end at one case."""
        self._builds = POLISH_BUILDS
        space, case = self._space, self.best.case
        # These are the same case in another form, so they may lead into a known finding.
        forms = itertools.chain(traded(self._target, case), space.images(case), exchanged(space, case))
        if self._first(forms, anywhere=True):
            return
        if self._first(itertools.chain(self._together(), self._along_axes())):
            return
        self._builds = 0
        if not self._sweep() and not (self._rare(self.best) and self._with_other_values()):
            self._with_hypothesis()

    def _sweep(self) -> bool:
        """Bisection misses a failure at scattered sizes."""
        deadline = time.monotonic() + SWEEP_SECONDS
        for name in filter(self._raised, self._space.plan.sizes):
            values = (self._space.domains[name].values or ())[EXHAUSTIVE // 4 : SWEPT_VALUES]
            for value in values if self.best.case[name] > EXHAUSTIVE and name in self._space.free else ():
                if value >= self.best.case[name] or time.monotonic() > deadline:
                    break
                if self._simpler(fields := self._space.changed(self.best.case, {name: value})):
                    trial = self.best.but(case=fields)
                    if not self._covered(trial) and self._ask(trial, build=False, once=True) == trial:
                        self.best = trial
                        return True
        return False

    def _with_other_values(self) -> bool:
        """A failure that needs rare values may fit a smaller case in another style."""
        case, domains = self.best.case, self._space.domains
        floors = {name: domains[name].floor for name in self._space.free if self._raised(name)}
        for changes in (floors, *({name: floor} for name, floor in floors.items())):
            if self._simpler(fields := self._space.near(case | changes)):
                trials = (self.best.but(case=fields, values=style) for style in self._target.styles)
                if any(not self._covered(trial) and self._take(trial) for trial in trials):
                    return True
        return False

    def _first(self, candidates: Iterable[Fields | None], *, anywhere: bool = False) -> bool:
        simplest_first = sorted(filter(None, candidates), key=self._space.complexity)
        return any(self._try(fields, anywhere=anywhere) for fields in simplest_first)

    def _together(self) -> Iterator[Fields | None]:
        """Some faults need two fields to be equal."""
        case, sizes = self.best.case, [name for name in self._space.plan.sizes if self._raised(name)]
        for pair in itertools.combinations(sizes, 2):
            if case[pair[0]] == case[pair[1]]:
                for value in {*range(1, min(case[pair[0]], 6)), case[pair[0]] // 2, case[pair[0]] - 1}:
                    yield self._space.changed(case, dict.fromkeys(pair, value))

    def _along_axes(self) -> Iterator[Fields | None]:
        """A smaller window, stride or pad often fails only with a length to suit it."""
        case, partners = self.best.case, self._space.plan.partners
        for length in dict.fromkeys(partners.values()):
            names = [n for n in self._space.free if partners.get(n) == length and self._raised(n)]
            options = [{*(self._space.domains[n].values or ())[:3], case[n]} for n in names]
            options = [{v for v in option if v <= case[n]} for n, option in zip(names, options, strict=True)]
            lengths = sorted({*range(1, 9), *range(max(case[length] - 3, 1), case[length] + 3)})
            grid = itertools.product(*map(sorted, options), lengths) if names else iter(())
            for values in itertools.islice(grid, MOST_SCANNED):
                yield self._space.changed(case, dict(zip([*names, length], values, strict=True)))

    def _with_hypothesis(self) -> None:
        """Hypothesis searches the box below the case, and shrinks whatever fails there."""
        case, domains = self.best.case, self._space.domains
        lower = {
            n: domains[n].values or () for n in self._space.free if self._raised(n) and domains[n].values
        }
        if len(lower) < 2:
            return
        box = st.fixed_dictionaries({n: st.integers(0, values.index(case[n])) for n, values in lower.items()})
        start, failing = self.best, []

        def fails(places: dict[str, int]) -> bool:
            fields = self._space.near(case | {name: lower[name][at] for name, at in places.items()})
            if not self._simpler(fields) or self._covered(start.but(case=fields)):
                return False
            try:
                answer = self._ask(start.but(case=fields), build=False)
            except OutOfTime:
                return False
            failing.extend([fields] * isinstance(answer, Trial))
            return isinstance(answer, Trial)

        settings = quiet_settings(HYPOTHESIS_EXAMPLES, hypothesis.Phase.generate, hypothesis.Phase.shrink)
        with suppress(hypothesis.errors.NoSuchExample, hypothesis.errors.Flaky):
            hypothesis.find(box, fails, settings=settings, random=Random(0))
        self._first(failing)


def traded(target: Target, case: Fields) -> Iterator[Fields]:
    """The same work in a simpler form: one of several groups, or padding turned into input."""
    space = target.space
    for name, multiples in space.plan.divides.items():
        if case[name] > 1 and (
            one := space.changed(case, {n: case[n] // case[name] for n in (name, *multiples)})
        ):
            yield one
    pads = [name for name in space.plan.pads if case[name] and name in space.free]
    for chosen in [pads, *([name] for name in pads if len(pads) > 1)] if pads else ():
        changes = dict.fromkeys(chosen, 0)
        for name in chosen:
            length = space.plan.partners[name]
            changes[length] = changes.get(length, case[length]) + case[name]
        if result := space.changed(case, changes):
            yield result
