"""How a failure shows, apart from the case that it shows on. This tells two faults apart where both fail."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from .trial import Damage, Outcome

# Fewer wrong elements than this fit any form by chance.
LEAST_PAIRS = 6
# As shares of the output's magnitude: errors of rounding, and errors that cannot be.
SLIGHT, GROSS = 0.02, 0.2
# More than f16's rounding, so that a constant error still looks constant.
TOLERANCE = 0.02
POISONED, IRREGULAR = "not finite", "irregular"


@dataclass(frozen=True)
class Signature:
    """marks: for each kind, what its diagnostics said. With none listed, any will do.

    forms: how wrong values relate to right ones, such as "zero" or "times: 2".
    error: the largest error, as a share of the output's magnitude.
    reach: for each axis, how far wrong elements lay from its start and from its end, and its greatest length.
    platform: where it was seen. surveyed: every neighbour of the minimal case was tried there.
    """

    marks: dict[str, list[str]] = field(default_factory=dict)
    forms: list[str] = field(default_factory=list)
    error: float = 0.0
    reach: dict[str, list[int]] = field(default_factory=dict)
    platform: str = ""
    surveyed: bool = False

    def __or__(self, other: "Signature") -> "Signature":
        kinds, axes = sorted({*self.marks, *other.marks}), sorted({*self.reach, *other.reach})
        return Signature(
            {kind: sorted({*self.marks.get(kind, ()), *other.marks.get(kind, ())}) for kind in kinds},
            _generalised({*self.forms, *other.forms}),
            max(self.error, other.error),
            {a: list(map(max, self.reach.get(a, [0] * 3), other.reach.get(a, [0] * 3))) for a in axes},
            self.platform,
            self.surveyed,
        )

    @property
    def located(self) -> set[str]:
        """The marks that quote a line of source, which follows a bar."""
        return {mark for marks in self.marks.values() for mark in marks if mark.partition(" | ")[2]}

    def misses(self, seen: "Signature", *, slack: bool = True) -> list[str]:
        """What `seen` shows that this does not. With `slack`, a matter of degree counts only if it is large."""
        return [*self._missed_marks(seen), *self._missed_forms(seen), *self._missed_degrees(seen, slack)]

    def _missed_marks(self, seen: "Signature") -> Iterator[str]:
        for kind, marks in seen.marks.items():
            if kind not in self.marks:
                yield kind
            elif self.marks[kind]:
                yield from (mark for mark in marks if mark not in self.marks[kind])

    def _missed_forms(self, seen: "Signature") -> Iterator[str]:
        usual = {*(self.forms or [IRREGULAR]), *[POISONED, IRREGULAR] * ("out-of-bounds" in self.marks)}
        for form in seen.forms:
            if not any(_includes(each, form) for each in usual):
                yield f"wrong values are {form.replace(':', '')}"

    def _missed_degrees(self, seen: "Signature", slack: bool) -> Iterator[str]:
        if 0 < self.error < SLIGHT and seen.error > (GROSS if slack else 2 * self.error):
            yield "errors are large"
        for axis, (*sides, longest) in self.reach.items():
            for side, ours, theirs in zip(("start", "end"), sides, seen.reach.get(axis, ()), strict=False):
                if 3 * ours <= longest and theirs > (2 * ours + 1 if slack else ours):
                    yield f"wrong elements lie far from the {side} of {axis}"


def _includes(usual: str, form: str) -> bool:
    """A usual form without a number stands for any. Two numbers may differ by their rounding."""
    (name, _, number), (other, _, other_number) = usual.partition(":"), form.partition(":")
    if name != other or not (number and other_number):
        return name == other and not number
    return math.isclose(float(number), float(other_number), rel_tol=TOLERANCE)


def _generalised(forms: set[str]) -> list[str]:
    """A form that was seen with two numbers may come with any."""
    names = [form.partition(":")[0] for form in forms]
    return sorted({name if names.count(name) > 1 else form for name, form in zip(names, forms, strict=True)})


def _form(got: np.ndarray, expected: np.ndarray, peak: float) -> str | None:
    if not (np.abs(got) <= 1000 * (peak + 1)).all():
        return POISONED
    if len(got) < LEAST_PAIRS or len(set(expected)) < 3:
        return None
    if not got.any():
        return "zero"
    if np.ptp(expected) < 10 * TOLERANCE * np.abs(expected).max():
        return None  # where right values are so alike, each form looks like every other
    error = got - expected
    with np.errstate(all="ignore"):
        for name, values, base in (("all", got, 0), ("off by", error, 0), ("times", error / expected, 1)):
            middle = float(np.median(values))
            # Values that are merely far too small all have a factor near zero, but not the same one.
            spread = TOLERANCE * min(abs(middle), abs(middle + base))
            if math.isfinite(middle) and (np.abs(values - middle) <= spread).all():
                return f"{name}: {middle + base:.2g}"
    return IRREGULAR


def of_damage(damage: Sequence[Damage]) -> Signature:
    reaches = (
        Signature(
            reach={axis: [end, length - first, length] for axis, (first, end, length) in d.spans.items()}
        )
        for d in damage
    )
    pairs = np.array([pair for d in damage for pair in d.pairs if math.isfinite(pair[1])]).reshape(-1, 2)
    got, expected = pairs.T
    peak = max((d.peak for d in damage), default=0.0)
    form = _form(got, expected, peak)
    error = float(np.abs(got - expected).max() / peak) if form and form != POISONED and peak else 0.0
    return reduce(
        Signature.__or__, reaches, Signature(forms=[form] if form else [], error=float(f"{error:.2g}"))
    )


def of_symptoms(outcome: Outcome) -> Signature:
    each = (Signature({symptom.kind: list(symptom.marks)}) for symptom in outcome.symptoms)
    return reduce(Signature.__or__, each, Signature())


def glimpse(outcome: Outcome) -> Signature:
    """From one run, whose values may have been too plain or too few to show a form."""
    return of_symptoms(outcome) | of_damage(outcome.damage)
