"""Spares Debian's PoCL the reading of built-in functions that a kernel never calls.

It parses Clang's 900 kB opencl-c.h twice in every build, which is four fifths of its front end's time.
Declaring only the functions in use gives the same code. A function is kept with all its overloads or with
none, so a missing one is an error and never another choice. On any error the ordinary build decides.
"""

import re
from collections.abc import Callable
from pathlib import Path

import pyopencl as cl

from .info import DeviceInfo

HEADER = Path("/usr/share/pocl/include/opencl-c.h")
# A macro may paste a function's name together. Then the compiler's errors tell which it is.
ROUNDS = 4
_DECLARATION = re.compile(r"^\w[^#;(\n]*__ovld[^;(\n]*?(\w+) ?\([^;#]*\);\n", re.M)
_UNDECLARED = re.compile(r"(?:undeclared identifier|declaration of function) '(?:_cl_)?(\w+)'")


class SlimHeader:
    def __init__(self) -> None:
        text = re.sub(r"/\*.*?\*/|^#include.*?$", "", HEADER.read_text(encoding="utf-8"), flags=re.S | re.M)
        # Runs of text, each with the function that it declares, or "" if it is always needed.
        self._parts: list[tuple[str, str]] = []
        end = 0
        for match in _DECLARATION.finditer(text):
            self._parts += [("", text[end : match.start()])] * (match.start() > end) + [(match[1], match[0])]
            end = match.end()
        self._parts.append(("", text[end:]))
        self._functions = {name for name, _ in self._parts}
        self._kept = {""}

    @staticmethod
    def suits(info: DeviceInfo) -> bool:
        """Only the release on which this was measured. Later ones declare their functions in other ways."""
        return info.is_pocl and "PoCL 3.1+debian" in info.version and HEADER.is_file()

    def build(self, text: str, options: str, build: Callable[[str, str], cl.Program]) -> cl.Program | None:
        self._kept |= self._functions.intersection(re.findall(r"\w+", text))
        for _ in range(ROUNDS):
            declarations = "".join(part for name, part in self._parts if name in self._kept)
            try:
                return build(f"#undef _OPENCL_H_\n{declarations}{text}", f"{options} -D_OPENCL_H_")
            except cl.Error as error:
                missed = self._functions.intersection(_UNDECLARED.findall(str(error))) - self._kept
            if not missed:
                break
            # Their other widths are likely to follow.
            stems = {name.rstrip("0123456789") for name in missed}
            self._kept |= {name for name in self._functions if name.rstrip("0123456789") in stems}
        return None
