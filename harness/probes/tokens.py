"""C's tokens, and runs of them in which each bracket knows its mate."""

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

# How tightly each binary operator binds. A run without any is PRIMARY.
STATEMENT, COMMA, ASSIGNMENT, TERNARY, OR, AND = range(6)
EQUALITY, RELATION, PRIMARY = 9, 10, 14
_LEVELS = (";", ",", "= += -= *= /= %= &= |= ^= <<= >>=", "? :", "||", "&&", "|", "^", "&", "== !=", "< <= > >=",
           "<< >>", "+ -", "* / %")  # fmt: skip
PRECEDENCE = {word: level for level, words in enumerate(_LEVELS) for word in words.split()}
OPENERS = {"(": ")", "[": "]", "{": "}"}
CLOSERS = frozenset(OPENERS.values())
LONGEST_QUOTE = 80

_TOKEN = re.compile(
    r"""(?:[ \t\f\v]+|\\[ \t]*\n|/\*.*?\*/|//(?:\\[ \t]*\n|[^\n])*)*+
    (\n|[^\W\d][\w$]*|\.?\d(?:[eEpP][+-]|[\w.])*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'
    |<<=?|>>=?|\+\+|--|->|&&|\|\||\#\#|[-+*/%&|^<>=!]=|.|\Z)""",
    re.S | re.X,
)
_INTEGER = re.compile(r"(0[xX][0-9a-fA-F]{1,16}|0[bB][01]{1,64}|0[0-7]{0,22}|[1-9][0-9]{0,19})[uUlL]{0,3}")


class Token(NamedTuple):
    text: str
    start: int
    end: int


def logical_lines(text: str) -> Iterator[tuple[list[Token], int]]:
    """The tokens of each line that has any, and where it ends. Those that `##` joins are one token."""
    line: list[Token] = []
    for match in _TOKEN.finditer(text):
        word = match[1]
        if word in ("\n", ""):
            if line:
                yield line, match.start(1)
                line = []
        elif line and (word == "##" or line[-1].text.endswith("##")):
            line[-1] = Token(line[-1].text + word, line[-1].start, match.end())
        else:
            line.append(Token(word, match.start(1), match.end()))


def is_name(word: str) -> bool:
    return word[:1].isalpha() or word[:1] == "_"


def integer(word: str) -> int | None:
    if not (match := word[:1].isdigit() and _INTEGER.fullmatch(word)):
        return None
    return int(match[1], 8 if match[1].isdigit() and word[0] == "0" else 0)


def numbers_in(words: Sequence[str]) -> Iterator[int]:
    """The integer literals, and what runs such as `1 << 16` and `64 * 1024` come to."""
    running = 0
    for index, word in enumerate(words):
        if (number := integer(word)) is None:
            continue
        yield number
        joined = words[index - 1] if index > 1 and integer(words[index - 2]) is not None else ""
        if joined == "*" or (joined == "<<" and number < 63):
            running = (running * number if joined == "*" else running << number) % (1 << 64)
            yield running
        else:
            running = number


def speller(words: frozenset[str]) -> Callable[[str], bool]:
    """Tells whether the preprocessor could paste a name together from these words."""

    @functools.cache
    def pasted(word: str) -> bool:
        # A number may come from one of the compiler's own macros.
        heads = (end for end in range(len(word), 0, -1) if word[:end] in words or word[:end].isdigit())
        return not word or any(pasted(word[end:]) for end in heads)

    return lambda name: all(map(pasted, re.findall(r"\w+", name)))


class Stream:
    """A file's code or a macro's body. `arms` has, for each token, the features of the `#if` arms around it."""

    def __init__(self, tokens: Sequence[Token], arms: Sequence[tuple[str, ...]]):
        self.tokens, self.arms = tokens, arms
        self.words = [token.text for token in tokens]
        self.mates: dict[int, int] = {}
        opened: list[int] = []
        for index, word in enumerate(self.words):
            if word in OPENERS:
                opened.append(index)
            elif word in CLOSERS and opened and OPENERS[self.words[opened[-1]]] == word:
                self.mates[opened.pop()] = index

    def __len__(self) -> int:
        return len(self.words)

    def word(self, index: int) -> str:
        return self.words[index] if 0 <= index < len(self.words) else ""

    def after(self, index: int) -> int:
        """The index past this token, or past the group that it opens."""
        return self.mates.get(index, index) + 1

    def top(self, start: int, end: int) -> Iterator[int]:
        """The tokens outside any brackets. A group's opener stands for it."""
        while start < end:
            yield start
            start = self.mates.get(start, start) + 1

    def weakest(self, start: int, end: int) -> tuple[int, list[int]]:
        """The loosest precedence outside any brackets, and the places of its operators."""
        level, places = PRIMARY, list[int]()
        for index in self.top(start, end):
            own = PRECEDENCE.get(self.words[index], PRIMARY)
            if own > level or own == PRIMARY or self._takes_address(index, start, end):
                continue
            if own < level:
                level, places = own, []
            places.append(index)
        return level, places

    def _takes_address(self, index: int, start: int, end: int) -> bool:
        if self.words[index] != "&" or index + 1 == end:
            return False
        before = self.word(index - 1)
        return index == start or before in PRECEDENCE or (before == ")" and self.word(index - 2) == "*")

    def split(self, start: int, end: int, separator: str) -> list[tuple[int, int]]:
        return pieces(start, end, [i for i in self.top(start, end) if self.words[i] == separator])

    def quote(self, start: int, end: int) -> str:
        """The run as the source spells it, on one line and in short."""
        tokens = self.tokens[start : min(end, start + LONGEST_QUOTE + 1)]
        text = "".join(" " * (i > 0 and t.start > tokens[i - 1].end) + t.text for i, t in enumerate(tokens))
        text = text.encode(errors="replace").decode()
        return text if len(text) <= LONGEST_QUOTE else text[: LONGEST_QUOTE - 3] + "..."


def pieces(start: int, end: int, cuts: Sequence[int]) -> list[tuple[int, int]]:
    return list(zip([start, *(cut + 1 for cut in cuts)], [*cuts, end], strict=True))
