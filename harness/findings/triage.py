"""Takes a sighting through confirmation, shrinking and grouping."""

import dataclasses
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ..model.finding import Finding, Inquiry, Reproducer, Sighting
from ..model.regions import Known, Region, accounting, joint_signature, uncovered
from ..model.signature import Signature, of_symptoms
from ..model.trial import FATAL_KINDS, FULL_ALIGNMENT, KINDS, VALUE_KINDS, Conditions, Outcome, Trial
from ..search.batch import SMALL_WORK
from ..workers.executor import SHORT_LIBRARY_LIMIT, SHORT_LIMIT, Executor
from .confirmation import SHORT_HISTORY, STEADY_RUNS, SURENESS, Confirmed, NeedsAlignment, confirm
from .diagnosis import on_oclgrind
from .grouping import duplicate_of, same_fault
from .predicate import Answer, Predicate
from .shrinker import Shrinker
from .values import VALUE_SECONDS, shrink_values

SHRINK_SECONDS = 30.0
GROUP_SECONDS = 5.0
# The user's own build runs on every core, where a race that always showed on one may seldom show.
OWN_BUILD_TRIES, OWN_BUILD_SECONDS = 100, 3.0


@dataclass(frozen=True)
class Duplicate:
    """A known finding in another form: on cases that it did not cover, or with a signature that it lacked."""

    id: str
    kinds: list[str]
    region: Region | None
    signature: Signature
    note: str = ""


@dataclass(frozen=True)
class Dismissed:
    """No new fault after all. "our settings" is a failure that the user's own build does not have."""

    why: Literal["needs alignment", "slow", "known", "our settings", "unconfirmed"]


Verdict = Finding | Duplicate | Dismissed


@dataclass
class Reduced:
    """A shrunk failure, and what it gave on the user's own build."""

    reproducer: Reproducer
    shrunk: bool
    predicate: Predicate
    rate: float
    outcome: Outcome

    @property
    def shown(self) -> frozenset[str]:
        return _shown(self.predicate, self.outcome)


def triage(
    executor: Executor, sighting: Sighting, known: Sequence[Known], budget: float = SHRINK_SECONDS
) -> Verdict:
    started, case = time.monotonic(), executor.target.operator.case_type(**sighting.trial.case)
    executor.target.space.recall(sighting.trial.choices)
    # If these cover the case, only a failure that is unlike theirs is of interest.
    covering = accounting(sighting.kinds, sighting.trial, case, known)
    unlike, others = joint_signature(covering) if covering else None, [k for k in known if k not in covering]
    if covering and unlike is None:
        return Dismissed("known")
    try:
        hang = "hang" in sighting.kinds
        confirmed = (
            _suspected_hang(executor, sighting, unlike) if hang else confirm(executor, sighting, unlike)
        )
    except NeedsAlignment:
        return Dismissed("needs alignment")
    if confirmed is None:
        return Dismissed("known" if covering else "unconfirmed")
    confirmed.predicate.deadline = time.monotonic() + budget
    reduced = _reduce(confirmed, others)
    if not reduced.shown:
        if hang:
            return Dismissed("needs alignment" if _hangs_misaligned(executor, sighting) else "slow")
        ours = reduced.reproducer.steady and executor.is_tuned(confirmed.trial.mode)
        return Dismissed(
            "our settings" if ours and confirmed.predicate.shows(confirmed.trial) else "unconfirmed"
        )
    reduced.predicate.deadline = time.monotonic() + min(GROUP_SECONDS, budget)
    verdict = _group(executor, sighting, reduced, covering, others)
    if isinstance(verdict, Finding):
        verdict = shrink_values(executor.faithful, verdict, min(VALUE_SECONDS, budget))
        verdict.shrink_seconds = time.monotonic() - started
    return verdict


def _reduce(confirmed: Confirmed, known: Sequence[Known]) -> Reduced:
    """Shrink on the build that the search runs. The verdict is on the user's own."""
    predicate, executor = confirmed.predicate, confirmed.predicate.executor
    original = Reproducer(confirmed.trial, predicate.earlier(confirmed.trial), confirmed.repeats)
    reduced = _examine(*_shrink(confirmed, known), predicate, confirmed.rate)
    if not reduced.shown and reduced.reproducer != original:
        predicate.before = original.before
        reduced = _examine(original, False, predicate, confirmed.rate)
        if reduced.shown and reduced.reproducer.steady and executor.is_tuned(original.trial.mode):
            # Shrinking slipped into a failure that our settings cause.
            faithful = dataclasses.replace(predicate, executor=executor.faithful)
            smaller = _examine(*_shrink(Confirmed(original.trial, faithful), known), faithful, 1.0)
            reduced = smaller if smaller.shown else reduced
    if reduced.shrunk and reduced.shown and (stray := _stray_access(reduced, known)):
        smaller = _examine(*_shrink(stray, known), stray.predicate, 1.0)
        reduced = smaller if smaller.shown else reduced
    return reduced


def _group(
    executor: Executor,
    sighting: Sighting,
    reduced: Reduced,
    covering: Sequence[Known],
    others: Sequence[Known],
) -> Verdict:
    target, predicate, outcome, trial = (
        executor.target,
        reduced.predicate,
        reduced.outcome,
        reduced.reproducer.trial,
    )
    described, rare = target.operator.case_type(**trial.case).describe(), predicate.needs_rare_values(trial)
    kinds = sorted({*outcome.kinds, *reduced.shown}, key=KINDS.index)
    # A failure that comes and goes has no one way of showing.
    seen = predicate.portrait(trial, outcome) if reduced.reproducer.steady else Signature()
    seen, notes = dataclasses.replace(seen, platform=executor.info.platform), outcome.notes
    if predicate.unlike:
        if same_fault(target, trial, seen, covering, predicate):
            return Duplicate(covering[0].id, kinds, None, seen)
        names, news = " and ".join(k.id for k in covering), "; ".join(predicate.unlike.misses(seen))
        notes = [f"It is unlike {names}, which covers this case. New: {news}.", *notes]
    if kinds == ["crash"] and any(k.signature and k.signature.located for k in others):
        seen |= of_symptoms(Outcome("judged", on_oclgrind(executor, trial, "crash", ())))
    if twin := duplicate_of(target, trial, outcome, seen, others, predicate, rare=rare):
        new = [kind for kind in outcome.kinds if kind not in twin[0].kinds]
        note = f"Also shows as {' and '.join(new)} on: {described}" if new else ""
        # The sighting's own values must be accounted for too, or the search would meet it again.
        styles = [style for style in twin[1].passing_styles if style != sighting.trial.values]
        region = dataclasses.replace(twin[1], passing_styles=styles)
        if target.space.where:
            # So must its sizes: shrinking may have raised one only to keep the predicate true.
            least = {
                name: min(size, sighting.trial.case.get(name, size)) for name, size in region.at_least.items()
            }
            region = dataclasses.replace(region, at_least=least)
        return Duplicate(twin[0].id, kinds, region, seen, note)
    finding = Finding(
        outcome.kinds[0], kinds, reduced.reproducer, described, executor.info.label, outcome.symptoms
    )
    finding.notes, finding.rate, finding.shrunk = notes, reduced.rate, reduced.shrunk
    finding.devices, finding.signature = {executor.info.label: "fails"}, seen if seen.marks else None
    if reduced.rate < 1 and finding.kind in VALUE_KINDS:
        finding.kind = "nondeterministic"
    finding.inquiry = Inquiry(
        sorted(predicate.kinds), predicate.timeout, predicate.fresh, predicate.twice, predicate.attempts, rare
    )
    return finding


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


def _suspected_hang(executor: Executor, sighting: Sighting, unlike: Signature | None) -> Confirmed:
    """Waiting is costly, so a hang is confirmed only once it is small."""
    trial = sighting.trial.but(align=FULL_ALIGNMENT)
    library = executor.run(trial, Conditions(SHORT_LIMIT, frozenset(), warm_up=1.0)).status != "deferred"
    limit = min(executor.timeout, SHORT_LIBRARY_LIMIT if library else SHORT_LIMIT)
    return Confirmed(trial, Predicate(executor, frozenset({"hang"}), limit, unlike=unlike))


def _hangs_misaligned(executor: Executor, sighting: Sighting) -> bool:
    trial = sighting.trial
    small = executor.target.operator.case_type(**trial.case).work() <= SMALL_WORK
    return small and trial.misaligned and "hang" in executor.run(trial).kinds


def _shrink(confirmed: Confirmed, known: Sequence[Known]) -> tuple[Reproducer, bool]:
    target, predicate = confirmed.predicate.executor.target, confirmed.predicate
    space = target.space
    if len(predicate.before) > SHORT_HISTORY:
        return Reproducer(confirmed.trial, tuple(predicate.before)), False

    def covered(trial: Trial) -> bool:
        return not uncovered(list(predicate.kinds), trial, target.operator.case_type(**trial.case), known)

    shrinker = Shrinker(
        space, target.styles, confirmed.trial, predicate.ask, covered, predicate.needs_rare_values
    )
    shrunk = shrinker.shrink()
    if len(predicate.before) == 1:

        def brings_it_on(trial: Trial, *, build: bool, once: bool = False) -> Answer:
            predicate.before = [trial]
            answer = predicate.ask(shrinker.best, build=build, once=True)
            return trial if answer == shrinker.best else "passes"

        earlier = Shrinker(space, target.styles, predicate.before[0], brings_it_on)
        shrunk &= earlier.shrink()
        predicate.before = [earlier.best]
        shrunk &= shrinker.shrink()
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
