"""Shows a driver the user's folders under names that it cannot misread, and hides the working directory."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

_PLAIN = re.compile(r"[\w./+-]+", re.ASCII)
# Clang's debug information drops the /proc that an alias shares with the working directory.
_ALIAS = re.compile(r"(?:/proc/)?self/fd/(\d+)(?=/|\s|$)")
# No header lies here, nor in the folders that `../` reaches from here, and it needs no clearing up after a kill.
_NOWHERE = "/proc/thread-self/fdinfo"

# These stay open, so that an alias means one folder in every program of the process.
_descriptors: dict[str, int] = {}


def alias(folder: str) -> str:
    """Drivers split their options at spaces, and each treats quotes in its own way."""
    if _PLAIN.fullmatch(folder):
        return folder
    opened = os.open(folder, os.O_PATH | os.O_DIRECTORY)
    kept = _descriptors.setdefault(folder, opened)
    if kept != opened:
        # The name may have come to mean another folder.
        os.dup2(opened, kept, inheritable=False)
        os.close(opened)
    return f"/proc/self/fd/{kept}"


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
