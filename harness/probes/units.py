"""One file, taken apart into its directives, its macros, its `#if` arms and its code. Nothing is expanded."""

import bisect
import functools
import re
from dataclasses import dataclass, field

from ..model.coverage import Branch, digest_of
from .tokens import CLOSERS, OPENERS, Stream, Token, logical_lines

# Several sets of files share their headers.
REMEMBERED_FILES = 256
OPENING, FOLLOWING = ("if", "ifdef", "ifndef"), ("elif", "elifdef", "elifndef", "else")


@dataclass(frozen=True, eq=False)
class Macro:
    name: str
    # None for a macro that takes no brackets.
    parameters: tuple[str, ...] | None
    body: Stream


@dataclass(frozen=True)
class Directive:
    name: str
    rest: Stream
    start: int
    end: int
    arm: tuple[str, ...] = ()
    macro: Macro | None = None

    @property
    def expanded(self) -> list[str]:
        """The words whose macros it expands, which the operand of `defined` is not."""
        return re.sub(r"\bdefined (\( )?\w+", "", " ".join(self.rest.words)).split()


@dataclass
class _Group:
    """An `#if` that is still open. `arm` is None in code that no build can compile."""

    outer: tuple[str, ...] | None
    arm: tuple[str, ...] | None = None
    # Its directives so far, each with the feature of its arm, or "" if the arm is not a matter of choice.
    ways: list[tuple[Directive, str]] = field(default_factory=list)
    decided: bool = False
    first_token: int = 0
    unbalanced: bool = False


class Unit:
    """`marks` are the places where a build can tell that it took an arm: (position, feature, directive to add)."""

    def __init__(self, name: str, text: str):
        self.text = text
        self.shown = text.encode(errors="surrogateescape").decode(errors="replace")
        self.digest = digest_of(name, self.shown)
        self.included = f"{self.digest}:included"
        self.directives: list[Directive] = []
        self.macros: list[Macro] = []
        self.branches: list[Branch] = []
        self.marks: list[tuple[int, str, str]] = [(0, self.included, "")]
        self._breaks = [match.start() for match in re.finditer("\n", text)]
        self._tokens: list[Token] = []
        self._arms: list[tuple[str, ...]] = []
        self._groups: list[_Group] = []
        self._refused: set[str] = set()
        lines = list(logical_lines(text))
        self.guard = _include_guard([tokens for tokens, _ in lines])
        for tokens, end in lines:
            arm = self._groups[-1].arm if self._groups else (self.included,)
            if tokens[0].text == "#" and len(tokens) > 1:
                self._directive(tokens, end, arm)
            elif arm:
                self._tokens += tokens
                self._arms += [arm] * len(tokens)
        self.code = Stream(self._tokens, self._arms)

    def line(self, position: int) -> int:
        return bisect.bisect_left(self._breaks, position) + 1

    def feature(self, position: int, what: str) -> str:
        return f"{self.digest}:{self.line(position)}:{position}:{what}"

    def _directive(self, tokens: list[Token], end: int, arm: tuple[str, ...] | None) -> None:
        name, rest = tokens[1].text, tokens[2:]
        macro = _macro(rest, arm) if name == "define" and rest and arm else None
        directive = Directive(name, Stream(() if macro else rest, ()), tokens[0].start, end, arm or (), macro)
        self.directives.append(directive)
        if macro:
            self.macros.append(macro)
        elif name == "error" and arm:
            self._refused.add(arm[-1])
        elif name in OPENING:
            self._groups.append(_Group(arm))
            self._enter(self._groups[-1], directive)
        elif name in FOLLOWING and self._groups:
            self._leave(self._groups[-1])
            self._enter(self._groups[-1], directive)
        elif name == "endif" and self._groups:
            self._leave(self._groups[-1])
            self._close(self._groups.pop(), directive)

    def _enter(self, group: _Group, directive: Directive) -> None:
        words, feature = directive.rest.words, ""
        always = words == ["1"] or directive.name == "else" or directive.start == self.guard
        if group.outer is None or group.decided or words == ["0"]:
            group.arm = None
        elif always and not any(feature for _, feature in group.ways):
            group.arm = group.outer
        else:
            feature = self.feature(directive.start, "taken")
            group.arm = (*group.outer, feature)
        group.decided |= always
        group.first_token = len(self._tokens)
        group.ways.append((directive, feature))
        self.marks.append((directive.end + 1, feature, ""))

    def _leave(self, group: _Group) -> None:
        """Arms that each open the same bracket would open it twice, so the code of only the first is read."""
        start = group.first_token
        if sum((token.text in OPENERS) - (token.text in CLOSERS) for token in self._tokens[start:]):
            if group.unbalanced:
                del self._tokens[start:], self._arms[start:]
            group.unbalanced = True

    def _close(self, group: _Group, endif: Directive) -> None:
        ways = [way for way in group.ways if way[1]]
        if ways and group.outer:
            if group.decided:
                otherwise = ways.pop()[1]
            else:
                otherwise = self.feature(endif.start, "taken")
                self.marks.append((self.text.rfind("\n", 0, endif.start) + 1, otherwise, "#else\n"))
            for directive, feature in ways:
                outcomes = {"true": feature} | ({"false": otherwise} if directive is ways[-1][0] else {})
                outcomes = {label: each for label, each in outcomes.items() if each not in self._refused}
                text, line = directive.rest.quote(0, len(directive.rest)), self.line(directive.start)
                if outcomes:
                    self.branches.append(
                        Branch(line, f"#{directive.name}", text, outcomes, {}, group.outer[-1:])
                    )
        self.marks.append((endif.end + 1, "", ""))


def _macro(tokens: list[Token], arm: tuple[str, ...]) -> Macro:
    name, parameters, body = tokens[0], None, tokens[1:]
    words = [token.text for token in body]
    if body and body[0].text == "(" and body[0].start == name.end and ")" in words:
        listed = "".join(words[1 : words.index(")")])
        parameters = tuple(each.removesuffix("...") or "__VA_ARGS__" for each in listed.split(",") if each)
        body = body[words.index(")") + 1 :]
    return Macro(name.text, parameters, Stream(body, [arm] * len(body)))


def _include_guard(lines: list[list[Token]]) -> int | None:
    """Where the `#ifndef` starts that holds all the rest of the file, and is followed by its name's definition."""
    spelt = [(t[0].start, " ".join(x.text for x in t[:8]) if t[0].text == "#" else "") for t in lines]
    spelt = [line for line in spelt if not line[1].startswith("# pragma")]
    test = len(spelt) > 2 and re.fullmatch(r"# (?:ifndef|if ! defined(?: \()?) (\w+)(?: \))?", spelt[0][1])
    if not test or spelt[1][1] not in (f"# define {test[1]}", f"# define {test[1]} 1"):
        return None
    depth = 0
    for _, line in spelt[:-1]:
        depth += line.startswith("# if") - line.startswith("# endif")
        if not depth or (depth == 1 and line.startswith("# el")):
            return None
    return spelt[0][0] if len(spelt) > 3 else None


@functools.lru_cache(REMEMBERED_FILES)
def unit_of(name: str, content: bytes) -> Unit:
    text = content.decode("utf-8-sig", "surrogateescape")
    return Unit(name, text.replace("\r\n", "\n").replace("\r", "\n"))
