"""Reads compiler options, from a target and from the environment."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ..model.info import DeviceInfo

# Variables that add options to every build, by a word in the name of the platform that reads them.
_OPTION_VARIABLES = {
    "": ("PYOPENCL_BUILD_OPTIONS",),
    "Portable Computing Language": ("POCL_EXTRA_BUILD_FLAGS",),
    "Oclgrind": ("OCLGRIND_BUILD_OPTIONS",),
    "AMD": ("AMD_OCL_BUILD_OPTIONS", "AMD_OCL_BUILD_OPTIONS_APPEND"),
    "Intel": ("IGC_ExtraOCLOptions",),
    "Clover": ("CLOVER_EXTRA_BUILD_OPTIONS", "CLOVER_EXTRA_COMPILE_OPTIONS"),
}
# Any of a driver's settings may change the code that it makes, except those that say where it keeps its files.
_SETTING = re.compile(
    r"(?!POCL_CACHE_DIR$|OCLGRIND_LOG$)(POCL|OCLGRIND|CL_CONFIG|IGC|AMD_OCL|AMD_COMGR|CLOVER|RUSTICL|CLVK)_"
)

_WORD = re.compile(r"""(?:\\.|"[^"]*"|'[^']*'|\S)+""")
_OPTION = re.compile(
    r"-(?!(?:INFINITY|U?INT_M(?:AX|IN)|DBL_[A-Z]+)\b)(?:[DUI]|W[a-z]|O\d$|[gw]$|(?:cl|nv|qcom|[fm][a-z]+)-|include$)"
)
_PLAIN_DEFINE = re.compile(r"\w+(=[\w.+-]*)?", re.ASCII)
_QUOTED_HEADER = re.compile(r'"[^"]*\.(h|hh|hpp|hxx|c|cl|clh|inc|inl|def|opencl|txt)"', re.I)
_READS_FILES = ("-i", "--include", "--sysroot", "@", "-fmodule")


@dataclass(frozen=True)
class Options:
    # For the driver.
    words: tuple[str, ...]
    # Given with -I.
    folders: tuple[str, ...]
    # Given with -D, with spaces, quotes or brackets, which no spelling brings intact through every driver.
    defines: tuple[tuple[str, str], ...]

    @property
    def read_files(self) -> bool:
        """Whether one such as -include makes the compiler read a file that no directive names."""
        return any(word.startswith(_READS_FILES) for word in self.words)


def parse(entries: Iterable[str]) -> Options:
    words: list[str] = []
    folders: list[str] = []
    defines: dict[str, tuple[str, str]] = {}
    options = (option for entry in entries for option in _split(entry))
    for option in options:
        if not option.startswith(("-D", "-I")):
            words.append(option)
            continue
        argument = option[2:].strip() or next(options, "")
        if option.startswith("-I"):
            folders.append(_unquoted(argument))
            continue
        name, equals, value = _unquoted(argument).partition("=")
        value = value if _QUOTED_HEADER.fullmatch(value) else _unquoted(value)
        macro = name.partition("(")[0]
        defines.pop(macro, None)
        if _PLAIN_DEFINE.fullmatch(name + equals + value):
            words.append(f"-D{name}{equals}{value}")
        else:
            defines[macro] = (name, value if equals else "1")
    return Options(tuple(words), tuple(folders), tuple(defines.values()))


def _split(entry: str) -> Iterator[str]:
    """An entry may hold several options. A macro or a folder runs on, spaces and all, up to the next option."""
    start, end, runs_on = 0, 0, False
    for word in _WORD.finditer(entry):
        in_brackets = entry.count("(", start, end) > entry.count(")", start, end)
        if end and (not runs_on or (_OPTION.match(word[0]) and not in_brackets)):
            yield entry[start:end]
            end = 0
        if not end:
            start, runs_on = word.start(), word[0].startswith(("-D", "-I")) or not word[0].startswith("-")
        end = word.end()
    if end:
        yield entry[start:end]


def _unquoted(text: str) -> str:
    """Without the double quotes, or the backslashes before them, that were meant for a command line."""
    if re.fullmatch(r'''"(\\.|[^"\\])*"|'[^']{3,}'|\\".*\\"''', text):
        return " ".join(shlex.split(text))
    return text


def option_variables(info: DeviceInfo) -> tuple[str, ...]:
    return tuple(name for word, names in _OPTION_VARIABLES.items() if word in info.platform for name in names)


@contextmanager
def current_flags(info: DeviceInfo) -> Iterator[None]:
    """PoCL 3 keeps the first extra flags that it ever sees. So it sees none, and gets them through pyopencl."""
    ours, theirs = "PYOPENCL_BUILD_OPTIONS", "POCL_EXTRA_BUILD_FLAGS"
    saved = {name: os.environ[name] for name in (ours, theirs) if name in os.environ}
    if not (info.is_pocl and theirs in saved):
        yield
        return
    del os.environ[theirs]
    os.environ[ours] = " ".join(saved.values())
    try:
        yield
    finally:
        del os.environ[ours]
        os.environ.update(saved)


def specialises() -> bool:
    """PoCL compiles again for each new local size, unless it is told not to."""
    return os.environ.get("POCL_WORK_GROUP_SPECIALIZATION") != "0"


def driver_settings() -> list[tuple[str, str]]:
    return sorted(item for item in os.environ.items() if _SETTING.match(item[0]))
