"""What a rewrite must know about macros that it does not expand.

A key is a name, or "M#2" for the third parameter of the macro M. All definitions of a name count as one.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from .tokens import AND, PRECEDENCE, PRIMARY, Stream, is_name, numbers_in
from .units import Macro, Unit

_TIGHT = {word for word, level in PRECEDENCE.items() if level > AND} | {"!", "~"}
# Enough for a tile's size that is spelt in terms of others.
MOST_NUMBERS = 16
# The key of all places where the language wants a constant expression, and of others where a probe may not go.
CONSTANT, UNTOUCHED = "#constant", "#untouched"


class Link(NamedTuple):
    """`key` stands for text that has the `keys`. That lies in an `#if` arm, and may lie in a macro's body."""

    key: str
    keys: set[str]
    arm: tuple[str, ...]
    macro: Macro | None


def key_of(word: str, macro: Macro | None) -> str:
    if macro and macro.parameters and word in macro.parameters:
        return f"{macro.name}#{macro.parameters.index(word)}"
    return word


def keys_in(words: Iterable[str], macro: Macro | None) -> set[str]:
    return {key_of(word, macro) for word in words if is_name(word)}


def link(key: str, stream: Stream, start: int, end: int, macro: Macro | None) -> Link:
    arm = stream.arms[start] if start < len(stream) else ()
    return Link(key, keys_in(stream.words[start:end], macro), arm, macro)


def edges_of(links: Iterable[Link]) -> dict[str, set[str]]:
    edges: dict[str, set[str]] = defaultdict(set)
    for each in links:
        edges[each.key] |= each.keys
    return edges


def closure(roots: Iterable[str], edges: Mapping[str, set[str]]) -> set[str]:
    found = set(roots)
    pending = list(found)
    while pending:
        new = edges.get(pending.pop(), set()) - found
        found |= new
        pending += new
    return found


class Macros:
    """mentions: the keys in what each key stands for. `links` say where.

    binding: the loosest operator that a key may expand to outside brackets. Brackets around it could regroup that.
    pressed: keys that stand next to a tight operator somewhere, which would take a part of their expansion.
    """

    def __init__(self, units: Sequence[Unit], more: Sequence[Macro] = ()):
        every = [*(macro for unit in units for macro in unit.macros), *more]
        self.named: dict[str, list[Macro]] = defaultdict(list)
        for macro in every:
            self.named[macro.name].append(macro)
        self.called = {macro.name for macro in every if macro.parameters is not None}
        self.links: list[Link] = []
        self.binding: dict[str, int] = {}
        self.pasted: set[str] = set()
        self._bare_in: dict[str, set[str]] = defaultdict(set)
        self._edges: dict[str, set[str]] = defaultdict(set)
        self.pressed: set[str] = set()
        for macro in every:
            self._stands_for(macro.name, macro.body, 0, len(macro.body), macro)
            self.links[-1].keys.difference_update(keys_in(macro.parameters or (), macro))
            self._uses(macro.body, macro)
        for unit in units:
            self._uses(unit.code, None)
        self.mentions = edges_of(self.links)
        self.pressed = closure(self.pressed, self._edges)
        for level in sorted(set(self.binding.values()), reverse=True):
            loose = [key for key, own in self.binding.items() if own == level]
            for key in closure(loose, self._bare_in):
                self.binding[key] = min(level, self.binding.get(key, PRIMARY))
        self.jumping = self._containing("return", "goto")
        self.kernel_words = self._containing("kernel", "__kernel")
        self.constant_words = self._containing("constant", "__constant", "static", "sampler_t")
        self.statements = {m.name for m in every if m.body.word(len(m.body) - 1) in (";", "}")}

    def _stands_for(self, key: str, stream: Stream, start: int, end: int, macro: Macro | None) -> None:
        self.links.append(link(key, stream, start, end, macro))
        if (level := stream.weakest(start, end)[0]) < self.binding.get(key, PRIMARY):
            self.binding[key] = level
        bare = [stream.words[index] for index in stream.top(start, end)]
        for inner in keys_in(bare, macro):
            self._bare_in[inner].add(key)
        self._edges[key] |= keys_in(bare[:1] + bare[-2:], macro)

    def _uses(self, stream: Stream, macro: Macro | None) -> None:
        parameters = (macro and macro.parameters) or ()
        for index, word in enumerate(stream.words):
            if "##" in word:
                self.pasted |= {key_of(part, macro) for part in word.split("##") if part in parameters}
            if word not in self.named and word not in parameters:
                continue
            end = index + 1
            if word in self.called and stream.word(end) == "(":
                for key, start, stop in self.arguments(stream, end):
                    self._stands_for(key, stream, start, stop, macro)
                end = stream.after(end)
            if stream.word(index - 1) in _TIGHT or stream.word(end) in _TIGHT:
                self.pressed.add(key_of(word, macro))

    @staticmethod
    def arguments(stream: Stream, opener: int) -> Iterator[tuple[str, int, int]]:
        """The key and the tokens of each argument of the call whose bracket is at `opener`."""
        for number, (start, end) in enumerate(stream.split(opener + 1, stream.after(opener) - 1, ",")):
            yield f"{stream.word(opener - 1)}#{number}", start, end

    def _containing(self, *words: str) -> set[str]:
        """These words, and the macros that may expand to one."""
        users: dict[str, set[str]] = defaultdict(set)
        for name in self.named:
            for key in self.mentions[name]:
                users[key].add(name)
        return closure(words, users)

    def numbers(self, words: Sequence[str]) -> tuple[int, ...]:
        """The literals in these words, and in the macros without brackets that they name."""
        found, seen, pending = dict[int, None](), set[str](), [words]
        for text in pending:
            found.update(dict.fromkeys(numbers_in(text)))
            for word in text:
                if word in self.named and word not in seen and len(found) < MOST_NUMBERS:
                    seen.add(word)
                    pending += [macro.body.words for macro in self.named[word] if macro.parameters is None]
        return tuple(found)[:MOST_NUMBERS]
