"""Builds programs, and keeps them for the cases that follow."""

import hashlib
import json
import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyopencl as cl

from ..errors import Untestable
from ..probes.layout import Layout
from . import diagnostics, evidence, options, simulated
from .sources import Source, prepare
from .toolchain import Toolchain, kernel_names

MOST_LOG_CHARACTERS = 4000


class BuildError(Exception):
    """`errors` has the message of each error, with the text of its line of source or ""."""

    def __init__(self, text: str, errors: Iterable[tuple[str, str]] = ()):
        super().__init__(text)
        self.errors = tuple(errors)


class Deferred(BaseException):
    """The case needs a build that is not allowed now. A target's `except Exception` must not catch this."""


@dataclass(frozen=True)
class Request:
    folder: Path
    path: str
    defines: tuple[tuple[str, str], ...] = ()
    include: tuple[str, ...] = ()
    prelude: str = ""
    options: tuple[str, ...] = ()

    def key(self) -> str:
        """The same on every machine."""
        return hashlib.sha256(
            repr((self.path, self.defines, self.prelude, self.options)).encode()
        ).hexdigest()[:12]

    def describe(self) -> str:
        words = [f"-D{name}={value}" for name, value in self.defines] + list(self.options)
        return f"{self.path} with options: {shlex.join(words) or '(none)'}"


@dataclass(eq=False)
class Program:
    key: str
    source: Source
    built: cl.Program | None
    log: str
    kernels: dict[str, cl.Kernel] = field(default_factory=dict)
    # Why it did not build.
    failure: BuildError | Untestable | None = None
    # Why a kernel cannot be had, by its name. Finding that out may take several builds.
    refusals: dict[str, BuildError | Untestable] = field(default_factory=dict)
    # What its cells mean, if it is instrumented. `source` is the user's own even then, and if it is lifted.
    layout: Layout | None = None
    # For the user, if it was to be instrumented and is not, or not fully.
    gap: str = ""


class Programs:
    """The user's own builds, and the kernels of any program."""

    def __init__(self, toolchain: Toolchain):
        self.toolchain, self.features = toolchain, toolchain.features
        self._simulated = toolchain.info.kind == "simulator"
        self._programs: dict[tuple[Request, tuple[str, ...]], Program] = {}

    def known(self, request: Request) -> Program | None:
        program = self._programs.get((request, self.toolchain.forced()))
        return None if program is None or program.source.edited() else program

    def source(self, request: Request) -> Source:
        given = options.parse(request.options)
        folders = [request.folder / folder for folder in (*request.include, *given.folders)]
        path = request.folder / request.path
        return prepare(path, folders, request.defines, request.prelude, given, self.toolchain.forced())

    def build(self, request: Request, *, only_cached: bool) -> Program:
        source, key = self.source(request), (request, self.toolchain.forced())
        self._programs.pop(key, None)
        if built := self.toolchain.load(source, source.digest):
            program = Program(request.key(), source, built, "")
        elif only_cached:
            raise Deferred
        else:
            program = self._build(request, source)
            self.toolchain.store(source, source.digest, program.built)
        # If a file was written meanwhile, there is no knowing which version the compiler read.
        if not source.dependencies.watch.touched():
            self._programs[key] = program
        return program

    def _inquiry(self, source: Source) -> evidence.Inquiry:
        def rebuild(before: str, after: str) -> str | None:
            built, log = self.toolchain.compile(source, before, after)
            return None if built else log

        return evidence.Inquiry(self.features, source, rebuild)

    def _build(self, request: Request, source: Source) -> Program:
        built, log = self.toolchain.compile(source)
        if built and self._simulated and (corrections := simulated.corrections(built)):
            # That fails if the source has its own definitions.
            built = self.toolchain.compile(source, after=corrections)[0] or built
        return self.judged(request, source, built, log)

    def judged(self, request: Request, source: Source, built: cl.Program | None, log: str) -> Program:
        """What the compiler gave for the request, with the reason if that is no program."""
        program = Program(request.key(), source, built, log[:MOST_LOG_CHARACTERS])
        if built is None:
            reason = self._inquiry(source).why_it_failed(log)
            errors = ((e.message, source.line(e.file, e.line)) for e in diagnostics.errors_in(log))
            shown = diagnostics.digest(log, source.line)[:MOST_LOG_CHARACTERS]
            text = f"The build failed: {request.describe()}\n{shown}"
            program.failure = Untestable(reason) if reason else BuildError(text, errors)
        return program

    def kernel(self, request: Request, program: Program, name: str) -> cl.Kernel:
        if name in program.kernels:
            return program.kernels[name]
        if refusal := program.failure or program.refusals.get(name):
            raise refusal.with_traceback(None)
        try:
            program.kernels[name] = self._create(request, program, name)
        except (BuildError, Untestable) as error:
            program.refusals[name] = error
            raise
        return program.kernels[name]

    def _create(self, request: Request, program: Program, name: str) -> cl.Kernel:
        assert program.built
        names = kernel_names(program.built)
        if name not in names:
            if reason := self._inquiry(program.source).why_it_lacks(name):
                raise Untestable(reason)
            missing = f"There is no kernel {name!r}"
            text = f"{missing} in {request.describe()}\nIt has: {', '.join(names) or 'none'}"
            raise BuildError(text, [(missing, "")])
        if not self._simulated:
            return cl.Kernel(program.built, name)
        try:
            return simulated.create_kernel(program.built, name, self.features)
        except simulated.Unlinked as error:
            raise BuildError(f"The build failed: {request.describe()}\n{error}", [(str(error), "")]) from None

    def ask(self, program: Program, after: str, topic: str, read: Callable[[cl.Program | None], Any]) -> Any:
        """The plain data that `read` takes from the source built with `after` at its end. It is cached as binaries are."""
        if kept := self.toolchain.recall(program.source.digest, after, topic):
            return json.loads(kept)
        # A binary need not hold the answer, so from now on this process builds for itself.
        self.toolchain.stop_delegating()
        answer = read(self.toolchain.compile(program.source, after=after)[0])
        if answer is not None and not program.source.edited():
            self.toolchain.keep(json.dumps(answer).encode(), program.source.digest, after, topic)
        return answer

    def missing_feature(self, message: str) -> str | None:
        """The reason to skip a library's own build, if pyopencl's error shows that it needs what the device lacks."""
        return evidence.missing_feature(message, self.features)
