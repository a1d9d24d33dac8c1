"""Finds every file that a build might read. This decides what is cached, and never what is compiled.

No OpenCL compiler says what it read. So every include counts, in every arm and even in a comment, and so does
every place where a header was looked for in vain.
"""

import functools
import hashlib
import os
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..probes.tokens import speller
from .watch import Watch, identity

_SPLICE = re.compile(r"(?:\\|\?\?/)[ \t]*\n")
_GAP = r"(?:[ \t\f\v\0]|(?>/\*.*?\*/))*+"
_DIRECTIVE = rf"(?:#|%:|\?\?=){_GAP}(?:include(?:_next)?|import|embed)\b{_GAP}"
_NAME = r'(?P<name>"[^"\n]*"|<[^>\n]*>)'
_INCLUDE = re.compile(rf"{_DIRECTIVE}{_NAME}?", re.S)
_QUERY = re.compile(rf"__has_(?:include(?:_next)?|embed)\b{_GAP}(?:\({_GAP}{_NAME})?", re.S)
_STARTS_LINE = re.compile(r"(?:^|\*/)[ \t\f\v\0]*$")
_ASKS_IF_DEFINED = re.compile(r"(?:defined[ \t(]*|ifn?def[ \t]+)$")
_CONDITION = re.compile(r"#[ \t]*(?:if|elif|define).*")
_BRANCH = re.compile(r"^[ \t]*#[ \t]*(if|elif|else|endif)(.*)", re.M)
_FEATURE_MACRO = re.compile(r"\b(?:cl_[a-z]+_\w+|__opencl_c_\w+|__IMAGE_SUPPORT__)\b")
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.S)
_LOCAL = re.compile(r"\b(?:__)?local\b")
_WORD = re.compile(r"\w+")
_PATHS = (re.compile(r'"([^"\n]*)"'), re.compile(r"<([^>\n]*)>"), re.compile(r"([\w./+-]+)"))


@dataclass(frozen=True)
class Dependencies:
    # Of the files' contents and of which includes which. Copies in another folder have the same.
    digest: str
    # False if the compiler may read a file that the digest does not cover.
    certain: bool
    watch: Watch
    # Macros such as cl_khr_fp16 that a condition may test.
    feature_macros: tuple[str, ...]
    # Those of them whose absence selects code, with an #else or a negation.
    with_fallback: frozenset[str]
    mentions_half: bool
    mentions_local: bool
    # Each file's content, under every path by which it was found. The first is the source's own.
    files: tuple[tuple[str, bytes], ...]


def scan(path: str, head: str, options: str, folders: Sequence[str], *, doubt: bool) -> Dependencies:
    """`head` is the text that goes before the file at `path`, and `folders` are searched in their order."""
    scanner = _Scanner(folders)
    scanner.doubt = doubt or "__has_" in options
    scanner.texts.append(options)
    scanner.pending.append((os.path.dirname(path), head))
    scanner.visit(path)
    scanner.follow()
    if scanner.doubt:
        scanner.widen()
    conditions = "\n".join(line for text in scanner.texts for line in _CONDITION.findall(text))
    return Dependencies(
        hashlib.sha256(ascii(scanner.record).encode()).hexdigest(),
        not scanner.doubt,
        scanner.watch,
        tuple(dict.fromkeys(_FEATURE_MACRO.findall(conditions))),
        frozenset(macro for text in scanner.texts for macro in _with_fallback(text)),
        any("half" in text for text in scanner.texts),
        any(_LOCAL.search(_COMMENT.sub("", text)) for text in scanner.texts),
        tuple(scanner.files),
    )


@functools.lru_cache(256)
def _shared(content: bytes) -> bytes:
    """Hundreds of programs are built from the same files, and need only one copy of each."""
    return content


def _with_fallback(text: str) -> Iterator[str]:
    tested: list[list[str]] = [[]]
    for directive, rest in _BRANCH.findall(text):
        if directive == "if":
            tested.append([])
        tested[-1] += _FEATURE_MACRO.findall(rest)
        other_arm = directive == "elif" and not _FEATURE_MACRO.search(rest)
        if directive == "else" or other_arm or rest.startswith("ndef") or "!" in rest:
            yield from tested[-1]
        if directive == "endif" and len(tested) > 1:
            tested.pop()


class _Scanner:
    def __init__(self, folders: Sequence[str]):
        self.folders, self.watch, self.doubt = folders, Watch(), False
        self.pending: deque[tuple[str, str]] = deque()
        self.texts: list[str] = []
        self.record: list[object] = []
        self.files: list[tuple[str, bytes]] = []
        self._numbers: dict[object, int] = {}
        self._found: dict[str, object] = {}
        self._homes = dict.fromkeys(folders)

    def visit(self, path: str) -> object:
        """What stands for the file in the record, or None if there is none."""
        if path not in self._found:
            content, self._found[path] = self.watch.file(path), None
            if content is not None:
                self.files.append((path, _shared(content)))
                # `#pragma once` goes by the file, and its quoted includes by the folder in which it was found.
                home, file = os.path.dirname(path), identity(path)
                place = (identity(home), file)
                if place not in self._numbers:
                    self.pending.append((home, os.fsdecode(content).removeprefix("\ufeff")))
                    self.record.append(hashlib.sha256(content).hexdigest())
                self._found[path] = [self._numbers.setdefault(k, len(self._numbers)) for k in (file, place)]
        return self._found[path]

    def follow(self) -> None:
        while self.pending:
            home, text = self.pending.popleft()
            text = _SPLICE.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))
            self.texts.append(text)
            self._homes[home] = None
            if "__FILE__" in text:
                self.record.append(home)
            for name, every in self._names(text):
                for number, folder in enumerate([home] * name.startswith('"') + list(self.folders)):
                    if found := self.visit(os.path.join(folder, name[1:-1])):
                        self.record.append((name, number, found))
                        if not every:
                            break

    def _names(self, text: str) -> Iterator[tuple[str, bool]]:
        """Each header's name in its quotes or brackets, and whether the search may pass over a hit."""
        for pattern in (_INCLUDE, _QUERY):
            for match in pattern.finditer(text):
                before = text[text.rfind("\n", 0, match.start()) + 1 : match.start()]
                if match["name"]:
                    yield match["name"], "_next" in match[0]
                if pattern is _INCLUDE:
                    self.doubt |= not match["name"] and bool(_STARTS_LINE.search(before))
                elif match["name"]:
                    # In a macro, it searches from whichever file uses the macro.
                    self.doubt |= bool(re.search(r"\bdefine\b", before))
                else:
                    self.doubt |= not _ASKS_IF_DEFINED.search(before)

    def widen(self) -> None:
        """Watch every file whose name the preprocessor could put together from the words that it has."""
        words: set[str] = set()
        outside: dict[str, None] = {}
        read = 0
        while read < len(self.texts):
            for text in self.texts[read:]:
                words.update(_WORD.findall(text))
                outside.update(dict.fromkeys(_ways_out(text)))
            read, spellable = len(self.texts), speller(frozenset(words))
            folders = [os.path.join(home, way) for home in self._homes for way in ("", *outside)]
            walked: set[object] = {None}
            for folder in folders:
                if (place := identity(folder)) in walked or not os.access(folder, os.R_OK):
                    continue
                walked.add(place)
                self.watch.folder(folder, spellable)
                for name in filter(spellable, os.listdir(folder) if os.path.isdir(folder) else ()):
                    path = os.path.join(folder, name)
                    if os.path.isdir(path):
                        folders.append(os.path.join(path, ""))
                    elif _is_text(path):
                        self.visit(path)
            self.follow()


def _ways_out(text: str) -> Iterator[str]:
    """The folders that `text` names and that no walk down from an include folder would reach."""
    for pattern in _PATHS:
        for path in pattern.findall(text):
            if "\0" not in path and (".." in path.split("/") or re.match(r"/\w[^/]*/", path)):
                parts = path.split("/")
                first = parts.index("..") + 1 if ".." in parts else len(parts) - 1
                yield from ("/".join([*parts[:end], ""]) for end in range(first, len(parts) + 1))


def _is_text(path: str) -> bool:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with open(path, "rb") as file:
        return b"\0" not in file.read(1024)
