"""Finds the kernels whose sub-groups a device would run wrongly.

Some require a size in words that the device does not know. Its compiler ignores such an attribute and picks a size
itself, so a correct kernel would give wrong values.
"""

import re
from weakref import WeakKeyDictionary

from . import diagnostics
from .features import SIZE_ATTRIBUTES, SUB_GROUPS
from .programs import Program
from .sources import Source
from .toolchain import Toolchain

_BUILT_IN = re.compile(r"\b(?:get_\w*sub_group|(?:intel_|qcom_)?sub_group_)")
_TEXT = "#define KERNELDIFF_TEXT(size) #size\n"
LOCKSTEP = (
    "This may be PoCL's fault. It runs a sub-group function as a barrier of the whole work-group, and goes wrong where "
    "one sub-group skips a call that another makes. Replay the case on Intel's runtime or on a GPU."
)


def _text_of(source: Source) -> str:
    files = (content.decode(errors="replace") for _, content in source.files)
    return "\n".join([source.head, *source.options, *files])


def calls_sub_group_functions(source: Source) -> bool:
    return bool(_BUILT_IN.search(_text_of(source)))


class RequiredSizes:
    def __init__(self, toolchain: Toolchain):
        self._toolchain, features = toolchain, toolchain.features
        # Without sub-groups, only a kernel that makes no use of them builds, and to that the size means nothing.
        self._unknown = {
            attribute: extension
            for attribute, extension in SIZE_ATTRIBUTES.items()
            if not features.lacks(SUB_GROUPS) and features.lacks(extension)
        }
        self._known: WeakKeyDictionary[Program, dict[str, str]] = WeakKeyDictionary()

    def known(self, program: Program, kernel: str) -> str | None:
        """Why the kernel cannot be tested here, or "". None if the compiler must be asked."""
        return self._known.get(program, {}).get(kernel) if self._unknown else ""

    def ask(self, program: Program, kernel: str) -> str:
        source, toolchain = program.source, self._toolchain
        if (kept := toolchain.recall(source.digest, "sub-group size", kernel)) is not None:
            why = kept.decode().strip()
        elif self._may_matter(source):
            why = self._from_compiler(source, kernel)
            if not source.edited():
                toolchain.keep(f"{why}\n".encode(), source.digest, "sub-group size", kernel)
        else:
            why = ""
        self._known.setdefault(program, {})[kernel] = why
        return why

    def _may_matter(self, source: Source) -> bool:
        named = re.search(rf"\b({'|'.join(self._unknown)})\b", _text_of(source))
        return bool(named) and calls_sub_group_functions(source)

    def _from_compiler(self, source: Source, kernel: str) -> str:
        """Only the compiler knows which attributes reach a kernel, so each becomes one that it reports at a use."""
        before = _TEXT + "".join(
            f'#define {attribute}(size) unavailable(KERNELDIFF_TEXT(size) " ({extension})")\n'
            for attribute, extension in self._unknown.items()
        )
        _, log = self._toolchain.compile(source, before, f"void kerneldiff_uses_it(void) {{ {kernel}; }}\n")
        for error in diagnostics.errors_in(log):
            if match := re.fullmatch(rf"'{re.escape(kernel)}' is unavailable: (.*)", error.message):
                return f"no sub-group size {match[1]} on this device"
        return ""
