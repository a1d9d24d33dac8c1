"""Finds the conditions and comparisons in expressions. A probe has the type and the value of what it wraps."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from ..model.coverage import Branch, Operator
from .macros import CONSTANT, UNTOUCHED, Macros, key_of, link
from .sites import Cell, Guard, Operands, Probe, Question, Sites
from .tokens import (
    AND,
    ASSIGNMENT,
    EQUALITY,
    OR,
    PRIMARY,
    RELATION,
    TERNARY,
    Stream,
    integer,
    is_name,
    pieces,
)
from .units import Macro, Unit

# What follows these in brackets is not evaluated, or must be constant.
UNEVALUATED = frozenset((
    "sizeof", "vec_step", "typeof", "__typeof", "__typeof__", "__attribute__", "__attribute", "_Alignas", "_Alignof",
    "__alignof__", "_Pragma", "_Static_assert", "static_assert", "_Generic", "asm", "__asm", "__asm__",
))  # fmt: skip
_WANTING_CONSTANTS = (
    "__attribute__",
    "__attribute",
    "_Alignas",
    "_Pragma",
    "_Static_assert",
    "static_assert",
)


class Expressions:
    """A `timid` walk wraps only the whole conditions of statements."""

    def __init__(
        self, unit: Unit, stream: Stream, macro: Macro | None, macros: Macros, sites: Sites, *, timid: bool
    ):
        self.unit, self.stream, self.macro, self.macros, self.sites = unit, stream, macro, macros, sites
        self.words, self.timid = stream.words, timid
        self.owners: tuple[str, ...] = (macro.name,) if macro else ()
        # A library has hundreds of macros and functions. Their branches count only where they are used.
        self.used = Guard(self.feature(0, "evaluated"), stream.arms[0]) if macro else None
        self.comparing = True
        # Those of the statement that is being read, and where its function starts, if it lies in one.
        self.guards: tuple[Guard, ...] = ()
        self.function = -1

    def fragment(self, start: int, end: int) -> None:
        """What stands in brackets, which in a macro's call may be statements."""
        raise NotImplementedError

    def feature(self, index: int, what: str) -> str:
        return self.unit.feature(self.stream.tokens[index].start, what)

    def needs(self, index: int) -> tuple[str, ...]:
        arm = self.stream.arms[index]
        return (arm[-1], self.used.feature) if self.used and self.used.covers(arm) else arm[-1:]

    def branch(self, index: int, kind: str, text: str, outcomes: dict[str, str], **turns: str) -> None:
        line = self.unit.line(self.stream.tokens[index].start)
        self.sites.branches.append(Branch(line, kind, text, outcomes, turns, self.needs(index)))

    def probe(self, opens: list[tuple[int, str]], closes: list[tuple[int, str]], flags: list[Cell]) -> Probe:
        for cell in flags if self.macro and self.used else ():
            cell.append(self.feature(0, "evaluated"))
        self.sites.probes.append(Probe(opens, closes, flags, self.owners))
        return self.sites.probes[-1]

    def span(self, start: int, end: int) -> tuple[int, int]:
        """Where to open and close a wrapper. A run that starts or ends inside an `#if` arm has its own brackets."""
        tokens, arms = self.stream.tokens, self.stream.arms
        enclosed = self.stream.word(start - 1) in ("(", ";") and self.stream.word(end) in (")", ";")
        if enclosed and arms[start - 1] == arms[end] and not self.in_one_arm(start, end):
            return tokens[start - 1].end, tokens[end].start
        return tokens[start].start, tokens[end - 1].end

    def wrap(self, name: str, start: int, end: int, flags: list[Cell]) -> Probe:
        opens, closes = self.span(start, end)
        return self.probe([(opens, f" {name}(@, (")], [(closes, "))")], flags)

    def value(self, start: int, end: int) -> Probe:
        probe = self.wrap("KERNELDIFF_VALUE", start, end, [])
        probe.holds_value = True
        return probe

    def compared(
        self, site: str, operator: str, left: Probe | int, right: Probe | int, start: int, end: int
    ) -> None:
        numbers = self.macros.numbers(self.words[start:end])
        self.sites.comparisons.append(Operands(site, cast(Operator, operator), left, right, numbers))

    def ask(self, start: int, end: int) -> Question:
        guards = tuple(guard.feature for guard in self.guards)
        self.sites.questions.append(Question(self.macro, self.function, start, end, guards))
        return self.sites.questions[-1]

    def freeze(self, start: int, end: int, key: str = CONSTANT) -> None:
        self.sites.links.append(link(key, self.stream, start, end, self.macro))

    @contextmanager
    def owned_by(self, key: str) -> Iterator[None]:
        outer, self.owners = self.owners, (*self.owners, key)
        yield
        self.owners = outer

    def in_one_arm(self, start: int, end: int) -> bool:
        arms = self.stream.arms
        return all(arms[index] == arms[start] for index in self.stream.top(start, end))

    def holds(self, start: int, end: int, level: int) -> bool:
        """Whether the run is an operand that brackets cannot regroup, whatever its macros expand to."""
        stream, binding = self.stream, self.macros.binding
        return start < end and all(
            binding.get(key_of(self.words[index], self.macro), PRIMARY) >= level
            and (self.words[index] not in "([{}])" or index in stream.mates)
            for index in stream.top(start, end)
        )

    def is_literal(self, start: int, end: int) -> bool:
        start, end, _ = self.bare(start, end)
        return end - start == 1 and (self.words[start][0].isdigit() or self.words[start] in ("true", "false"))

    def bare(self, start: int, end: int) -> tuple[int, int, bool]:
        """The run without the brackets and negations around it, and whether they negate it."""
        stream, negated = self.stream, False
        while end - start > 1:
            if self.words[start] == "(" and stream.after(start) == end and self.words[start + 1] != "{":
                if not self.in_one_arm(start + 1, end - 1) or stream.arms[start] != stream.arms[start + 1]:
                    break
                start, end = start + 1, end - 1
            elif (
                self.words[start] == "!"
                and stream.weakest(start, end)[0] == PRIMARY
                and self.holds(start, end, PRIMARY)
                and self.in_one_arm(start, end)
            ):
                start, negated = start + 1, not negated
            else:
                break
        return start, end, negated

    def expression(self, start: int, end: int) -> None:
        level, cuts = self.stream.weakest(start, end)
        if self.comparing and level in (TERNARY, OR, AND, EQUALITY, RELATION):
            self.ask(start, end)
        if self.timid or level > RELATION or (level > ASSIGNMENT and not self.in_one_arm(start, end)):
            self.groups(start, end)
        elif level in (OR, AND) and self._has_sides(start, end):
            self.condition(start, end, "")
        elif level in (EQUALITY, RELATION):
            self._comparison(start, cuts[-1], end, level)
        else:
            for first, last in pieces(start, end, cuts):
                asks = level == TERNARY and last < end and self.words[last] == "?"
                if asks and self.holds(first, last, OR) and not self.is_literal(first, last):
                    self.condition(first, last, "?:")
                else:
                    self.expression(first, last)

    def groups(self, start: int, end: int) -> None:
        stream = self.stream
        for index in stream.top(start, end):
            if index not in stream.mates:
                continue
            before, close = stream.word(index - 1), stream.mates[index]
            if before in UNEVALUATED or (before.startswith("__builtin_") and before != "__builtin_expect"):
                self.freeze(index, close, CONSTANT if before in _WANTING_CONSTANTS else UNTOUCHED)
            elif self.words[index] != "(":
                self.expression(index + 1, close)
            elif before in self.macros.called:
                for key, first, last in self.macros.arguments(stream, index):
                    with self.owned_by(key):
                        pressed = key in self.macros.pressed and stream.word(first) != "{"
                        (self.groups if pressed else self.fragment)(first, last)
            else:
                for first, last in stream.split(index + 1, close, ","):
                    self.fragment(first, last)

    def _has_sides(self, start: int, end: int) -> bool:
        level, cuts = self.stream.weakest(start, end)
        return (
            level in (OR, AND)
            and not self.timid
            and self.in_one_arm(start, end)
            and all(
                self.holds(*side, level) and not self.is_literal(*side) for side in pieces(start, end, cuts)
            )
        )

    def condition(self, start: int, end: int, kind: str) -> tuple[list[Cell], list[Cell]]:
        """The cells of which one is set if it was true, and those if it was false.

        A condition with `&&` or `||` is listed as its sides, and not as a whole too.
        """
        first, last, negated = self.bare(start, end)
        level, cuts = self.stream.weakest(first, last)
        if self._has_sides(first, last):
            sides = [self.condition(*side, self.words[cuts[0]]) for side in pieces(first, last, cuts)]
            trues = sides[-1][0] if level == AND else [cell for side in sides for cell in side[0]]
            falses = sides[-1][1] if level == OR else [cell for side in sides for cell in side[1]]
            return (falses, trues) if negated else (trues, falses)
        true, false = (
            [self.feature(start, f"{end - start}:true")],
            [self.feature(start, f"{end - start}:false")],
        )
        if kind:
            self.branch(start, kind, self.stream.quote(start, end), {"true": true[0], "false": false[0]})
        self.wrap("KERNELDIFF_TEST", start, end, [true, false])
        if self.comparing and not self.timid and level > AND and level not in (EQUALITY, RELATION):
            self.compared(self.feature(first, "tested"), "!=", self.value(first, last), 0, first, last)
        self.expression(first, last)
        return [true], [false]

    def _comparison(self, start: int, cut: int, end: int, level: int) -> None:
        sides = (start, cut), (cut + 1, end)
        lone = [self.words[first] if last - first == 1 else "_" for first, last in sides]
        # A float is of no use, and a null pointer constant would stop being one.
        integers = all(integer(word) is not None or (is_name(word) and word != "NULL") for word in lone)
        if self.comparing and integers and all(self.holds(*side, level + 1) for side in sides):
            left, right = (
                self.value(*side) if (number := integer(word)) is None else number
                for side, word in zip(sides, lone, strict=True)
            )
            if isinstance(left, Probe) or isinstance(right, Probe):
                self.compared(self.feature(cut, "compared"), self.words[cut], left, right, start, end)
        for side in sides:
            self.expression(*side)
