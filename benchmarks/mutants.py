"""Mechanical mutants of the bundled kernels and of those in `compiled`: one small change to one line each."""

import random
import re
from collections.abc import Iterator
from pathlib import Path

import compiled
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
# The kernels of the products, the row operators and transposed convolution. Each has the headers that it uses fully.
OPERATOR_FILES = {
    "gemm_tiled": ["gemm.cl"],
    "gemv_blocks": ["gemv_blocks.cl"],
    "softmax_rows": ["softmax.cl", "reduce.h"],
    "norm_rows": ["norm.cl", "floats.h"],
    "attention_flash": ["attention.cl"],
    "conv_transposed": ["conv_transpose.cl"],
}
AXES = [("height", "width"), ("out_h", "out_w"), ("pad_top", "pad_left"), ("pad_bottom", "pad_right")]
AXES += [(f"{name}_h", f"{name}_w") for name in ("kernel", "stride", "dilation")] + [
    ("ky", "kx"),
    ("oy", "ox"),
]
# The same axes, as the kernels in `compiled` spell them.
COMPILED_AXES = [(f"{name}_HEIGHT", f"{name}_WIDTH") for name in ("SRC", "DST", "WEI", "POOL")]
COMPILED_AXES += [(f"{name}_Y", f"{name}_X") for name in ("STRIDE", "DILATION")]
COMPILED_AXES += [("PAD_TOP", "PAD_LEFT"), ("PAD_BOTTOM", "PAD_RIGHT"), ("ky", "kx"), ("oy", "ox")]
# Names that are easily taken for each other there.
OPERATOR_AXES = {
    "gemm_tiled": [("m", "n"), ("top", "left"), ("across", "down"), ("a_k", "b_k"), ("a_batch", "b_batch")],
    "gemv_blocks": [("m", "n"), ("a_row", "b_row"), ("a_batch", "b_batch")],
    "softmax_rows": [("src_step", "dst_step"), ("src_outer", "mask_outer"), ("src_offset", "dst_offset")],
    "norm_rows": [("src_row", "dst_row"), ("src_offset", "dst_offset"), ("tail", "length")],
    "attention_flash": [("queries", "keys")],
    "conv_transposed": [pair for pair in AXES if pair[0] not in ("pad_bottom", "ky")]
    + [("channels", "kernels")],
}

Rules = dict[str, list[tuple[str, str]]]


def _swaps(axes: list[tuple[str, str]]) -> list[tuple[str, str]]:
    return [(rf"(?<!int )\b{a}\b", b) for pair in axes for a, b in (pair, pair[::-1])]


RULES: Rules = {
    "off by one": [
        (" < ", " <= "),
        (" <= ", " < "),
        (" >= ", " > "),
        (" > ", " >= "),
        (r" [-+] 1\b", ""),
        (r"(?<=int \w) = 0;", " = 1;"),
    ],
    "swapped axis": _swaps(AXES),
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
COMPILED_RULES = RULES | {"swapped axis": _swaps(COMPILED_AXES)}
# So that every mutant builds: these kernels divide floats, which have no %, and add numbers to pointers.
BUILDING = {" / ": (" / ", " * "), r" \+= ": (r"(?<!\b[ab])(?<!src|dst)(?<!mask) \+= ", " = ")}
OPERATOR_RULES = RULES | {
    "changed operator": [BUILDING.get(rule[0], rule) for rule in RULES["changed operator"]],
    "dropped barrier": [(r"\bbarrier\(\w+\)", "")],
    "changed constant": [("-INFINITY", "0.0f"), (r"\b0\.0f", "1.0f"), (r"\b1\.0f", "0.0f")],
}
COUNT = 210
OPERATOR_COUNT = 20
COMPILED_COUNT = 20


def _is_code(line: str) -> bool:
    return not line.lstrip().startswith(("//", "#if"))


def _code(name: str) -> Iterator[tuple[int, str, str]]:
    owners, target = list(OWNERS[name]), None
    for number, line in enumerate((SOURCES / name).read_text().splitlines(), 1):
        if owners and line.startswith(owners[0][0]):
            target = owners.pop(0)[1]
        if target and _is_code(line):
            yield number, line, target


def _changes(name: str, number: int, line: str, rules: Rules) -> Iterator[tuple[str, str]]:
    """The label and the new text of each mutant of a line."""
    for kind, patterns in rules.items():
        for pattern, replacement in patterns:
            for match in re.finditer(pattern, line):
                changed = line[: match.start()] + replacement + line[match.end() :]
                label = (
                    f"{name}:{number}:{match.start() + 1} {kind}: {match[0].strip()} -> {replacement.strip()}"
                )
                yield label.rstrip(), _expand(changed)


def every_mutant() -> Iterator[Subject]:
    for name in OWNERS:
        for number, line, target in _code(name):
            for label, changed in _changes(name, number, line, RULES):
                yield Subject(label, target, ((f"cl/{name}", line, changed),), number)


def every_compiled_mutant() -> Iterator[Subject]:
    for name, target in compiled.OWNERS.items():
        for number, line in enumerate((compiled.FOLDER / name).read_text().splitlines(), 1):
            for label, changed in _changes(name, number, line, COMPILED_RULES) if _is_code(line) else ():
                yield Subject(label, target, ((name, line, changed),), number, compiled.FOLDER)


def every_operator_mutant(target: str) -> Iterator[Subject]:
    # A name before " =" is being declared.
    swaps = [(f"{pattern}(?! =)", other) for pattern, other in _swaps(OPERATOR_AXES[target])]
    rules = OPERATOR_RULES | {"swapped axis": swaps}
    for name in OPERATOR_FILES[target]:
        for number, line in enumerate((SOURCES / name).read_text().splitlines(), 1):
            for label, changed in _changes(name, number, line, rules) if _is_code(line) else ():
                yield Subject(label, target, ((f"cl/{name}", line, changed),), number)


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


def operator_sample() -> list[Subject]:
    """A fixed draw for each of the six kernels. They take turns, so that any first part is spread over them."""
    draws = [
        random.Random(0).sample(list(every_operator_mutant(target)), OPERATOR_COUNT)
        for target in OPERATOR_FILES
    ]
    return [mutant for turn in zip(*draws, strict=True) for mutant in turn]


def compiled_sample() -> list[Subject]:
    """A fixed draw for each of the two kernels."""
    every = list(every_compiled_mutant())
    groups = ([mutant for mutant in every if mutant.target == target] for target in ("conv", "pool"))
    return [mutant for group in groups for mutant in random.Random(0).sample(group, COMPILED_COUNT)]
