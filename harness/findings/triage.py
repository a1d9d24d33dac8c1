"""Takes a sighting through confirmation, shrinking and grouping."""

import dataclasses
import time
from collections.abc import Sequence
from dataclasses import dataclass

from ..runtime.trial import FULL_ALIGNMENT, KINDS, VALUE_KINDS, Conditions, Outcome, Trial
from ..workers.lab import Lab
from .confirmation import Confirmed, NeedsAlignment, confirm
from .finding import Finding, Inquiry, Reproducer, Sighting
from .grouping import duplicate_of
from .regions import Known, Region, uncovered
from .shrinker import Shrinker
from .trier import Answer, Trier

SHRINK_SECONDS = 30.0
GROUP_SECONDS = 5.0
# A hang is shrunk under a limit that a small case never needs. A library may compile in any call.
SHORT_LIMIT, SHORT_LIBRARY_LIMIT = 0.25, 2.0
SMALL_WORK = 1 << 17


@dataclass(frozen=True)
class Duplicate:
    id: str
    kinds: list[str]
    region: Region
    note: str


@dataclass(frozen=True)
class Dismissed:
    """No fault after all: the kernel "needs alignment", is "slow", or the failure is "unconfirmed"."""

    why: str


Verdict = Finding | Duplicate | Dismissed


def triage(lab: Lab, sighting: Sighting, known: Sequence[Known], budget: float = SHRINK_SECONDS) -> Verdict:
    started = time.monotonic()
    try:
        confirmed = _suspected_hang(lab, sighting) if "hang" in sighting.kinds else confirm(lab, sighting)
    except NeedsAlignment:
        return Dismissed("needs alignment")
    if confirmed is None:
        return Dismissed("unconfirmed")
    trier = confirmed.trier
    trier.deadline = time.monotonic() + budget
    original = Reproducer(confirmed.trial, trier.earlier(confirmed.trial), confirmed.repeats)
    reproducer, shrunk = _shrink(lab, confirmed, known)
    outcome = _examine(lab, reproducer, trier)
    if not _shown(trier, outcome) and reproducer != original:
        reproducer, shrunk, trier.before = original, False, original.before
        outcome = _examine(lab, reproducer, trier)
    if shrunk and _shown(trier, outcome) and (stray := _stray_access(lab, reproducer, trier, outcome, known)):
        smaller, finished = _shrink(lab, stray, known)
        if _shown(stray.trier, result := _examine(lab, smaller, stray.trier)):
            reproducer, shrunk, trier, outcome = smaller, finished, stray.trier, result
    if not _shown(trier, outcome):
        if "hang" in trier.kinds:
            return Dismissed("needs alignment" if _hangs_misaligned(lab, sighting) else "slow")
        return Dismissed("unconfirmed")
    trial, described = reproducer.trial, lab.target.operator.case_type(**reproducer.trial.case).describe()
    trier.deadline = time.monotonic() + min(GROUP_SECONDS, budget)
    rare, kinds = (
        trier.needs_rare_values(trial),
        sorted({*outcome.kinds, *_shown(trier, outcome)}, key=KINDS.index),
    )
    if twin := duplicate_of(lab.target, trial, outcome, known, trier, rare=rare):
        new = [kind for kind in outcome.kinds if kind not in twin[0].kinds]
        note = f"Also shows as {' and '.join(new)} on: {described}" if new else ""
        # The sighting's own values must be accounted for too, or the search would meet it again.
        styles = [style for style in twin[1].passing_styles if style != sighting.trial.values]
        region = dataclasses.replace(twin[1], passing_styles=styles)
        if lab.target.space.where:
            # So must its sizes: shrinking may have raised one only to keep the predicate true.
            least = {
                name: min(size, sighting.trial.case.get(name, size)) for name, size in region.at_least.items()
            }
            region = dataclasses.replace(region, at_least=least)
        return Duplicate(twin[0].id, kinds, region, note)
    finding = Finding(outcome.kinds[0], kinds, reproducer, described, lab.info.label, outcome.symptoms)
    finding.notes, finding.rate, finding.shrunk = outcome.notes, confirmed.rate, shrunk
    finding.devices = {lab.info.label: "fails"}
    if confirmed.rate < 1 and finding.kind in VALUE_KINDS:
        finding.kind = "nondeterministic"
    finding.inquiry = Inquiry(
        sorted(trier.kinds), trier.timeout, trier.fresh, trier.twice, trier.attempts, rare
    )
    finding.shrink_seconds = time.monotonic() - started
    return finding


def _shown(trier: Trier, outcome: Outcome) -> frozenset[str]:
    """A value that equals one poison looks unwritten, until the other poison shows that it is only wrong."""
    return trier.kinds & {*outcome.kinds, *(VALUE_KINDS if "wrong-value" in outcome.kinds else ())}


def _stray_access(
    lab: Lab, reproducer: Reproducer, trier: Trier, outcome: Outcome, known: Sequence[Known]
) -> Confirmed | None:
    """A wrong value may prove to come from a stray access, which names the finding and may fit a smaller case."""
    trial, kinds = reproducer.trial, ["out-of-bounds"]
    hidden = (
        outcome.kinds[:1] == kinds and trier.kinds <= VALUE_KINDS and not trier.fresh and trier.attempts == 1
    )
    if not (hidden and uncovered(kinds, trial, lab.target.operator.case_type(**trial.case), known)):
        return None
    other = dataclasses.replace(trier, kinds=frozenset(kinds))
    return next((Confirmed(placed, other) for placed in lab.placements(trial) if other.shows(placed)), None)


def _suspected_hang(lab: Lab, sighting: Sighting) -> Confirmed:
    """Waiting is costly, so a hang is confirmed only once it is small."""
    trial = sighting.trial.but(align=FULL_ALIGNMENT)
    library = lab.run(trial, Conditions(SHORT_LIMIT, frozenset(), warm_up=1.0)).status != "deferred"
    limit = min(lab.timeout, SHORT_LIBRARY_LIMIT if library else SHORT_LIMIT)
    return Confirmed(trial, Trier(lab, frozenset({"hang"}), limit))


def _hangs_misaligned(lab: Lab, sighting: Sighting) -> bool:
    trial = sighting.trial
    small = lab.target.operator.case_type(**trial.case).work() <= SMALL_WORK
    return small and trial.misaligned and "hang" in lab.run(trial).kinds


def _shrink(lab: Lab, confirmed: Confirmed, known: Sequence[Known]) -> tuple[Reproducer, bool]:
    target, trier = lab.target, confirmed.trier

    def covered(trial: Trial) -> bool:
        return not uncovered(list(trier.kinds), trial, target.operator.case_type(**trial.case), known)

    shrinker = Shrinker(target, confirmed.trial, trier.ask, covered, trier.needs_rare_values)
    shrunk = shrinker.shrink()
    if len(trier.before) == 1:

        def brings_it_on(trial: Trial, *, build: bool, once: bool = False) -> Answer:
            trier.before = [trial]
            answer = trier.ask(shrinker.best, build=build, once=True)
            return trial if answer == shrinker.best else "passes"

        earlier = Shrinker(target, trier.before[0], brings_it_on, lambda trial: False, lambda trial: False)
        shrunk &= earlier.shrink()
        trier.before = [earlier.best]
        shrunk &= shrinker.shrink()
    return Reproducer(shrinker.best, trier.earlier(shrinker.best), confirmed.repeats), shrunk


def _examine(lab: Lab, reproducer: Reproducer, trier: Trier) -> Outcome:
    timeout = lab.timeout
    if "hang" in trier.kinds:
        small = lab.target.operator.case_type(**reproducer.trial.case).work() <= SMALL_WORK
        timeout = timeout * 1.2 + 1 if small else max(4 * timeout, 30)
    return lab.examine(reproducer.trial, reproducer.before, reproducer.repeats, timeout)
