"""The valid cases of one operator under one target's limits."""

import dataclasses
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

from ..oracles.case import Case, implied_by, rules_of, shown
from . import windows
from .drawing import draw_batch
from .limits import Domain, Listed, UsageError, parse_limits, unknown
from .operators import Operator
from .plan import Fields, Picker, Plan

# No case is generated or accepted above these. They keep one case within a few seconds and about 2 GB.
MAX_ELEMENTS = 1 << 25
MAX_WORK = 1 << 33
TOO_LARGE = f"it is above the size cap of {MAX_ELEMENTS:,} elements and {MAX_WORK:,} multiply-adds"
REJECTED = "where= rejects it"
# How many cases of a user's strategy are drawn to learn the range of each field.
SURVEY_CASES = 300


class Space:
    def __init__(
        self, operator: Operator, limits: Mapping[str, object], where: Callable[[Any], object] | None
    ):
        self.operator, self.where = operator, where
        self.rules = rules_of(operator.case_type)
        implied = implied_by(limits.values())
        self._implied = {name: v for name, v in implied.items() if name in self.rules and name not in limits}
        self.limits = {**limits, **self._implied}
        domains, self.leaders = parse_limits(self.rules, self.limits, {})
        self._declared = {name: domains[name] for name in self.limits}

    @cached_property
    def domains(self) -> dict[str, Domain]:
        return parse_limits(self.rules, self.limits, self._survey() | self._declared)[0]

    @cached_property
    def surveyed(self) -> list[Case]:
        assert not isinstance(self.operator.cases, Plan)
        return draw_batch(self.operator.cases, SURVEY_CASES, 0)

    def _survey(self) -> dict[str, Domain]:
        """Fields of a user's operator stay within the values that its strategy was seen to give."""
        if isinstance(self.operator.cases, Plan):
            return {}
        cases = self.surveyed
        if not isinstance(cases[0], self.operator.case_type):
            raise UsageError(
                f"The strategy of {self.operator.name!r} gave {cases[0]!r}, which is not its case type."
            )
        observed = {}
        for name, rule in self.rules.items():
            seen = list(dict.fromkeys(getattr(case, name) for case in cases))
            if problem := next(filter(None, map(rule.problem, seen)), None):
                raise UsageError(
                    f"The strategy of {self.operator.name!r} gave a case whose {name} {problem}."
                )
            if rule.feature:
                continue
            if not rule.choices and all(type(value) is int for value in seen):
                seen.sort()
                # A long run of consecutive values means a range. Anything else may be a list of choices.
                run = any(last - first == 7 for first, last in zip(seen, seen[7:], strict=False))
                countable = seen[-1] - seen[0] < sys.maxsize
                values = range(seen[0], seen[-1] + 1) if run and countable else Listed(seen)
                observed[name] = Domain(values, seen[0], ordered=True, limited=False)
            else:
                observed[name] = Domain(Listed(seen), seen[0], ordered=False, limited=False)
        return observed

    @cached_property
    def plan(self) -> Plan:
        if isinstance(self.operator.cases, Plan):
            return self.operator.cases
        return windows.plan_by_names([name for name, domain in self.domains.items() if domain.ordered])

    @cached_property
    def free(self) -> list[str]:
        """The fields that can vary, in the order in which shrinking simplifies them."""
        order = [*(name for name in self.rules if name not in self.plan.sizes), *self.plan.sizes]
        return [name for name in order if self.leaders[name] == name and not self.domains[name].fixed]

    def settle(self, wishes: Mapping[str, Any]) -> Case:
        """The case nearest to the wishes. It may still have a `problem`, if the limits leave no way out."""
        pick = Picker(self.domains, self.leaders, wishes)
        if not isinstance(self.operator.cases, Plan):
            pick.settled = {
                n: v for n, v in wishes.items() if self.leaders[n] == n and not self.domains[n].limited
            }
        self.plan.settle(pick)
        return self.operator.case_type(**{name: pick(name) for name in self.rules})

    def problem(self, case: Case) -> str | None:
        """Why a settled case cannot be run."""
        if problem := case.problem():
            return problem
        if case.elements() > MAX_ELEMENTS or case.work() > MAX_WORK:
            return TOO_LARGE
        return None if self.where is None or self.where(case) else REJECTED

    def near(self, wishes: Mapping[str, Any]) -> Fields | None:
        """The fields of the valid case nearest to the wishes, if there is one."""
        try:
            case = self.settle(wishes)
        except ValueError:  # a user's case type may refuse its fields as it is made
            return None
        return None if self.problem(case) else case.fields()

    def changed(self, fields: Fields, changes: Mapping[str, Any]) -> Fields | None:
        """`fields` with the changes, and whatever else validity demands. None if they cannot be made."""
        if any(value not in self.domains[name] for name, value in changes.items()):
            return None
        result = self.near(fields | {self.leaders[name]: value for name, value in changes.items()})
        return result if result and changes.items() <= result.items() else None

    def images(self, fields: Fields) -> Iterator[Fields]:
        """The case's mirror images that the limits allow."""
        seen = [fields]
        for pairs in self.plan.symmetries:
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
        if problem := self.problem(self.operator.case_type(**fields)):
            raise UsageError(f"The case cannot be run: {problem}.")
        return fields
