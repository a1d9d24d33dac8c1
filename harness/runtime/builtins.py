"""Spares PoCL's compiler the declarations of built-in functions that a source cannot name.

It reads 13,000 of them for every build, which takes longer than most kernels do. Its header is switched off by its own
include guards, and a shorter copy goes before the source.
"""

import dataclasses
import functools
import re
from pathlib import Path

from ..probes.tokens import speller
from . import diagnostics
from .aliases import alias
from .instrumented import REMEMBERED_SETS, Files
from .sources import Source, read

_GUARDS = ("_OPENCL_H_", "_CLANG_OPENCL_H")
_NAME = "kerneldiff-builtins"
_COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.S)
_DECLARATION = re.compile(r"^(?!#)[^\n#;(]*\b__ovld\b[^\n#;(]*?(\w+) *\([^;#]*;\n", re.M)
_INCLUSION = re.compile(r'^#include [<"](.*)[>"]', re.M)
_WORD = re.compile(r"[^\W\d]\w*")
# The probes and the lifted floats use these.
_OURS = "any all as_float"


class Builtins:
    """`parts` has the text between the declarations, and each of those with its function's name."""

    def __init__(self, folder: Path):
        def inline(match: re.Match[str]) -> str:
            if match[1] == "opencl-c.h":
                return _INCLUSION.sub(inline, read(folder / match[1]))
            return f'#include "{alias(str(folder))}/{match[1]}"'

        # What PoCL does after its header must come after the copy too.
        afterwards = read(folder / "_kernel.h").partition('#include "_clang_opencl.h"')[2]
        text = (
            _INCLUSION.sub(inline, read(folder / "_clang_opencl.h")) + "\n" + _INCLUSION.sub("", afterwards)
        )
        text = re.sub(r"\n\s*\n", "\n", _COMMENT.sub("", text))
        self._parts, done = list[tuple[str, str]](), 0
        for match in _DECLARATION.finditer(text):
            self._parts += (
                ("", text[done : match.start()]),
                ("" if match[1] == "__attribute__" else match[1], match[0]),
            )
            done = match.end()
        self._parts.append(("", text[done:]))
        self._names = {name for name, _ in self._parts}
        self._header = functools.lru_cache(REMEMBERED_SETS)(self._shortened)

    def _shortened(self, files: Files, more: frozenset[str]) -> str:
        texts = (content.decode(errors="replace") for _, content in files)
        kept = set(filter(speller(more.union(*map(_WORD.findall, texts))), self._names))
        undone = "".join(f"#undef {name}\n" for name in (*_GUARDS, "FP_ILOGB0", "FP_ILOGBNAN"))
        return f'#line 1 "{_NAME}"\n{undone}{"".join(text for name, text in self._parts if name in kept)}\n'

    def before(self, source: Source, own: Source) -> Source:
        """`own` is the user's source, which this one was made from."""
        words = _WORD.findall(" ".join((_OURS, own.head, *own.options[: -2 * len(own.aliases)])))
        header = self._header(own.dependencies.files, frozenset(words))
        guards = tuple(f"-D{guard}" for guard in _GUARDS)
        return dataclasses.replace(source, text=header + source.text, options=(*guards, *source.options))

    def to_blame(self, log: str) -> bool:
        errors = diagnostics.errors_in(log)
        return any(e.undeclared in self._names - {""} or _NAME in e.file or not e.line for e in errors)


def of_pocl() -> Builtins | None:
    """Of the PoCL that this process has loaded, if its headers lie where it installs them."""
    library = re.search(r"/.*/libpocl\.so.*", Path("/proc/self/maps").read_text(errors="replace"))
    for parent in Path(library[0]).parents[1:3] if library else ():
        folder = parent / "share" / "pocl" / "include"
        if all((folder / name).is_file() for name in ("_kernel.h", "_clang_opencl.h", "opencl-c.h")):
            return Builtins(folder)
    return None
