"""Turns a .cl file, its headers and its defines into one self-contained text.

Headers are pasted in, with #line directives, so that every cache, ours or a driver's, sees an edit to one,
and no driver has to parse a folder's name.
"""

import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..strategies import UsageError

Defines = Mapping[str, object] | Iterable[str] | None

_COMMENT_OR_DIRECTIVE = re.compile(
    r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|^[ \t]*\#[ \t]*(?:"""
    r"""include[ \t]*(?P<name>"[^"\n]+"|<[^>\n]+>|\w+)|(?P<once>pragma[ \t]+once)|"""
    r"""(?P<branch>else|endif)[ \t]*(?://[^\n]*|/\*[^\n]*?\*/[ \t]*)?$)""",
    re.M | re.S,
)


def define_lines(defines: Defines) -> tuple[tuple[str, str], ...]:
    """(name, replacement) pairs. True is a bare define, and False and None leave the name out."""
    if isinstance(defines, Mapping):
        return tuple((name, _literal(v)) for name, v in defines.items() if not _left_out(v))
    if isinstance(defines, str):
        raise UsageError(f"defines must be a dict or a list of strings, not the string {defines!r}.")
    parts = [entry.removeprefix("-D").partition("=") for entry in defines or ()]
    return tuple((name.strip(), value if equals else "1") for name, equals, value in parts)


def _left_out(value: object) -> bool:
    return value is None or value is False or value is np.False_


def _literal(value: object) -> str:
    if isinstance(value, float | np.floating):
        if math.isfinite(value):
            return f"{float(value)!r}f"
        return "NAN" if math.isnan(value) else "-" * bool(value < 0) + "INFINITY"
    return "1" if value is True or value is np.True_ else str(value)


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


@dataclass(frozen=True)
class Source:
    text: str
    files: dict[str, Path]  # by the name that #line gives each
    stamps: dict[str, tuple[int, int] | None]

    def edited(self) -> bool:
        return any(_stamp(path) != stamp for path, stamp in self.stamps.items())

    def located(self, log: str, whole: str) -> str:
        """NVIDIA's and Oclgrind's build logs ignore #line, and count the lines of the text that they call `whole`."""

        def place(match: re.Match[str]) -> str:
            for distance, line in enumerate(reversed(self.text.split("\n")[: int(match[1]) - 1])):
                if directive := re.fullmatch(r'#line (\d+) "(.*)"', line):
                    return f"{directive[2]}:{int(directive[1]) + distance}"
            return match[0]

        return re.sub(rf"{re.escape(whole)}:(\d+)", place, log)


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


def assemble(path: Path, folders: Sequence[Path], defines: Sequence[tuple[str, str]], prelude: str) -> Source:
    if not path.is_file():
        raise UsageError(f"There is no kernel source {path}. Paths are relative to the target's file.")
    for folder in folders:
        if not folder.is_dir():
            raise UsageError(f"There is no include folder {folder}.")
    files: dict[str, Path] = {}
    stamps: dict[str, tuple[int, int] | None] = {}
    macros = dict(defines)

    def load(file: Path, stack: tuple[Path, ...]) -> str:
        stamps[str(file)] = _stamp(str(file))
        label = re.sub(r"[^\w./ +-]", "_", os.path.relpath(file, path.parent), flags=re.ASCII)
        files[label] = file
        return paste(read(file), label, file.parent, (*stack, file))

    def paste(text: str, label: str, home: Path, stack: tuple[Path, ...]) -> str:
        macros.update(re.findall(r'^[ \t]*#[ \t]*define[ \t]+(\w+)[ \t]+("[^"\n]+"|<[^>\n]+>)', text, re.M))
        once = False

        def replace(match: re.Match[str]) -> str:
            nonlocal once
            if match["once"]:
                once = True
                return ""
            line = text.count("\n", 0, match.start()) + 1 if match["name"] or match["branch"] else 0
            if match["branch"]:
                # A branch that is skipped may hold a header, whose lines count and whose #line does not.
                return f'{match[0]}\n#line {line + 1} "{label}"'
            if not match["name"]:
                return match[0]
            name = macros.get(match["name"], match["name"])[1:-1]
            header = next((f / name for f in (home, *folders, path.parent) if (f / name).is_file()), None)
            if header is None:
                # The compiler decides whether this line is ever reached. It is given no folder to look in.
                return match[0]
            body = "" if header.resolve() in stack else load(header.resolve(), stack)
            return f'{body}\n#line {line} "{label}"\n'

        body = f'#line 1 "{label}"\n{_COMMENT_OR_DIRECTIVE.sub(replace, text)}\n'
        guard = f"KERNELDIFF_ONCE_{label.encode().hex()}"
        return f"#ifndef {guard}\n#define {guard}\n{body}#endif\n" if once else body

    head = "".join(f"#define {name} {value}\n" for name, value in defines)
    return Source(head + paste(prelude, "prelude", path.parent, ()) + load(path.resolve(), ()), files, stamps)
