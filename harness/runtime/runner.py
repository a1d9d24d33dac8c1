"""Runs one trial: tensors, target, oracle, verdict."""

import dataclasses
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

from ..errors import CANNOT_CHECK, NO_HALF, LaunchError, TargetError, Unsupported, Untestable, is_skip
from ..launchers.probes import LauncherProbes
from ..model.trial import Conditions, Outcome, Symptom, Trial, make_inputs
from ..oracles import Case, Expected, TensorSpec
from ..oracles.bounds import storing
from ..oracles.dtypes import DTYPES, Array
from ..strategies import UsageError
from ..targets.parameters import call_of, route_of
from ..targets.target import Target
from . import diagnostics, judge, oclgrind
from .device import Device, Driver
from .growth import Growth
from .local_memory import ASSUMED_BYTES
from .memory import CopiedBlock
from .probe import kernel_of
from .programs import BuildError, Deferred
from .tensor import Tensor

# How often a target that configures once, by returning a function, is run.
CONFIGURED_RUNS = 3
# The oracle is never this slow. A kernel that damaged the heap can make it wait for ever.
ORACLE_TIMEOUT = 300.0
_OTHER_TAG = {"NHWC": "NCHW", "NCHW": "NHWC", "OHWI": "OIHW", "OIHW": "OHWI"}

Inputs = dict[str, Array | None]


class Runner:
    def __init__(self, driver: Driver):
        self.driver, self._device = driver, Device(driver)
        self._warm: set[Target] = set()
        self._need_whole_buffers: set[Target] = set()
        self._probes: dict[Target, LauncherProbes] = {}
        self._growth = Growth()

    def run(self, target: Target, trial: Trial, conditions: Conditions, case: Case | None = None) -> Outcome:
        case, memory = case or target.operator.case_type(**trial.case), self.driver.memory
        if self.driver.specialised:
            trial, conditions = trial.unaltered, dataclasses.replace(conditions, rough="no")
        memory.whole = target in self._need_whole_buffers
        result, took_buffers = self._attempt(target, trial, conditions, case)
        if memory.sub_buffers and took_buffers and not memory.whole and _refused(result):
            memory.whole = True
            second = self._attempt(target, trial, conditions, case)[0]
            if not _refused(second):
                self._need_whole_buffers.add(target)
                result = second
        if isinstance(result, TargetError):
            raise result
        if trial.mode == "oclgrind" and result.status == "failed":
            refusal = result.symptoms[0]
            why = _first_error(refusal.text) if refusal.kind == "build-error" else refusal.text.split("\n")[0]
            result.status, result.reason, result.symptoms = "unsupported", f"{CANNOT_CHECK}: {why}", []
        result.bloated = self._growth.excessive()
        return result

    def _attempt(
        self, target: Target, trial: Trial, conditions: Conditions, case: Case
    ) -> tuple[Outcome | TargetError, bool]:
        """The result, and whether the target took a buffer to hand to a library."""
        device = self._device
        device._begin(target.folder, trial, conditions)
        if target not in self._warm:
            device._patience += conditions.warm_up
        if self.driver.info.kind == "simulator":
            oclgrind.take_log()  # a case that ended early may have left reports
        outcome = Outcome("judged", runs=0)
        if trial.probes != "none" and target not in self._probes:
            self._probes[target] = LauncherProbes(target)
        probes = None if trial.probes == "none" else self._probes[target]
        try:
            _Run(target, trial, case, device, outcome, probes).perform()
            self._warm.add(target)
        except Deferred:
            pass
        except Unsupported as reason:
            outcome.status, outcome.reason = "unsupported", str(reason) or "declined by the target"
            outcome.symptoms, outcome.untestable = [], isinstance(reason, Untestable)
        except (BuildError, LaunchError, cl.Error) as error:
            outcome.status, outcome.symptoms = "failed", [_refusal(error)]
            own_build = outcome.kinds == ["build-error"] and not isinstance(error, BuildError)
            if own_build and (missing := self.driver.programs.missing_feature(str(error))):
                outcome = Outcome("unsupported", reason=missing, runs=0, untestable=True)
        except UsageError:
            raise
        except BaseException as error:
            if not (is_skip(error) or device._deferred_at):
                what = f"The Python of target {target.name!r} raised an exception on this case ({case.describe()})"
                return TargetError.describing(what, error), _took_buffers(device)
            outcome.status, outcome.untestable = "unsupported", True
            outcome.reason = str(error) or "skipped by the target"
        if device._deferred_at:
            outcome = Outcome("deferred", runs=0)
            del device._variants[device._deferred_at :]
        if device._build_errors and outcome.kinds != ["build-error"]:
            text = str(device._build_errors[0])
            outcome.caught = f"{text.splitlines()[0]}: {_first_error(text)}"
        outcome.work_items = device._work_items
        outcome.trace = device._trace if conditions.traced else None
        outcome.variants = tuple(device._variants)
        outcome.kernels = tuple(dict.fromkeys(device._launches))
        outcome.builds = tuple(program.key for program in device._programs.values())
        outcome.lifted = tuple(name for plan in device._plans.values() if plan for name in plan.names)
        if conditions.detail and outcome.kinds != ["build-error"]:
            for request, program in device._programs.items():
                outcome.notes.append(f"Built {request.describe()}\n{program.log}".rstrip())
        return outcome, _took_buffers(device)


def _first_error(text: str) -> str:
    """The line before the log says what was built."""
    return diagnostics.errors_in(text.partition("\n")[2] or text)[0].message


def _took_buffers(device: Device) -> bool:
    return any(tensor._shared for tensor in device._tensors)


def _refused(result: Outcome | TargetError) -> bool:
    """What a library does when it cannot make a sub-buffer: it raises, reports an error or does nothing."""
    return isinstance(result, TargetError) or result.kinds in (["launch-error"], ["unwritten-output"])


def _refusal(error: Exception) -> Symptom:
    text = str(error)
    if not isinstance(error, BuildError) and "BUILD_PROGRAM" not in text:
        # Error codes are negative. Other numbers are the case's.
        return Symptom(
            "launch-error", text, marks=(re.sub(r"(?<![-\d])\d[\d, ]*", "N", text.split("\n")[0]),)
        )
    errors = getattr(error, "errors", ()) or [(message, "") for message in re.findall(r"error: (.*)", text)]
    marks = dict.fromkeys(f"{re.sub(r'[0-9]+', 'N', message)} | {line}" for message, line in errors)
    if isinstance(error, cl.Error) and (log := diagnostics.log_in(text)) != text.strip():
        options = "".join(re.findall(r"^\(options: (.*)\)$", text, re.M)[:1])
        text = (
            f"The target's own build failed, with options: {options or '(none)'}\n{diagnostics.digest(log)}"
        )
    return Symptom("build-error", text, marks=tuple(marks))


def _problem(spec: object) -> str | None:
    return spec.problem() if isinstance(spec, TensorSpec) else f"{spec!r} is no TensorSpec"


class _Run:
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
        outputs = case.outputs()
        self.every_spec = {**case.inputs(), **outputs}
        for name, spec in self.every_spec.items():
            if spec is not None and (problem := _problem(spec)):
                raise UsageError(f"The tensor {name!r} of this case ({case.describe()}) is wrong: {problem}.")
        self.specs = {name: spec for name, spec in outputs.items() if spec}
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
            if array is not None and array.tobytes() != np.asarray(copies[name]).tobytes():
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
        if any(self.storage[name].image for name in self.specs):
            self.numerics = dataclasses.replace(self.numerics, stores_toward_zero=True)
        tensors = {name: self._place(name, spec, inputs.get(name)) for name, spec in specs.items() if spec}
        configured = self._launch({name: tensors.get(name) for name in specs})
        if not callable(configured):
            self._inspect(inputs, tensors)
            return
        for run in range(CONFIGURED_RUNS):
            if run:
                inputs = make_inputs(self.case, self.numerics, self.trial, run)
                for name, tensor in tensors.items():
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

    def _packed(self, name: str, values: Array | None) -> Array | None:
        pack = self.storage[name].pack
        return np.asarray(pack(values)) if pack and values is not None else values

    def _place(self, name: str, spec: TensorSpec, values: Array | None) -> Tensor:
        storage, dtype, shape, axes = self.storage[name], DTYPES[spec.dtype], spec.shape, spec.axes
        if storage.pack:
            if values is None and not storage.unpack:
                raise UsageError(f"The output {name!r} has pack=, so it needs unpack= as well.")
            packed = np.asarray(storage.pack(np.zeros(shape, dtype) if values is None else values))
            shape, dtype, axes, values = packed.shape, packed.dtype, "", None if values is None else packed
        return self.device._place(
            name, "output" if values is None else "input", shape, dtype, axes, storage, values
        )

    def _inspect(self, inputs: Inputs, tensors: dict[str, Tensor]) -> None:
        device, outcome = self.device, self.outcome
        outcome.launched = bool(device._launches or device._shared or _took_buffers(device))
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
        results = [r for r in (result if isinstance(result, Sequence) else (result,)) if r is not None]
        shapes = [r.value.shape if isinstance(r, Expected) else type(r).__name__ for r in results]
        if shapes != (wanted := [spec.shape for spec in self.specs.values()]):
            name = self.target.operator.name
            raise UsageError(
                f"The reference of {name!r} must return an Expected of each shape {wanted}, not {shapes}."
            )
        return dict(zip(self.specs, results, strict=True))

    def _judge(self, inputs: Inputs, got: dict[str, Array], tensors: dict[str, Tensor]) -> None:
        outcome, conditions, decisive, wrongs = self.outcome, self.device._conditions, False, {}
        expectations = self._expected(self.case, inputs.values())
        for name, expected in expectations.items():
            comparison = judge.compare(got[name], expected)
            outcome.closeness = max(outcome.closeness, comparison.closeness)
            decisive |= comparison.decisive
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
