"""Reads a request without building it: how its conditions will go, and which of its defines can be lifted."""

import dataclasses
import functools
import json
import os
from collections.abc import Iterable
from typing import NamedTuple

from ..lifting.numbers import Define, define_of, hoisted
from ..lifting.plan import Plan, Planner
from ..model.coverage import Trace
from ..probes.prediction import Predictor
from ..probes.units import unit_of
from ..strategies import UsageError
from . import options
from .instrumented import REMEMBERED_SETS, Files
from .programs import Programs, Request
from .sources import Source

REMEMBERED_READINGS = 1024


class Reading(NamedTuple):
    prediction: Trace
    plan: Plan | None = None


class Readings:
    def __init__(self, programs: Programs):
        self._programs, self._toolchain = programs, programs.toolchain
        # A source that has the files of every request that differs from it only in its defines.
        self._sources: dict[object, Source] = {}
        # By the digest of a source's files, the defines that the compiler has refused to take as values.
        self._refused: dict[str, frozenset[str]] = {}

    def of(self, request: Request, held: tuple[str, ...] | None, *, code: bool) -> Reading:
        """There is a plan only if some names, or none, are `held`. Without `code`, only directives are predicted."""
        try:
            source = self._source(request)
        except UsageError:
            return Reading(Trace())  # the build will say what is wrong
        planner = _planner(source.files, source.folders, source.dependencies.certain)
        constants = None if held is None else self._refusals(source).union(held)
        return _read(planner, request, self._toolchain.forced(), constants, code)

    def _source(self, request: Request) -> Source:
        folders = _parsed((*request.options, *self._toolchain.forced())).folders
        # Only a prelude that includes something bears on which files are read, unless a macro names one.
        includes = hoisted(request.prelude)[0] if "include" in request.prelude else ""
        source = self._kept(
            key := (request.folder, request.path, request.include, folders, includes), request
        )
        if source.dependencies.certain:
            return source
        return self._kept((key, tuple(each.shape for each in _apart(request)[1])), request)

    def _kept(self, key: object, request: Request) -> Source:
        source = self._sources.get(key)
        if source is None or source.edited():
            source = self._programs.source(request)
            if len(self._sources) >= REMEMBERED_SETS:
                del self._sources[next(iter(self._sources))]
            self._sources[key] = source
        return source

    def _refusals(self, source: Source) -> frozenset[str]:
        digest = source.dependencies.digest
        if digest not in self._refused:
            self._refused[digest] = frozenset(json.loads(self._toolchain.recall(digest, "constants") or "[]"))
        return self._refused[digest]

    def hold(self, request: Request, names: Iterable[str] = ()) -> bool:
        """Keep these constant from now on, with any that other workers have found. Whether that is news."""
        source = self._source(request)
        digest, before = source.dependencies.digest, self._refusals(source)
        del self._refused[digest]
        stored = self._refusals(source)
        self._refused[digest] = refused = before.union(stored, names)
        if refused != stored:
            self._toolchain.keep(json.dumps(sorted(refused)).encode(), digest, "constants")
        return refused != before


_parsed = functools.lru_cache(REMEMBERED_READINGS)(options.parse)


def _defines_in(given: options.Options) -> list[tuple[str, str]]:
    parts = [word[2:].partition("=") for word in given.words if word.startswith("-D")]
    return [*((name, value if equals else "1") for name, equals, value in parts), *given.defines]


def without_defines(request: Request) -> Request:
    """What is left of the request when a plan has all that it can lift."""
    return _apart(request)[0]


@functools.lru_cache(REMEMBERED_READINGS)
def _apart(request: Request) -> tuple[Request, tuple[Define, ...]]:
    given, (prelude, numbers) = _parsed(request.options), hoisted(request.prelude)
    rest, pairs = dataclasses.replace(request, defines=(), prelude=prelude), request.defines
    # Beside a -U, the order of the options matters.
    if request.options and not any(word.startswith("-U") for word in given.words):
        words = tuple(word for word in given.words if not word.startswith("-D"))
        rest = dataclasses.replace(rest, include=(*request.include, *given.folders), options=words)
        pairs = (*_defines_in(given), *pairs)
    return rest, (*[define_of(*pair) for pair in pairs], *numbers)


@functools.lru_cache(REMEMBERED_SETS)
def _planner(files: Files, folders: tuple[str, ...], certain: bool) -> Planner:
    units = {path: unit_of(os.path.basename(path), content) for path, content in files}
    return Planner(Predictor(units, folders), certain=certain)


@functools.lru_cache(REMEMBERED_READINGS)
def _read(
    planner: Planner, request: Request, forced: tuple[str, ...], held: frozenset[str] | None, code: bool
) -> Reading:
    rest, defines = _apart(request)
    fixed = _parsed((*rest.options, *forced))
    pairs = [*_defines_in(fixed), *((each.name, each.value) for each in defines)]
    prediction = planner.predictor.predict(pairs, rest.prelude, code=code)
    # The prediction knows nothing of what a -U takes away.
    if held is None or any(word.startswith("-U") for word in fixed.words):
        return Reading(prediction)
    return Reading(
        prediction, planner.plan(defines, rest.prelude, prediction, held, (rest.path, rest.options))
    )
