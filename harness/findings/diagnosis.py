"""What is learnt about a finding after its regression file is saved."""

import dataclasses
import time
from collections.abc import Sequence

from ..model.finding import Finding
from ..model.regions import Known
from ..model.signature import of_symptoms
from ..model.trial import FATAL_KINDS, KINDS, Conditions, Outcome, Symptom, Trial
from ..workers import devices
from ..workers.executor import Executor
from .explanation import Explanation
from .predicate import Predicate
from .survey import survey

EXPLAIN_SECONDS = 5.0
# Oclgrind is asked for the source line of cases up to this much work.
CHECKABLE_WORK = 1 << 20


def diagnose(executor: Executor, finding: Finding, known: Sequence[Known], budget: float) -> Finding:
    """A copy of the finding, with what it depends on, the cases that it covers and its source lines."""
    started, inquiry = time.monotonic(), finding.inquiry
    assert inquiry
    reproducer = finding.reproducer.parsed(executor.target.space)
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
    )
    explanation = Explanation(executor.target, reproducer.trial, predicate)
    regions = explanation.regions(rare=inquiry.rare_values)
    checked = on_oclgrind(executor, reproducer.trial, finding.kind, finding.notes)
    kinds, signature = {*finding.kinds, *(symptom.kind for symptom in checked)}, finding.signature
    if signature:
        signature = survey(executor, reproducer.trial, signature, predicate.belongs_to_others)
        signature |= of_symptoms(Outcome("judged", checked))
        kinds |= signature.marks.keys()
    return dataclasses.replace(
        finding,
        kinds=sorted(kinds, key=KINDS.index),
        signature=signature,
        symptoms=finding.symptoms + checked,
        explanation=explanation.lines(),
        regions=regions + [region for region in finding.regions if region not in regions],
        inquiry=None,
        explain_seconds=time.monotonic() - started,
    )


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
