"""Notices when a file changes, appears or goes, at the cost of one `stat` for each."""

import hashlib
import os
import stat
import time
from collections.abc import Callable
from typing import NamedTuple

# Two writes in one tick of a file system's clock leave the same times. The coarsest clocks tick this slowly.
TICK_NS = 2 * 10**9


class _Stamp(NamedTuple):
    identity: tuple[int, int]
    mode: int
    size: int
    modified: int
    changed: int


class _Sight(NamedTuple):
    stamp: _Stamp | None
    digest: bytes
    # Whether any later write must change the stamp.
    settled: bool


def _stamp(path: str) -> tuple[tuple[int, int], int, int, int, int] | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return (
        (status.st_dev, status.st_ino),
        status.st_mode,
        status.st_size,
        status.st_mtime_ns,
        status.st_ctime_ns,
    )


def identity(path: str) -> tuple[int, int] | None:
    stamp = _stamp(path)
    return stamp and stamp[0]


class Watch:
    """Paths are kept as they were spelt, so a link that is turned to another file is a change too."""

    def __init__(self) -> None:
        self._seen: dict[str, _Sight] = {}
        self._listed: dict[str, Callable[[str], bool]] = {}

    def file(self, path: str) -> bytes | None:
        """Watch a path, and give its content if it is a file."""
        sight, content = self._look(path)
        self._seen.setdefault(path, sight)
        return content

    def folder(self, path: str, matters: Callable[[str], bool]) -> None:
        """Watch a folder for the coming and going of names that matter."""
        self._listed[path] = matters
        self._seen[path] = self._look(path)[0]

    def _look(self, path: str) -> tuple[_Sight, bytes | None]:
        now, fields = time.time_ns(), _stamp(path)
        if fields is None:
            return _Sight(None, b"", True), None
        stamp, content, digest = _Stamp(*fields), None, b""
        try:
            if stat.S_ISREG(stamp.mode):
                with open(path, "rb") as file:
                    content = file.read()
                digest = hashlib.sha256(content).digest()
            elif path in self._listed:
                digest = os.fsencode("/".join(sorted(filter(self._listed[path], os.listdir(path)))))
        except OSError:
            digest = b"unreadable"
        return _Sight(stamp, digest, now - stamp.changed > TICK_NS), content

    def stamps(self) -> str:
        return repr([sight.stamp for sight in self._seen.values()])

    def touched(self) -> bool:
        """Whether a file was written at all, even if it now holds what it did."""
        files = (item for item in self._seen.items() if item[0] not in self._listed)
        return any(_stamp(path) != sight.stamp for path, sight in files) or self.changed()

    def changed(self) -> bool:
        for path, before in self._seen.items():
            if before.settled and _stamp(path) == before.stamp:
                continue
            now = self._look(path)[0]
            if not (now.stamp and before.stamp):
                return True
            if (now.stamp.identity, now.digest) != (before.stamp.identity, before.digest):
                return True
            self._seen[path] = now
        return False
