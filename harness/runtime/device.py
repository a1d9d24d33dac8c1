"""The `device` that a target receives, and what a worker keeps behind it."""

import os
import shlex
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pyopencl as cl
from numpy.typing import ArrayLike, DTypeLike

from ..errors import Untestable
from ..lifting.plan import Plan
from ..model.coverage import Trace
from ..model.info import DeviceInfo
from ..model.trial import Conditions, Trial, Variant
from ..oracles.dtypes import DTYPES, Array
from ..targets.storage import DENSE, Storage
from . import faults
from .altered import Altered, forms_of
from .arguments import Parameters
from .jobs import Compiler
from .journal import Journal
from .kernel import Kernel
from .local_memory import ASSUMED_BYTES, LocalPoison
from .memory import Memory
from .options import specialises
from .programs import BuildError, Deferred, Program, Programs, Request
from .readings import Readings
from .relaxed import RelaxedMath
from .sources import Defines, define_lines
from .sub_groups import RequiredSizes
from .tensor import Role, Tensor
from .toolchain import Toolchain
from .values import Values

BUILD_TIMEOUT = 300.0


class Driver:
    """What a worker keeps from one case to the next."""

    def __init__(
        self,
        queue: cl.CommandQueue,
        info: DeviceInfo,
        journal: Journal,
        *,
        specialised: bool,
        compiler: Compiler | None = None,
    ):
        self.queue, self.device, self.info, self.journal = queue, queue.device, info, journal
        self.specialised = specialised
        simulated = info.kind == "simulator"
        store = not simulated and not specialised
        self.programs = Programs(Toolchain(queue.context, info, store=store, compiler=compiler))
        self.readings, self.values = Readings(self.programs), Values(queue, info)
        self.altered = Altered(self.programs, self.readings, self.values)
        self.required_sizes = RequiredSizes(self.programs.toolchain)
        self.relaxed_math = RelaxedMath(queue, self.programs)
        self.memory = Memory(queue, guarded=info.guard_pages, exact=simulated)
        self.recompiles = info.is_pocl and specialises()
        self.launched: set[int] = set()
        self.parameters: WeakKeyDictionary[Program, dict[str, Parameters]] = WeakKeyDictionary()
        self.local_poison: LocalPoison | None = None


class Device:
    """A target's access to the device. `name`, `platform` and `half` say which it is and if it has f16 arithmetic.

    `sub_group_sizes` are those that a kernel can have, ascending. It is empty if the device has no sub-groups.

    One serves all of a worker's cases, since a launcher may keep it, or what it gave, for the next case.
    """

    def __init__(self, driver: Driver):
        self.name, self.platform, self.half = driver.info.name, driver.info.platform, driver.info.half
        self.sub_group_sizes = driver.info.sub_group_sizes
        self._driver = driver
        # The tensor that was last placed in each slot of memory.
        self._occupants: dict[int, Tensor] = {}

    def _begin(self, folder: Path, trial: Trial, conditions: Conditions) -> None:
        self._folder, self._trial, self._conditions = folder, trial, conditions
        self._trace = Trace()
        self._tensors: list[Tensor] = []
        self._programs: dict[Request, Program] = {}
        self._plans: dict[Request, Plan | None] = {}
        self._variants: list[Variant] = []
        self._launches: list[str] = []
        self._work_items = 0
        self._build_errors: list[BuildError] = []
        # How many variants had been asked for when a build was first put off. A bare `except:` hides that.
        self._deferred_at = 0
        self._shared = False
        self._compiling = 0.0
        self._patience = conditions.timeout

    @property
    def queue(self) -> cl.CommandQueue:
        """The pyopencl queue, for a library. The harness waits for it when the target returns."""
        if not self._shared:
            self._shared = True
            self._poison_local_memory(ASSUMED_BYTES)
        return self._driver.queue

    @property
    def context(self) -> cl.Context:
        return self._driver.queue.context

    @property
    def queue_handle(self) -> int:
        """The raw cl_command_queue."""
        return int(self.queue.int_ptr)

    def build(
        self,
        path: str | os.PathLike[str],
        kernel: str,
        defines: Defines = None,
        *,
        include: Sequence[str | os.PathLike[str]] | str = (),
        prelude: str = "",
        options: Sequence[str] | str = (),
    ) -> Kernel:
        """The named kernel of a source file. Paths are relative to the target's file."""
        request = Request(
            self._folder,
            os.fspath(path),
            define_lines(defines),
            tuple(map(str, [include] if isinstance(include, str | os.PathLike) else include)),
            prelude,
            tuple(shlex.split(options) if isinstance(options, str) else options),
        )
        return Kernel(self, request, kernel)

    def _kernel(self, request: Request, name: str) -> cl.Kernel:
        try:
            program = self._program(request, name)
            kernel = self._driver.programs.kernel(request, program, name)
        except Deferred:
            self._deferred_at = self._deferred_at or len(self._variants)
            raise
        except BuildError as error:
            self._build_errors.append(error)
            raise
        if (lack := self._driver.required_sizes.known(program, name)) is None:
            with self._building(f"building {request.path}"):
                lack = self._driver.required_sizes.ask(program, name)
        if lack:
            raise Untestable(lack)
        return kernel

    def _program(self, request: Request, name: str) -> Program:
        altered, allowed, info = self._driver.altered, self._conditions.builds, self._driver.info
        probed = self._trial.probes == "all" and info.kind == "cpu" and info.guard_pages
        program, asked = None, len(self._variants)
        while program is None:
            plan = self._read(request)
            self._variants[asked:] = [(name, plan.variant if plan else request.defines)]
            self._plans[request] = plan
            forms = forms_of(plan, probed=probed, rough=self._conditions.rough)
            program = altered.known(request, forms)
            key = program.key if program else plan.key if plan else request.key()
            if isinstance(allowed, frozenset) and key not in allowed:
                raise Deferred
            if program is None:
                with self._building(f"building {request.path}"):
                    program = altered.build(request, forms, only_cached=allowed == "cached")
        if program.gap:
            self._trace.gaps.add(program.gap)
        self._programs[request] = program
        return program

    def _read(self, request: Request) -> Plan | None:
        """Predicts the request's conditions too."""
        trial = self._trial
        traced = trial.probes != "none" and self._conditions.traced
        lifting = trial.lifting and self._driver.info.kind != "simulator"
        if not (traced or lifting) or not (request.defines or request.prelude or request.options):
            return None
        # The first reading of a large library must not look like a hang.
        with self._building(f"reading {request.path}"):
            prediction, plan = self._driver.readings.of(request, trial.held if lifting else None, code=traced)
        if traced:
            self._trace.reached |= prediction.reached
            self._trace.comparisons |= prediction.comparisons
        return plan

    def scratch(
        self, shape: int | Sequence[int], dtype: DTypeLike = np.float32, *, image: bool = False
    ) -> Tensor:
        """A poisoned and guarded tensor for passing results between launches."""
        shape = (shape,) if isinstance(shape, int | np.integer) else tuple(shape)
        storage = Storage(image=True) if image else DENSE
        return self._place(
            f"scratch {len(self._tensors)}",
            "scratch",
            shape,
            np.dtype(DTYPES.get(str(dtype), dtype)),
            "",
            storage,
            None,
        )

    def constant(self, values: ArrayLike, *, image: bool = False) -> Tensor:
        """A guarded input that the target computed itself, such as a table of multipliers."""
        array = np.atleast_1d(values)
        storage = Storage(image=True, fill=0) if image else DENSE
        return self._place(
            f"constant {len(self._tensors)}", "input", array.shape, array.dtype, "", storage, array
        )

    def local(self, nbytes: int) -> cl.LocalMemory:
        """The argument for a `local` pointer."""
        return cl.LocalMemory(nbytes)

    def _place(
        self,
        name: str,
        role: Role,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        axes: str,
        storage: Storage,
        values: Array | None,
    ) -> Tensor:
        tensor = Tensor(
            name, role, shape, dtype, axes, storage, self._driver.memory, len(self._tensors), self._trial
        )
        tensor._load(values)
        tensor._values = values
        self._occupants[len(self._tensors)] = tensor
        self._tensors.append(tensor)
        return tensor

    def _current(self, tensor: Tensor) -> Tensor:
        """Scratch or a constant from an earlier case is placed again if another tensor has taken its memory."""
        if tensor in self._occupants.values() or not tensor.name.startswith(("scratch ", "constant ")):
            return tensor
        if tensor._successor not in self._tensors:
            shape, dtype, storage = tensor.shape, tensor.dtype, tensor._storage
            tensor._successor = self._place(
                tensor.name, tensor._role, shape, dtype, "", storage, tensor._values
            )
        assert tensor._successor
        return tensor._successor

    @contextmanager
    def _building(self, activity: str) -> Iterator[None]:
        started = time.monotonic()
        self._driver.journal.enter(activity, BUILD_TIMEOUT)
        try:
            yield
        finally:
            self._resume()
            self._compiling += time.monotonic() - started

    def _poison_local_memory(self, nbytes: int) -> None:
        driver = self._driver
        if driver.info.kind == "simulator" or not nbytes:
            return
        if driver.local_poison is None:
            with self._building("building the poison for local memory"):
                driver.local_poison = LocalPoison(driver.queue, driver.info, driver.programs)
        driver.local_poison.spread(nbytes, self._trial)

    def _resume(self) -> None:
        """Control is with the target's Python, or a library that it calls."""
        if self._driver.info.guard_pages:
            faults.arm()
        self._driver.journal.enter("the target's code", self._patience)
