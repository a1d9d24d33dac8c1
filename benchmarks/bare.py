"""Runs a target as a hand-written test would: in process, on plain dense buffers, judged by a tolerance."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyopencl as cl
from pyopencl import cltypes
from tolerances import allclose

from kerneldiff.oracles import Case
from kerneldiff.oracles.dtypes import BLOCK_TYPES, DTYPES, INTEGER_RANGES, Array
from kerneldiff.oracles.numerics import storing
from kerneldiff.runtime.arrangement import arrange, axis_number
from kerneldiff.runtime.sources import define_lines, read
from kerneldiff.targets.parameters import call_of
from kerneldiff.targets.storage import DENSE, Storage
from kerneldiff.targets.target import Target

Comparison = Callable[[str, Array, Array], bool]


class BareTensor:
    def __init__(self, context: cl.Context, values: Any, layout: str = "", storage: Storage = DENSE):
        values = np.asarray(storage.pack(values)) if storage.pack else values
        self.shape, self.layout = values.shape, layout
        self.place = arrange("", values.shape, layout, storage, 0)
        self.strides, self.offset = self.place.strides, self.place.offset
        self.host = np.full(self.place.length, storage.fill or 0, values.dtype)
        self.place.view(self.host)[...] = values
        self.buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=self.host)

    def arguments(self, axes: str, unit: str) -> list[Any]:
        return [
            self,
            *(self.strides[axis_number(a, self.layout, len(self.shape))] for a in axes),
            self.offset,
        ]


class BareDevice:
    """Keeps its builds, as a careful test would."""

    def __init__(self, target: Target, queue: cl.CommandQueue):
        self.target, self.queue, self.context = target, queue, queue.context
        self.kernels: dict[object, tuple[cl.Kernel, list[Any]]] = {}

    def build(self, path: str, name: str, defines: Any = None) -> Any:
        key = (path, name, define_lines(defines))
        if key not in self.kernels:
            file = self.target.folder / path
            text = "".join(f"#define {macro} {value}\n" for macro, value in key[2]) + read(file)
            program = cl.Program(self.context, text).build(["-cl-kernel-arg-info", "-I", str(file.parent)])
            kernel = cl.Kernel(program, name)
            types = (kernel.get_arg_info(i, cl.kernel_arg_info.TYPE_NAME) for i in range(kernel.num_args))
            self.kernels[key] = kernel, [getattr(cltypes, str(spelt), None) for spelt in types]
        kernel, declared = self.kernels[key]

        def launch(
            grid: Sequence[int], group: Sequence[int] | None, *arguments: Any, round_up: bool = False
        ) -> None:
            for index, argument in enumerate(arguments):
                scalar = {int: np.int32, bool: np.int32, float: np.float32}.get(type(argument))
                scalar = scalar and (declared[index] or scalar)
                kernel.set_arg(index, scalar(argument) if scalar else getattr(argument, "buffer", argument))
            if group and round_up:
                grid = [size + -size % local for size, local in zip(grid, group, strict=True)]
            cl.enqueue_nd_range_kernel(self.queue, kernel, tuple(grid), group and tuple(group)).wait()

        return launch

    def scratch(self, shape: Sequence[int]) -> BareTensor:
        return BareTensor(self.context, np.zeros(shape, np.float32))

    def local(self, nbytes: int) -> cl.LocalMemory:
        return cl.LocalMemory(nbytes)

    def constant(self, values: Any) -> BareTensor:
        return BareTensor(self.context, values)

    def passes(self, case: Case, rng: np.random.Generator, close: Comparison = allclose) -> bool:
        specs = {**case.inputs(), **case.outputs()}
        storage = self.target.storage_for(case, list(specs))
        arrays = {name: spec and _uniform(spec, rng) for name, spec in specs.items()}
        inputs = {name: spec and arrays[name] for name, spec in case.inputs().items()}
        arrays |= {n: np.zeros_like(arrays[n]) for n, spec in specs.items() if spec and inputs.get(n) is None}
        tensors = {n: s and BareTensor(self.context, arrays[n], s.axes, storage[n]) for n, s in specs.items()}
        tensors |= {name: tensors[each.in_place] for name, each in storage.items() if each.in_place}
        if run := call_of(self.target, self, case, tensors)():
            run()
        numerics = storing(self.target.numerics_for(case), specs["dst"].dtype)
        results = self.target.operator.reference(case, numerics, *inputs.values())
        for name, expected in zip(
            case.outputs(), results if isinstance(results, tuple) else [results], strict=True
        ):
            if expected:
                tensor = tensors[name]
                cl.enqueue_copy(self.queue, tensor.host, tensor.buffer)
                if not close(self.target.operator.name, tensor.place.view(tensor.host), expected.value):
                    return False
        return True


def _uniform_blocks(spec: Any, rng: np.random.Generator) -> Any:
    """Weights in [-1, 1], with a scale for each block."""
    blocks = np.zeros(spec.shape, DTYPES[spec.dtype])
    blocks["d"] = rng.uniform(0.5, 1, spec.shape) / {"q4_0": 8, "q8_0": 128}[spec.dtype]
    blocks["qs"] = rng.integers(0, 256, blocks["qs"].shape, np.uint8).view(blocks["qs"].dtype)
    return blocks


def _uniform(spec: Any, rng: np.random.Generator) -> Any:
    if spec.dtype in BLOCK_TYPES:
        return _uniform_blocks(spec, rng)
    if spec.dtype in INTEGER_RANGES:
        low, high = (-1000, 1000) if spec.dtype == "i32" else INTEGER_RANGES[spec.dtype]
        return rng.integers(low, high, spec.shape, DTYPES[spec.dtype], endpoint=True)
    return rng.uniform(-1, 1, math.prod(spec.shape)).astype(DTYPES[spec.dtype]).reshape(spec.shape)
