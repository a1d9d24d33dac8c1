"""Oclgrind's compiler accepts more than its interpreter can run. This keeps a kernel to what it really has."""

import os
import re
import tempfile

import pyopencl as cl

from ..errors import NO_HALF, Untestable
from .bitcode import functions_with_half
from .diagnostics import Diagnostic
from .features import Features, reason
from .sources import Source


class Unlinked(Exception):
    """The kernel calls a function of its own that it declares and never defines."""


def disclaimers(source: Source, features: Features) -> str:
    """The compiler defines the macro of every extension that it knows, which leads a portable kernel astray."""
    own = {word[2:].partition("=")[0] for word in source.options if word.startswith("-D")}
    claimed = (macro for macro in source.dependencies.feature_macros if macro not in own)
    return "".join(f"#undef {macro}\n" for macro in claimed if features.lacks(macro))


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
