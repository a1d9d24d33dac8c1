"""Takes a build log apart, so that a file's name or an echoed line is never read as the compiler's words."""

import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

# The first errors name the mistake, and later ones follow from it.
MOST_SHOWN = 10
MOST_ECHOED = 200

_LEVEL = r"(?:fatal )?(?P<level>error|warning|note)"
_PLACE = r"(?P<file>.+?):(?P<line>\d+):(?P<column>\d+)"
_FORMATS = tuple(
    re.compile(pattern)
    for pattern in (
        rf"{_LEVEL}: {_PLACE}(?: <Spelling=(?P<macro>.*?:\d+):\d+>)?: (?P<message>.*)",  # PoCL
        rf"{_PLACE}: {_LEVEL}: (?P<message>.*)",  # Clang
        rf"(?:[\w.-]+: )?{_LEVEL}: (?P<message>.*)",
        r"ptxas\b.*?\b(?:error|fatal) *: (?!Ptx assembly aborted)(?P<message>.*)",
        r"(?P<message>Cannot find symbol .*|(?:Invalid|Unrecognized) build option.*|Build option .*)",
    )
)
_INTEL_SYMBOLS = re.compile(r"JIT session error: Symbols not found: \[ (.*) \]")
_CARET = re.compile(r"[ ~]*\^[ ~]*")
_NUMBERED_ECHO = re.compile(r" *\d* \|( |$)")
_UNDECLARED = re.compile(
    r"(?:use of undeclared identifier|implicit declaration of function|call to undeclared function|"
    r"unknown type name) '(\w+)'"
)
_UNLINKED = re.compile(
    r"(?:Cannot find symbol|Unresolved extern function|Undefined external function:|Symbol not found:|"
    r"undefined (?:hidden )?symbol:) '?(\w+)"
)
_OVERLOAD = re.compile(r"no matching function for call to '(\w+)'|call to '(\w+)' is ambiguous")


@dataclass(frozen=True)
class Diagnostic:
    level: str
    message: str
    file: str = ""
    line: int = 0
    column: int = field(default=0, compare=False)
    # The place in a macro's body, where the log gives it beside that of the macro's use.
    macro: str = field(default="", compare=False)

    @property
    def undeclared(self) -> str:
        """The name that the compiler does not know, if that is its complaint."""
        match = _UNDECLARED.match(self.message)
        return _as_written(match[1]) if match else ""

    @property
    def unmatched(self) -> str:
        """The function that has no overload for its arguments, if that is the complaint."""
        match = _OVERLOAD.match(self.message)
        return _as_written(match[1] or match[2]) if match else ""

    @property
    def unlinked(self) -> tuple[str, str] | None:
        """The function that the linker could not find, and its mangled parameters."""
        match = _UNLINKED.match(self.message)
        return _demangled(match[1]) if match else None


def _as_written(name: str) -> str:
    """PoCL renames its built-in functions."""
    return name.removeprefix("_cl_")


def _demangled(symbol: str) -> tuple[str, str]:
    if match := re.fullmatch(r"_Z(\d+)(.*)", symbol):
        return _as_written(match[2][: int(match[1])]), match[2][int(match[1]) :]
    return _as_written(symbol), ""


def log_in(message: str) -> str:
    """The compiler's own words in pyopencl's message."""
    log = re.search(r"Build on <[^\n]*>:\n(.*?)(?:\n\(options: |\Z)", message, re.S)
    return (log[1] if log else message).strip()


def parse(log: str) -> list[Diagnostic]:
    return list(dict.fromkeys(_each(log.split("\n"))))


def errors_in(log: str) -> list[Diagnostic]:
    """Why a build failed. A log in which no error can be made out is one error as a whole."""
    diagnostics = parse(log)
    errors = [d for d in diagnostics if d.level == "error"]
    if any(error.unlinked for error in errors):
        # NVIDIA's compiler only warns of an undeclared function, and its linker stops at the first.
        errors += [d for d in diagnostics if d.level == "warning" and d.undeclared]
    return errors or [Diagnostic("error", " ".join(log.split()))]


def digest(log: str, line_of: Callable[[str, int], str] = lambda file, number: "") -> str:
    """A failed build's errors with their notes and lines of source, or the whole log if none can be made out."""
    errors, kept, wanted = errors_in(log), [], False
    for each in parse(log):
        wanted = each in errors or (wanted and each.level == "note")
        # A built-in function has dozens of overloads, and the compiler tells of each.
        if wanted and not each.message.startswith("candidate "):
            kept.append(each)
    lines = []
    for (file, number), group in itertools.groupby(kept[:MOST_SHOWN], lambda each: (each.file, each.line)):
        for each in group:
            place = f"{file}:{number}:{each.column}: " * bool(file)
            macro = f" (in a macro at {each.macro})" if each.macro and "<" not in each.macro else ""
            lines.append(f"{place}{each.level}: {each.message}{macro}")
        if file and (source := line_of(file, number)):
            lines.append(f"{number:5} | {source[:MOST_ECHOED]}")
    return "\n".join(lines + [f"... and {len(kept) - MOST_SHOWN} more"] * (len(kept) > MOST_SHOWN)) or log


def _each(lines: list[str]) -> Iterator[Diagnostic]:
    match = None
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        # An echoed line stands between a diagnostic and its caret, unless it is empty.
        if (match and _CARET.fullmatch(following)) or _NUMBERED_ECHO.match(line):
            match = None
            continue
        if match := _INTEL_SYMBOLS.match(line):
            yield from (Diagnostic("error", f"Symbol not found: {s}") for s in sorted(match[1].split(", ")))
        elif match := next(filter(None, (form.match(line) for form in _FORMATS)), None):
            parts = {"level": "error", "file": "", "line": "0", "column": "0", "macro": ""} | match.groupdict(
                ""
            )
            place = parts["file"], int(parts["line"]), int(parts["column"]), parts["macro"]
            yield Diagnostic(parts["level"], parts["message"].strip(), *place)
