"""Mechanical mutants of the bundled kernels: one small change to one line each."""

import random
import re
from collections.abc import Iterator
from pathlib import Path

from subjects import Subject

from kerneldiff import kernels

SOURCES = Path(kernels.__file__).parent / "cl"
# For each file, the target that runs it, and where another one takes over: (text of a line, target).
OWNERS = {
    "types.h": [("#define STORE_BLOCK", "conv_depthwise")],
    "conv.h": [("#ifdef QUANTISED", "conv_quantised"), ("#else", "conv_nhwc")],
    "conv_nhwc.cl": [("#include", "conv_nhwc")],
    "conv_9x9.cl": [("#include", "conv_9x9")],
    "conv_nchw.cl": [("#include", "conv_nchw")],
    "depthwise.cl": [("#include", "conv_depthwise")],
    "pool.h": [("#ifdef QUANTISED", "pool_quantised"), ("#else", "pool_nhwc")],
    "pool_nhwc.cl": [("#include", "pool_nhwc")],
    "pool_nchw.cl": [("#ifdef BORDERED", "pool_nchw"), ("#else", "pool_layer")],
    "winograd.h": [("#define TRANSFORM", "winograd_input")],
    "winograd_filter.cl": [("#include", "winograd_filter")],
    "winograd_input.cl": [("#include", "winograd_input")],
    "winograd_output.cl": [("#include", "winograd_output")],
    "batched_gemm.cl": [("kernel void", "conv_winograd")],
}
AXES = [("height", "width"), ("out_h", "out_w"), ("pad_top", "pad_left"), ("pad_bottom", "pad_right")]
AXES += [(f"{name}_h", f"{name}_w") for name in ("kernel", "stride", "dilation")] + [
    ("ky", "kx"),
    ("oy", "ox"),
]
RULES = {
    "off by one": [
        (" < ", " <= "),
        (" <= ", " < "),
        (" >= ", " > "),
        (" > ", " >= "),
        (r" [-+] 1\b", ""),
        (r"(?<=int \w) = 0;", " = 1;"),
    ],
    "swapped axis": [(rf"(?<!int )\b{a}\b", b) for pair in AXES for a, b in (pair, pair[::-1])],
    "dropped guard": [
        (r"\bmin\(", "FIRST("),
        (r"\bmax\(", "FIRST("),
        (r"\bINSIDE\(", "ALWAYS("),
        (r"\bcontinue;", ";"),
        (r" && [^&|?;()]+(?=[)?])", ""),
    ],
    "changed operator": [
        (r" \+ ", " - "),
        (" - ", " + "),
        (r" \* ", " + "),
        (" / ", " % "),
        (" % ", " / "),
        (" && ", " || "),
        (r" \|\| ", " && "),
        (r" \+= ", " = "),
    ],
}
COUNT = 210


def _code(name: str) -> Iterator[tuple[int, str, str]]:
    owners, target = list(OWNERS[name]), None
    for number, line in enumerate((SOURCES / name).read_text().splitlines(), 1):
        if owners and line.startswith(owners[0][0]):
            target = owners.pop(0)[1]
        if target and not line.lstrip().startswith(("//", "#if")):
            yield number, line, target


def every_mutant() -> Iterator[Subject]:
    for name in OWNERS:
        for number, line, target in _code(name):
            for kind, rules in RULES.items():
                for pattern, replacement in rules:
                    for match in re.finditer(pattern, line):
                        changed = line[: match.start()] + replacement + line[match.end() :]
                        changed = _expand(changed)
                        label = f"{name}:{number}:{match.start() + 1} {kind}: {match[0].strip()} -> {replacement.strip()}"
                        yield Subject(label.rstrip(), target, ((f"cl/{name}", line, changed),), number)


def _expand(line: str) -> str:
    """FIRST(a, b) leaves a, and ALWAYS(...) is true."""
    if not (call := re.search(r"(FIRST|ALWAYS)\(", line)):
        return line
    depth, comma = 1, 0
    for at in range(call.end(), len(line)):
        depth += (line[at] == "(") - (line[at] == ")")
        comma = comma or at * (line[at] == "," and depth == 1)
        if not depth:
            break
    kept = f"({line[call.end() : comma]})" if call[1] == "FIRST" else "true"
    return line[: call.start()] + kept + line[at + 1 :]


def sample() -> list[Subject]:
    """A fixed draw. Its first part is the subset for quick runs."""
    return random.Random(0).sample(list(every_mutant()), COUNT)
