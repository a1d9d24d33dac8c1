"""Tells whether a failure is new, by running its case again on ordinary values."""

from collections.abc import Callable, Sequence

from ..model.regions import Known, accounting, joint_signature, uncovered
from ..model.signature import LEAST_PAIRS, Signature, glimpse, of_damage, of_symptoms
from ..model.trial import FULL_ALIGNMENT, Damage, Outcome, Trial
from ..oracles import Case
from ..targets.target import Target

# Runs with other values that gather wrong elements, for a cheap case and for a costly one.
MOST_RUNS, LEAST_RUNS, CHEAP_WORK = 8, 2, 1 << 21
SECOND_LOOK = 4


def news(
    target: Target,
    trial: Trial,
    case: Case,
    outcome: Outcome,
    known: Sequence[Known],
    run: Callable[[Trial], Outcome],
) -> list[str]:
    """The kinds of symptom that no known finding explains, by its cases and by how it shows."""
    covering = accounting(outcome.kinds, trial, case, known)
    if not covering:
        return uncovered(outcome.kinds, trial, case, known)
    usual, seen = joint_signature(covering), glimpse(outcome)
    if usual is None or (seen.forms and not usual.misses(seen)):
        return []
    return outcome.kinds if differs(usual, target, trial, outcome, run) else []


def differs(
    usual: Signature, target: Target, trial: Trial, outcome: Outcome, run: Callable[[Trial], Outcome]
) -> bool:
    """Among thousands of cases some have a form by luck, so a difference must last through a longer look."""
    return all(usual.misses(portray(target, trial, outcome, run, effort)) for effort in (1, SECOND_LOOK))


def portray(
    target: Target, trial: Trial, outcome: Outcome, run: Callable[[Trial], Outcome], effort: int = 1
) -> Signature:
    """The signature of a trial that gave `outcome`. It is run again on the same ordinary values every time."""
    signature = of_symptoms(outcome)
    style = next((style for style in ("uniform", "integers") if style in target.styles), target.styles[0])
    cheap = target.operator.case_type(**trial.case).work() <= CHEAP_WORK
    damage: list[Damage] = []
    for seed in range(MOST_RUNS * effort if cheap else LEAST_RUNS) if outcome.damage else ():
        if seed >= LEAST_RUNS and sum(len(d.pairs) for d in damage) >= 2 * LEAST_PAIRS * effort:
            break
        edge = ("start", "end")[seed % 2]
        again = run(trial.but(values=style, seed=seed, edge=edge, align=FULL_ALIGNMENT, tensors=None))
        damage += again.damage
        if "out-of-bounds" in (*outcome.kinds, *again.kinds):
            return signature  # the values are whatever lay there
    return signature | of_damage(damage)
