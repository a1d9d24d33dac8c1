"""Runs one trial: tensors, target, oracle, verdict."""

import dataclasses
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

from ..errors import NO_HALF, Untestable
from ..launchers.probes import LauncherProbes
from ..model.trial import Outcome, Symptom, Trial, make_inputs
from ..oracles import Bounded, Case, Expected, TensorSpec
from ..oracles.dtypes import BLOCK_TYPES, DTYPES, Array
from ..oracles.numerics import storing
from ..strategies import UsageError
from ..targets.parameters import call_of, route_of
from ..targets.target import Target
from . import judge, oclgrind, relaxed
from .device import Device
from .local_memory import ASSUMED_BYTES
from .memory import CopiedBlock
from .probe import kernel_of
from .tensor import Role, Tensor

# How often a target that configures once, by returning a function, is run.
CONFIGURED_RUNS = 3
# The oracle is never this slow. A kernel that damaged the heap can make it wait for ever.
ORACLE_TIMEOUT = 300.0
_OTHER_TAG = {"NHWC": "NCHW", "NCHW": "NHWC", "OHWI": "OIHW", "OIHW": "OHWI"}

Inputs = dict[str, Array | None]


def took_buffers_of(device: Device) -> bool:
    return any(tensor._shared for tensor in device._tensors)


def _problem(spec: object) -> str | None:
    return spec.problem() if isinstance(spec, TensorSpec) else f"{spec!r} is no TensorSpec"


class Run:
    def __init__(
        self,
        target: Target,
        trial: Trial,
        case: Case,
        device: Device,
        outcome: Outcome,
        probes: LauncherProbes | None,
    ):
        self.target, self.trial, self.device, self.outcome = target, trial, device, outcome
        self.case, self.driver, self.probes = case, device._driver, probes
        inputs, outputs = case.inputs(), case.outputs()
        self.every_spec = {**inputs, **outputs}
        for name, spec in self.every_spec.items():
            if spec is not None and (problem := _problem(spec)):
                raise UsageError(f"The tensor {name!r} of this case ({case.describe()}) is wrong: {problem}.")
        self.specs = {name: spec for name, spec in outputs.items() if spec}
        for name, spec in self.specs.items():
            if (read := inputs.get(name)) and (read.shape, read.dtype) != (spec.shape, spec.dtype):
                raise UsageError(f"{name!r} is an input and an output, so both must have one shape and type.")
            if spec.dtype in BLOCK_TYPES:
                raise UsageError(f"The output {name!r} is {spec.dtype}, which only an input can be.")
        self.numerics = storing(target.numerics_for(self.case), next(iter(self.specs.values())).dtype)
        if self.driver.info.embedded:
            self.numerics = dataclasses.replace(self.numerics, toward_zero=True)

    def perform(self) -> None:
        if (
            self.numerics.accumulator == "f16"
            and self.target.tensors != "numpy"
            and not self.driver.info.half
        ):
            raise Untestable(NO_HALF)
        inputs = make_inputs(self.case, self.numerics, self.trial)
        if self.target.tensors == "numpy":
            self._with_arrays(inputs)
        else:
            self._with_tensors(inputs)

    def _launch(self, tensors: Mapping[str, Any]) -> Any:
        if self.device._conditions.detail:
            self.outcome.notes += route_of(self.target, self.case, tensors).guesses
        return self._call(call_of(self.target, self.device, self.case, tensors))

    def _compiling(self) -> float:
        return self.device._compiling + (self.probes.seconds if self.probes else 0)

    def _call(self, function: Callable[[], Any]) -> Any:
        started, compiling = time.monotonic(), self._compiling()
        self.device._resume()
        try:
            result = self.probes.call(function, self.device._trace) if self.probes else function()
            if self.device._shared:
                self.driver.queue.finish()
        finally:
            self.driver.journal.enter("judging", ORACLE_TIMEOUT)
        self.outcome.seconds += time.monotonic() - started - (self._compiling() - compiling)
        return result

    def _with_arrays(self, inputs: Inputs) -> None:
        copies = {name: None if array is None else array.copy() for name, array in inputs.items()}
        result = self._launch(copies)
        if result is None:
            raise UsageError(
                f"The target {self.target.name!r} takes NumPy arrays, so it must return its output."
            )
        results = [
            np.asarray(r) for r in (result if isinstance(result, tuple) else (result,)) if r is not None
        ]
        for name, array in inputs.items():
            if (
                array is not None
                and name not in self.specs
                and array.tobytes() != np.asarray(copies[name]).tobytes()
            ):
                self.outcome.symptoms.append(
                    Symptom("input-modified", f"The function changed its input {name}.", marks=(name,))
                )
        shapes, wanted = [r.shape for r in results], [spec.shape for spec in self.specs.values()]
        if shapes != wanted:
            self.outcome.runs = 1
            self.outcome.symptoms.append(
                Symptom("wrong-shape", f"Got outputs of shape {shapes}, expected {wanted}.")
            )
        else:
            self._judge(inputs, dict(zip(self.specs, results, strict=True)), {})

    def _with_tensors(self, inputs: Inputs) -> None:
        specs = self.every_spec
        self.storage = self.target.storage_for(self.case, list(specs))
        hosts = {name: self._host(name, inputs) for name, spec in specs.items() if spec}
        own = {name: spec for name, spec in specs.items() if spec and hosts[name] == name}
        written = {hosts[name] for name in self.specs}
        placed = {
            name: self._place(name, spec, inputs.get(name), name in written) for name, spec in own.items()
        }
        tensors = {name: placed[host] for name, host in hosts.items()}
        self.storage |= {name: self.storage[host] for name, host in hosts.items()}
        configured = self._launch({name: tensors.get(name) for name in specs})
        if not callable(configured):
            self._inspect(inputs, tensors)
            return
        for run in range(CONFIGURED_RUNS):
            if run:
                inputs = make_inputs(self.case, self.numerics, self.trial, run)
                for name, tensor in placed.items():
                    tensor._load(self._packed(name, inputs.get(name)))
                    if self.storage[name].retag:
                        tensor.layout = _OTHER_TAG.get(tensor.layout, tensor.layout)
            if self.device._shared:
                self.device._poison_local_memory(ASSUMED_BYTES)
            self._call(configured)
            self._inspect(inputs, tensors)
            if self.outcome.symptoms:
                self.outcome.notes.append(f"This was run {run + 1} after configuring once.")
                return

    def _host(self, name: str, inputs: Inputs) -> str:
        """The tensor whose memory this one uses."""
        if not (host := self.storage[name].in_place):
            return name
        if name not in self.specs or inputs.get(name) is not None:
            raise UsageError(
                f"{name!r} is an input, so it cannot have in_place=. Give that to the output alone."
            )
        if inputs.get(host) is None:
            on = ", ".join(each for each, values in inputs.items() if values is not None)
            raise UsageError(f"in_place={host!r} names no input of this case, which has {on}.")
        ours, theirs = (
            (spec.shape, spec.dtype) for spec in (self.specs[name], self.every_spec[host]) if spec
        )
        if ours != theirs:
            raise UsageError(
                f"{name!r} {ours} cannot be in the place of {host!r} {theirs}: they must be alike."
            )
        return host

    def _packed(self, name: str, values: Array | None) -> Array | None:
        pack = self.storage[name].pack
        return np.asarray(pack(values)) if pack and values is not None else values

    def _place(self, name: str, spec: TensorSpec, values: Array | None, written: bool) -> Tensor:
        storage, dtype, shape, axes = self.storage[name], DTYPES[spec.dtype], spec.shape, spec.axes
        if storage.pack:
            if written and not storage.unpack:
                raise UsageError(f"The output {name!r} has pack=, so it needs unpack= as well.")
            packed = np.asarray(storage.pack(np.zeros(shape, dtype) if values is None else values))
            shape, dtype, axes, values = packed.shape, packed.dtype, "", None if values is None else packed
        role: Role = "output" if values is None else "both" if written else "input"
        return self.device._place(name, role, shape, dtype, axes, storage, values)

    def _inspect(self, inputs: Inputs, tensors: dict[str, Tensor]) -> None:
        device, outcome = self.device, self.outcome
        if any(self.storage[name].image or tensors[name]._block.images for name in self.specs):
            self.numerics = dataclasses.replace(self.numerics, stores_toward_zero=True)
        outcome.launched = bool(device._launches or device._shared or took_buffers_of(device))
        if not device._launches or any(isinstance(tensor._block, CopiedBlock) for tensor in device._tensors):
            for tensor in device._tensors:
                tensor._block.download()
            self.driver.queue.finish()
        if self.driver.info.kind == "simulator":
            outcome.symptoms += self._oclgrind_reports()
        if self.trial.mode == "oclgrind":
            outcome.runs += 1
            return
        for tensor in device._tensors:
            outcome.symptoms += tensor._violations()
        got = {
            name: self._unpacked(name, tensors[name]._elements(tensors[name]._bits.view(tensors[name].dtype)))
            for name in self.specs
        }
        self._judge(inputs, got, tensors)
        if not outcome.launched:
            outcome.notes.append("The target launched nothing.")

    def _unpacked(self, name: str, stored: Array) -> Array:
        unpack = self.storage[name].unpack
        result = np.asarray(unpack(stored)) if unpack else stored
        if result.shape != self.specs[name].shape:
            raise UsageError(f"unpack= gave {name!r} the shape {result.shape}, not {self.specs[name].shape}.")
        return result

    def _expected(self, case: Case, inputs: Iterable[Array | None]) -> dict[str, Expected]:
        result = self.target.operator.reference(case, self.numerics, *inputs)
        given = (r for r in (result if isinstance(result, Sequence) else (result,)) if r is not None)
        types = dict(enumerate(spec.dtype for spec in self.specs.values()))
        results = [r.expected(types.get(at)) if isinstance(r, Bounded) else r for at, r in enumerate(given)]
        shapes = [r.value.shape if isinstance(r, Expected) else type(r).__name__ for r in results]
        if shapes != (wanted := [spec.shape for spec in self.specs.values()]):
            name = self.target.operator.name
            raise UsageError(
                f"The reference of {name!r} must return an Expected of each shape {wanted}, not {shapes or 'nothing'}. "
                "A Bounded will do too, and kd.exact(array) makes one for a result that needs no arithmetic."
            )
        return dict(zip(self.specs, results, strict=True))

    def _follow_fast_math(self) -> None:
        given = {word for program in self.device._programs.values() for word in program.source.options}
        given.update(*(flags.split() for flags in self.driver.programs.toolchain.forced()))
        options = [option for option in relaxed.OPTIONS if option in given]
        if not (options or self.numerics.fast_math):
            return
        self.numerics = dataclasses.replace(self.numerics, fast_math=True)
        # Oclgrind ignores the options, and an f16 function's limit is about that of the loosest f32 one.
        if self.driver.info.kind == "simulator" or self.numerics.arithmetic == "f16":
            return
        if excess := self.driver.relaxed_math.excess(options or relaxed.OPTIONS):
            self.numerics = relaxed.allowing(self.numerics, excess)
            self.outcome.caveats.add(relaxed.describe(excess))

    def _judge(self, inputs: Inputs, got: dict[str, Array], tensors: dict[str, Tensor]) -> None:
        outcome, conditions, decisive, wrongs = self.outcome, self.device._conditions, False, {}
        self._follow_fast_math()
        expectations = self._expected(self.case, inputs.values())
        for name, expected in expectations.items():
            comparison = judge.compare(got[name], expected)
            outcome.closeness = max(outcome.closeness, comparison.closeness)
            decisive |= comparison.decisive
            outcome.unspecified |= comparison.unspecified
            if (wrong := comparison.wrong) is None:
                continue
            wrongs[name] = wrong
            unwritten = wrong & (
                self._unpacked(name, tensors[name]._poisoned()).astype(bool) if tensors else False
            )
            if got[name].itemsize == 1 and 2 * unwritten.sum() < wrong.sum():
                unwritten[...] = False  # one wrong byte in 256 equals the poison by chance
            outcome.damage.append(
                judge.damage(name, self.specs[name], got[name], expected, wrong, ~unwritten)
            )
            for kind, mask in (("unwritten-output", unwritten), ("wrong-value", wrong & ~unwritten)):
                if mask.any() and conditions.detail:
                    outcome.symptoms.append(
                        judge.describe(name, self.specs[name], got[name], expected, mask, kind)
                    )
                elif mask.any():
                    outcome.symptoms.append(
                        Symptom(kind, f"{name}: {mask.sum()} of {mask.size} elements are wrong.")
                    )
        outcome.runs += 1
        if not decisive and not outcome.symptoms:
            outcome.status, outcome.reason = "unjudged", "the error bound is too wide to reject anything"
        if conditions.detail and outcome.symptoms:
            outcome.vacuous = not any(
                judge.compare(each.value, each).decisive for each in expectations.values()
            )
            arrays = {name: array for name, array in inputs.items() if array is not None}
            for name in wrongs:
                arrays |= {f"got {name}": got[name], f"expected {name}": expectations[name].value}
            outcome.notes += filter(None, [judge.listing(arrays)])
        if conditions.refuted is not None:
            outcome.readings = {
                advice: judge.explains(self._expected(case, others), got, wrongs)
                for advice, case, others in self.case.misreadings(*inputs.values())
                if advice not in conditions.refuted
            }

    def _oclgrind_reports(self) -> list[Symptom]:
        return list(oclgrind.parse(oclgrind.take_log(), self._locate, self._buffer_numbers))

    def _locate(self, name: str) -> tuple[str, Path | None]:
        for program in self.device._programs.values():
            if file := program.source.file(name):
                return program.source.label(name), file
        return name, None

    def _buffer_numbers(self) -> dict[int, tuple[str, int]]:
        queue, address, numbers = self.driver.queue, np.zeros(1, np.uint64), {}
        result = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 8)
        for tensor in self.device._tensors:
            if isinstance(tensor._block.memory, cl.Buffer):
                kernel_of(self.driver.programs, "address")(queue, (1,), None, tensor._block.memory, result)
                cl.enqueue_copy(queue, address, result)
                numbers[int(address[0]) >> oclgrind.OFFSET_BITS] = tensor.name, tensor.nbytes
        return numbers
