"""Builds programs, and keeps them for the cases that follow."""

import hashlib
import json
import os
import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyopencl as cl

from ..errors import Untestable
from ..model.info import DeviceInfo
from . import aliases, diagnostics, evidence, options, simulated
from .binaries import Binaries
from .features import Features
from .jobs import BuildJob, Compiled, Compiler
from .sources import Source, prepare

# Asking PoCL for a binary compiles every kernel in the program, so programs with many are not stored.
MOST_KERNELS_TO_STORE = 3
# Going over so many sources both here and in another process costs what loading PoCL's library does.
MOST_BUILT_TWICE = 6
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


class Programs:
    def __init__(
        self, context: cl.Context, info: DeviceInfo, *, store: bool, compiler: Compiler | None = None
    ):
        """Without `store`, every program is built from its source, in this process."""
        self._context, self._info, self._device = context, info, context.devices[0]
        self._simulated = info.kind == "simulator"
        self._variables = options.option_variables(info)
        device = self._device
        self._driver = (
            info.label,
            device.platform.version,
            device.version,
            device.driver_version,
            device.extensions,
            options.driver_settings(),
        )
        self._binaries = Binaries() if store else None
        self._compiler, self._built_twice = compiler, 0
        self._programs: dict[tuple[Request, tuple[str, ...]], Program] = {}
        self.features = Features.of(device, info)
        self.count = 0

    def _maker(self) -> str:
        """A driver reads some settings as it starts, and others as it builds."""
        return ascii((self._driver, options.driver_settings()))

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
        path = self._path(source)
        self._programs.pop((request, forced), None)
        program = self._load(request, source, path)
        if program is None:
            if only_cached:
                raise Deferred
            program = self._build(request, source)
            if source.dependencies.watch.touched():
                # There is no knowing which version the compiler read, so it serves this case alone.
                return program
            built = program.built
            if self._binaries and path and built and 0 < built.num_kernels <= MOST_KERNELS_TO_STORE:
                self._binaries.save(path, built.binaries[0])
        self._programs[request, forced] = program
        return program

    def _path(self, source: Source, *more: str) -> Path | None:
        if self._binaries and source.digest:
            return self._binaries.path(self._maker(), source.digest, *more)
        return None

    def _load(self, request: Request, source: Source, path: Path | None) -> Program | None:
        if not (self._binaries and path and (binary := self._binaries.load(path))):
            return None
        if (built := self._from_binary(binary, source)) and built.num_kernels:
            return Program(request.key(), source, built, "")
        self._binaries.drop(path)
        return None

    def _from_binary(self, binary: bytes, source: Source) -> cl.Program | None:
        self.count += 1
        try:
            with options.current_flags(self._info):
                built = cl.Program(self._context, [self._device], [binary])
                built.build(list(source.options))
            # A driver may accept a binary, and refuse its kernels.
            for name in _kernel_names(built):
                cl.Kernel(built, name)
        except cl.Error:
            return None
        return built

    def _delegate(self, source: Source, text: str) -> tuple[cl.Program | None, str] | None:
        """The program and the log from another process, if they may stand for a build here."""
        if not self._compiler:
            return None
        variables = tuple(zip(self._variables, self._forced(), strict=True))
        compiled = self._compiler(
            BuildJob(text, source.options, variables, aliases.descriptors(source.aliases))
        )
        if compiled and self._binaries and compiled.maker == self._maker():
            built = self._from_binary(compiled.binary, source) if compiled.binary else None
            if built or not compiled.binary:
                return built, compiled.log
        elif compiled and options.specialises() and self._built_twice < MOST_BUILT_TWICE:
            # This leaves the front end's work in PoCL's cache. The build here takes it only if its own
            # preprocessed text, options and device are the same, and makes its own code for each launch.
            if compiled.binary:
                self._from_binary(compiled.binary, source)
            self._built_twice += 1
            return None
        # After a whole build of its own, this process has loaded all that another could spare it.
        self._compiler = None
        return None

    def compile_for_another(self, job: BuildJob) -> Compiled | None:
        for name, value in job.variables:
            os.environ[name] = value
            if not value:
                del os.environ[name]
        aliases.adopt(job.descriptors)
        built, log = self._run_compiler(job.text, job.options)
        if built and built.num_kernels > MOST_KERNELS_TO_STORE:
            return None
        return Compiled(bytes(built.binaries[0]) if built else None, log, self._maker())

    def _run_compiler(self, text: str, words: Sequence[str]) -> tuple[cl.Program | None, str]:
        self.count += 1
        try:
            with aliases.no_working_directory(), options.current_flags(self._info):
                built = cl.Program(self._context, text).build(list(words))
            return built, built.get_build_info(self._device, cl.program_build_info.LOG).strip()
        except cl.Error as error:
            return None, diagnostics.log_in(str(error))

    def _compile(self, source: Source, before: str = "", after: str = "") -> tuple[cl.Program | None, str]:
        """The program, if the source builds between these two texts, and the log."""
        disclaimers = simulated.disclaimers(source, self.features) if self._simulated else ""
        text = disclaimers + before + source.text + after
        words = simulated.completed(source.options) if self._simulated else source.options
        built, log = self._delegate(source, text) or self._run_compiler(text, words)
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
        path = self._path(program.source, after, topic)
        if self._binaries and path and (kept := self._binaries.load(path)):
            return json.loads(kept)
        # A binary need not hold the answer, so from now on this process builds for itself.
        self._compiler = None
        answer = read(self._compile(program.source, after=after)[0])
        if self._binaries and path and answer is not None and not program.source.edited():
            self._binaries.save(path, json.dumps(answer).encode())
        return answer

    def missing_feature(self, message: str) -> str | None:
        """The reason to skip a library's own build, if pyopencl's error shows that it needs what the device lacks."""
        return evidence.missing_feature(message, self.features)


def _kernel_names(built: cl.Program) -> list[str]:
    return [name for name in built.kernel_names.split(";") if name] if built.num_kernels else []
