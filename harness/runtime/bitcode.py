"""Reads just enough of LLVM's bitcode, which is Oclgrind's binary, to see which kernels handle half values.

A value of that type must come from a load, a cast, a constant, a parameter or a call, and each of those records
its type. vload_half and vstore_half take only a pointer. The format: https://llvm.org/docs/BitCodeFormat.html
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

_MAGIC_BITS = 32
_END, _ENTER, _DEFINE, _UNABBREVIATED = range(4)
_LITERAL, _FIXED, _VBR, _ARRAY, _CHAR6, _BLOB = range(6)
_INFO_BLOCK, _MODULE, _CONSTANTS, _BODY, _TYPES, _STRINGS = 0, 8, 11, 12, 17, 23
# The codes of records, which each kind of block numbers for itself.
_MODULE_FUNCTION = 8
_TYPE_COUNT, _TYPE_HALF, _TYPE_VECTOR, _TYPE_NAME, _TYPE_FUNCTION = 1, 10, 12, 19, 21
_CONSTANT_TYPE = 1
_BODY_CAST, _BODY_LOAD, _BODY_CALL = 3, 20, 34
_CALL_HAS_FLAGS = 1 << 17
# An operand that is defined further on has a negative distance, and is followed by its type.
_FORWARD = 1 << 31

_Abbreviation = list[tuple[int, int]]


class _Reader:
    def __init__(self, data: bytes):
        self._data, self._at = data, _MAGIC_BITS
        self._shared: dict[int, list[_Abbreviation]] = {}

    def _fixed(self, width: int) -> int:
        byte, bit = divmod(self._at, 8)
        self._at += width
        return int.from_bytes(self._data[byte : byte + 9], "little") >> bit & (1 << width) - 1

    def _vbr(self, width: int) -> int:
        value, shift, more = 0, 0, 1 << width - 1
        while (chunk := self._fixed(width)) & more:
            value, shift = value | (chunk ^ more) << shift, shift + width - 1
        return value | chunk << shift

    def _align(self) -> None:
        self._at += -self._at % 32

    def _abbreviation(self) -> _Abbreviation:
        operands = []
        for _ in range(self._vbr(5)):
            if self._fixed(1):
                operands.append((_LITERAL, self._vbr(8)))
            else:
                kind = self._fixed(3)
                operands.append((kind, self._vbr(5) if kind in (_FIXED, _VBR) else 6))
        return operands

    def _scalar(self, kind: int, number: int) -> int:
        if kind == _LITERAL or not number:
            return number
        return self._vbr(number) if kind == _VBR else self._fixed(number)

    def _record(self, abbreviation: _Abbreviation) -> list[int]:
        values: list[int] = []
        for kind, number in abbreviation:
            if kind == _ARRAY:
                return values + [self._scalar(*abbreviation[-1]) for _ in range(self._vbr(6))]
            if kind == _BLOB:
                length = self._vbr(6)
                self._align()
                values += [self._fixed(8) for _ in range(length)]
                self._align()
            else:
                values.append(self._scalar(kind, number))
        return values

    def records(
        self, path: tuple[int, ...] = (), width: int = 2
    ) -> Iterator[tuple[tuple[int, ...], list[int]]]:
        """Each record, code first, with the blocks that it lies in. An empty one marks the start of a block."""
        block = path[-1] if path else -1
        abbreviations = list(self._shared.get(block, ()))
        receiver = abbreviations
        while self._at + width <= 8 * len(self._data) and (entry := self._fixed(width)) != _END:
            if entry == _ENTER:
                inner, inner_width = self._vbr(8), self._vbr(4)
                self._align()
                end = 32 * self._fixed(32) + self._at
                if inner in (_INFO_BLOCK, _MODULE, _CONSTANTS, _BODY, _TYPES, _STRINGS):
                    yield (*path, inner), []
                    yield from self.records((*path, inner), inner_width)
                self._at = end
            elif entry == _DEFINE:
                receiver.append(self._abbreviation())
            elif entry == _UNABBREVIATED:
                record = [self._vbr(6), *(self._vbr(6) for _ in range(self._vbr(6)))]
                if block == _INFO_BLOCK:
                    receiver = self._shared.setdefault(record[1], [])
                yield path, record
            else:
                yield path, self._record(abbreviations[entry - 4])


@dataclass
class _Function:
    name: slice
    type: int
    # Those of its values, and of the functions that it calls.
    types: set[int] = field(default_factory=set)


def functions_with_half(bitcode: bytes) -> set[str]:
    """The functions that handle half values, or call a function of the same type as one that does."""
    halves: set[int] = set()
    functions: list[_Function] = []
    types, bodies, strings = 0, 0, b""
    for path, record in _Reader(bitcode).records():
        if not record:
            if path == (_MODULE, _BODY):
                if not halves:
                    return set()
                bodies += 1
            continue
        code, *operands = record
        if path == (_MODULE, _TYPES) and code not in (_TYPE_COUNT, _TYPE_NAME):
            parts = operands[1:] if code in (_TYPE_VECTOR, _TYPE_FUNCTION) else ()
            if code == _TYPE_HALF or halves.intersection(parts):
                halves.add(types)
            types += 1
        elif path == (_MODULE,) and code == _MODULE_FUNCTION:
            start, length, signature, _, declared_only = operands[:5]
            if not declared_only:
                functions.append(_Function(slice(start, start + length), signature))
        elif path == (_MODULE, _BODY, _CONSTANTS) and code == _CONSTANT_TYPE:
            functions[bodies - 1].types.add(operands[0])
        elif path == (_MODULE, _BODY) and code in (_BODY_CAST, _BODY_LOAD):
            functions[bodies - 1].types.add(operands[1 if 0 < operands[0] < _FORWARD else 2])
        elif path == (_MODULE, _BODY) and code == _BODY_CALL:
            functions[bodies - 1].types.add(operands[3 if operands[1] & _CALL_HAS_FLAGS else 2])
        elif path == (_STRINGS,):
            strings = bytes(operands)
    return {strings[function.name].decode(errors="replace") for function in _reaching(functions, halves)}


def _reaching(functions: list[_Function], types: set[int]) -> list[_Function]:
    found = [function for function in functions if function.type in types or function.types & types]
    while True:
        called = {function.type for function in found}
        more = [f for f in functions if f not in found and f.types & called]
        if not more:
            return found
        found += more
