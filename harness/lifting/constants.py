"""Reads from the source which defines must be constants: in array sizes, pasted tokens, attributes and the like.

It spares builds that would fail. The compiler has the last word on a define that this passes.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence, Set

from ..probes.macros import CONSTANT, Link, Macros, closure, edges_of, keys_in
from ..probes.prediction import Predictor
from ..probes.statements import sites_of
from ..probes.tokens import speller
from ..probes.units import Unit

_TESTS = ("if", "elif")
_WANTING_TEXT = ("pragma", "include", "line")


class Uses:
    """Where the names of a set of files, or of the text before them, are used."""

    def __init__(self, units: Sequence[Unit], macros: Macros, found: Iterable[Link]):
        self.links = [*macros.links, *found]
        self.mentions, self.pasted = macros.mentions, macros.pasted
        # The words of the code in each arm, and those of all conditions.
        self.code: dict[tuple[str, ...], set[str]] = {}
        self.tested: set[str] = set()
        for unit in units:
            for word, arm in zip(unit.code.words, unit.code.arms, strict=True):
                self.code.setdefault(arm, set()).add(word)
            for directive in unit.directives:
                if directive.name in _TESTS:
                    self.tested.update(directive.expanded)
                elif directive.name in _WANTING_TEXT:
                    self.links.append(Link(CONSTANT, keys_in(directive.expanded, None), directive.arm, None))

    @classmethod
    def in_files(cls, predictor: Predictor) -> "Uses":
        found = (each for sites in predictor.sites.values() for each in sites.links)
        return cls(list(predictor.steps), predictor.macros, found)

    @classmethod
    def in_head(cls, text: str) -> "Uses":
        unit = Unit("head", text)
        macros = Macros([unit])
        return cls([unit], macros, sites_of(unit, macros).links)


class Reach:
    """The files' uses, with those of one set of defines and one prelude."""

    def __init__(self, files: Uses, head: Uses):
        self._files, self._head = files, head
        self._mentions = edges_of([*files.links, *head.links])

    def constants(self, arms: Collection[str], unsure: Set[str]) -> set[str]:
        """Of a build that reads these arms. What the `unsure` ones need is left to the compiler."""
        files, head = self._files, self._head

        def live(arm: tuple[str, ...]) -> bool:
            return not arm or (arm[-1] in arms and unsure.isdisjoint(arm))

        links = [*(each for each in files.links if live(each.arm)), *head.links]
        words = [*(each for arm, each in files.code.items() if live(arm)), *head.code.values()]
        used = closure(set().union(*words, *(each.keys for each in links if not each.macro)), edges_of(links))
        edges = edges_of(each for each in links if not each.macro or each.macro.name in used)
        return closure([CONSTANT, *files.pasted, *head.pasted], edges)

    def deciding(self, words: Iterable[str] | None) -> set[str]:
        """The names that these words may expand to or paste together, or those of any condition."""
        found: set[str] = set()
        new = self._files.tested | self._head.tested if words is None else set(words)
        while not new <= found:
            found = new = closure(found | new, self._mentions)
            if any("##" in word for word in found):
                pieces = frozenset(piece for word in found for piece in word.split("##"))
                new = set(filter(speller(pieces), self._mentions))
        return found

    def in_code(self) -> set[str]:
        """The names that any code or macro has."""
        return set().union(*self._files.code.values(), *self._head.code.values(), *self._mentions.values())

    def leading_to(self, names: Iterable[str], more: Iterable[tuple[str, Iterable[str]]]) -> set[str]:
        """These names, and all that may expand to one. `more` are other names, with the words that they stand for."""
        users: dict[str, set[str]] = {}
        for user, word in self._pairs(more):
            users.setdefault(word, set()).add(user)
        return closure(names, users)

    def _pairs(self, more: Iterable[tuple[str, Iterable[str]]]) -> Iterator[tuple[str, str]]:
        for user, words in (*self._files.mentions.items(), *self._head.mentions.items(), *more):
            yield from ((user, word) for word in words)
