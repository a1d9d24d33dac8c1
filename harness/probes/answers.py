"""Remembers what a condition gave. Most read one or two defines, whose values come again and again."""

from collections.abc import Callable, Collection, Mapping

from ..model.coverage import Trace
from .arithmetic import Evaluator, Node
from .units import Macro

MOST_ANSWERS = 512


class Answers:
    """Of one condition, whose features start with `site`. Unless it is `tested`, only its parts have any."""

    def __init__(self, tree: Node, site: str, *, in_directive: bool, tested: bool = True):
        self._tree, self._site, self._in_directive, self._tested = tree, site, in_directive, tested
        # Every name that an evaluation has looked up.
        self._names: tuple[str, ...] = ()
        self._known: dict[object, tuple[int | None, Trace]] = {}

    def given(
        self, macros: Mapping[str, Macro], doubted: Collection[str], tree_of: Callable[[Macro], Node]
    ) -> tuple[int | None, Trace]:
        """Its value, and what it reached on the way."""
        if answer := self._known.get(self._key(macros, doubted)):
            return answer
        evaluator = Evaluator(macros, doubted, tree_of, in_directive=self._in_directive)
        answer = evaluator.decide(self._tree, self._site, tested=self._tested), evaluator.trace
        if len(self._known) >= MOST_ANSWERS or not evaluator.names.issubset(self._names):
            self._names, self._known = tuple(evaluator.names.union(self._names)), {}
        self._known[self._key(macros, doubted)] = answer
        return answer

    def _key(self, macros: Mapping[str, Macro], doubted: Collection[str]) -> object:
        key = tuple(map(macros.get, self._names))
        return (key, *(name for name in self._names if name in doubted)) if doubted else key
