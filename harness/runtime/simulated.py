"""Makes a build on Oclgrind mean what it does elsewhere. Its compiler accepts more than its interpreter can run."""

import os
import re
import tempfile
from collections.abc import Sequence

import pyopencl as cl

from ..errors import NO_HALF, Untestable
from .bitcode import functions_with_half
from .diagnostics import Diagnostic
from .features import Features, reason
from .sources import Source

# By their letters in a mangled name.
_INTEGERS = dict(
    zip("chstijlm", ("char", "uchar", "short", "ushort", "int", "uint", "long", "ulong"), strict=True)
)
_TYPES = _INTEGERS | {"f": "float", "d": "double"}
# The overloads that take a scalar beside a vector, and whose scalar the interpreter reads as if it were one too.
_MISREAD = re.compile(r"_Z\d(?:(min|max|clamp)Dv(\d+)_([chstijlm])(\3{1,2})|(ldexp)Dv(\d+)_([fd])(i))")
# Its extensions and its header imply these, and Clang refuses OpenCL C 3.0 unless they are named.
_FEATURES = "-cl-ext=" + ",".join(
    f"+__opencl_c_{name}" for name in ("images", "3d_image_writes", "read_write_images", "fp64")
)


class Unlinked(Exception):
    """The kernel calls a function of its own that it declares and never defines."""


def disclaimers(source: Source, features: Features) -> str:
    """The compiler defines the macro of every extension that it knows, which leads a portable kernel astray."""
    own = {word[2:].partition("=")[0] for word in source.options if word.startswith("-D")}
    claimed = (macro for macro in source.dependencies.feature_macros if macro not in own)
    return "".join(f"#undef {macro}\n" for macro in claimed if features.lacks(macro))


def completed(options: Sequence[str]) -> list[str]:
    return [*options, *[_FEATURES] * ("-cl-std=CL3.0" in options)]


def corrections(built: cl.Program) -> str:
    """Definitions, to follow the source, of the built-in functions that it calls and that Oclgrind gets wrong."""
    lines = []
    for groups in dict.fromkeys(_MISREAD.findall(bytes(built.binaries[0]).decode("latin-1"))):
        name, width, element, letters = filter(None, groups)
        vector, scalar = _TYPES[element] + width, _TYPES[letters[0]]
        others = ("__y", "__z")[: 1 + (name == "clamp")]
        parameters = ", ".join(f"{scalar} {other}" for other in others)
        widened = ", ".join(f"({scalar}{width})({other})" for other in others)
        lines.append(
            f"#undef {name}\n__attribute__((overloadable)) {vector} {name}({vector} __x, {parameters})\n"
            f"{{ return {name}(__x, {widened}); }}\n"
        )
    return "".join(dict.fromkeys(lines))


def create_kernel(built: cl.Program, name: str, features: Features) -> cl.Kernel:
    bitcode = bytes(built.binaries[0])
    if name in functions_with_half(bitcode):
        # It would run, and give wrong values.
        raise Untestable(NO_HALF)
    # Oclgrind links a kernel as it creates it, and says what is missing only on standard error.
    with tempfile.TemporaryFile() as output:
        standard_error = os.dup(2)
        os.dup2(output.fileno(), 2)
        try:
            return cl.Kernel(built, name)
        except cl.Error:
            output.seek(0)
            fatal = re.search(r"OCLGRIND FATAL ERROR.*\n(.*)", output.read().decode(errors="replace"))
            if not fatal:
                raise
        finally:
            os.dup2(standard_error, 2)
            os.close(standard_error)
    error = Diagnostic("error", fatal[1])
    if missed := features.missed_by(error):
        raise Untestable(reason(missed[0]))
    # Only built-in functions have mangled names.
    if error.unlinked and f"_Z{len(error.unlinked[0])}{error.unlinked[0]}".encode() not in bitcode:
        raise Unlinked(error.message)
    raise Untestable(f"Oclgrind cannot run this kernel: {error.message}")
