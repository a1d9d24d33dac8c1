"""Builds programs, and keeps them for the cases that follow."""

import hashlib
import re
import shlex
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pyopencl as cl

from ..errors import NO_HALF, Unsupported
from .binaries import Binaries
from .info import DeviceInfo
from .slim_header import SlimHeader
from .sources import Source, assemble

# Asking PoCL for a binary compiles every kernel in the program, so programs with many are not stored.
MOST_KERNELS_TO_STORE = 3
_HALF_ENABLED = "half arithmetic"
_ENABLES_HALF = re.compile(
    r"^[ \t]*#[ \t]*pragma[ \t]+OPENCL[ \t]+EXTENSION[ \t]+cl_khr_fp16[ \t]*:[ \t]*enable", re.M
)


class BuildError(Exception):
    pass


class Deferred(BaseException):
    """The case needs a build that is not allowed now. A target's `except Exception` must not catch this."""


@dataclass(frozen=True)
class Request:
    folder: Path
    path: str
    defines: tuple[tuple[str, str], ...]
    include: tuple[str, ...]
    prelude: str
    options: tuple[str, ...]
    half_tensors: bool

    def key(self) -> str:
        """The same on every machine."""
        return hashlib.sha256(
            repr((self.path, self.defines, self.prelude, self.options)).encode()
        ).hexdigest()[:12]

    def describe(self) -> str:
        words = [f"-D{name}={value}" for name, value in self.defines] + list(self.options)
        return f"{self.path} with options: {shlex.join(words) or '(none)'}"


@dataclass
class Program:
    key: str
    source: Source
    built: cl.Program | None
    log: str
    # False if the driver may still compile at the first launch.
    compiled: bool = False
    lacks_half: bool = False
    kernels: dict[str, cl.Kernel] = field(default_factory=dict)


class Programs:
    def __init__(self, context: cl.Context, info: DeviceInfo, *, store: bool):
        self._context, self._info, self._device = context, info, context.devices[0]
        self._binaries = Binaries(f"{info.label} {self._device.platform.version}") if store else None
        self._programs: dict[Request, Program] = {}
        self.count = 0

    @cached_property
    def _slim_header(self) -> SlimHeader | None:
        return SlimHeader() if self._binaries and SlimHeader.suits(self._info) else None

    def _compile(self, text: str, options: str) -> cl.Program:
        built: cl.Program = cl.Program(self._context, text).build(options)
        return built

    def known(self, request: Request) -> Program | None:
        program = self._programs.get(request)
        return None if program is None or program.source.edited() else program

    def build(self, request: Request, *, only_cached: bool) -> Program:
        options, folders = _split_includes(request)
        source = assemble(request.folder / request.path, folders, request.defines, request.prelude)
        text = source.text
        if self._info.kind == "simulator" and request.half_tensors:
            # Oclgrind builds half arithmetic and then computes it wrongly.
            text = _ENABLES_HALF.sub(f"#error {_HALF_ENABLED}", text)
        path = self._binaries.path(text, options) if self._binaries else None
        binary = self._binaries.load(path) if self._binaries and path else None
        if binary is None and only_cached:
            raise Deferred
        program = Program(request.key(), source, None, "", compiled=binary is not None)
        whole = "input.cl" if self._info.kind == "simulator" else "<kernel>"
        try:
            if binary:
                program.built = cl.Program(self._context, [self._device], [binary]).build(options)
            else:
                slim = self._slim_header and self._slim_header.build(text, options, self._compile)
                program.built = slim or self._compile(text, options)
        except cl.Error as error:
            program.log = source.located(_log_in(str(error)), whole)
            program.lacks_half = self._lacks_half(source, options, program.log)
        if program.built and not binary:
            log = program.built.get_build_info(self._device, cl.program_build_info.LOG)
            program.log = source.located(log.strip(), whole)
            if self._binaries and path and program.built.num_kernels <= MOST_KERNELS_TO_STORE:
                self._binaries.save(path, program.built.binaries[0])
                program.compiled = True
        self._programs[request] = program
        self.count += 1
        return program

    def _lacks_half(self, source: Source, options: str, log: str) -> bool:
        """Whether a build failed for want of f16 arithmetic."""
        if self._info.half or "cl_khr_fp16" not in source.text:
            return False
        if re.search(r"error.*(\bhalf\d*\b|fp16)", log):
            return True
        # NVIDIA has half's operators and none of its functions, and does not name the type in these errors.
        if self._info.kind == "gpu" and re.search("is ambiguous|no matching function|Unresolved extern", log):
            try:
                self._compile(_ENABLES_HALF.sub(f"#error {_HALF_ENABLED}", source.text), options)
            except cl.Error as error:
                return f"error: {_HALF_ENABLED}" in str(error)
        return False

    def kernel(self, request: Request, program: Program, name: str) -> cl.Kernel:
        if name in program.kernels:
            return program.kernels[name]
        if program.built is None:
            if program.lacks_half:
                raise Unsupported(NO_HALF)
            raise BuildError(f"The build failed: {request.describe()}\n{program.log}")
        names = program.built.kernel_names.split(";")
        if name not in names:
            raise BuildError(
                f"There is no kernel {name!r} in {request.describe()}\nIt has: {', '.join(names)}"
            )
        program.kernels[name] = cl.Kernel(program.built, name)
        return program.kernels[name]


def _split_includes(request: Request) -> tuple[str, list[Path]]:
    """The options for the driver, and the include folders, with those that were given as -I."""
    options, folders = [], list(request.include)
    words = iter(request.options)
    for word in words:
        if word.startswith("-I"):
            folders.append(word[2:] or next(words, ""))
        else:
            options.append(word)
    return " ".join(options), [request.folder / folder for folder in folders]


def _log_in(message: str) -> str:
    """The compiler's own words in pyopencl's message."""
    log = re.search(r"Build on <[^\n]*>:\n(.*?)\n\(options: ", message, re.S)
    return (log[1] if log else message).strip()[:4000]
