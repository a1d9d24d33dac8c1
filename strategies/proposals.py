"""Proposes ordinary values for a case's fields, going by the parts that they play."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

from ..oracles.fields import Fields
from ..oracles.roles import Slide
from .assembly import View
from .lengths import chance, one_of, small
from .space import Space

Usual = Sequence[Any] | Callable[[Random, Any], Any]

SQUARE_WINDOWS = (1, 2, 2, 3, 3, 3, 4, 5, 7)
WINDOWS = (1, 1, 2, 2, 3, 3, 3, 4, 5, 6, 7)
STRIDES = (1, 1, 1, 1, 2, 2, 3, 4)
FLOATS = (0.0, 1.0, -1.0, 0.5, 2.0, 0.1, -0.75, 3.5, 10.0, 0.001)


@dataclass(frozen=True)
class Habits:
    """What an operator's cases look like in practice. `cases` describes the fields."""

    usual: Mapping[str, Usual] = dataclasses.field(default_factory=dict)
    long: Sequence[str] = ()
    layers: Sequence[Mapping[str, Any]] = ()


def any_value(space: Space, rng: Random, name: str) -> Any:
    """Each option is as likely as the next. Of many numbers, the lowest are likelier."""
    domain = space.domains[name]
    values = domain.values or (domain.floor,)
    if len(values) == 1:
        return values[0]
    return one_of(rng, values[: one_of(rng, (2, 4, 8, 64))] if domain.ordered else values)


class Proposer:
    def __init__(self, space: Space, habits: Habits):
        self._space, self._habits = space, habits
        domains, roles, rules = space.domains, space.roles, space.rules
        self._fixed = space.assembler.constants
        varied = [name for name in rules if name not in self._fixed]
        self._options = [
            name
            for name in varied
            if rules[name].feature or (domains[name].values and not domains[name].ordered)
            if name not in habits.usual
        ]
        # Fast paths and most layers have no dilation and no groups, which would seldom come together by chance.
        counted = [name for name in self._options if name in space.free and domains[name].ordered]
        self.plain = {name: domains[name].floor for name in counted}
        self._limited = [n for n in space.free if domains[n].limited and not rules[n].feature]
        self._slides = [slide for slide in roles.slides if slide.window]
        sliding = {name for slide in self._slides for name in slide.names}
        self._others = [
            name
            for name in dict.fromkeys([*roles.divides, *varied])
            if name in varied and name not in sliding and name not in self._options
            if name not in habits.usual
        ]
        self._habitual = [n for n in habits.usual if n in varied and n not in roles.windows]
        self._alike = [name for name in self._others if name in roles.axes and name not in roles.plane]

    def propose(self, rng: Random, forced: Fields) -> Fields:
        """`forced` fields keep their values, and the others suit them."""
        space, domains = self._space, self._space.domains
        chosen = self._fixed | {name: any_value(space, rng, name) for name in self._options}
        if self.plain and chance(rng, 35):
            chosen |= self.plain
        chosen |= {name: domains[name].nearest(value) for name, value in forced.items()}
        proposal = self._windows(rng, chosen) | chosen
        view = View(space.case_type, lambda name: proposal.get(name, domains[name].floor))
        for name in self._others:
            if name not in proposal:
                proposal[name] = self._ordinary(rng, name, proposal, view)
        if len(self._alike) > 1 and chance(rng, 10):
            first, second = rng.sample(self._alike, 2)
            proposal[second] = chosen.get(second, proposal[first])
        for name in self._habitual:
            if name not in chosen and (not (when := space.rules[name].when) or when(view)):
                proposal[name] = self._usual(rng, name, (), view)
                vars(view).pop(name, None)
        for name in self._limited:
            if name not in forced and (proposal.get(name) not in domains[name] or chance(rng, 20)):
                proposal[name] = one_of(rng, (domains[name].values or ())[:64])
        return proposal | {space.leaders[name]: value for name, value in forced.items()}

    def _usual(self, rng: Random, name: str, otherwise: Sequence[Any], view: View) -> Any:
        usual = self._habits.usual.get(name, otherwise)
        return usual(rng, view) if callable(usual) else one_of(rng, usual)

    def _ordinary(self, rng: Random, name: str, proposal: Fields, view: View) -> Any:
        rule, domain, roles = self._space.rules[name], self._space.domains[name], self._space.roles
        if name in roles.pads:
            return rng.randrange(one_of(rng, (2, 3, 3, 5, 7)))
        if name in roles.axes:
            block = proposal.get(rule.block, 1) if isinstance(rule.block, str) else rule.block_in(view)
            if block > 1:
                return block * one_of(rng, (1, 1, 2, 3, small(rng)))
            return small(rng) + max(int(rule.minimum or 1) - 1, 0)
        if type(domain.floor) is float:
            low, high = rule.minimum, rule.maximum
            ends = [bound for bound in (low, high) if bound is not None]
            between = [rng.uniform(*ends)] * 4 if len(ends) == 2 else []
            options = (*[domain.floor] * 3, domain.floor * 2, domain.floor / 2, *FLOATS, *ends, *between)
            return float(one_of(rng, [value for value in options if not rule.problem(value)]))
        if domain.ordered and domain.values and rule.maximum is not None and chance(rng, 50):
            return one_of(rng, (domain.values[-1], one_of(rng, domain.values)))
        return any_value(self._space, rng, name)

    def _windows(self, rng: Random, chosen: Fields) -> Fields:
        """Often the square windows that have fast paths, and otherwise each axis on its own."""
        proposal: Fields = {}
        padding, square, whole = rng.randrange(8), chance(rng, 35), chance(rng, 6)
        for slide in self._slides:
            assert slide.window
            if not square:
                taps, step = one_of(rng, WINDOWS), one_of(rng, STRIDES)
            elif not proposal:
                view = View(self._space.case_type, lambda n: chosen.get(n, self._space.domains[n].floor))
                taps = self._usual(rng, slide.window, SQUARE_WINDOWS, view)
                step = one_of(rng, (1, 1, 2, 2, min(taps, 4)))
            proposal |= _along(rng, slide, chosen, taps, step, padding)
            if whole and slide.window in self._habits.long:
                proposal[slide.window] = chosen.get(slide.length, proposal[slide.length])
                proposal |= {name: 0 for name in (slide.before, slide.after) if name}
        return proposal


def _along(rng: Random, slide: Slide, chosen: Fields, taps: int, step: int, padding: int) -> Fields:
    def given(name: str | None, proposed: int, absent: int) -> int:
        return int(chosen.get(name, proposed)) if name else absent

    taps, step = given(slide.window, taps, 1), given(slide.stride, step, 1)
    dilation = given(slide.dilation, one_of(rng, (1, 1, 2, 3)), 1)
    extent = (taps - 1) * dilation + 1
    if padding < 2:
        before = after = 0
    elif padding < 4:
        before, after = (extent - 1) // 2, extent // 2
    else:
        # One time in eight, a pad may be as large as the window.
        most = min(extent, 6) + 2 * chance(rng, 12)
        before = rng.randrange(most)
        after = before if padding == 4 else rng.randrange(most)
    before, after = given(slide.before, before, 0), given(slide.after, after, 0)
    fitted = extent - before - after + step * rng.randrange(4) + rng.randrange(step)
    length = max(fitted, 1) if chance(rng, 30) or step > 4 or extent > 9 else small(rng)
    values = (length, taps, step, dilation, before, after)
    return {name: value for name, value in zip(slide.names, values, strict=True) if name}
