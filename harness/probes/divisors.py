"""Finds the divisors that defines may decide. A constant zero is undefined behaviour that a run-time zero may hide."""

from collections.abc import Iterator

from ..model.coverage import ZERO_DIVISOR
from .sites import Question
from .tokens import Stream, is_name
from .units import Macro, Unit


def divisors(unit: Unit, stream: Stream, macro: Macro | None) -> Iterator[Question]:
    """Each is asked as if it were the condition of an `if`, and only once in an arm."""
    asked = set()
    for start, before in enumerate(stream.words[:-1], 1):
        if before not in ("/", "%", "/=", "%="):
            continue
        named = is_name(stream.words[start])
        end = stream.after(start + (named and stream.word(start + 1) == "("))
        key = stream.arms[start], tuple(stream.words[start:end])
        if (named or start in stream.mates) and key not in asked:
            asked.add(key)
            ways = (unit.feature(stream.tokens[start].start, way) for way in ("divisor", ZERO_DIVISOR))
            yield Question(macro, -1, start, end, (), tuple(ways))
