"""The valid cases of one operator under one target's limits."""

import copy
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any, Self

from hypothesis.strategies import SearchStrategy

from ..oracles.case import Case, rules_of
from ..oracles.fields import Fields, implied_by, shown
from ..oracles.roles import Roles, check_declarations
from .assembly import Assembler, unmet
from .drawing import drawing
from .knobs import Knobs, plain, with_knobs
from .limits import Domain, UsageError, parse_limits, unknown

# No case is generated or accepted above these. They keep one case within a few seconds and about 2 GB.
# There is room for an input and an output that are both a little past 2^24 elements.
MAX_ELEMENTS = 9 << 22
MAX_WORK = 1 << 33
TOO_LARGE = f"it is above the size cap of {MAX_ELEMENTS:,} elements and {MAX_WORK:,} multiply-adds"
REJECTED = "where= rejects it"
Where = Callable[[Any], object] | None


class Space:
    """Every case that the declarations of its fields allow. `leaders` gives the field that each is tied to."""

    # Whether a user's strategy makes the cases.
    steered = False

    def __init__(
        self, case_type: type[Case], limits: Mapping[str, object], where: Where, knobs: Knobs | None = None
    ):
        self.where, self.knobs = where, knobs or {}
        self.case_type = with_knobs(case_type, knobs) if knobs else case_type
        self.rules = rules_of(self.case_type)
        check_declarations(self.rules)
        for name in self.knobs.keys() & limits.keys():
            raise UsageError(f"{name} is a knob, so its values belong in knobs= alone.")
        implied = implied_by(limits.values())
        self._implied = {name: v for name, v in implied.items() if name in self.rules and name not in limits}
        self.limits = {**limits, **self._implied}
        self._declared, self.leaders = parse_limits(self.rules, self.limits, self.knobs)

    @cached_property
    def domains(self) -> dict[str, Domain]:
        return self._declared

    def domain(self, fields: Fields, name: str) -> Domain:
        """The values that one field of this case can be changed to."""
        return self.domains[name]

    @cached_property
    def roles(self) -> Roles:
        return Roles(self.rules, [name for name, domain in self.domains.items() if domain.ordered])

    @cached_property
    def free(self) -> list[str]:
        """The fields that can vary, in the order in which shrinking simplifies them."""
        sizes = self.roles.sizes
        order = dict.fromkeys([*self.knobs, *(name for name in self.rules if name not in sizes), *sizes])
        return [name for name in order if self.leaders[name] == name and not self.domains[name].fixed]

    @cached_property
    def assembler(self) -> Assembler:
        return Assembler(self.case_type, self.domains, self.leaders, self.roles)

    def repair(self, proposal: Mapping[str, Any], held: Fields | None = None) -> Case | None:
        """The case nearest to the proposal. It may still have a `problem`, if the limits leave no way out.

        Other fields give way to the sizes in `held`, which must lie in their domains.
        """
        return self.assembler.repair(proposal, held or {})

    def problem(self, case: Case) -> str | None:
        """Why a case cannot be run."""
        if problem := case.problem() or unmet(case, self.roles):
            return problem
        if case.elements() > MAX_ELEMENTS or case.work() > MAX_WORK:
            return TOO_LARGE
        return None if self.where is None or self.where(case) else REJECTED

    def valid(self, proposal: Mapping[str, Any]) -> Fields | None:
        """The fields of the repaired proposal, if it can be run."""
        case = self.repair(proposal)
        return case.fields() if case and not self.problem(case) else None

    def near(self, fields: Fields, changes: Mapping[str, Any]) -> Fields | None:
        """The valid case that comes nearest to `fields` with the changes, if there is one."""
        return self.valid(fields | {self.leaders[name]: value for name, value in changes.items()})

    def applies(self, case: Case, name: str) -> bool:
        """Whether the field means anything in this case."""
        when = self.rules[name].when
        return not when or bool(when(case))

    def keeps(self, case: Case, pins: Fields) -> bool:
        """Whether the case has each of the values that means anything in it."""
        return all(getattr(case, n) == value or not self.applies(case, n) for n, value in pins.items())

    def unfiltered(self) -> Self:
        """The same space without its where=."""
        space = copy.copy(self)
        space.where = None
        return space

    def allows(self, name: str, value: Any) -> bool:
        return value in self.domains[name]

    def changed(self, fields: Fields, changes: Mapping[str, Any]) -> Fields | None:
        """`fields` with the changes, and whatever else validity demands. None if they cannot be made."""
        if not all(self.allows(name, value) for name, value in changes.items()):
            return None
        result = self.near(fields, changes)
        return result if result and changes.items() <= result.items() else None

    def shrinkable(self, fields: Fields) -> SearchStrategy[Fields]:
        """A strategy that gives this case, and that Hypothesis can shrink from there."""
        return drawing(self.assembler, self.problem, lambda seed: fields).map(Case.fields)

    def choices(self, fields: Fields) -> str:
        """What another process needs, beside its fields, to go on from this case."""
        return ""

    def recall(self, text: str) -> None:
        """Take in what `choices` gave in another process."""

    def images(self, fields: Fields) -> Iterator[Fields]:
        """The case's mirror images that the limits allow."""
        seen = [fields]
        for pairs in self.roles.symmetries:
            exchange = dict(pairs) | {b: a for a, b in pairs}
            for source in list(seen):
                image = {name: source[exchange.get(name, name)] for name in source}
                if image not in seen:
                    seen.append(image)
                    if self.changed(fields, {n: v for n, v in image.items() if v != fields[n]}) == image:
                        yield image

    def complexity(self, fields: Fields) -> tuple[float, ...]:
        return tuple(self.domains[name].rank(fields[name]) for name in self.free)

    def parse(self, given: Mapping[str, Any]) -> Fields:
        """Check a case from a file. A field that it leaves out takes its simplest value."""
        given = {name: plain(value) if name in self.knobs else value for name, value in given.items()}
        for name, value in given.items():
            if name not in self.rules:
                raise unknown("field", name, self.rules)
            if problem := self.rules[name].problem(value):
                raise UsageError(f"{name} {problem}.")
        fields = {}
        for name, rule in self.rules.items():
            domain, leader = self.domains[name], self.leaders[name]
            if name not in given and not domain.limited and rule.default is dataclasses.MISSING:
                raise UsageError(f"The case lacks the field {name!r}.")
            value = fields[name] = given.get(name, given.get(leader, domain.floor))
            if type(domain.floor) is int and type(value) is not int and domain.ordered:
                raise UsageError(f"{name} must be an integer, not {shown(value)}.")
            # What a preset only implies does not shut out a stored case that says otherwise.
            bound = domain.limited and leader not in self._implied
            if (bound and value not in domain) or value != given.get(leader, domain.floor):
                raise UsageError(f"{name}={shown(value)} is outside the limits that the target declares.")
        if problem := self.problem(self.case_type(**fields)):
            raise UsageError(f"The case cannot be run: {problem}.")
        return fields
