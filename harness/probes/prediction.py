"""Guesses, without a build, how a set of defines decides the conditions that are settled at compile time.

Its features and sites start with "?". They steer the search and are never reported, so a wrong guess costs only time.
The `#if` arms are no guess: where it cannot be sure of one, it says so.
"""

import functools
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakKeyDictionary

from ..model.coverage import FORESEEN_ARM, ZERO_DIVISOR, Trace
from .answers import Answers
from .arithmetic import UNKNOWN, Node, Parser
from .divisors import divisors
from .macros import Macros, closure
from .sites import Question, Sites
from .statements import sites_of
from .tokens import Stream
from .units import FOLLOWING, OPENING, Directive, Macro, Unit, unit_of

# A file that includes itself without a guard that we can follow stops here.
MOST_INCLUSIONS = 1000
REMEMBERED_DEFINES, REMEMBERED_PRELUDES = 4096, 16


@dataclass
class Prediction(Trace):
    """arms: the features of the files and arms that the compiler may read, in order. It may not read the `unsure`.

    undecided: the words of the directives that it could not decide. If it is not `whole`, it gave up on the way.
    """

    arms: list[str] = field(default_factory=list)
    unsure: list[str] = field(default_factory=list)
    undecided: set[str] = field(default_factory=set)
    whole: bool = True


class _Condition(NamedTuple):
    """One in the code. It is not evaluated if a guard is known to fail, or if none of its names is a macro."""

    answers: Answers
    names: frozenset[str]
    question: Question


class _Step(NamedTuple):
    """A directive with what it tests and the feature of its arm, or conditions in the code."""

    directive: Directive | None
    answers: Answers | None = None
    conditions: Sequence[_Condition] = ()
    arm: str = ""


@functools.lru_cache(REMEMBERED_DEFINES)
def _defined(name: str, value: str) -> list[Macro]:
    return Unit("defines", f"#define {name} {' '.join(value.split())}").macros


class Predictor:
    """`files` are by every path that leads to them, the source's own first. `folders` are searched for headers."""

    def __init__(self, files: Mapping[str, Unit], folders: Sequence[str]):
        self.files, self.folders = files, folders
        units = list(dict.fromkeys(files.values()))
        self.macros, self.sites = Macros(units), dict[Unit, Sites]()
        self._used = closure({word for unit in units for word in unit.code.words}, self.macros.mentions)
        self._trees: WeakKeyDictionary[Macro, Node] = WeakKeyDictionary()
        self.in_macros: list[tuple[Macro, list[_Condition]]] = []
        self.steps = {unit: self._steps(unit) for unit in units}
        self._prelude = functools.lru_cache(REMEMBERED_PRELUDES)(self._read_prelude)

    def predict(
        self, defines: Sequence[tuple[str, str]], prelude: str = "", *, code: bool = True
    ) -> Prediction:
        """Without `code`, only of the directives."""
        walk = _Walk(self, {macro.name: macro for each in defines for macro in _defined(*each)}, code=code)
        main = next(iter(self.files))
        try:
            walk.read(*self._prelude(prelude), main)
            walk.include(self.files[main], main)
        except RecursionError:
            walk.trace.whole = False
        for macro, conditions in self.in_macros if code else ():
            if walk.macros.get(macro.name) is macro:
                walk.decide(conditions)
        return walk.trace

    def _read_prelude(self, text: str) -> tuple[str, list[_Step]]:
        """It may differ from case to case, and its sites must not."""
        unit = unit_of("prelude", text.encode(errors="surrogateescape"))
        return "prelude", [self._step(unit, each, "prelude") for each in unit.directives]

    def tree_of(self, macro: Macro) -> Node:
        if macro not in self._trees:
            self._trees[macro] = self._tree(macro.body)
        return self._trees[macro]

    def _tree(self, stream: Stream) -> Node:
        return Parser(stream, self.macros.numbers).parse(0, len(stream))

    def _steps(self, unit: Unit) -> list[_Step]:
        asked: dict[Macro | None, list[Question]] = {}
        with suppress(RecursionError):
            self.sites[unit] = sites_of(unit, self.macros)
            for question in self.sites[unit].questions:
                asked.setdefault(question.macro, []).append(question)
        for macro, stream in ((None, unit.code), *((macro, macro.body) for macro in unit.macros)):
            asked.setdefault(macro, []).extend(divisors(unit, stream, macro))
        placed = [
            (unit.code.tokens[each.question.start].start, _Step(None, conditions=[each]))
            for each in self._conditions(unit, unit.code, asked.pop(None, []))
        ]
        for macro, questions in asked.items():
            if macro and questions and macro.name in self._used:
                self.in_macros.append((macro, self._conditions(unit, macro.body, questions)))
        placed += [(each.start, self._step(unit, each, unit.digest)) for each in unit.directives]
        return [step for _, step in sorted(placed, key=lambda pair: pair[0])]

    def _step(self, unit: Unit, directive: Directive, digest: str) -> _Step:
        if directive.name not in (*OPENING, *FOLLOWING):
            return _Step(directive)
        answers = Answers(self._tested_by(unit, directive), f"?{digest}", in_directive=True)
        return _Step(directive, answers, arm=unit.feature(directive.start, "taken"))

    def _tested_by(self, unit: Unit, directive: Directive) -> Node:
        if directive.start == unit.guard:
            name = next(word for word in directive.rest.words if word not in ("!", "defined", "("))
            return Node(
                "!", f"{directive.start}!", (Node("defined", str(directive.start), name=name, own=True),)
            )
        if directive.name in ("if", "elif"):
            return self._tree(directive.rest)
        if directive.name == "else":
            return Node("number", str(directive.start), number=1)
        defined = Node("defined", str(directive.start), name=directive.rest.word(0))
        return Node("!", f"{directive.start}!", (defined,)) if directive.name.endswith("ndef") else defined

    def _conditions(self, unit: Unit, stream: Stream, questions: Sequence[Question]) -> list[_Condition]:
        parser, found, function = Parser(stream, self.macros.numbers), [], None
        names_in: dict[str, set[str]] = {}
        for question in questions:
            if question.function != function:
                function, parser.constants, names_in = question.function, {}, {}
            divides = bool(question.ways) and ZERO_DIVISOR in question.ways[1]
            if question.macro:
                parser.constants |= dict.fromkeys(question.macro.parameters or (), UNKNOWN)
            if (
                (question.start, question.end) in parser.read
                and question.label is None
                and not question.constant
                and not divides
            ):
                continue
            parser.names = set()
            # A constant's own comparisons are asked for next.
            read, parser.read = parser.read, set() if question.constant else parser.read
            tree = parser.parse(question.start, question.end)
            names = parser.names.union(*(names_in.get(name, ()) for name in parser.names))
            if question.constant:
                parser.constants[question.constant], names_in[question.constant], parser.read = (
                    tree,
                    names,
                    read,
                )
                continue
            if question.label is not None:
                parts = tree, Node("number", number=question.label)
                tree = Node("==", f"{tree.place}={question.label}", parts, numbers=(question.label,))
            answers = Answers(tree, f"?{unit.digest}", in_directive=False, tested=bool(question.ways))
            found.append(_Condition(answers, frozenset(names), question))
        return found


@dataclass
class _Group:
    """An open `#if`. No further arm of a `closed` one can be taken. `changes` counts those before its latest arm."""

    closed: bool = False
    unsure: bool = False
    changes: int = 0


class _Walk:
    def __init__(self, predictor: Predictor, macros: dict[str, Macro], *, code: bool):
        self.predictor, self.macros, self.trace, self._code = predictor, macros, Prediction(), code
        # The macros and the `#pragma once` files, in the order of their changes.
        self._changes: list[str] = []
        self._doubted: set[str] = set()
        self._once: set[str] = set()
        self._failed_guards: set[str] = set()
        self._inclusions = 0

    def read(self, digest: str, steps: Sequence[_Step], path: str) -> None:
        """An arm whose condition is unknown is read as if it were taken, and so are those after it."""
        groups: list[_Group] = []
        live, skipped, site = True, 0, f"?{digest}"
        for directive, answers, conditions, arm in steps:
            if directive is None:
                if live and self._code:
                    self.decide(conditions)
                continue
            name = directive.name
            if name in OPENING and not live:
                skipped += 1
            elif skipped:
                skipped -= name == "endif"
            elif answers and (name in OPENING or groups):
                if name in OPENING:
                    groups.append(_Group())
                live = self._enter(groups[-1], directive, answers, site)
                self.trace.arms += [arm] * live
                self.trace.unsure += [arm] * (live and groups[-1].unsure)
            elif name == "endif" and groups:
                self._leave(group := groups.pop())
                if not group.closed:  # to take no arm is a way too
                    self.trace.reached.add(f"{site}:{directive.start}{FORESEEN_ARM}")
                live = True
            elif live and directive.macro:
                self.macros[directive.macro.name] = directive.macro
                self._change(directive.macro.name)
            elif live:
                self._obey(directive, digest, path)

    def _enter(self, group: _Group, directive: Directive, answers: Answers, site: str) -> bool:
        self._leave(group)
        taken = 0 if group.closed else self._value(answers)
        if taken == 1:
            group.closed = True
            self.trace.reached.add(f"{site}:{directive.start}{FORESEEN_ARM}")
        elif taken is None:
            group.unsure = True
            self.trace.undecided.update(directive.expanded if directive.name in ("if", "elif") else ())
        return taken != 0

    def _value(self, answers: Answers) -> int | None:
        value, trace = answers.given(self.macros, self._doubted, self.predictor.tree_of)
        self.trace.reached |= trace.reached
        self.trace.comparisons |= trace.comparisons
        return value

    def _leave(self, group: _Group) -> None:
        if group.unsure:
            self._doubted.update(self._changes[group.changes :])
        group.changes = len(self._changes)

    def _change(self, name: str) -> None:
        self._changes.append(name)
        self._doubted.discard(name)

    def _obey(self, directive: Directive, digest: str, path: str) -> None:
        words = directive.rest.words
        if directive.name == "undef" and words:
            self.macros.pop(words[0], None)
            self._change(words[0])
        elif directive.name == "pragma" and words == ["once"]:
            self._once.add(digest)
            self._change(digest)
        elif directive.name == "include" and words:
            spelt = self.macros[words[0]].body if words[0] in self.macros else directive.rest
            self._search("".join(spelt.words), path)

    def _search(self, name: str, includer: str) -> None:
        files = self.predictor.files
        for folder in [os.path.dirname(includer)] * name.startswith('"') + list(self.predictor.folders):
            if unit := files.get(path := os.path.join(folder, name[1:-1])):
                self.include(unit, path)
                return

    def include(self, unit: Unit, path: str) -> None:
        self._inclusions += 1
        if self._inclusions > MOST_INCLUSIONS:
            self.trace.whole = False
        elif unit.digest not in self._once or unit.digest in self._doubted:
            self.trace.arms.append(unit.included)
            self.read(unit.digest, self.predictor.steps[unit], path)

    def decide(self, conditions: Sequence[_Condition]) -> None:
        for answers, names, question in conditions:
            if self.macros.keys().isdisjoint(names) or not self._failed_guards.isdisjoint(question.guards):
                continue
            value = self._value(answers)
            if value is not None and question.ways:
                self._failed_guards.add(question.ways[value])
                self.trace.reached.add(f"?{question.ways[not value]}{FORESEEN_ARM}")
