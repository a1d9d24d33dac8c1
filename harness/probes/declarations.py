"""Tells declarations and functions from other code, by their shape alone, since no type's name is known."""

from .expressions import UNEVALUATED, Expressions
from .macros import key_of, link
from .tokens import is_name

JUMPS = ("return", "break", "continue", "goto")
KEYWORDS = frozenset(("if", "else", "for", "while", "do", "switch", "case", "default", *JUMPS))
_AGGREGATES = ("struct", "union", "enum")


class Declarations(Expressions):
    def extent(self, start: int, end: int) -> int:
        """Where a statement without a keyword ends: at its `;`, at a block that it heads, or after a macro."""
        stream, head = self.stream, list[str]()
        for index in stream.top(start, end):
            word = self.words[index]
            if word in (";", "}") or (head and word in KEYWORDS) or (word == "{" and _heads_block(head)):
                return index
            # A macro that ends its own statement needs no semicolon.
            if head and head[0] in self.macros.statements and head[1:] in ([], ["("]) and is_name(word):
                return index
            head.append(word)
        return end

    def simple(self, start: int, end: int, *, at_file_scope: bool = False) -> None:
        """An expression, or a declaration, whose array sizes and static values must stay constant."""
        stream = self.stream
        parts = [stream.split(*part, "=") for part in stream.split(start, end, ",")]
        head = [self.words[index] for index in stream.top(*parts[0][0])]
        if not _declares(head) and not (at_file_scope and len(parts[0]) > 1):
            self.expression(start, end)
            return
        in_constant_memory = "*" not in head and not self.macros.constant_words.isdisjoint(head)
        for declarator, *values in parts:
            name = ""
            for index in stream.top(*declarator):
                if index not in stream.mates:
                    name = self.words[index]
                elif self.words[index] != "(" or name in UNEVALUATED or name not in self.macros.called:
                    self._freeze_sizes(index)
                else:
                    self.groups(index, stream.after(index))
            if not values:
                continue
            first, last = values[0][0], values[-1][1]
            if at_file_scope or in_constant_memory:
                self.freeze(first, last)
            elif "const" in head:
                key = key_of(name, self.macro)
                self.sites.links.append(link(key, stream, first, last, self.macro))
                if first < last:
                    self.ask(first, last).constant = name
                with self.owned_by(key):
                    self.expression(first, last)
            else:
                self.expression(first, last)

    def _freeze_sizes(self, opener: int) -> None:
        """All of a size, an attribute or a type's body. Of a list of parameters, only those within it."""
        stream = self.stream
        if self.words[opener] != "(" or stream.word(opener - 1) in UNEVALUATED:
            self.freeze(opener, stream.after(opener))
            return
        for index in stream.top(opener + 1, stream.mates[opener]):
            if index in stream.mates:
                self._freeze_sizes(index)

    def is_body(self, opener: int) -> bool:
        """Whether these braces hold code. A macro may have hidden the word `struct` before them."""
        close = self.stream.after(opener)
        ends_type = self.stream.word(close) == ";" or self.stream.word(close + 1) == ";"
        return not ends_type or not {"=", "return", "("}.isdisjoint(self.words[opener:close])

    def function_name(self, start: int, end: int) -> str:
        called = [self.stream.word(i - 1) for i in self.stream.top(start, end) if self.words[i] == "("]
        names = [name for name in called if name not in UNEVALUATED]
        return names[-1] if names and is_name(names[-1]) else self.stream.quote(start, end)


def _heads_block(head: list[str]) -> bool:
    """`head` has a bracket for each group. Braces also follow `=`, a cast and the name of a type."""
    words = [word for at, word in enumerate(head) if UNEVALUATED.isdisjoint(head[max(at - 1, 0) : at + 1])]
    if not words or "=" in words or words[0] == "typedef" or any(word in _AGGREGATES for word in words[-2:]):
        return not head
    return is_name(words[-1]) or (
        words[-1] == "(" and len(words) > 1 and (is_name(words[-2]) or words[-2] == "(")
    )


def _declares(head: list[str]) -> bool:
    """Two names with nothing between them but stars and a macro's brackets, as no expression has."""
    if head and head[0] in (*_AGGREGATES, "typedef"):
        return True
    names = [word for word in head if is_name(word)]
    plain = all(is_name(word) or word in ("*", "(", "[", "{") for word in head)
    if not (plain and len(names) > 1 and is_name(head[0])):
        return False
    second = next(at for at in range(1, len(head)) if is_name(head[at]))
    # `a * b[i]` is more often a product, unless the first name is a type's.
    return "[" not in head[:second] and ("*" not in head[:second] or _is_type(head[0]))


def _is_type(word: str) -> bool:
    scalars = ("void", "bool", "char", "short", "int", "long", "half", "float", "double", "size_t")
    return word.rstrip("0123456789").removeprefix("u") in scalars
