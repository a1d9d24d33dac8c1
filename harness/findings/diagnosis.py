"""What is learnt about a finding after its regression file is saved."""

import dataclasses
import itertools
import time
from collections.abc import Sequence

from ..model.finding import Finding
from ..model.regions import Known
from ..model.signature import of_symptoms
from ..model.trial import FATAL_KINDS, FULL_ALIGNMENT, KINDS, Conditions, Outcome, Roughness, Symptom, Trial
from ..strategies import UsageError
from ..workers import devices
from ..workers.executor import Executor
from .explanation import Explanation
from .pattern import pattern_of
from .predicate import ORDINARY_STYLES, Predicate
from .survey import neighbours, survey

EXPLAIN_SECONDS = 5.0
# Oclgrind is asked for the source line of cases up to this much work.
CHECKABLE_WORK = 1 << 20
CONVENTION_SECONDS = 2.0


def diagnose(executor: Executor, finding: Finding, known: Sequence[Known], budget: float) -> Finding:
    """A copy of the finding, with what it depends on, the cases that it covers and its source lines."""
    started, inquiry = time.monotonic(), finding.inquiry
    assert inquiry
    reproducer = finding.reproducer.parsed(executor.target.space)
    # Other cases get their values from the recipe, so this one must too.
    trial = reproducer.trial.but(tensors=None)
    predicate = Predicate(
        executor,
        frozenset(inquiry.kinds),
        inquiry.timeout,
        deadline=started + min(EXPLAIN_SECONDS, budget),
        before=() if inquiry.twice else reproducer.before,
        fresh=inquiry.fresh,
        twice=inquiry.twice,
        attempts=inquiry.attempts,
        others=[other for other in known if other.id != finding.id],
        anchor=trial,
    )
    # Some steps run the case by itself, which says nothing if it needs earlier launches.
    alone = not reproducer.before
    with predicate.roughly(trial):
        explanation = Explanation(executor.target, trial, predicate)
        pattern = pattern_of(finding, trial, predicate)
        signature = finding.signature and survey(predicate, trial, finding.signature)
        valued = "wrong-value" in (*finding.kinds, *(signature.marks if signature else ()))
        notes = conventions(executor, trial, predicate.roughness(trial)) if alone and valued else []
    regions = explanation.regions(rare=inquiry.rare_values)
    checked = on_oclgrind(executor, trial, finding.kind, finding.notes) if alone else []
    kinds = {*finding.kinds, *(symptom.kind for symptom in checked)}
    if signature:
        signature |= of_symptoms(Outcome("judged", checked))
        kinds |= signature.marks.keys()
    return dataclasses.replace(
        finding,
        kinds=sorted(kinds, key=KINDS.index),
        signature=signature,
        symptoms=finding.symptoms + checked,
        notes=finding.notes + notes,
        pattern=pattern,
        explanation=explanation.lines(),
        regions=regions + [region for region in finding.regions if region not in regions],
        inquiry=None,
        explain_seconds=time.monotonic() - started,
    )


def conventions(executor: Executor, trial: Trial, rough: Roughness = "no") -> list[str]:
    """A note on another reading of the case, if the kernel follows it also on other values and on the cases around.

    A few elements match one reading or another by chance, and a reading that fails elsewhere would mend nothing.
    """
    target, deadline = executor.target, time.monotonic() + CONVENTION_SECONDS
    trial = trial.but(align=FULL_ALIGNMENT, mode="plain")
    styles = dict.fromkeys([trial.values, *(style for style in ORDINARY_STYLES if style in target.styles)])
    cases = itertools.chain([trial.case] * 2, neighbours(target.space, trial.case))
    others = (
        trial.but(case=case, values=style, seed=seed) for seed, case in enumerate(cases) for style in styles
    )
    verdicts: dict[str, bool | None] = {}
    for number, each in enumerate(itertools.chain([trial], others)):
        refuted = frozenset(advice for advice, verdict in verdicts.items() if verdict is False)
        if number and (len(refuted) == len(verdicts) or time.monotonic() > deadline):
            break
        timeout = min(executor.timeout, CONVENTION_SECONDS) if number else executor.timeout
        try:
            outcome = executor.run(
                each, Conditions(timeout, "cached" if number else "any", refuted=refuted, rough=rough)
            )
        except UsageError:
            continue
        for advice, verdict in outcome.readings.items():
            if advice in verdicts or not number:
                verdicts[advice] = verdicts.get(advice) if verdict is None else verdict
    return [f"The output matches {advice}." for advice, verdict in verdicts.items() if verdict][:1]


def on_oclgrind(executor: Executor, trial: Trial, kind: str, notes: Sequence[str]) -> list[Symptom]:
    """Oclgrind names the line of an invalid access or a race behind what another device showed."""
    # On a GPU, a wild access fails the launch.
    may_be_stray = kind == "crash" or (kind, executor.info.kind) == ("launch-error", "gpu")
    if (
        trial.mode == "oclgrind"
        or executor.info.kind == "simulator"
        or (kind in FATAL_KINDS and not may_be_stray)
    ):
        return []
    cheap = executor.target.operator.case_type(**trial.case).work() <= CHECKABLE_WORK
    raw = any(note.startswith("Built ") for note in notes) or may_be_stray
    if not (cheap and raw and executor.target.tensors != "numpy" and devices.checker()):
        return []
    conditions = Conditions(min(executor.timeout, 3.0), detail=True, warm_up=3.0)
    return executor.faithful.run(dataclasses.replace(trial, mode="oclgrind"), conditions).symptoms
