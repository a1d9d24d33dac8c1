"""Shows a driver the user's folders under names that it cannot misread, and hides the working directory."""

import fcntl
import os
import re
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager

_PLAIN = re.compile(r"[\w./+-]+", re.ASCII)
# Clang's debug information drops the /proc that an alias shares with the working directory.
_ALIAS = re.compile(r"(?:/proc/)?self/fd/(\d+)(?=/|\s|$)")
# No header lies here, nor in the folders that `../` reaches from here, and it needs no clearing up after a kill.
_NOWHERE = "/proc/thread-self/fdinfo"
# Above those that a process has for its own use, so that another can give an alias the same meaning.
_FIRST_DESCRIPTOR = 100

# These stay open, so that an alias means one folder in every program of the process.
_descriptors: dict[str, int] = {}


def alias(folder: str) -> str:
    """Drivers split their options at spaces, and each treats quotes in its own way."""
    if _PLAIN.fullmatch(folder):
        return folder
    # The name may have come to mean another folder.
    _descriptors[folder] = _open(folder, _descriptors.get(folder))
    return f"/proc/self/fd/{_descriptors[folder]}"


def _open(folder: str, descriptor: int | None) -> int:
    opened = os.open(folder, os.O_PATH | os.O_DIRECTORY)
    try:
        if descriptor is None:
            return fcntl.fcntl(opened, fcntl.F_DUPFD_CLOEXEC, _FIRST_DESCRIPTOR)
        return os.dup2(opened, descriptor, inheritable=False)
    finally:
        os.close(opened)


def descriptors(aliases: Container[str]) -> tuple[tuple[str, int], ...]:
    """What another process must `adopt` for these aliases to mean there what they do here."""
    return tuple(item for item in _descriptors.items() if f"/proc/self/fd/{item[1]}" in aliases)


def adopt(others: Iterable[tuple[str, int]]) -> None:
    """This process's own aliases may mean nothing afterwards."""
    for folder, descriptor in others:
        _open(folder, descriptor)


def unaliased(name: str) -> str:
    """The path that a driver means by `name`."""
    if match := _ALIAS.match(name):
        for folder, descriptor in _descriptors.items():
            if descriptor == int(match[1]):
                return folder + name[match.end() :]
    return name


@contextmanager
def no_working_directory() -> Iterator[None]:
    """PoCL looks for headers in the working directory before any -I folder, and Intel's runtime after them."""
    home = os.open(".", os.O_PATH)
    try:
        os.chdir(_NOWHERE)
        yield
    finally:
        os.fchdir(home)
        os.close(home)
