"""One batch of the search, run inside the worker: fresh cases, with guided steps between them."""

from collections.abc import Iterator
from typing import Any

from ..oracles import Case
from ..oracles.fields import Fields
from ..runtime.run import ORACLE_TIMEOUT
from ..runtime.runner import Runner
from ..strategies.lengths import QuickRandom, chance, one_of
from ..targets.target import Target
from .batch import Batch, BatchResult
from .builds import CASES_PER_NEW_PAIR, Build
from .guide import Guide
from .points import Point
from .trials import BUILD_COST, FIRST_BUILDS, Found, Trials

# Probes may hide a fault, so this share of fresh cases has none in its kernels.
UNPROBED_PERCENT = 12
# Once the search has begun, one program in this many is built without probes.
UNPROBED_BUILD_EVERY = 8
# The share of its chances that a build takes to get probes, where it exists without.
SECOND_FORM_PERCENT = 25
# A layer or an extreme that lacks its lifted build has this much more claim to one.
RARE_WEIGHT = 1.5


class Fuzzer:
    def __init__(self, runner: Runner, target: Target, batch: Batch):
        self._target, self._batch, self._space = target, batch, target.space
        self._feedback, self._builds = batch.feedback, batch.feedback.builds
        self._rng = QuickRandom(batch.seed)
        self._trials = Trials(runner, target, batch, self._rng)
        self._result, self._shared_out = self._trials.result, 0.0

    def perform(self) -> BatchResult:
        try:
            self._search()
            self._sample(ending=True)
        except Found:
            pass
        else:
            self._trials.finish()
        return self._trials.sum_up()

    def _search(self) -> None:
        batch, trials = self._batch, self._trials
        guide = Guide(trials, self._target, batch, self._rng) if batch.probes != "none" else None
        turns = range(batch.turn, batch.turn + batch.cases)
        for turn, drawn in zip(turns, self._draws(quick=batch.quick), strict=False):
            self._result.steps += 1
            spent, point = trials.spent, self._fresh(turn, drawn)
            # The guide would try other knobs.
            if guide and point and not self._feedback.tuning_cases:
                guide.follow(point, trials.spent - spent)
            self._build_for_pairs()
            self._sample()
            if trials.full:
                break

    def _sample(self, *, ending: bool = False) -> None:
        """Give true builds their share of what has been spent. No batch ends before the search has had one."""
        trials, sampling = self._trials, self._feedback.sampling
        if sampling.best:
            sampling.earn(trials.spent - self._shared_out)
            due = sampling.credit >= BUILD_COST and not trials.overdue
            if (due or (ending and not sampling.seen)) and (trial := sampling.take()):
                spent = trials.spent
                trials.on_true_build(trial)
                sampling.credit -= trials.spent - spent
        self._shared_out = trials.spent

    def _build_for_pairs(self) -> None:
        trials, builds, pairs = self._trials, self._builds, self._trials.stock.pairs
        cost, credit = min(builds.cost, CASES_PER_NEW_PAIR) if pairs.new else builds.cost, builds.credit
        if pairs.best and credit >= cost and not trials.full:
            trial, pairs.best = pairs.best, None
            trials.run(trial, may_build=True)
            builds.credit = credit - cost

    def _draws(self, *, quick: bool) -> Iterator[Any]:
        batch = self._batch
        return self._target.sampler.draws(batch.seed, batch.turn, lambda: self._feedback.reach, quick=quick)

    def _fresh(self, turn: int, drawn: Any) -> Point | None:
        builds, rng = self._builds, self._rng
        self._trials.journal.enter("choosing a case", ORACLE_TIMEOUT)
        if self._feedback.tuning_cases:
            self._feedback.tuning_cases -= 1
            case = self._draw(turn, drawn, self._feedback.tuning)
            return self._run(case, asks=True) if case else None
        # A layer or an extreme comes round too seldom to be passed over for want of a build.
        rare = self._target.sampler.is_rare(turn)
        if not rare and (build := builds.owing()):
            return self._aimed(turn, drawn, build)
        builds.earn(1)
        # Unaimed cases seldom reach a specialised kernel, so there are fewer once one is known.
        unaimed = 50 if len({build.kernels for build in builds.table.values()}) > 1 else 75
        if rare or not self._trials.stock.pin_names or chance(rng, unaimed if builds.affordable else 25):
            if (case := self._draw(turn, drawn, self._round_known())) is None:
                return None
            point = self._run(case, asks=True, insists=rare)
            if not point.deferred or not builds.table:
                return point
        return self._aimed(turn, drawn, builds.choose(rng))

    def _aimed(self, turn: int, drawn: Any, build: Build) -> Point | None:
        # A sweep comes to each size seldom, so it is not given up for a pin.
        swept, rng = self._target.sampler.swept(turn), self._rng
        pins = {name: value for name, value in build.pins.items() if name not in swept}
        if pins and chance(rng, 50 if build.lifted else 20):
            del pins[one_of(rng, list(pins))]
        case = self._draw(turn, drawn, pins)
        return self._run(case, asks=False) if case else None

    def _run(self, case: Case, *, asks: bool, insists: bool = False) -> Point:
        """On a build that exists, with probes or without. One that `asks` may be granted a new build."""
        trials, builds, trial = self._trials, self._builds, self._trials.recipe(case.fields())
        beginning = trials.beginning
        forms = [trial]
        if trial.probes == "all":
            forms.insert(not (beginning or chance(self._rng, UNPROBED_PERCENT)), trial.but(probes="launcher"))
        if not (point := trials.run(forms[0], case, may_build=not builds.table)).deferred:
            return point
        variant, probed = point.outcome.variants[-1], forms[0].probes == "all"
        other = forms[1] if forms[1:] and variant in trials.stock.variants[not probed] else None
        if forms[1:] and not (probed or beginning):
            asks &= len(builds.in_form(False)) * UNPROBED_BUILD_EVERY <= len(builds.table)
        elif other:
            # While there are other builds to be had, one that exists in the other form can wait.
            asks = len(builds.table) < FIRST_BUILDS or (asks and chance(self._rng, SECOND_FORM_PERCENT))
        if point.unbuilt_lifted and not beginning and forms[0] is trial:
            if insists:
                trials.stock.pairs.offer(trial, point.work, variant, RARE_WEIGHT)
            # Only a new kernel goes before the case that `pairs` chooses.
            asks, insists = asks and variant[0] not in dict(trials.stock.variants[probed]), False
        needed = trials.opens(point) or (insists and not other and builds.lends)
        if needed or (asks and builds.grant(variant, probed, self._rng)):
            return trials.run(forms[0], case, may_build=True)
        return trials.run(other, case, may_build=False) if other else point

    def _round_known(self) -> Fields:
        """Half the time, hold one field of each known region below its threshold."""
        pins = {}
        for known in self._batch.known if self._batch.known and chance(self._rng, 50) else ():
            for region in known.regions[:4]:
                if names := [name for name in region.at_least if name in self._space.domains]:
                    name = one_of(self._rng, names)
                    floor = self._space.domains[name].floor
                    if 0 < region.at_least[name] - floor < 16:
                        pins[name] = self._rng.randrange(floor, region.at_least[name])
        return pins

    def _draw(self, turn: int, drawn: Any, pins: Fields) -> Case | None:
        reach = self._feedback.reach
        case = self._target.sampler.case(self._rng, drawn, turn, reach, pins)
        if not case or (self._space.steered and case.work() > reach and self._trials.judged):
            why = "too much work for this device" if case else "outside the target's limits or the size cap"
            self._result.tally.not_judged[why] += 1
            return None
        return case
