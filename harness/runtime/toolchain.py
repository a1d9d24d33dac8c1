"""Turns a source into a program: by the driver's compiler, by another process's, or from a stored binary."""

import os
from collections.abc import Sequence

import pyopencl as cl

from ..model.info import DeviceInfo
from . import aliases, diagnostics, options, simulated
from .binaries import Binaries
from .features import Features
from .jobs import BuildJob, Compiled, Compiler
from .sources import Source

# Asking PoCL for a binary compiles every kernel in the program, so programs with many are not stored.
MOST_KERNELS_TO_STORE = 3
# Going over so many sources both here and in another process costs what loading PoCL's library does.
MOST_BUILT_TWICE = 6


class Toolchain:
    def __init__(
        self, context: cl.Context, info: DeviceInfo, *, store: bool, compiler: Compiler | None = None
    ):
        """Without `store`, every program is built from its source."""
        self._context, self.info, self._device = context, info, context.devices[0]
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
        self.binaries = Binaries() if store else None
        self._compiler, self._built_twice = compiler, 0
        self.features = Features.of(device, info)
        self.count = 0

    def maker(self) -> str:
        """A driver reads some settings as it starts, and others as it builds."""
        return ascii((self._driver, options.driver_settings()))

    def forced(self) -> tuple[str, ...]:
        """The options that the environment adds. A launcher may change them from case to case."""
        return tuple([os.environ.get(name, "") for name in self._variables])

    def recall(self, digest: str | None, *topic: str) -> bytes | None:
        """What was kept of the source with this digest, for this driver."""
        if self.binaries and digest:
            return self.binaries.load(self.binaries.path(self.maker(), digest, *topic))
        return None

    def keep(self, content: bytes, digest: str | None, *topic: str) -> None:
        if self.binaries and digest:
            self.binaries.save(self.binaries.path(self.maker(), digest, *topic), content)

    def load(self, source: Source, digest: str | None) -> cl.Program | None:
        if not (self.binaries and digest and (binary := self.recall(digest))):
            return None
        if (built := self._from_binary(binary, source)) and built.num_kernels:
            return built
        self.binaries.drop(self.binaries.path(self.maker(), digest))
        return None

    def store(self, source: Source, digest: str | None, built: cl.Program | None) -> None:
        fits = built and 0 < built.num_kernels <= MOST_KERNELS_TO_STORE
        if self.binaries and digest and built and fits and not source.dependencies.watch.touched():
            self.keep(built.binaries[0], digest)

    def compile(self, source: Source, before: str = "", after: str = "") -> tuple[cl.Program | None, str]:
        """The program, if the source builds between these two texts, and the log."""
        simulates = self.info.kind == "simulator"
        text = (
            (simulated.disclaimers(source, self.features) if simulates else "") + before + source.text + after
        )
        words = simulated.completed(source.options) if simulates else source.options
        built, log = self._delegate(source, text) or self._run_compiler(text, words)
        return built, source.located(log, text)

    def stop_delegating(self) -> None:
        self._compiler = None

    def _from_binary(self, binary: bytes, source: Source) -> cl.Program | None:
        self.count += 1
        try:
            with options.current_flags(self.info):
                built = cl.Program(self._context, [self._device], [binary])
                built.build(list(source.options))
            # A driver may accept a binary, and refuse its kernels.
            for name in kernel_names(built):
                cl.Kernel(built, name)
        except cl.Error:
            return None
        return built

    def _delegate(self, source: Source, text: str) -> tuple[cl.Program | None, str] | None:
        """The program and the log from another process, if they may stand for a build here."""
        if not self._compiler:
            return None
        variables = tuple(zip(self._variables, self.forced(), strict=True))
        compiled = self._compiler(
            BuildJob(text, source.options, variables, aliases.descriptors(source.aliases))
        )
        if compiled and self.binaries and compiled.maker == self.maker():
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
        return Compiled(bytes(built.binaries[0]) if built else None, log, self.maker())

    def _run_compiler(self, text: str, words: Sequence[str]) -> tuple[cl.Program | None, str]:
        self.count += 1
        try:
            with aliases.no_working_directory(), options.current_flags(self.info):
                built = cl.Program(self._context, text).build(list(words))
            return built, built.get_build_info(self._device, cl.program_build_info.LOG).strip()
        except cl.Error as error:
            return None, diagnostics.log_in(str(error))


def kernel_names(built: cl.Program) -> list[str]:
    return [name for name in built.kernel_names.split(";") if name] if built.num_kernels else []
