"""A build that one process does for another. Plain data, since it passes through a parent that has no driver."""

from collections.abc import Callable
from dataclasses import dataclass

# Drivers do not give back all the memory of a program, so a process retires after this many builds.
MOST_BUILDS = 400


@dataclass(frozen=True)
class BuildJob:
    text: str
    options: tuple[str, ...]
    # The environment's variables that add options, with their values.
    variables: tuple[tuple[str, str], ...]
    # The folders that the text and the options know by a descriptor.
    descriptors: tuple[tuple[str, int], ...]


@dataclass(frozen=True)
class Compiled:
    # None if the source does not build.
    binary: bytes | None
    log: str
    # The driver that made it, and its settings.
    maker: str


# None leaves the build to the one who asked.
Compiler = Callable[[BuildJob], Compiled | None]
