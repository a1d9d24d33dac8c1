"""Finds functions, branching statements and lines, by a parse that passes over whatever it cannot read."""

from dataclasses import dataclass, field

from .declarations import JUMPS, KEYWORDS, Declarations
from .macros import Macros
from .sites import Cell, Function, Guard, Probe, Sites
from .tokens import integer, is_name
from .units import Unit

Guards = tuple[Guard, ...]


@dataclass
class _Switch:
    """`outcomes` are by the arm that the labels lie in. `falling` has the cells of those that lead to this point."""

    index: int
    text: str
    guards: Guards
    value: Probe | None
    outcomes: dict[tuple[str, ...], tuple[int, dict[str, str]]] = field(default_factory=dict)
    falling: list[Cell] = field(default_factory=list)


@dataclass
class _Parsed:
    """`then` guards what follows the statement in its block."""

    end: int
    jumps: bool = False
    then: Guards = ()


def sites_of(unit: Unit, macros: Macros, *, timid: bool = False) -> Sites:
    sites = Sites()
    Statements(unit, unit.code, None, macros, sites, timid=timid).walk()
    for macro in unit.macros:
        if macro.body.words:
            Statements(unit, macro.body, macro, macros, sites, timid=timid).walk()
    return sites


class Statements(Declarations):
    _switch: _Switch | None = None

    def walk(self) -> None:
        if not self.macro:
            self._block(0, len(self.stream), (), at_file_scope=True)
        elif self.macro.name in self.macros.pressed and not KEYWORDS.intersection(self.words[:1]):
            self.groups(0, len(self.stream))
        else:
            self._block(0, len(self.stream), ())

    def fragment(self, start: int, end: int) -> None:
        if any(self.words[i] in KEYWORDS or self.words[i] in ";{" for i in self.stream.top(start, end)):
            self._block(start, end, self.guards)
        else:
            self.simple(start, end)

    def _block(self, start: int, end: int, guards: Guards, *, at_file_scope: bool = False) -> bool:
        """Whether it ends with a jump."""
        jumps, outer = False, self.guards
        while start < end:
            word = self.words[start]
            if word in ("case", "default"):
                start, guards = self._label(start, end, guards, falls=not jumps)
                jumps = False
            elif is_name(word) and self.stream.word(start + 1) == ":" and start + 1 < end:
                start, guards = start + 2, guards[:1]
            else:
                parsed = self._statement(start, end, guards, at_file_scope=at_file_scope)
                start, jumps, guards = parsed.end, parsed.jumps, guards + parsed.then
        self.guards = outer
        return jumps

    def _statement(self, start: int, end: int, guards: Guards, *, at_file_scope: bool = False) -> _Parsed:
        if start >= end:
            return _Parsed(end)
        stream, word, self.guards = self.stream, self.words[start], guards
        if word == "{":
            close = stream.mates.get(start, end)
            return _Parsed(min(close + 1, end), self._block(start + 1, close, guards))
        if word in (";", "}", "else", "case", "default"):
            return _Parsed(start + 1)
        self._line(start, guards)
        if word == "do":
            return self._do(start, end, guards)
        if word in ("if", "for", "while", "switch"):
            close = stream.mates.get(start + 1, end)
            if close >= end or close == start + 2 or stream.arms[start] != stream.arms[close]:
                return _Parsed(min(stream.after(start + 1), end))
            read = {"if": self._if, "switch": self._switch_on}.get(word, self._loop)
            return read(start, close, end, guards)
        first = start + (word in JUMPS)
        stop = self.extent(first, end)
        if word in JUMPS:
            self.expression(first, stop)
        elif stop < end and self.words[stop] == "{":
            return self._headed(start, stop, end, guards, at_file_scope=at_file_scope)
        else:
            self.simple(first, stop, at_file_scope=at_file_scope)
        return _Parsed(stop + (stop < end and self.words[stop] == ";"), word in JUMPS)

    def _line(self, index: int, guards: Guards) -> None:
        arm = self.stream.arms[index]
        features = tuple(guard.feature for guard in guards if guard.covers(arm))
        if features and not self.macro:
            line = self.unit.line(self.stream.tokens[index].start)
            self.sites.lines.setdefault(line, (features, self.needs(index)))

    def _guard(self, index: int, what: str, cells: list[Cell]) -> Guards:
        """A feature for any of these cells."""
        feature = cells[0][0] if len(cells) == 1 else self.feature(index, what)
        for cell in cells if len(cells) > 1 else ():
            cell.append(feature)
        return (Guard(feature, self.stream.arms[index]),) if cells else ()

    def _headed(self, start: int, opener: int, end: int, guards: Guards, *, at_file_scope: bool) -> _Parsed:
        """A function, or a block after a macro that stands for the head of a loop."""
        stream = self.stream
        head = {self.words[index] for index in stream.top(start, opener)}
        kernel = not self.macros.kernel_words.isdisjoint(head)
        self.simple(start, opener)
        if self.function >= 0 or not (at_file_scope or kernel):
            return _Parsed(self._statement(opener, end, guards).end)
        if not self.is_body(opener):
            self.freeze(opener, stream.after(opener))
            return _Parsed(stream.after(opener))
        self.sites.functions.append(Function(self.macro, start, opener, kernel))
        entry, outer = Guard(self.feature(opener, "called"), stream.arms[opener]), self.used
        # The word `kernel` may come from a define, so any function that could be one tells of the build's arms.
        name = "KERNELDIFF_KERNEL" if kernel or head.isdisjoint(("static", "inline")) else "KERNELDIFF_HIT"
        self.probe([(stream.tokens[opener].end, f" {name}(@);")], [], [[entry.feature]])
        if kernel:
            words = (i for i in stream.top(start, opener) if self.words[i] in self.macros.kernel_words)
            named = next((i for i in words if stream.arms[i] == entry.arm), opener)
            self.branch(named, "kernel", self.function_name(start, opener), {"called": entry.feature})
        self.function, self.used = opener, outer if kernel else entry
        parsed = self._statement(opener, end, (entry,))
        self.function, self.used = -1, outer
        return _Parsed(parsed.end)

    def _if(self, start: int, close: int, end: int, guards: Guards) -> _Parsed:
        true: Guards = ()
        false: Guards = ()
        if not self.is_literal(start + 2, close):
            question = self.ask(start + 2, close)
            trues, falses = self.condition(start + 2, close, "if")
            true, false = self._guard(start, "true", trues), self._guard(start, "false", falses)
            question.ways = true[0].feature, false[0].feature
        then = self._statement(close + 1, end, guards + true)
        if then.end >= end or self.words[then.end] != "else":
            return _Parsed(then.end, then=false if then.jumps else ())
        other = self._statement(then.end + 1, end, guards + false)
        onward = false + other.then if then.jumps else true if other.jumps else ()
        return _Parsed(other.end, then.jumps and other.jumps, onward)

    def _loop(self, start: int, close: int, end: int, guards: Guards) -> _Parsed:
        clauses = self.stream.split(start + 2, close, ";")
        if len(clauses) != (3 if self.words[start] == "for" else 1):
            return _Parsed(self._statement(close + 1, end, guards).end)
        test = clauses.pop(len(clauses) // 2)
        for clause in clauses:
            self.simple(*clause)
        if test[0] == test[1] or self.is_literal(*test):
            return _Parsed(self._statement(close + 1, end, guards).end)
        # In a macro, this may be the end of a `do` that began elsewhere.
        ends_do = self.macro and self.words[start] == "while" and self.stream.word(close + 1) in ("", ";")
        entered, left = self.feature(start, "entered"), self.feature(start, "left")
        turns = {} if self.timid or ends_do else self._count_turns(start, test, ("none", "one", "many"))
        self.branch(start, self.words[start], self.stream.quote(*test), {"entered": entered, "left": left},
                    **{label: cell[0] for label, cell in turns.items()})  # fmt: skip
        body = self._statement(close + 1, end, (*guards, Guard(entered, self.stream.arms[start])))
        for label, cell in turns.items():
            cell += [left] if label == "none" else [left, entered]
        # A jump out of the loop passes by the count of its turns.
        inside = set(self.words[close + 1 : body.end])
        unknown = self.macro and (body.end == close + 1 or inside.intersection(self.macro.parameters or ()))
        self._loop_condition(
            test, entered, left, probed=bool(not turns or unknown or inside & self.macros.jumping)
        )
        return _Parsed(body.end)

    def _do(self, start: int, end: int, guards: Guards) -> _Parsed:
        stream = self.stream
        tail = self._statement(start + 1, end, guards).end
        close = stream.mates.get(tail + 1, end)
        if stream.word(tail) != "while" or close >= end:
            return _Parsed(tail)
        test = (tail + 2, close)
        if close > tail + 2 and not self.is_literal(*test) and stream.arms[start] == stream.arms[close]:
            repeated, left = self.feature(start, "repeated"), self.feature(start, "left")
            turns = {} if self.timid else self._count_turns(start, test, ("one", "many", "many"))
            for cell in turns.values():
                cell.append(left)
            self.branch(tail, "do", stream.quote(*test), {"repeated": repeated, "left": left},
                        **{label: cell[0] for label, cell in turns.items()})  # fmt: skip
            self._loop_condition(test, repeated, left, probed=True)
        return _Parsed(close + 1 + (stream.word(close + 1) == ";" and close + 1 < end))

    def _count_turns(self, start: int, test: tuple[int, int], labels: tuple[str, ...]) -> dict[str, Cell]:
        """`labels` are for a condition that was true never, once and more often."""
        cells = {label: [self.feature(start, label)] for label in labels}
        opens, closes = self.span(*test)
        self.probe(
            [(self.stream.tokens[start].start, " KERNELDIFF_LOOP(@) "), (opens, " KERNELDIFF_TURN((")],
            [(closes, "))")],
            [cells[label] for label in labels],
        )
        return cells

    def _loop_condition(self, test: tuple[int, int], true: str, false: str, *, probed: bool) -> None:
        """A loop's counter changes with every turn, so its comparisons would tell nothing, and cost the most."""
        outer, self.comparing = self.comparing, False
        if probed:
            trues, falses = self.condition(*test, "")
            for feature, cells in ((true, trues), (false, falses)):
                for cell in cells:
                    cell.append(feature)
        else:
            self.expression(*test)
        self.comparing = outer

    def _switch_on(self, start: int, close: int, end: int, guards: Guards) -> _Parsed:
        value = None if self.timid else self.value(start + 2, close)
        self.expression(start + 2, close)
        outer, switch = self._switch, _Switch(start, self.stream.quote(start + 2, close), guards, value)
        self._switch = switch
        body = self._statement(close + 1, end, guards)
        self._switch = outer
        for index, outcomes in switch.outcomes.values():
            self.branch(index, "switch", switch.text, outcomes)
        return _Parsed(body.end)

    def _label(self, start: int, end: int, guards: Guards, *, falls: bool) -> tuple[int, Guards]:
        stream, switch, asked = self.stream, self._switch, 0
        for colon in stream.top(start, end):
            asked += (self.words[colon] == "?") - (self.words[colon] == ":")
            if asked < 0:
                break
        self.freeze(start + 1, colon)
        guards, arm = switch.guards if switch else guards, stream.arms[start]
        if asked >= 0 or self.timid or arm != stream.arms[colon]:
            return colon + 1, guards
        cell, label = [self.feature(start, "case")], stream.quote(start, colon)
        if "fallthrough" in "".join(self.words[max(start - 6, 0) : start]).lower():
            # That attribute must stand right before a label.
            self.probe([(stream.tokens[colon].end, " KERNELDIFF_HIT(@);")], [], [cell])
        else:
            # Only the jump to the label passes the probe. Falling through from above does not.
            opens = [
                (stream.tokens[start].start, " if (0) { "),
                (stream.tokens[colon].end, " KERNELDIFF_HIT(@); }"),
            ]
            self.probe(opens, [], [cell])
        if not switch:
            self.branch(start, "switch", label, {label: cell[0]})
            return colon + 1, guards
        place = switch.index if arm == stream.arms[switch.index] else start
        switch.outcomes.setdefault(arm, (place, {}))[1][label] = cell[0]
        if switch.value and (number := self._number(start + 1, colon)) is not None:
            self.compared(self.feature(start, "compared"), "==", switch.value, number, start, colon)
            self.guards = switch.guards
            self.ask(switch.index + 2, stream.mates[switch.index + 1]).label = number
        # An arm that ends with a jump may not be compiled.
        falls |= not Guard("", stream.arms[max(start - 1, 0)]).covers(arm)
        switch.falling = [*switch.falling, cell] if falls else [cell]
        return colon + 1, guards + self._guard(start, "section", switch.falling)

    def _number(self, start: int, end: int) -> int | None:
        """A label's value, if it is a literal or a macro that has only one."""
        words = self.words[start:end]
        if len(words) == 1 and len(macros := self.macros.named.get(words[0], [])) == 1:
            words = [word for word in macros[0].body.words if word not in "()"]
        number = integer(words[-1]) if words and words[:-1] in ([], ["-"]) else None
        return -number if number and len(words) > 1 else number
