"""Tells a kernel that needs what the device lacks from one that is wrong.

A skip hides whatever else is wrong with a kernel, so it takes two things. The compiler must show that the kernel
needs the feature, and must find no evident mistake when the feature is pretended.
"""

import re
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass

from . import diagnostics
from .diagnostics import Diagnostic
from .features import DOUBLE, GENERIC, HALF, INTEGER_DOT, WIDTHS, Features, ignored_in, is_catalogued, reason
from .sources import Source

# Each costs a build, and they are tried only for a missing kernel or name, or for an #error.
MOST_MACROS = 8
# Mistakes that no missing type or function brings about.
_SYNTAX = re.compile(
    r"expected |unexpected |extraneous |unterminated |missing terminating |invalid preprocessing directive|"
    r"#\w+ (without|after) #|too (many|few) arguments|cannot combine with previous|invalid (suffix|digit)|"
    r"pasting formed|non-ASCII|'.*' file not found|'(break|continue)' statement not in|"
    r"read-only variable is not|cannot assign to .*const-qualified|vector component access exceeds"
)
_VECTOR_TYPE = re.compile(r"(half|double)\d+")
_TYPES = {HALF: "half", DOUBLE: "double"}
# Text that stands in for the overloads that a feature adds to functions which every device has.
_OVERLOADS = {
    HALF: "".join(f"#undef half{n}\n#define half{n} float{n}\n" for n in ("", *WIDTHS)),
    INTEGER_DOT: "".join(
        f"__attribute__((overloadable)) int dot({a}char4 a, {b}char4 b) {{ return 0; }}\n"
        for a in ("", "u")
        for b in ("", "u")
    ),
}


def missing_feature(message: str, features: Features) -> str | None:
    """Why a library's own build cannot succeed here, from the text of pyopencl's error. None if it is no such case.

    There is no source to build again, so errors that may follow from a missing type are given the benefit of the doubt.
    """
    log = diagnostics.log_in(message)
    errors, ignored = diagnostics.errors_in(log), ignored_in(diagnostics.parse(log))
    missed = {error: features.missed_by(error, ignored) or _stated(error, features) for error in errors}
    explained = [error for error in errors if missed[error]]
    untyped = {(e.file, e.line) for e in explained if _VECTOR_TYPE.fullmatch(e.undeclared)}
    for error in errors:
        follows = (error.file, error.line) in untyped or (untyped and error.undeclared)
        if not missed[error] and not follows and _is_evident(error):
            return None
    return reason(missed[explained[0]][0]) if explained else None


def _stated(error: Diagnostic, features: Features) -> list[str]:
    """The absent extensions that the text of an #error names. The compiler's own messages quote what they echo."""
    words = re.findall(r"\w+", re.sub(r"'\w+'", "", error.message)) if error.line else []
    return [word for word in words if features.lacks(word) and not _is_evident(error)]


def _is_evident(error: Diagnostic) -> bool:
    return bool(_SYNTAX.match(error.message) or error.undeclared or error.unlinked)


def _using(name: str) -> str:
    """Text that builds without an evident mistake only after a definition of the name."""
    return f"#ifndef {name}\nvoid kerneldiff_uses_it(void) {{ {name}; }}\n#endif\n"


@dataclass(frozen=True)
class Inquiry:
    features: Features
    source: Source
    # Builds the source between two texts, and gives the log if that fails.
    rebuild: Callable[[str, str], str | None]

    def why_it_failed(self, log: str) -> str | None:
        """The reason to skip a source that did not build, or None if it is a build error."""
        errors, ignored = diagnostics.errors_in(log), ignored_in(diagnostics.parse(log))
        # Asking for this language asks for the feature, as a pragma would.
        ignored += [GENERIC] * ("-cl-std=CL2.0" in self.source.options)
        if any(map(self._is_directive, errors)):
            return self._cure("")
        needed = [feature for error in errors for feature in self.features.missed_by(error, ignored)]
        if any(error.unlinked for error in errors):
            sound = all(self._excused(error, ignored) for error in errors)
        else:
            needed = needed or self._missing_overloads(errors)
            sound = bool(needed) and self._is_sound((), "")
        if needed and sound:
            return reason(needed[0])
        unknown = (e.undeclared for e in errors if e.undeclared and not self._excused(e, ignored))
        cure = self._why_undeclared(name) if (name := next(unknown, "")) else None
        return reason(needed[0]) if needed and cure else cure

    def _why_undeclared(self, name: str) -> str | None:
        """A name may be defined only for devices with a feature. If the source has code for others, that should do it."""
        return self._cure(_using(name), but=self.source.dependencies.with_fallback)

    def why_it_lacks(self, kernel: str) -> str | None:
        """The reason to skip a kernel that the program does not have, or None if no feature would bring it."""
        return self._cure(_using(kernel)) if kernel.isidentifier() else None

    def _is_directive(self, error: Diagnostic) -> bool:
        return bool(re.match(r"#\s*error\b", self.source.line(error.file, error.line)))

    def _cure(self, after: str, but: Container[str] = ()) -> str | None:
        """The reason that names an absent feature whose macro, alone or with others, puts the source right."""
        macros = [
            m for m in self.source.dependencies.feature_macros if self.features.lacks(m) and m not in but
        ]
        # What is sound without any is not missing: it may be a function that is no kernel.
        if not macros or (after and self._is_sound((), after)):
            return None
        for macro in macros[:MOST_MACROS]:
            if self._is_sound([macro], after):
                return reason(macro)
        if len(macros) < 2 or not self._is_sound(macros, after):
            return None
        while len(macros) > 1 and self._is_sound(macros[1:], after):
            del macros[0]
        return reason(macros[0])

    def _is_sound(self, macros: Sequence[str], after: str) -> bool:
        """Whether no evident mistake is left when these macros are defined and the missing types exist."""
        before = "".join(f"#undef {macro}\n#define {macro} 1\n" for macro in macros)
        for name in (name for feature, name in _TYPES.items() if self.features.lacks(feature)):
            before += "".join(f"typedef float{width} {name}{width};\n" for width in WIDTHS)
        log = self.rebuild(before, after)
        if log is None:
            return True
        ignored = [*ignored_in(diagnostics.parse(log)), *macros]
        strange = not all(map(is_catalogued, macros))
        return all(
            # Nothing tells the built-ins of an extension that is not catalogued from misspellings.
            self._excused(error, ignored)
            or (strange and error.undeclared and f" {error.undeclared};" not in after)
            for error in diagnostics.errors_in(log)
        )

    def _excused(self, error: Diagnostic, ignored: Sequence[str]) -> bool:
        if self._is_directive(error):
            return False
        return bool(self.features.missed_by(error, ignored)) or not _is_evident(error)

    def _missing_overloads(self, errors: Sequence[Diagnostic]) -> list[str]:
        """These errors do not name the types. They are about a feature if they go when its overloads are there."""
        unmatched = {error for error in errors if error.unmatched}
        suspects = [HALF] * self.source.dependencies.mentions_half
        suspects += [INTEGER_DOT] * any(error.unmatched == "dot" for error in errors)
        for feature in filter(self.features.lacks, suspects if unmatched else ()):
            log = self.rebuild(_OVERLOADS[feature], "")
            if log is None or unmatched.isdisjoint(diagnostics.errors_in(log)):
                return [feature]
        return []
