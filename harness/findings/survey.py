"""Learns the signature of a finding from its minimal case and the cases around it."""

import dataclasses
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress

from ..model.signature import Signature
from ..model.trial import FATAL_KINDS, FULL_ALIGNMENT, Outcome, Trial
from ..oracles.fields import Fields
from ..search.novelty import portray
from ..strategies import UsageError
from ..strategies.space import Space
from .predicate import Predicate

# Neighbours cost no more than this much work, or four times the minimal case's.
MOST_WORK = 1 << 21
MOST_CHOICES = 8
MOST_BUILDS = 4
# A costly neighbour is tried only within this time.
COSTLY_SECONDS = 3.0


def neighbours(space: Space, case: Fields) -> Iterator[Fields]:
    """The case with one size raised by a step, or with one option changed."""
    for name in space.free:
        domain = space.domain(case, name)
        values = domain.values or ()
        if name in space.roles.sizes:
            values = values[domain.place(case[name] + 1) :][:1]
        for value in values[:MOST_CHOICES]:
            if value != case[name] and (fields := space.changed(case, {name: value})):
                yield fields


def writes_astray(outcome: Outcome, kinds: Iterable[str]) -> bool:
    """Whether it has a stray write, which a fault that shows only as these kinds does not explain."""
    misplaces_writes = {"out-of-bounds", "unwritten-output", "input-modified"}.intersection(kinds)
    return not misplaces_writes and any(symptom.wrote for symptom in outcome.symptoms)


def _stretched(space: Space, case: Fields) -> Iterator[Fields]:
    """Long axes show whether the wrong elements keep to one end."""
    for name in space.roles.sizes:
        if name in space.free:
            for length in (case[name] + 2, case[name] + 6, 2 * case[name] + 13, 3 * case[name] + 60):
                if fields := space.changed(case, {name: space.domain(case, name).nearest(length)}):
                    yield fields


def survey(predicate: Predicate, trial: Trial, own: Signature) -> Signature:
    """Add to `own`, the minimal case's signature."""
    if not FATAL_KINDS.isdisjoint(own.marks):
        return own  # each neighbour would cost a build or a worker
    executor = predicate.executor
    target, space, builds, own_kinds = executor.target, executor.target.space, MOST_BUILDS, list(own.marks)
    most = max(MOST_WORK, 4 * target.operator.case_type(**trial.case).work())
    deadline = time.monotonic() + COSTLY_SECONDS

    def look(fields: Fields) -> Signature | None:
        nonlocal builds
        other, outcome = trial.but(case=fields, tensors=None), Outcome("judged")
        if target.operator.case_type(**fields).work() > (most if time.monotonic() < deadline else MOST_WORK):
            return None
        # A few small integers may cancel, so a case that passes on them gets fractions too.
        fractions = [other.but(values="uniform", align=FULL_ALIGNMENT)] * ("uniform" in target.styles)

        def observe(placed: Trial, timeout: float, *, build: bool) -> Outcome:
            conditions = predicate.conditions(placed, build=build)
            return executor.observe(placed, dataclasses.replace(conditions, timeout=timeout))

        with suppress(UsageError):
            for placed in (*executor.placements(other), *fractions):
                if outcome.symptoms and placed.values != other.values:
                    break
                result = observe(placed, min(executor.timeout, 2.0), build=False)
                if result.status == "deferred" and builds:
                    builds, result = builds - 1, observe(placed, executor.timeout, build=True)
                if result.status == "deferred":
                    return None
                if FATAL_KINDS.intersection(result.kinds):
                    return Signature()
                outcome.symptoms += result.symptoms
                outcome.damage += result.damage
        unrelated = writes_astray(outcome, own_kinds) or predicate.belongs_to_others(other, outcome)
        return Signature() if unrelated else portray(target, other, outcome, predicate.glance)

    near = [
        look(fields) for fields in (trial.case, *space.images(trial.case), *neighbours(space, trial.case))
    ]
    for seen in filter(None, near):
        own |= seen
    builds = 0
    for seen in filter(None, map(look, _stretched(space, trial.case)) if own.reach else ()):
        # A long axis may meet another fault, which is no part of this one.
        if not own.misses(Signature(seen.marks, seen.forms)):
            own |= seen
    return dataclasses.replace(own, surveyed=None not in near)
