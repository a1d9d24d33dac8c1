"""Where a device shares no page with its worker, the pointer to the values is a parameter.

Every kernel gets it as its last, and so does each function that needs it. A function that this cannot make out does
not build, and then the defines that it uses stay constants.
"""

from collections.abc import Iterator, Sequence

from ..probes.expressions import UNEVALUATED
from ..probes.prediction import Predictor
from ..probes.sites import Function
from ..probes.tokens import Stream
from ..probes.units import Unit
from .constants import Reach
from .numbers import POINTER

_PARAMETER = f"__global const int *{POINTER}"

# The text from the first position to the second gives way to the string.
Edit = tuple[int, int, str]


def with_parameters(predictor: Predictor, reach: Reach, names: Sequence[str]) -> dict[str, str]:
    """The text of each file, by its digest, for a build that lifts these names."""
    heads = {unit: list(_heads(unit, sites.functions)) for unit, sites in predictor.sites.items()}
    bodies = [
        (stream.word(opener - 1), stream.words[function.opener : stream.after(function.opener)])
        for found in heads.values()
        for function, stream, opener in found
    ]
    needing = reach.leading_to(names, bodies).intersection(name for name, _ in bodies) - {")"}
    needing -= predictor.macros.named.keys()
    return {unit.digest: _edited(unit, heads.get(unit, []), needing) for unit in predictor.steps}


def _heads(unit: Unit, functions: Sequence[Function]) -> Iterator[tuple[Function, Stream, int]]:
    """Each function, with the bracket that opens its parameters."""
    for function in functions:
        stream = function.macro.body if function.macro else unit.code
        brackets = [
            index
            for index in stream.top(function.start, function.opener)
            if stream.words[index] == "("
            and index in stream.mates
            and stream.word(index - 1) not in UNEVALUATED
        ]
        if brackets:
            yield function, stream, brackets[-1]


def _edited(unit: Unit, heads: Sequence[tuple[Function, Stream, int]], needing: set[str]) -> str:
    defined = {(stream, opener) for _, stream, opener in heads}
    kernels = {(stream, opener) for function, stream, opener in heads if function.kernel}
    # Outside all braces, a function's name is that of a declaration.
    declared = defined | {(unit.code, index) for index in unit.code.top(0, len(unit.code))}
    edits = [
        _appended(stream, opener, _PARAMETER if (stream, opener) in declared else POINTER)
        for stream in (unit.code, *(macro.body for macro in unit.macros))
        for opener in stream.mates
        if (stream, opener) in kernels or (stream.words[opener] == "(" and stream.word(opener - 1) in needing)
    ]
    parts, done = list[str](), 0
    for start, end, text in sorted(edits):
        parts += unit.text[done:start], text
        done = end
    return "".join(parts) + unit.text[done:]


def _appended(stream: Stream, opener: int, text: str) -> Edit:
    close = stream.mates[opener]
    end = stream.tokens[close].start
    if stream.words[opener + 1 : close] in ([], ["void"]):
        return stream.tokens[opener + 1].start, end, text
    return end, end, f", {text}"
