"""matmul, softmax, norm, attention and conv_transpose2d against the cases that the onnx package ships.

The ONNX reader makes each case, so this checks it too. Run with -s for the figures.
"""

import functools
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from oracle_trials import PLAIN, judged

from kerneldiff.networks.onnx_layers import read
from kerneldiff.oracles.numerics import storing

DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"
OPERATORS = {
    "matmul": ("MatMul", "Gemm"),
    "softmax": ("Softmax", "LogSoftmax"),
    "norm": ("LayerNormalization", "RMSNormalization"),
    "attention": ("Attention",),
    "conv_transpose2d": ("ConvTranspose",),
}
# How many cases agree, and how many the reader refuses, by some words of its reason.
COUNTS = {
    "matmul": (17, {"shares only b": 2}),
    "softmax": (20, {}),
    "norm": (38, {}),
    "attention": (
        19,
        {"softcap": 10, "scores": 12, "scale=": 4, "a depth of": 12, "is causal": 6, "nonpad": 1},
    ),
    "conv_transpose2d": (13, {"3-D": 1}),
}


@functools.cache
def shipped():
    """The folder and graph of every case that is one node of these types."""
    kinds, found = [kind for kinds in OPERATORS.values() for kind in kinds], []
    for path in sorted(DATA.glob("*/*/model.onnx")):
        # Parsing is the slow part, and an operator's name is in the file as plain text.
        content = b"" if "expanded" in path.parent.name else path.read_bytes()
        if any(kind.encode() in content for kind in kinds):
            graph = onnx.load_from_string(content).graph
            found += [(path.parent, graph)] * (len(graph.node) == 1)
    return found


def tensors(folder, kind):
    paths = sorted(folder.glob(f"test_data_set_0/{kind}_*.pb"))
    return [numpy_helper.to_array(onnx.load_tensor(str(path))) for path in paths]


def product_inputs(case, a, b, c=None):
    return a, b, c if case.bias else None, np.broadcast_to(c, (case.m, case.n)) if case.beta else None


def by_head(case, x):
    return x if x.ndim == 4 else x.reshape(*x.shape[:2], -1, case.depth).swapaxes(1, 2)


def attention_inputs(case, q, k, v, mask=None, past_k=None, past_v=None):
    q, k, v = (by_head(case, x) for x in (q, k, v))
    if past_k is not None:
        k, v = np.concatenate([past_k, k], 2), np.concatenate([past_v, v], 2)
    if mask is not None and mask.dtype == bool:
        mask = np.where(mask, 0, -np.inf).astype(q.dtype)
    return q, k, v, None if mask is None else np.broadcast_to(mask, case.inputs()["mask"].shape)


def filter_inputs(case, x, w, bias=None):
    """ONNX holds the weights as [in, out / groups, h, w]."""
    return x, w.reshape(case.groups, -1, *w.shape[1:]).swapaxes(1, 2), bias


INPUTS = {
    "matmul": product_inputs,
    "softmax": lambda case, x: (x, None),
    "norm": lambda case, x, gain, bias=None: (x, gain, bias),
    "attention": attention_inputs,
    "conv_transpose2d": filter_inputs,
}


def compared(layer, folder, graph):
    """ONNX's output, and what the oracle expects."""
    known = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    fed = [value.name for value in graph.input if value.name not in known]
    known |= dict(zip(fed, tensors(folder, "input"), strict=True))
    name, theirs = layer.operator.name, tensors(folder, "output")[0]
    layout = {"layout": "NCHW"} if name == "conv_transpose2d" else {}
    case = layer.operator.case_type(**layer.fields | layer.adaptable | layout, dtype=layer.dtype)
    assert case.problem() is None
    given = INPUTS[name](case, *map(known.get, graph.node[0].input))
    inputs = [
        x.reshape(spec.shape) if spec else None for x, spec in zip(given, case.inputs().values(), strict=True)
    ]
    expected = layer.operator.reference(case, storing(PLAIN, case.dtype), *inputs)
    return (by_head(case, theirs) if name == "attention" else theirs).reshape(expected.value.shape), expected


@pytest.mark.parametrize("operator", OPERATORS)
def test_agrees_with_onnx(operator):
    agreed, refused, closeness = 0, Counter(), 0.0
    for folder, graph in shipped():
        if graph.node[0].op_type in OPERATORS[operator]:
            network = read(folder / "model.onnx", {})
            for reason in network.unread:
                refused[next((words for words in COUNTS[operator][1] if words in reason), reason)] += 1
            for layer, _ in network.layers:
                theirs, expected = compared(layer, folder, graph)
                result = judged(theirs, expected)
                assert np.isfinite(expected.bound).all(), folder.name
                assert result.wrong is None, folder.name
                assert result.decisive, folder.name
                agreed, closeness = agreed + 1, max(closeness, result.closeness)
    print(f"\n{operator}: {agreed} agree, using {closeness:.2f} of a bound at most. Refused: {dict(refused)}")
    assert (agreed, refused) == COUNTS[operator], (
        f"these counts are for onnx 1.22.0, and this is {onnx.__version__}"
    )
