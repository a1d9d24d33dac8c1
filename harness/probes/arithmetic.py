"""C's integer expressions as trees, and their values where macros alone decide them.

A macro is taken as a value and not as text, which is right wherever its author put the usual brackets. A directive's
condition decides which cases share a build, so there a value that could be wrong is unknown.
"""

import operator
import re
from collections.abc import Callable, Container, Mapping
from typing import NamedTuple, cast

from ..model.coverage import Comparison, Operator, Trace
from .tokens import AND, PRECEDENCE, PRIMARY, TERNARY, Stream, integer, is_name
from .units import Macro

# For one condition. Macros or constants that each use another twice could otherwise take for ever.
MOST_STEPS = 1000
# In place of a precedence: the expanded text would not parse as the tree does.
REGROUPED = -1
# The compiler may have defined these. Any other name that no source defines is known to be undefined.
_BUILT_IN = re.compile(
    r"_[_A-Z]|cl_|CLK?_|POCL|FP_|(?:FLT|DBL|HALF|M)_[A-Z]{2}|[US]?(?:CHAR|SHRT|INT|LONG)_[MB]"
)
_CAST = re.compile(r"(?:(?:const|unsigned|u?(?:char|short|int|long)|size_t) ?)+")


def _quotient(a: int, b: int) -> int:
    return a // b if (a < 0) == (b < 0) else -(-a // b)


_COMPARISONS = {
    "==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
_FUNCTIONS: dict[tuple[str, int], Callable[..., int]] = {
    ("+", 2): operator.add, ("-", 2): operator.sub, ("*", 2): operator.mul, ("/", 2): _quotient,
    ("%", 2): lambda a, b: a - b * _quotient(a, b), ("&", 2): operator.and_, ("|", 2): operator.or_,
    ("^", 2): operator.xor, ("<<", 2): lambda a, b: a << b % 64, (">>", 2): lambda a, b: a >> b % 64,
    ("+", 1): operator.pos, ("-", 1): operator.neg, ("~", 1): operator.invert,
    ("min", 2): min, ("max", 2): max, ("abs", 1): abs,
}  # fmt: skip


_PLAIN = frozenset(("name", "number", *(kind for kind, _ in _FUNCTIONS)))


class Node(NamedTuple):
    """kind: an operator, or "number", "name", "call", "defined" or "unknown". `place` tells it from others.

    An `own` name is no macro of the compiler's, however it is spelt.
    """

    kind: str
    place: str = ""
    parts: tuple["Node", ...] = ()
    name: str = ""
    number: int = 0
    numbers: tuple[int, ...] = ()
    bracketed: bool = False
    unsigned: bool = False
    own: bool = False

    @property
    def tests(self) -> bool:
        """Whether it may hold a condition of its own."""
        return self.kind not in _PLAIN or any(part.kind not in ("name", "number") for part in self.parts)


UNKNOWN = Node("unknown")


class Parser:
    """`constants` are the `const` variables in scope, and `read` has the runs that became nodes."""

    def __init__(self, stream: Stream, numbers: Callable[[list[str]], tuple[int, ...]]):
        self._stream, self._numbers = stream, numbers
        self.constants: dict[str, Node] = {}
        self.read: set[tuple[int, int]] = set()
        self.names: set[str] = set()
        self._nearby: tuple[int, ...] = ()

    def parse(self, start: int, end: int) -> Node:
        self._nearby = self._numbers(self._stream.words[start:end])
        try:
            return self._node(start, end)
        except RecursionError:
            return UNKNOWN

    def _node(self, start: int, end: int) -> Node:
        stream, words = self._stream, self._stream.words
        if start >= end:
            return UNKNOWN
        level, cuts = stream.weakest(start, end)
        if level < TERNARY:
            return UNKNOWN
        self.read.add((start, end))
        numbers = tuple(dict.fromkeys(self._numbers(words[start:end]) + self._nearby))
        made = Node("", f"{stream.tokens[start].start}+{end - start}", numbers=numbers)
        # A sign has no operand before it.
        cuts = [cut for cut in cuts if cut > start and words[cut - 1] not in (*PRECEDENCE, "!", "~")]
        if level == TERNARY:
            asked = 0
            for cut in cuts:
                asked += 1 if words[cut] == "?" else -1
                if not asked:
                    runs = (start, cuts[0]), (cuts[0] + 1, cut), (cut + 1, end)
                    return made._replace(kind="?", parts=tuple(self._node(*run) for run in runs))
            return UNKNOWN
        if level < PRIMARY and not cuts:
            cuts = [cut for cut in stream.top(start + 1, end) if words[cut] in ("*", "/", "%")]
        if cuts:
            parts = self._node(start, cuts[-1]), self._node(cuts[-1] + 1, end)
            return made._replace(kind=words[cuts[-1]], parts=parts)
        return self._primary(made, start, end)

    def _primary(self, made: Node, start: int, end: int) -> Node:
        stream, words, word = self._stream, self._stream.words, self._stream.words[start]
        if word in ("!", "-", "+", "~"):
            return made._replace(kind=word, parts=(self._node(start + 1, end),))
        if word == "defined" and (names := [each for each in words[start + 1 : end] if is_name(each)]):
            return made._replace(kind="defined", name=names[0])
        if word == "(" and (after := stream.after(start)) == end:
            return self._node(start + 1, end - 1)._replace(bracketed=True)
        if word == "(" and _CAST.fullmatch(" ".join(words[start + 1 : after - 1])):
            return self._node(after, end)
        if end - start == 1 and (number := {"true": 1, "false": 0}.get(word, integer(word))) is not None:
            return made._replace(
                kind="number", number=number, unsigned=word[0].isdigit() and "u" in word.lower()
            )
        if "##" in word:
            return UNKNOWN
        if end - start == 1 and is_name(word):
            self.names.add(word)
            return self.constants.get(word) or made._replace(kind="name", name=word)
        if is_name(word) and stream.word(start + 1) == "(" and stream.after(start + 1) == end:
            self.names.add(word)
            parts = tuple(self._node(*run) for run in stream.split(start + 2, end - 1, ","))
            return made._replace(kind="call", name=word, parts=parts)
        return UNKNOWN


class Evaluator:
    """For one condition. `trace` has what it decided, and `names` those that it looked up.

    None stands for a value that it cannot know. The `doubted` macros were last changed in an arm that the compiler
    may not take.
    """

    def __init__(
        self,
        macros: Mapping[str, Macro],
        doubted: Container[str],
        tree_of: Callable[[Macro], Node],
        *,
        in_directive: bool,
    ):
        self._macros, self._doubted, self._tree_of, self._in_directive = (
            macros,
            doubted,
            tree_of,
            in_directive,
        )
        self.trace, self.names, self._steps = Trace(), set[str](), 0
        self._unsigned = self._negative = False
        self._expanding: set[str] = set()

    def decide(self, node: Node, site: str, *, tested: bool) -> int | None:
        try:
            value = (self._test if tested else self._value)(node, site, {})
            wraps = self._unsigned and self._negative
            return None if self._in_directive and (wraps or self._binding(node, {}) == REGROUPED) else value
        except RecursionError:
            return None

    def _binding(self, node: Node, arguments: Mapping[str, int]) -> int:
        """The loosest operator outside brackets in the node's expanded text."""
        self._steps += 1
        self.names.add(node.name)
        inner = [self._binding(part, arguments) for part in node.parts]
        if REGROUPED in inner or self._steps > 2 * MOST_STEPS:
            return REGROUPED
        if node.kind == "name" and node.name in arguments:
            level = arguments[node.name]
        elif node.kind != "defined" and (macro := self._macros.get(node.name)):
            level = self._binding(
                self._tree_of(macro), dict(zip(macro.parameters or (), inner, strict=False))
            )
        else:
            level = PRECEDENCE.get(node.kind, PRIMARY) if len(inner) > 1 else PRIMARY
            if inner and (min(inner) < level or (AND < level < PRIMARY and inner[-1] == level)):
                return REGROUPED
        return PRIMARY if node.bracketed and level != REGROUPED else level

    def _test(self, node: Node, site: str, arguments: Mapping[str, int | None]) -> int | None:
        value = self._value(node, site, arguments)
        if value is None:
            return None
        if node.kind not in _COMPARISONS and node.kind not in ("!", "&&", "||", "defined", "number"):
            self.trace.comparisons[f"{site}:{node.place}"] = Comparison("!=", value, 0, node.numbers)
        return self._truth(node, site, value != 0)

    def _truth(self, node: Node, site: str, truth: bool) -> int:
        self.trace.reached.add(f"{site}:{node.place}:{truth}")
        return int(truth)

    def _value(self, node: Node, site: str, arguments: Mapping[str, int | None]) -> int | None:
        kind, parts = node.kind, node.parts
        self._steps += 1
        self.names.add(node.name)
        if self._steps > MOST_STEPS:
            return None
        if kind == "number":
            self._unsigned |= node.unsigned
            return node.number
        if kind == "name" and node.name in arguments:
            return arguments[node.name]
        if self._in_directive and node.name in self._doubted:
            return None
        if kind == "defined":
            return (
                1 if node.name in self._macros else None if _BUILT_IN.match(node.name) and not node.own else 0
            )
        if kind in ("!", "&&", "||", "?"):
            return self._logic(node, site, arguments)
        values: list[int | None] = []
        for part in parts:
            # A sum with an unknown term is unknown. To stop there lets more cases share the answer.
            futile = None in values and kind != "call" and not part.tests
            values.append(None if futile else self._value(part, site, arguments))
        if (macro := self._macros.get(node.name)) and (macro.parameters is None) == (kind == "name"):
            return self._expand(macro, f"{site}:{node.place}", values)
        if kind == "name":
            return 0 if self._in_directive and not _BUILT_IN.match(node.name) else None
        if None in values:
            return None
        known = cast(list[int], values)
        if kind in _COMPARISONS:
            comparison = Comparison(cast(Operator, kind), known[0], known[1], node.numbers)
            self.trace.comparisons[f"{site}:{node.place}"] = comparison
            return self._truth(node, site, _COMPARISONS[kind](*known))
        function = _FUNCTIONS.get((node.name or kind, len(known)))
        if not function or (kind in ("/", "%") and not known[1]):
            return None
        result = (function(*known) + (1 << 63)) % (1 << 64) - (1 << 63)
        self._negative |= result < 0
        return result

    def _logic(self, node: Node, site: str, arguments: Mapping[str, int | None]) -> int | None:
        first = self._test(node.parts[0], site, arguments)
        if node.kind == "!":
            return None if first is None else 1 - first
        if node.kind == "?":
            ways = node.parts[1:] if first is None else [node.parts[2 - first]]
            values = [self._value(way, site, arguments) for way in ways]
            return None if first is None else values[0]
        decisive = int(node.kind == "||")
        if first == decisive:
            return first
        second = self._test(node.parts[1], site, arguments)
        return None if first is None and second != decisive else second

    def _expand(self, macro: Macro, site: str, values: list[int | None]) -> int | None:
        if macro.name in self._expanding:
            return None
        self._expanding.add(macro.name)
        arguments = dict.fromkeys(macro.parameters or ()) | dict(
            zip(macro.parameters or (), values, strict=False)
        )
        value = self._value(self._tree_of(macro), site, arguments)
        self._expanding.discard(macro.name)
        return value
