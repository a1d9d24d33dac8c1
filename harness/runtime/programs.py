"""Builds programs, and keeps them for the cases that follow."""

import hashlib
import json
import os
import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyopencl as cl

from ..errors import Untestable
from ..model.info import DeviceInfo
from . import diagnostics, evidence, options, simulated
from .aliases import no_working_directory
from .binaries import Binaries
from .features import Features
from .sources import Source, prepare

# Asking PoCL for a binary compiles every kernel in the program, so programs with many are not stored.
MOST_KERNELS_TO_STORE = 3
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
    # False if the driver may still compile at the first launch.
    compiled: bool = False
    kernels: dict[str, cl.Kernel] = field(default_factory=dict)
    # Why it did not build.
    failure: BuildError | Untestable | None = None
    # Why a kernel cannot be had, by its name. Finding that out may take several builds.
    refusals: dict[str, BuildError | Untestable] = field(default_factory=dict)


class Programs:
    def __init__(self, context: cl.Context, info: DeviceInfo, *, store: bool):
        self._context, self._info, self._device = context, info, context.devices[0]
        self._simulated = info.kind == "simulator"
        self._variables = options.option_variables(info)
        device = self._device
        driver = (
            info.label,
            device.platform.version,
            device.version,
            device.driver_version,
            device.extensions,
        )
        self._binaries = Binaries(repr(driver)) if store else None
        self._programs: dict[tuple[Request, tuple[str, ...]], Program] = {}
        self.features = Features.of(device, info)
        self.count = 0

    def _forced(self) -> tuple[str, ...]:
        """The options that the environment adds. A launcher may change them from case to case."""
        return tuple([os.environ.get(name, "") for name in self._variables])

    def known(self, request: Request) -> Program | None:
        program = self._programs.get((request, self._forced()))
        return None if program is None or program.source.edited() else program

    def build(self, request: Request, *, only_cached: bool) -> Program:
        given, forced = options.parse(request.options), self._forced()
        folders = [request.folder / folder for folder in (*request.include, *given.folders)]
        source = prepare(
            request.folder / request.path, folders, request.defines, request.prelude, given, forced
        )
        path = self._binaries.path(source.digest) if self._binaries and source.digest else None
        self._programs.pop((request, forced), None)
        program = self._load(request, source, path)
        if program is None:
            if only_cached:
                raise Deferred
            program = self._build(request, source)
            if source.dependencies.watch.touched():
                # There is no knowing which version the compiler read, so it serves this case alone.
                return program
            self._store(program, path)
        self._programs[request, forced] = program
        return program

    def _load(self, request: Request, source: Source, path: Path | None) -> Program | None:
        if not (self._binaries and path and (binary := self._binaries.load(path))):
            return None
        self.count += 1
        try:
            with options.current_flags(self._info):
                built = cl.Program(self._context, [self._device], [binary]).build(list(source.options))
            kernels = {name: cl.Kernel(built, name) for name in _kernel_names(built)}
        except cl.Error:
            kernels = {}
        if not kernels:
            self._binaries.drop(path)
            return None
        return Program(request.key(), source, built, "", compiled=True, kernels=kernels)

    def _store(self, program: Program, path: Path | None) -> None:
        if (
            self._binaries
            and path
            and program.built
            and 0 < program.built.num_kernels <= MOST_KERNELS_TO_STORE
        ):
            self._binaries.save(path, program.built.binaries[0])
            program.compiled = True

    def _compile(self, source: Source, before: str = "", after: str = "") -> tuple[cl.Program | None, str]:
        """The program, if the source builds between these two texts, and the log."""
        disclaimers = simulated.disclaimers(source, self.features) if self._simulated else ""
        text, built = disclaimers + before + source.text + after, None
        words = simulated.completed(source.options) if self._simulated else list(source.options)
        self.count += 1
        try:
            with no_working_directory(), options.current_flags(self._info):
                built = cl.Program(self._context, text).build(words)
            log = built.get_build_info(self._device, cl.program_build_info.LOG).strip()
        except cl.Error as error:
            log = diagnostics.log_in(str(error))
        return built, source.located(log, text)

    def _inquiry(self, source: Source) -> evidence.Inquiry:
        def rebuild(before: str, after: str) -> str | None:
            built, log = self._compile(source, before, after)
            return None if built else log

        return evidence.Inquiry(self.features, source, rebuild)

    def _build(self, request: Request, source: Source) -> Program:
        built, log = self._compile(source)
        if built and self._simulated and (corrections := simulated.corrections(built)):
            # That fails if the source has its own definitions.
            built = self._compile(source, after=corrections)[0] or built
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
        names = _kernel_names(program.built)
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
        digest = program.source.digest
        path = self._binaries.path(f"{digest} {after} {topic}") if self._binaries and digest else None
        if self._binaries and path and (kept := self._binaries.load(path)):
            return json.loads(kept)
        answer = read(self._compile(program.source, after=after)[0])
        if self._binaries and path and answer is not None and not program.source.edited():
            self._binaries.save(path, json.dumps(answer).encode())
        return answer

    def missing_feature(self, message: str) -> str | None:
        """The reason to skip a library's own build, if pyopencl's error shows that it needs what the device lacks."""
        return evidence.missing_feature(message, self.features)


def _kernel_names(built: cl.Program) -> list[str]:
    return [name for name in built.kernel_names.split(";") if name] if built.num_kernels else []
