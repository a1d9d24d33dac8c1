"""Reads Oclgrind's reports. Its log holds nothing but errors, so one that is not known here is a finding too."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import Unsupported
from ..model.trial import Symptom
from .sources import read

# An address holds the number of its buffer above this many bits of offset.
OFFSET_BITS = 48
MOST_LOG_BYTES = 32 << 20
MOST_SYMPTOMS = 8
# The plain load of a compare-and-swap loop lies at most this many lines from the swap.
LOOP_LINES = 12
_REPORT = re.compile(r"^(?P<what>\S.*)\n(?P<body>(?:\t.*\n)*)", re.M)
_ADDRESS = re.compile(r" at (\w+) memory address 0x([0-9a-f]+)")
_INSTRUCTION = re.compile(r"^\t(.*)\n\tAt line (\d+)(?: \(column \d+\))? of (.*):$", re.M)
_SWAP = "(?:cmpxchg|compare_exchange)"
_LOOP = re.compile(r"\b(?:while|for|goto)\b")
# A call that is a statement of its own.
_DISCARDED = re.compile(rf"[;{{}}]\s*\w*{_SWAP}\w*\s*\([^;{{}}!=]*\);")
_KINDS = (
    ("out-of-bounds", re.compile(r"Invalid (read|write) of size|Index \(.*\) exceeds")),
    ("data-race", re.compile(r"\S+ data race|Work-group divergence")),
)

# For a file as Oclgrind names it: the name to show, and the file if it is known.
Locate = Callable[[str], tuple[str, Path | None]]


@dataclass(frozen=True)
class _Site:
    instruction: str
    name: str
    number: int
    lines: Sequence[str]

    @property
    def code(self) -> str:
        return self.lines[self.number - 1].strip() if 0 < self.number <= len(self.lines) else ""


def take_log() -> str:
    """What Oclgrind has reported since the last call."""
    with Path(os.environ["OCLGRIND_LOG"]).open("r+b") as file:
        if not os.fstat(file.fileno()).st_size:
            return ""
        # Oclgrind keeps its position when the file is emptied, which leaves a hole before the next report.
        file.seek(os.lseek(file.fileno(), 0, os.SEEK_DATA))
        content = file.read(MOST_LOG_BYTES)
        file.truncate(0)
    whole = content if len(content) < MOST_LOG_BYTES else content[: content.rfind(b"\n\n") + 1]
    return whole.replace(b"\0", b"").decode(errors="replace")


def _retried(sites: Sequence[_Site]) -> bool:
    """Whether a race is between a compare-and-swap and its loop's load, whose stale value only costs a retry."""
    swaps = [site for site in sites if re.search(rf"@\w*{_SWAP}", site.instruction)]
    loads = [site for site in sites if re.search(r"= load |@\w*vload", site.instruction)]
    if len(swaps) != 1 or len(loads) != 1 or swaps[0].name != loads[0].name:
        return False
    swap, load = swaps[0], loads[0]
    function = _function_at(swap)
    if load.number not in function or abs(swap.number - load.number) > LOOP_LINES:
        return False
    # Without a loop here, a caller or a macro may hold it, unless nothing learns whether the swap took place.
    loops = _LOOP.search("\n".join(swap.lines[function.start - 1 : function.stop - 1]))
    return bool(loops or not _DISCARDED.search("\n".join(swap.lines[: swap.number][-2:])))


def _function_at(site: _Site) -> range:
    """The numbers of the lines from the end of the definition before the site's to the end of its own."""
    first, depth = 1, 0
    for number, line in enumerate(site.lines, 1):
        depth += line.count("{") - line.count("}")
        if depth <= 0 and "}" in line:
            if number >= site.number:
                return range(first, number + 1)
            first = number + 1
    return range(first, max(len(site.lines), site.number + LOOP_LINES) + 1)


def _place(address: int, buffers: Mapping[int, tuple[str, int]]) -> tuple[str, str]:
    """The tensor, and words for the place. A negative offset borrows from the buffer's number."""
    number = (address + (1 << OFFSET_BITS - 1)) >> OFFSET_BITS
    if number not in buffers:
        return "global memory", f"at address {address:#x}"
    name, size = buffers[number]
    return name, f"at byte {address - (number << OFFSET_BITS)} of {name} ({size} bytes)"


def _symptom(
    what: str, sites: Sequence[_Site], buffers: Callable[[], Mapping[int, tuple[str, int]]]
) -> Symptom:
    kind = next((kind for kind, pattern in _KINDS if pattern.match(what)), "undefined-behaviour")
    text, wrote = _ADDRESS.sub("", what), what.startswith("Invalid write of")
    mark = " | ".join([re.sub(r"-?\d+", "N", text), *sorted({site.code for site in sites})])
    if (at := _ADDRESS.search(what)) and at[1] == "global":
        address = int(at[2], 16)
        tensor, place = _place(address, buffers())
        text += f" {place}"
        if kind == "out-of-bounds":
            text += ", before its start" if address >> OFFSET_BITS - 1 & 1 else ", after its end"
            mark = f"{'wrote' if wrote else 'read'} outside {tensor}"
    elif at:
        text += f" in {at[1]} memory"
    lines = dict.fromkeys(f"  {site.name}:{site.number}: {site.code}" for site in sites)
    return Symptom(kind, "\n".join([f"Oclgrind: {text}.", *lines]), wrote=wrote, marks=(mark,))


def parse(
    log: str, locate: Locate, buffers: Callable[[], Mapping[int, tuple[str, int]]]
) -> Iterator[Symptom]:
    """Each different report once. `buffers` gives the name and size of the tensor that each buffer's number is."""
    if fatal := re.search(r"OCLGRIND FATAL ERROR.*\n(.*)", log):
        if "unreachable" not in fatal[1] and "trap" not in fatal[1]:
            raise Unsupported(f"Oclgrind cannot run this kernel: {fatal[1].strip()}")
        log = log.replace(fatal[0], fatal[1].strip())
    files: dict[str, tuple[str, Sequence[str]]] = {}
    seen: set[object] = set()
    marks: set[object] = set()
    for report in _REPORT.finditer(log):
        places = _INSTRUCTION.findall(report["body"])
        if (key := (re.sub(r"0x\w+|\d+", "", report["what"]), *places)) in seen:
            continue
        seen.add(key)
        sites = []
        for instruction, number, name in places:
            if name not in files:
                label, path = locate(name)
                files[name] = label, read(path).split("\n") if path else ()
            sites.append(_Site(instruction, files[name][0], int(number), files[name][1]))
        if report["what"].startswith("Read-write") and _retried(sites):
            continue
        symptom = _symptom(report["what"], sites, buffers)
        if symptom.marks not in marks and len(marks) < MOST_SYMPTOMS:
            marks.add(symptom.marks)
            yield symptom
