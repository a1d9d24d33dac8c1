"""Puts a case together one field at a time, each within the bounds that the fields before it leave.

Drawing, pinning, shrinking and explanation all make their cases here, and differ only in how they choose.
"""

import inspect
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from ..oracles.caching import cached
from ..oracles.case import Case, rules_of
from ..oracles.fields import Fields
from ..oracles.roles import Roles, Slide
from .limits import Domain, UsageError, unknown

# Gives a value for a field, from its domain, a least and a greatest value, and a number that must divide it.
Choose = Callable[[str, Domain, Any, Any, int], Any]
Bounds = tuple[Any, Any]


class View:
    """Stands for a case that is not finished. Its properties and methods work, and `get` gives its fields."""

    def __init__(self, case_type: type[Case], get: Callable[[str], Any]):
        self.__type, self.__get = case_type, get

    def __getattr__(self, name: str) -> Any:
        if name in rules_of(self.__type):
            return self.__dict__.setdefault(name, self.__get(name))
        if not hasattr(self.__type, name):
            raise AttributeError(str(unknown("field", name, rules_of(self.__type))))
        found = inspect.getattr_static(self.__type, name)
        if isinstance(found, property | cached_property):
            function = found.fget if isinstance(found, property) else found.func
            return self.__dict__.setdefault(name, function and function(self))
        return found.__get__(self, self.__type) if hasattr(found, "__get__") else found


def made(case_type: type[Case], fields: Fields) -> Case | None:
    """None if the case type refuses the fields as it is made."""
    try:
        return case_type(**fields)
    except ValueError:
        return None


class Assembler:
    """A field that is tied to another has that one as its leader. Whichever comes first chooses for both."""

    def __init__(
        self, case_type: type[Case], domains: Mapping[str, Domain], leaders: Mapping[str, str], roles: Roles
    ):
        self.case_type, self.domains, self.leaders, self.roles = case_type, domains, leaders, roles
        self.rules = rules_of(case_type)
        self.slides = {name: slide for slide in roles.slides for name in slide.names if name and slide.window}
        # The least and the greatest value of each size.
        self.ends = {
            n: (d.values[0], d.values[-1]) for n, d in domains.items() if d.values and n in roles.sizes
        }
        self.constants = {name: domain.floor for name, domain in domains.items() if domain.fixed}
        tied = {end for name, leader in leaders.items() if name != leader for end in (name, leader)}
        for name, rule in self.rules.items():
            # If it reads only constants, and is false, it is false in every case.
            with suppress(KeyError, AttributeError, TypeError):
                if (
                    rule.when
                    and name not in tied
                    and not rule.when(View(case_type, self.constants.__getitem__))
                ):
                    self.constants[name] = domains[name].floor
        # A field that may drop out comes last, so that the choices before it keep their places when it does.
        options = [name for name, rule in self.rules.items() if name not in roles.sizes and not rule.when]
        sliding = [
            n
            for s in roles.slides
            for n in (s.dilation, s.window, s.stride, s.before, s.after, s.length)
            if n
        ]
        plain = [name for name in roles.axes if name not in sliding]
        order = dict.fromkeys([*options, *roles.divides, *plain, *sliding, *self.rules])
        self.order = [name for name in order if name not in self.constants]
        self._holdable = {
            name
            for name in roles.sizes
            if name in self.order and leaders[name] == name and not self.rules[name].when
        }
        # Sizes that nothing bounds but their limits, and the slide that they may belong to.
        loose = {
            name
            for name in self._holdable - tied - roles.divides.keys()
            if not (rule := self.rules[name]).within and self.constants.get(str(rule.block), rule.block) == 1
        }
        self._lone = [name for name in self.order if name in loose and name not in self.slides]
        slides = {
            slide: [name for name in self.order if name in slide.names] for slide in self.slides.values()
        }
        self._loose_slides = [(slide, names) for slide, names in slides.items() if loose.issuperset(names)]

    def assemble(self, choose: Choose) -> Case | None:
        return self._completed(choose, self.constants.copy())

    def repair(self, proposal: Mapping[str, Any], held: Fields) -> Case | None:
        """The `held` sizes are settled first, so that the other fields fit round them."""
        domains, chosen = self.domains, self.constants.copy()
        for name, value in held.items():
            if name in self._holdable:
                chosen[name] = value
        for name in self._lone:
            if name not in chosen:
                chosen[name] = domains[name].nearest(proposal.get(name, domains[name].floor))
        # Most windows fit as they are, and that is far quicker to see than their bounds are to work out.
        for slide, names in self._loose_slides:
            parts = {
                n: domains[n].nearest(proposal.get(n, domains[n].floor)) for n in names if n not in chosen
            }
            if _fits(slide, chosen | parts):
                chosen |= parts

        def choose(name: str, domain: Domain, low: Any, high: Any, block: int) -> Any:
            return domain.nearest(proposal.get(name, domain.floor), low, high, block)

        return self._completed(choose, chosen)

    def _completed(self, choose: Choose, chosen: Fields) -> Case | None:
        assembly = _Assembly(self, choose, chosen)
        try:
            fields = {name: chosen[name] if name in chosen else assembly.get(name) for name in self.order}
        except RecursionError:
            raise UsageError(
                f"Fields of {self.case_type.__name__} depend on each other in a circle, by when= or within=."
            ) from None
        return made(self.case_type, self.constants | fields)


class _Assembly:
    def __init__(self, assembler: Assembler, choose: Choose, chosen: Fields):
        self._of, self._choose, self._chosen = assembler, choose, chosen

    @cached
    def _view(self) -> View:
        return View(self._of.case_type, self.get)

    def get(self, name: str) -> Any:
        of, chosen = self._of, self._chosen
        leader = of.leaders[name]
        if leader in chosen:
            return chosen[leader]
        rule, domain = of.rules[name], of.domains[name]
        try:
            if rule.when and not rule.when(self._view):
                return chosen.setdefault(leader, domain.floor)
            least, most = rule.within(self._view) if rule.within else (None, None)
        except (AttributeError, TypeError) as error:
            advice = " within= must give a pair: the least value and the greatest." * bool(rule.within)
            raise UsageError(f"The declaration of {name} fails: {str(error).rstrip('.')}.{advice}") from error
        low = high = None
        if name in of.slides:
            low, high = self._sliding(name, of.slides[name])
        elif name in of.roles.divides:
            high = min(self._end(axis, -1) for axis in of.roles.divides[name])
        if rule.within:
            low = least if low is None else low if least is None else max(low, least)
            high = most if high is None else high if most is None else min(high, most)
        block = 1 if rule.block == 1 else rule.block_in(self._view)
        if leader not in chosen:
            value = self._choose(leader, domain, low, high, block)
            if name in of.roles.divides:
                settled = (chosen.get(of.leaders[axis], 0) for axis in of.roles.divides[name])
                value = divisor if (divisor := math.gcd(value, *settled)) in domain else value
            chosen[leader] = value
        return chosen[leader]

    def _end(self, name: str | None, end: int) -> int:
        """The least (0) or greatest (-1) value that an integer field can still take."""
        if name is None:
            return 0
        value: int = self._chosen.get(self._of.leaders[name], self._of.ends[name][end])
        return value

    def _sliding(self, name: str, slide: Slide) -> Bounds:
        """Each part leaves room for those after it: dilation, window, the pads, and last the length."""
        if name == slide.stride or not slide.fits:
            return None, None
        longest = self._end(slide.length, -1)
        if name == slide.dilation:
            return None, longest if slide.touches else None
        step = self.get(slide.dilation) if slide.dilation else 1
        if name == slide.window:
            room = longest + self._end(slide.before, -1) + self._end(slide.after, -1)
            fewest = -(-max(self._end(slide.before, 0), self._end(slide.after, 0)) // step) + 1
            return fewest if slide.touches else None, (room - 1) // step + 1
        assert slide.window
        extent = (self.get(slide.window) - 1) * step + 1
        most, lacking = extent - 1 if slide.touches else None, extent - longest
        if name == slide.before == slide.after:
            return -(-lacking // 2), most
        if name == slide.before:
            return lacking - min(self._end(slide.after, -1), extent - 1), most
        lead = self.get(slide.before) if slide.before else 0
        if name == slide.after:
            return lacking - lead, most
        padding = lead + (self.get(slide.after) if slide.after else 0)
        return max(extent - padding, step if slide.touches and extent > 1 else 1), None


def _misfit(slide: Slide, fields: Fields) -> str | None:
    step, length = fields.get(slide.dilation or "", 1), fields[slide.length]
    before, after = fields.get(slide.before or "", 0), fields.get(slide.after or "", 0)
    extent = (fields.get(slide.window or "", 1) - 1) * step + 1
    if slide.fits and extent > before + length + after:
        return f"the window {slide.window} is larger than the padded {slide.length}"
    if slide.touches and (max(before, after) >= extent or (length < step and extent > 1)):
        return f"the window {slide.window} could lie wholly in padding"
    return None


def _fits(slide: Slide, fields: Fields) -> bool:
    """Whether no bound would move these parts. A touching window's dilation is bounded even if it has one tap."""
    steps_over = slide.touches and fields.get(slide.dilation or "", 1) > fields[slide.length]
    return not (steps_over or _misfit(slide, fields))


def unmet(case: Case, roles: Roles) -> str | None:
    """The declaration that a case breaks, if it breaks one. Limits may leave no way to meet them all."""
    fields = case.__dict__
    for slide in roles.slides if roles.declared else ():
        if slide.window and (problem := _misfit(slide, fields)):
            return problem
    for name, rule in roles.bounded.items():
        if not rule.when or rule.when(case):
            if rule.block != 1 and fields[name] % (block := rule.block_in(case)):
                return f"{name} must be a multiple of {block if callable(rule.block) else rule.block}"
            low, high = rule.within(case) if rule.within else (None, None)
            if (
                not (-math.inf if low is None else low)
                <= fields[name]
                <= (math.inf if high is None else high)
            ):
                return f"{name} is not within its declared bounds"
    return None
