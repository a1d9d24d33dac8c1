"""Takes a sighting through confirmation, shrinking and grouping."""

import dataclasses
import time
from collections.abc import Sequence
from dataclasses import dataclass

from ..model.finding import Finding, Inquiry, Reproducer, Sighting
from ..model.regions import Known, Region, accounting, joint_signature
from ..model.signature import Signature, of_symptoms
from ..model.trial import FULL_ALIGNMENT, KINDS, VALUE_KINDS, Conditions, Outcome, Trial
from ..search.batch import SMALL_WORK
from ..workers.executor import SHORT_LIBRARY_LIMIT, SHORT_LIMIT, Executor
from ..workers.worker import waited
from .alterations import Dismissed, lifted_in, to_blame
from .confirmation import Confirmed, NeedsAlignment, confirm
from .diagnosis import on_oclgrind
from .grouping import duplicate_of, same_fault, widened
from .message import describe_earlier
from .predicate import STALE_KINDS, Predicate
from .reduction import Reduced, recurs, reduce
from .slowness import foretold
from .values import VALUE_SECONDS, shrink_values

SHRINK_SECONDS = 30.0
GROUP_SECONDS = 5.0


@dataclass(frozen=True)
class Duplicate:
    """A known finding in another form: on cases that it did not cover, or with a signature that it lacked."""

    id: str
    kinds: list[str]
    region: Region | None
    signature: Signature
    note: str = ""


Verdict = Finding | Duplicate | Dismissed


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
    # Stale state fails on many cases and in many ways. It stays one finding until it is mended.
    stale = next(
        (k for k in known if k.stateful and {*k.kinds, *STALE_KINDS, "crash"} >= {*sighting.kinds}), None
    )
    if "hang" in sighting.kinds and (
        slow := foretold(executor, sighting.trial, waited(sighting.text, executor.timeout))
    ):
        return Dismissed(slow)
    try:
        if "hang" in sighting.kinds:
            confirmed: Confirmed | None = _suspected_hang(executor, sighting, unlike)
        else:
            confirmed = confirm(executor, sighting, unlike, brief=bool(stale))
    except NeedsAlignment:
        return Dismissed("needs alignment")
    if confirmed is None:
        return Dismissed("known") if covering or stale else _unconfirmed(executor, sighting)
    if stale and confirmed.reproducer.before:
        return Duplicate(stale.id, sighting.kinds, widened(stale, sighting.trial, case), Signature())
    original = confirmed.reproducer
    reduced = reduce(confirmed, others, budget)
    if not reduced.shown:
        dismissed, smallest = (
            _why_not(executor, sighting, original, reduced),
            reduced.smallest or original.trial,
        )
        other = _undefined(executor, sighting, smallest) if dismissed.why == "lifting" else None
        finding = triage(executor, other, known, budget) if other else None
        return finding if isinstance(finding, Finding) else dismissed
    reduced.predicate.deadline = time.monotonic() + min(GROUP_SECONDS, budget)
    with reduced.predicate.roughly(reduced.reproducer.trial):
        verdict = _group(executor, sighting, reduced, covering, others)
    if isinstance(verdict, Finding):
        verdict = shrink_values(executor.faithful, verdict, min(VALUE_SECONDS, budget))
        verdict.shrink_seconds = time.monotonic() - started
    return verdict


def _why_not(executor: Executor, sighting: Sighting, original: Reproducer, reduced: Reduced) -> Dismissed:
    """The user's own build does not show the failure."""
    predicate = reduced.predicate
    if "hang" in sighting.kinds:
        trial = reduced.smallest or original.trial
        # Only a small case can be told from a slow one.
        small = executor.target.operator.case_type(**trial.case).work() <= SMALL_WORK
        hangs = small and "hang" in executor.run(trial).kinds
        if hangs and (
            blamed := to_blame(executor, Reproducer(trial), lambda each: predicate.shows(each.trial))
        ):
            return blamed
        return Dismissed("needs alignment" if _hangs_misaligned(executor, sighting) else "slow")
    if blamed := to_blame(executor, original, lambda each: recurs(each, predicate)):
        return blamed
    ours = reduced.reproducer.steady and executor.is_tuned(original.trial.mode)
    if ours and predicate.shows(original.unaltered.trial):
        return Dismissed("our settings")
    return _unconfirmed(executor, sighting)


def _unconfirmed(executor: Executor, sighting: Sighting) -> Dismissed:
    return Dismissed("unconfirmed", lifted_in(executor, sighting.trial))


def _undefined(executor: Executor, sighting: Sighting, trial: Trial) -> Sighting | None:
    """Where lifting changes a result, the user's own source may have undefined behaviour, such as an overrun array."""
    symptoms = on_oclgrind(executor, trial := trial.unaltered, "crash", ())
    kinds, checked = Outcome("judged", symptoms).kinds, dataclasses.replace(trial, mode="oclgrind")
    return dataclasses.replace(sighting, trial=checked, kinds=kinds, history=[]) if symptoms else None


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
    kinds = sorted(
        {*outcome.kinds, *(sighting.kinds if predicate.before else reduced.shown)}, key=KINDS.index
    )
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
    # A failure that needs earlier launches is another fault than one that does not.
    alike = [k for k in others if k.stateful == bool(reduced.reproducer.before)]
    if twin := duplicate_of(target, trial, outcome, seen, alike, predicate, rare=rare):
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
    finding.earlier = describe_earlier(target, reduced.reproducer)
    if reduced.rate < 1 and finding.kind in VALUE_KINDS:
        finding.kind = "nondeterministic"
    finding.inquiry = Inquiry(
        sorted(predicate.kinds), predicate.timeout, predicate.fresh, predicate.twice, predicate.attempts, rare
    )
    return finding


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
