"""Reads Oclgrind's reports of invalid accesses and data races."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from ..errors import Unsupported
from .sources import Source
from .trial import Symptom

# An address holds the number of its buffer above this many bits of offset.
OFFSET_BITS = 48
_REPORT = re.compile(
    r"^(?P<what>Invalid (?:read|write) of size \d+|\S+ data race|Work-group divergence detected[^\n]*)"
    r"(?: at (?P<space>\w+) memory address 0x(?P<address>[0-9a-f]+))?\n(?P<body>(?:\t.*\n)*)",
    re.M,
)


def _place(address: int, buffers: Mapping[int, str]) -> str:
    """A negative offset borrows from the buffer's number."""
    number = (address + (1 << OFFSET_BITS - 1)) >> OFFSET_BITS
    offset = address - (number << OFFSET_BITS)
    return f"at byte {offset} of {buffers[number]}" if number in buffers else f"at address {address:#x}"


def parse(log: str, sources: Sequence[Source], buffers: Callable[[], Mapping[int, str]]) -> Iterator[Symptom]:
    """The first report of each kind. `buffers` names each buffer's number."""
    if fatal := re.search(r"OCLGRIND FATAL ERROR.*\n(.*)", log):
        raise Unsupported(f"Oclgrind cannot run this kernel: {fatal[1]}")
    seen = set()
    for report in _REPORT.finditer(log):
        kind = "out-of-bounds" if report["what"].startswith("Invalid") else "data-race"
        if kind in seen:
            continue
        seen.add(kind)
        text = f"Oclgrind: {report['what']}"
        if report["space"] == "global":
            address = int(report["address"], 16)
            text += f" {_place(address, buffers())}"
            if kind == "out-of-bounds":
                text += ", before its start" if address >> OFFSET_BITS - 1 & 1 else ", after its end"
        elif report["space"]:
            text += f" in {report['space']} memory"
        lines = [f"{text}."]
        for number, name in dict.fromkeys(
            re.findall(r"At line (\d+)(?: \(column \d+\))? of (.*):", report["body"])
        ):
            shown = (f"{s.label(name)}:{number}: {s.line(name, int(number))}" for s in sources)
            lines.append(f"  {next(shown, f'{name}:{number}:')}")
        yield Symptom(kind, "\n".join(lines), wrote=report["what"].startswith("Invalid write"))
