"""Trees that hold other contents for the user's files, at the same places, so that every #include finds its copy."""

import hashlib
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from ..files import write_whole
from .aliases import alias
from .binaries import cache_folder
from .sources import Source

# A tree is needed only during a build. It keeps its name so that a driver's own cache knows the build again.
MOST_TREES = 32
IN_USE_SECONDS = 600
_ABSOLUTE_INCLUDE = re.compile(r'^([ \t]*#[ \t]*include[ \t]*)["<](/[^">\n]*)[">]', re.M)


class Mirror:
    """`files` are by the paths under which a build finds them, and `own` by their names in the tree's root."""

    def __init__(self, files: Mapping[str, bytes], folders: Iterable[str], own: Mapping[str, bytes]):
        name = hashlib.sha256(ascii((files, own)).encode()).hexdigest()[:24]
        try:
            self._fill(cache_folder() / "mirrors" / name, files, folders, own)
        except OSError:
            self._fill(_private_folder() / name, files, folders, own)

    def _fill(
        self, root: Path, files: Mapping[str, bytes], folders: Iterable[str], own: Mapping[str, bytes]
    ) -> None:
        self.root, new = root.absolute(), not root.exists()
        root.mkdir(parents=True, exist_ok=True)
        os.utime(root)
        for path in (*folders, *files):
            self._retrace(path)
        contents = {self.place(os.path.realpath(path)): content for path, content in files.items()}
        for copy, content in (contents | {root / name: content for name, content in own.items()}).items():
            if not copy.is_file() or copy.read_bytes() != content:
                write_whole(copy, content, durable=False)
        if new:
            with suppress(OSError):
                _prune(root.parent)

    def place(self, real: str) -> Path:
        """The copy of a path that has no links in it."""
        return self.root / "files" / real.lstrip("/")

    def _retrace(self, path: str) -> None:
        """Make the folders and the links that the path leads through."""
        here = "/"
        for part in Path(path).parts[1:]:
            step = os.path.normpath(os.path.join(here, part))
            real = os.path.realpath(step)
            self.place(real if os.path.isdir(real) else os.path.dirname(real)).mkdir(
                parents=True, exist_ok=True
            )
            if real != step:
                with suppress(FileExistsError):
                    self.place(step).symlink_to(os.path.relpath(real, here))
            here = real


def mirrored(source: Source, texts: Mapping[str, str], own: Mapping[str, str]) -> tuple[Source, str]:
    """The source with these texts for its files, and the driver's name for the folder that has our `own`."""
    mirror = Mirror(
        {path: _inside(text, path).encode(errors="surrogateescape") for path, text in texts.items()},
        source.folders,
        {name: text.encode() for name, text in own.items()},
    )
    moved = source.moved([alias(str(mirror.place(os.path.realpath(each)))) for each in source.folders])
    return moved, alias(str(mirror.root))


def _inside(text: str, path: str) -> str:
    """An absolute #include would lead out of the mirror, so it is spelt from the file's own folder."""
    to_root = os.path.relpath("/", os.path.realpath(os.path.dirname(path)))
    return _ABSOLUTE_INCLUDE.sub(lambda match: f'{match[1]}"{to_root}{match[2]}"', text)


def _private_folder() -> Path:
    folder = Path(tempfile.gettempdir(), f"kerneldiff-mirrors-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise PermissionError(f"{folder} belongs to another user")
    return folder


def _prune(folder: Path) -> None:
    for tree in sorted(folder.iterdir(), key=lambda tree: -tree.stat().st_mtime)[MOST_TREES:]:
        if tree.stat().st_mtime < time.time() - IN_USE_SECONDS:
            shutil.rmtree(tree)
