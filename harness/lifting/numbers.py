"""Finds the numbers in defines and preludes, and spells each as a load of its own type.

A lifted 17 becomes `(kerneldiff_running ? (kerneldiff_int) * (kerneldiff_values + 3) : 17)`. In code that is a cast of
a load, and the 17 only gives it its type. In an `#if` the three names count as 0, so it is `(0 ? 0 * (0 + 3) : 17)`,
and the compiler takes the arms that the user's own build takes.
"""

import functools
import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from ..probes.tokens import integer

REMEMBERED_DEFINES, REMEMBERED_PRELUDES = 4096, 64
# The pointer that the loads go through. Whoever builds the source must declare it.
POINTER = "kerneldiff_values"
DECLARATIONS = "enum { kerneldiff_running = 1 };\ntypedef int kerneldiff_int;\n"
_HOISTED = "KERNELDIFF_IN_"

_LITERAL = r"\.?\d(?:[eEpP][+-]|[\w.])*"
# A minus belongs to its number only if nothing comes before it.
_NUMBER = re.compile(rf"^[ (]*?(-{_LITERAL})|(?<![\w.$])({_LITERAL})")
# Without the suffix, its type would depend on the device and the options.
_FLOAT = re.compile(r"-?(?:\d+\.\d*|\.\d+|\d+(?=[eE]))(?:[eE][+-]?\d+)?[fF]")
# Numbers in strings, comments and pasted tokens are text.
_TEXTUAL = re.compile(r"""["'#]|/[*/]""")
_DEFINITION = re.compile(
    r"^([ \t]*#[ \t]*define[ \t]+(\w+)(?:\([^)\n]*\))?)((?:\\\r?\n|[^\n])*?)(?=//|/\*|$)", re.M
)


class Number(NamedTuple):
    """`bits` are its 32, as a signed integer. `kind` tells its type from others."""

    text: str
    kind: str
    bits: int


class Define(NamedTuple):
    """`name` has the brackets of a macro that takes arguments. `around` is the text before, between and after the numbers.

    Two defines with one `shape` differ only in the values of their numbers.
    """

    name: str
    value: str
    macro: str
    around: tuple[str, ...]
    numbers: tuple[Number, ...]
    shape: str

    def lifted(self, slots: Iterator[int]) -> str:
        loads = [_load(number, next(slots)) for number in self.numbers]
        return "".join(text + load for text, load in zip(self.around, [*loads, ""], strict=True))


def _number(text: str) -> Number | None:
    """None for one that 32 bits cannot hold."""
    if _FLOAT.fullmatch(text) and abs(real := float(text[:-1])) < 2.0**127:
        return Number(text, "f", struct.unpack("i", struct.pack("f", real))[0])
    size = integer(text.removeprefix("-"))
    if size is None or size >= 1 << 31:
        return None
    suffix = text[len(text.rstrip("uUlL")) :].lower()
    return Number(text, suffix, -size if text[0] == "-" else size)


def _load(number: Number, slot: int) -> str:
    word = f"(kerneldiff_int) * ({POINTER} + {slot})"
    return f"(kerneldiff_running ? {f'as_float({word})' if number.kind == 'f' else word} : {number.text})"


@functools.lru_cache(REMEMBERED_DEFINES)
def define_of(name: str, value: str) -> Define:
    around, numbers, done = [], [], 0
    for match in () if _TEXTUAL.search(value) else _NUMBER.finditer(value):
        start, end = match.span(1 if match[1] else 2)
        if number := _number(value[start:end]):
            around.append(value[done:start])
            numbers.append(number)
            done = end
    shape = (
        "".join(f"{text}<{number.kind}>" for text, number in zip(around, numbers, strict=True)) + value[done:]
    )
    return Define(name, value, name.partition("(")[0], (*around, value[done:]), tuple(numbers), shape)


@functools.lru_cache(REMEMBERED_PRELUDES)
def hoisted(prelude: str) -> tuple[str, tuple[Define, ...]]:
    """The prelude with a name in place of each number in its `#define`s, and the defines for those names."""
    defines: list[Define] = []

    def named(match: re.Match[str]) -> str:
        own, text = define_of(match[2], match[3]), match[1]
        for before, number in zip(own.around, own.numbers, strict=False):
            defines.append(define_of(f"{_HOISTED}{match[2]}_{len(defines)}", number.text))
            text += before + defines[-1].name
        return text + own.around[-1]

    return _DEFINITION.sub(named, prelude), tuple(defines)


def as_written(name: str) -> str:
    """The user's own macro that a define is, or that it was hoisted from."""
    return name.removeprefix(_HOISTED).rpartition("_")[0] if name.startswith(_HOISTED) else name
