"""The layers of an ONNX model."""

from collections.abc import Callable, Mapping
from pathlib import Path

from ..strategies import Operator
from ..strategies.attention import ATTENTION
from ..strategies.conv_transpose2d import CONV_TRANSPOSE2D
from ..strategies.matmul import MATMUL
from ..strategies.norm import NORM
from ..strategies.softmax import SOFTMAX
from .layer import Layer, Network, Unreadable
from .onnx_attention import attention, group_query_attention, multi_head_attention
from .onnx_file import load
from .onnx_graphs import opset_of
from .onnx_nodes import Node, Scope
from .onnx_products import gemm, matmul
from .onnx_rows import norm, softmax, written_norm
from .onnx_windows import convolution, pooling, transposed_convolution

# A reader raises Unreadable, with the reason, for a node that our operator cannot express. One that looks for
# a pattern of nodes returns None where there is none.
Reader = Callable[[Node], Layer | None]

# By the type of node.
READERS: dict[str, Reader] = {
    "Conv": convolution,
    "ConvInteger": convolution,
    "QLinearConv": convolution,
    "MaxPool": pooling,
    "AveragePool": pooling,
    "LpPool": pooling,
    "GlobalMaxPool": pooling,
    "GlobalAveragePool": pooling,
    "GlobalLpPool": pooling,
    "ConvTranspose": transposed_convolution,
    "MatMul": matmul,
    "Gemm": gemm,
    "Softmax": softmax,
    "LogSoftmax": softmax,
    "LayerNormalization": norm,
    "RMSNormalization": norm,
    "SimplifiedLayerNormalization": norm,
    "Sqrt": written_norm,
    "Attention": attention,
    "com.microsoft.MultiHeadAttention": multi_head_attention,
    "com.microsoft.GroupQueryAttention": group_query_attention,
}
# These run only if their operator is wanted, so that a classifier's head does not count as a layer that the
# convolution and pooling targets refused.
_ON_DEMAND: dict[Reader, Operator] = {
    transposed_convolution: CONV_TRANSPOSE2D,
    **dict.fromkeys((matmul, gemm), MATMUL),
    softmax: SOFTMAX,
    **dict.fromkeys((norm, written_norm), NORM),
    **dict.fromkeys((attention, multi_head_attention, group_query_attention), ATTENTION),
}


def read(
    path: Path, lengths: Mapping[str, int], wanted: Callable[[Operator], bool] = lambda operator: True
) -> Network:
    network, model = Network(), load(path, lengths)
    readers = {
        kind: each for kind, each in READERS.items() if each not in _ON_DEMAND or wanted(_ON_DEMAND[each])
    }
    others, covered = list[Node](), set[Node | None]()
    for node in Scope(model.graph, opset_of(model)).walk():
        try:
            layer = readers[node.type](node) if node.type in readers else None
        except Unreadable as reason:
            network.unread.setdefault(str(reason), []).append(node.name)
            continue
        if layer:
            network.add(layer, node.name)
            covered.update(map(node.scope.producers.get, layer.covers))
        elif node.type != "Constant":
            others.append(node)
    for node in others:
        if node not in covered:
            known = READERS.get(node.type) not in (None, written_norm)
            (network.unwanted if known else network.foreign)[node.type] += 1
    return network
