"""Shrinks the inputs of a minimal case: to zeros, to ones, or to the few elements that the failure needs."""

import dataclasses
import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from ..model.finding import Finding
from ..model.signature import POISONED, of_damage
from ..model.trial import FATAL_KINDS, Conditions, Outcome, Trial, make_inputs
from ..oracles import Numerics, TensorSpec
from ..oracles.dtypes import BLOCK_TYPES, INTEGER_RANGES, Array
from ..oracles.numerics import storing
from ..strategies import UsageError
from ..targets.target import Target
from ..workers.executor import Executor

VALUE_SECONDS = 2.0
# A larger tensor becomes all zeros or all ones, or stays as it is.
MOST_ELEMENTS = 1 << 16
# A tensor that needs more elements than this is no easier to read than its recipe's.
MOST_KEPT = 8
# Up to this many elements, nested lists are shorter than a list of exceptions.
MOST_NESTED = 16
# A target that shuts out all these styles may not be meant for zeros, or for ones.
STYLES_WITH_ZEROS = {"ties", "sparse", "one-hot"}
STYLES_WITH_ONES = {"integers", "ties", "positive", "uniform"}
# Runs in which the result must fail, since simpler values may make a race show less often.
STEADY_RUNS = 8


def _numerics(target: Target, case: Any) -> Numerics:
    return storing(target.numerics_for(case), next(spec for spec in case.outputs().values() if spec).dtype)


def inputs_of(target: Target, trial: Trial) -> dict[str, Array]:
    case = target.operator.case_type(**trial.case)
    return {name: x for name, x in make_inputs(case, _numerics(target, case), trial).items() if x is not None}


def numbers(array: Array) -> Any:
    """Nested lists of the shortest decimals that give the same elements back."""
    if array.ndim:
        return [numbers(part) for part in array]
    if array.dtype.kind in "biu":
        return int(array)
    array = array if array.dtype.kind == "f" else array.astype(np.float32)
    return float(str(array[()])) if np.isfinite(array) else str(array[()])


def _stored(array: Array, fill: Any) -> Any:
    if array.size <= MOST_NESTED:
        return numbers(array)
    others = [[at.tolist(), numbers(array[tuple(at)])] for at in np.argwhere(array != fill)]
    return {"fill": numbers(fill)} | ({"at": others} if others else {})


def _units(spec: TensorSpec, array: Array) -> Array:
    """0, 1 and -1 in the tensor's type. Those of an integer tensor lie about its zero point."""
    units = np.array([0, 1, -1])
    if spec.dtype in INTEGER_RANGES:
        units = (units + spec.zero_point).clip(*INTEGER_RANGES[spec.dtype])
    return units.astype(array.dtype)


def _needed(places: Array, enough: Callable[[Array], bool]) -> Array | None:
    """A few of the places, none of which can be spared. Bisection finds the last that is needed, again and again."""
    kept = places[:0]
    while not enough(kept):
        if len(kept) == MOST_KEPT or not len(places):
            return None
        low, high = 0, len(places)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if enough(np.concatenate([kept, places[:middle]])) else (middle, high)
        kept, places = np.append(kept, places[low]), places[:low]
    return kept


def simplest(target: Target, trial: Trial, fails: Callable[[Trial], bool]) -> Trial:
    """The trial with each input as plain as it can be while it `fails`. An input that cannot keeps its recipe."""
    case = target.operator.case_type(**trial.case)
    zeros = not STYLES_WITH_ZEROS.isdisjoint(target.styles)
    ones = not STYLES_WITH_ONES.isdisjoint(target.styles) and case.peak(_numerics(target, case)) >= 1
    inputs, specs = inputs_of(target, trial), case.inputs()

    def given(name: str, values: Any) -> Trial:
        return trial.but(tensors={**(trial.tensors or {}), name: values})

    def plain(name: str) -> Any:
        array, spec = inputs[name], specs[name]
        assert spec
        # Only its generator knows which values such a tensor may hold.
        if spec.generator or spec.dtype in BLOCK_TYPES:
            return None
        (zero, one, minus_one), (low, high) = _units(spec, array), spec.range or (-math.inf, math.inf)
        units = [unit for unit in (one, minus_one) if ones and low <= unit <= high]
        emptied = zeros and bool(low <= zero <= high)
        for fill in [zero] * emptied + [one] * (one in units):
            if fails(given(name, values := _stored(np.full_like(array, fill), fill))):
                return values
        if not emptied or array.size > MOST_ELEMENTS:
            return None

        def only(places: Array) -> Array:
            sparse = np.full_like(array, zero)
            sparse.flat[places] = array.flat[places]
            return sparse

        kept = _needed(np.flatnonzero(array != zero), lambda places: fails(given(name, only(places))))
        if kept is None:
            return None
        array = only(kept)
        for place in kept:
            own = array.flat[place]
            for array.flat[place] in [*units, own]:
                if array.flat[place] == own or fails(given(name, array.copy())):
                    break
        return _stored(array, zero)

    # Last first: a bias goes before the weights, and those before the source.
    for name in reversed(inputs):
        if (values := plain(name)) is not None:
            trial = given(name, values)
    return (
        trial.but(tensors={name: trial.tensors[name] for name in inputs if name in trial.tensors})
        if trial.tensors
        else trial
    )


def _way(outcome: Outcome) -> object:
    """How a trial fails. With other values it must fail in the same way, or that may be another fault."""
    marks = {(symptom.kind, *symptom.marks) for symptom in outcome.symptoms}
    return marks, POISONED in of_damage(outcome.damage).forms, outcome.vacuous


def shrink_values(executor: Executor, finding: Finding, seconds: float = VALUE_SECONDS) -> Finding:
    """The finding with simpler inputs, if it fails on them as its regression file will run it."""
    trial, deadline = finding.reproducer.trial, time.monotonic() + seconds
    if not finding.reproducer.steady or trial.mode == "oclgrind" or FATAL_KINDS.intersection(finding.kinds):
        return finding
    conditions = Conditions(executor.timeout, detail=True)

    def fails(other: Trial, until: float = deadline) -> bool:
        with suppress(UsageError):  # a reference may refuse such values
            return time.monotonic() < until and _way(executor.observe(other, conditions)) == _way(seen)
        return False

    looks = [(placed, executor.observe(placed, conditions)) for placed in executor.placements(trial)]
    placed, seen = max(looks, key=lambda look: len(look[1].kinds))
    if not seen.symptoms or not (simple := simplest(executor.target, placed, fails)).tensors:
        return finding
    if not all(fails(simple, math.inf) for _ in range(STEADY_RUNS if time.monotonic() < deadline else 1)):
        return finding
    trial = trial.but(tensors=simple.tensors)
    outcome = executor.examine(trial)
    if set(outcome.kinds) != {symptom.kind for symptom in finding.symptoms}:
        return finding
    # The first notes are triage's own. The rest came with the earlier values.
    notes = [note for note in finding.notes if note.startswith("It is unlike")] + outcome.notes
    reproducer = dataclasses.replace(finding.reproducer, trial=trial)
    return dataclasses.replace(finding, reproducer=reproducer, symptoms=outcome.symptoms, notes=notes)
