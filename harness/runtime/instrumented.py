"""The instrumented form of a source, and how much of it a set of files has been seen to bear."""

import dataclasses
import functools
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

from ..probes.rewriting import Rewrite, rewrite
from ..probes.tokens import RELATION
from ..probes.units import Unit, unit_of
from . import diagnostics
from .cells import MOST_CELLS, mapped_cells
from .mirrors import mirrored
from .sources import Source
from .toolchain import Toolchain

# How much is instrumented: everything, only the conditions of statements, or nothing.
FULL, TIMID, NOTHING = range(3)
REMEMBERED_SETS = 32
_HEADER, _TRAILER = "probes.h", "arms.h"

Files = tuple[tuple[str, bytes], ...]


class Instrumenter:
    """For one set of files and one `maker`. Its verdict is stored, so that failed builds are paid for once."""

    def __init__(self, files: Files, folder: Path, loose: str, toolchain: Toolchain, maker: str):
        real = {path: os.path.realpath(path) for path, _ in files}
        self._units = {path: unit_of(os.path.basename(real[path]), content) for path, content in files}
        self._shown = {
            os.path.relpath(real[path], folder.resolve()): unit for path, unit in self._units.items()
        }
        self._loose, self._toolchain = Unit("defines", loose).macros, toolchain
        self.level, self.gap = FULL, ""
        self.rewrite: Rewrite | None = None
        self._name = next(iter(self._shown))
        if mapped_cells() is None:
            self._settle(NOTHING, "the address for its probes is taken")
            return
        self._settle(FULL, "")
        self._fullest = self.rewrite.digest if self.rewrite else None
        if kept := toolchain.recall(self._fullest, "verdict"):
            self._settle(*json.loads(kept))

    def _settle(self, level: int, why: str) -> None:
        self.level, self.rewrite = level, None
        if level < NOTHING:
            try:
                self.rewrite = rewrite(self._shown, self._loose, timid=level == TIMID)
            except RecursionError:
                self._settle(NOTHING, "its code is nested too deeply")
                return
            if self.rewrite.layout.size > MOST_CELLS:
                self._settle(level + 1, "it has too many branches")
                return
        if level == TIMID:
            self.gap = f"In {self._name}, only `if`, loops and `#if` are covered, each as a whole: {why}."
        elif level == NOTHING:
            self.gap = f"{self._name} runs without coverage: {why}."

    def retreat(self, log: str) -> None:
        """The instrumented source did not build, though the user's own does."""
        error = diagnostics.errors_in(log)[0]
        place = f"{os.path.basename(error.file)}:{error.line}: " * bool(error.file)
        why = f"with probes it does not build ({place}{error.message[: diagnostics.MOST_ECHOED]})"
        self._settle(self.level + 1, why)
        self._toolchain.keep(json.dumps([self.level, why]).encode(), self._fullest, "verdict")

    def give_up(self, error: OSError) -> None:
        self._settle(NOTHING, f"its instrumented copy cannot be written ({error.strerror or error})")

    def source(self, source: Source) -> Source:
        """Writes the copies."""
        assert self.rewrite
        texts = {path: self.rewrite.texts[unit.digest] for path, unit in self._units.items()}
        moved, root = mirrored(source, texts, {_HEADER: self.rewrite.header, _TRAILER: self.rewrite.trailer})
        text = f'#include "{root}/{_HEADER}"\n{moved.text}\n#include "{root}/{_TRAILER}"\n'
        return dataclasses.replace(moved, text=text, aliases=(*moved.aliases, root))


_instrumenter = functools.lru_cache(REMEMBERED_SETS)(Instrumenter)


def instrumenter(source: Source, folder: Path, toolchain: Toolchain) -> Instrumenter:
    """`folder` is the target's."""
    loose = "".join(f"#define {name} {body}\n" for name, body in _loose_macros(source.head))
    return _instrumenter(source.files, folder, loose, toolchain, toolchain.maker())


def _loose_macros(head: str) -> Sequence[tuple[str, str]]:
    """Those of the defines and the prelude whose operators brackets could regroup. Their numbers do not matter."""
    return [
        (macro.name, re.sub(r"\b\d\w*", "0", " ".join(macro.body.words)))
        for macro in Unit("defines", head).macros
        if macro.body.weakest(0, len(macro.body))[0] <= RELATION
    ]
