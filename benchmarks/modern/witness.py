"""Check that each fault applies, builds and fails on its witness, where the correct kernel passes.

    python benchmarks/modern/witness.py seen

It runs the launchers on pyopencl and compares with plain NumPy, so it uses none of kerneldiff's search, oracles or
bounds. Only the case types are kerneldiff's. It needs PoCL.
"""

import argparse
import dataclasses
import importlib
import math
import multiprocessing
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from types import SimpleNamespace

import numpy as np
from fault import SETS, VARIETY, load

import kerneldiff as kd
from kerneldiff import oracles

CASES = {
    "matmul": oracles.MatmulCase,
    "softmax": oracles.SoftmaxCase,
    "norm": oracles.NormCase,
    "attention": oracles.AttentionCase,
    "conv_transpose2d": oracles.ConvTranspose2dCase,
}
STORED = {"f32": np.float32, "f16": np.float16, "qasymm8": np.uint8}
SCALARS = {"int": np.int32, "float": np.float32}

# Errors as shares of the largest expected value. The gap keeps rounding from passing for a fault.
PASSES, FAILS = 1e-3, 1e-2

# Room after each tensor, so that a stray access does not crash.
MARGIN_BYTES = 1 << 16

DIRTY = "__kernel void dirty(__local volatile float *p) { for (int i = 0; i < 8192; i++) p[i] = NAN; }"


class Device:
    """As much of `kd.Device` as the launchers use. Before each launch, local memory is left full of NaN."""

    def __init__(self, folder):
        # With one thread, every work-group gets the same local memory.
        os.environ["POCL_MAX_PTHREAD_COUNT"] = "1"
        self.cl = cl = importlib.import_module("pyopencl")
        pocl = max((p for p in cl.get_platforms() if "PoCL" in p.version), key=lambda p: p.version)
        self.context = cl.Context(pocl.get_devices()[:1])
        self.queue = cl.CommandQueue(self.context)
        self.folder = folder
        self.local = cl.LocalMemory
        self.dirty = cl.Program(self.context, DIRTY).build().dirty

    def constant(self, array):
        padded = np.frombuffer(array.tobytes() + b"\xff" * MARGIN_BYTES, np.uint8)
        buffer = self.cl.Buffer(self.context, self.cl.mem_flags.COPY_HOST_PTR, hostbuf=padded)

        def read():
            result = np.empty(array.shape, array.dtype)
            self.cl.enqueue_copy(self.queue, result, buffer)
            return result

        strides = [stride // array.itemsize for stride in array.strides]
        return SimpleNamespace(buffer=buffer, read=read, size=array.size, offset=0, strides=strides)

    def scratch(self, shape, dtype):
        return self.constant(np.full(shape, 255 if dtype == "qasymm8" else np.nan, STORED[dtype]))

    def build(self, path, name, defines=None, options=""):
        source = (self.folder / path).read_text()
        flags = [f"-D{key}={value}" for key, value in (defines or {}).items() if value]
        flags += ["-I", str(self.folder / "cl"), "-cl-kernel-arg-info", options]
        kernel = self.cl.Kernel(self.cl.Program(self.context, source).build(flags, cache_dir=False), name)

        def argument(index, value):
            scalar = SCALARS.get(kernel.get_arg_info(index, self.cl.kernel_arg_info.TYPE_NAME))
            return scalar(value) if scalar else getattr(value, "buffer", value)

        def launch(grid, group, *arguments, round_up=False):
            if round_up:
                grid = [-(-n // size) * size for n, size in zip(grid, group, strict=True)]
            self.dirty(self.queue, (1,), (1,), self.local(4 * 8192))
            kernel(self.queue, grid, group, *(argument(*pair) for pair in enumerate(arguments)))

        return launch


def make_input(rng, spec, change):
    """The stored array, and the numbers that it stands for. For blocks, `change` gets the scales."""
    if spec.dtype in ("q4_0", "q8_0"):
        d = change(rng.standard_normal(spec.shape)).astype(np.float16)
        if spec.dtype == "q8_0":
            qs = q = rng.integers(-127, 128, (*spec.shape, 32), np.int8)
        else:
            qs = rng.integers(0, 256, (*spec.shape, 16), np.uint8)
            q = np.concatenate([qs & 15, qs >> 4], -1).astype(np.int8) - 8
        blocks = np.empty(spec.shape, [("d", np.float16), ("qs", qs.dtype, qs.shape[-1])])
        blocks["d"], blocks["qs"] = d, qs
        return blocks, (d.astype(float)[..., None] * q).reshape(*spec.shape[:-1], -1)
    stored = np.ascontiguousarray(change(rng.standard_normal(spec.shape)), STORED[spec.dtype])
    return stored, stored.astype(float)


def matmul(case, a, b, bias=0, dst=0):
    a = a.swapaxes(1, 2) if case.transpose_a else a
    b = b.swapaxes(1, 2) if case.transpose_b else b
    x = case.alpha * a @ b.repeat(case.share_b, 0) + case.beta * dst + bias
    gelu_tanh = 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    return {None: x, "gelu_tanh": gelu_tanh}[case.activation]


def log_softmax(x, axis):
    x = x - x.max(axis, keepdims=True)
    return x - np.log(np.exp(x).sum(axis, keepdims=True))


def softmax(case, src, mask=0):
    result = log_softmax(case.scale * src + mask, 1)
    return result if case.log else np.exp(result)


def norm(case, src, gain=1, bias=0):
    x = src - src.mean(1, keepdims=True) if case.mode == "layer" else src
    return x / np.sqrt((x * x).mean(1, keepdims=True) + case.epsilon) * gain + bias


def attention(case, q, k, v, mask=0):
    logits = q @ k.repeat(case.share_kv, 1).swapaxes(2, 3) / math.sqrt(case.depth) + mask
    if case.causal:
        logits = np.where(np.tri(case.queries, case.keys, case.keys - case.queries, bool), logits, -np.inf)
    return np.exp(log_softmax(logits, 3)) @ v.repeat(case.share_kv, 1)


def conv_transpose2d(case, src, weights, bias=0):
    """In NHWC, with one group."""
    height, width = case.pad_top + case.out_h, case.pad_left + case.out_w
    full = np.zeros((case.batch, height + case.pad_bottom, width + case.pad_right, case.out_channels))
    for i, j in np.ndindex(case.kernel_h, case.kernel_w):
        reached = full[:, i * case.dilation_h :: case.stride_h, j * case.dilation_w :: case.stride_w]
        copy = (src - case.src_zero_point) @ (weights[:, i, j] - case.weight_zero_point).T
        reached[:, : case.height, : case.width] += copy
    result = full[:, case.pad_top : height, case.pad_left : width] + bias
    if case.quantised:
        multiplier = case.src_scale * case.weight_scale / case.dst_scale
        return np.clip(np.rint(result * multiplier) + case.dst_zero_point, 0, 255)
    return result


def launcher(folder, name):
    """A target's operator and its bare function."""
    kd.target = lambda operator, **_: lambda function: (operator, function)
    sys.path.insert(0, str(folder))
    return getattr(importlib.import_module("targets"), name)


def witness_error(set_name, index, folder):
    fault = load(set_name)[index]
    operator, launch = launcher(folder, fault.target)
    fields = {field.name for field in dataclasses.fields(CASES[operator])}
    case = CASES[operator](**{name: value for name, value in fault.witness.items() if name in fields})
    for knob in fault.witness.keys() - fields:
        object.__setattr__(case, knob, fault.witness[knob])

    device, rng = Device(folder), np.random.default_rng(0)
    tensors, numbers = dict.fromkeys(case.inputs()), {}
    for name, spec in case.inputs().items():
        if spec:
            stored, numbers[name] = make_input(rng, spec, fault.values.get(name, lambda x: x))
            tensors[name] = device.constant(stored)
    output = case.outputs()["dst"]
    dst = tensors["dst"] = tensors.get("dst") or device.scratch(output.shape, output.dtype)
    launch(device, case, *tensors.values())
    expected = globals()[operator](case, **numbers)
    return (
        np.nan_to_num(np.abs(dst.read() - expected), nan=np.inf, posinf=np.inf).max() / np.abs(expected).max()
    )


def in_a_new_process(*arguments):
    """The copies have modules of the same names, so each needs an interpreter of its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(witness_error, *arguments).result()


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("set", choices=SETS)
    parser.add_argument("names", nargs="*", help="only these faults")
    options = parser.parse_args()
    unproven = 0
    for index, fault in enumerate(load(options.set)):
        if options.names and fault.name not in options.names:
            continue
        with tempfile.TemporaryDirectory(prefix="kerneldiff-witness-") as folder:
            correct = in_a_new_process(options.set, index, VARIETY)
            planted = in_a_new_process(options.set, index, fault.plant(folder))
        verdict = "fails" if planted > FAILS else "reasoned" if fault.reasoned else "NOT SHOWN"
        verdict = verdict if correct < PASSES else "CORRECT KERNEL FAILS"
        unproven += verdict.isupper()
        print(f"{fault.name:36} correct {correct:8.1e}  planted {planted:8.1e}  {verdict}", flush=True)
    return 1 if unproven else 0


if __name__ == "__main__":
    sys.exit(main())
