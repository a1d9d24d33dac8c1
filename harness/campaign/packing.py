"""Which of a project's files go to another machine, and the archive that carries them."""

import io
import os
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ..findings.regression import project_root
from ..strategies import UsageError
from ..targets.project import INI_FILES, path_additions, project_of
from .store import FILE_NAME

MOST_BYTES = 64 << 20
# A file of any other suffix than those below is not shipped if it is larger than this.
MOST_TEXT_BYTES = 4 << 20
# How much of such a file shows whether it is text, and whether it is C.
SAMPLE_BYTES = 8192
SOURCES = {".py", ".cl", ".clh", ".h", ".hpp", ".inc", ".inl", ".opencl"}
DATA = {".json", ".txt", ".npy", ".npz"}

_C = re.compile(
    rb"^[ \t]*#[ \t]*(?:define|include|ifn?def|pragma|endif)\b"
    rb"|^[ \t]*(?:__)?(?:kernel|constant|inline|static|typedef|void|float|half|double|u?int)\d*[ \t]+\w.*[(;=]",
    re.M,
)
_QUOTED = re.compile(rb"""[^"'<>/\\=\n]+(?=\\?["'>])""")
_INCLUDED = re.compile(rb"""include\w*[ \t(]*["<](?:[^">\n]*/)?([^">\n/]+)[">]""")
_SECRET_NAME = re.compile(
    r"secret|credential|passw|(?<![a-z])(?:tokens?|api.?keys?)(?![a-z])|^id_[a-z0-9]+$"
    r"|\.(?:env|pem|key|p12|pfx|tfvars|tfstate)$",
    re.I,
)
_SECRET_TEXT = re.compile(
    rb"""PRIVATE KEY-----|(?:secret|passw(?:or)?d|token|(?:api|access)[_-]?key)["']?[ \t]*[:=][ \t]*["']?[^\s"']{4}""",
    re.I,
)


def _walk(root: Path) -> Iterator[Path]:
    """Without hidden files and folders, virtual environments and campaigns."""
    for folder, folders, names in os.walk(root):
        folders[:] = [
            name
            for name in sorted(folders)
            if not name.startswith(".")
            and not any(os.path.exists(Path(folder, name, mark)) for mark in ("pyvenv.cfg", FILE_NAME))
        ]
        paths = (Path(folder, name) for name in sorted(names) if name[0] != "." or name in INI_FILES)
        yield from (path for path in paths if path.is_file() and os.access(path, os.R_OK))


def _sample(path: Path) -> bytes | None:
    """The start of the file, if it is text of a modest size."""
    if path.stat().st_size > MOST_TEXT_BYTES:
        return None
    with path.open("rb") as file:
        start = file.read(SAMPLE_BYTES)
    return None if b"\0" in start else start


def _is_secret(path: Path) -> bool:
    return bool(_SECRET_NAME.search(path.name) or (_sample(path) and _SECRET_TEXT.search(path.read_bytes())))


def _needed(paths: Sequence[Path]) -> list[Path]:
    """Only the compiler knows what a kernel includes, so this takes any text that reads as C or that a source names."""
    taken = [path for path in paths if path.suffix in SOURCES or path.name in INI_FILES]
    data = {path for path in paths if path.suffix in DATA and not _is_secret(path)}
    others: dict[bytes, list[Path]] = {}
    for path in sorted(set(paths).difference(taken)):
        if (sample := _sample(path)) is None:
            continue
        if _C.search(sample) and not _is_secret(path):
            taken.append(path)
        else:
            others.setdefault(os.fsencode(path.name), []).append(path)
    for source in taken:  # which grows, as a header may name another
        text = source.read_bytes()
        for name in _INCLUDED.findall(text):
            taken += others.pop(name, ())
        for name in others.keys() & _QUOTED.findall(text):
            harmless = [path for path in others[name] if not _is_secret(path)]
            others[name] = [path for path in others[name] if path not in harmless]
            taken += harmless
    return sorted(data.union(taken))


def _root(file: Path) -> Path:
    """The file's project, with its ini file and conftests. Without one, the working directory if it lies below."""
    folder, project = file.parent, project_of(file)
    root = project_root(folder, Path.cwd() if folder.is_relative_to(Path.cwd()) else folder)
    read = [*project.conftests, *([project.ini] if project.ini else [])]
    return min([root, *(path.parent for path in read)], key=lambda each: len(each.parts))


def _beside(root: Path, file: Path) -> Iterable[Path]:
    """Folders next to the root that pytest put on the path for the file, as `pythonpath = ../src` does."""
    added = {Path(entry).resolve() for entry in path_additions.get(file, ())}
    return sorted(each for each in added if root.parent in each.parents and not each.is_relative_to(root))


def pack(files: Sequence[Path]) -> tuple[bytes, dict[str, str]]:
    """A zip archive of the files' projects, and each file's place in it."""
    archive, size = io.BytesIO(), 0
    places: dict[str, str] = {}
    roots = {file: _root(file) for file in dict.fromkeys(files)}
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as bundle:
        for number, root in enumerate(sorted(set(roots.values()))):
            own = [file for file, each in roots.items() if each == root]
            folders = [root, *(folder for file in own for folder in _beside(root, file))]
            paths = _needed(list(dict.fromkeys(path for folder in folders for path in _walk(folder))))
            for path in paths:
                if (size := size + path.stat().st_size) > MOST_BYTES:
                    raise UsageError(
                        f"The sources under {root} are more than the {MOST_BYTES >> 20} MB that are shipped."
                    )
                bundle.writestr(f"{number}/{path.relative_to(root.parent).as_posix()}", path.read_bytes())
            # Or pytest would read on, into whatever lies above the shipment on the other machine.
            if not all(project_of(file).ini for file in own):
                bundle.writestr(f"{number}/pytest.ini", "")
            places |= {str(file): f"{number}/{file.relative_to(root.parent).as_posix()}" for file in own}
    return archive.getvalue(), places
