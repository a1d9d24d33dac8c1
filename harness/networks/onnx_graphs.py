"""Finding things in ONNX's messages."""

from collections.abc import Iterable, Iterator

import numpy as np
import onnx

# A tensor with more elements is a weight. Inference reads the values of smaller ones, which may be shapes.
MOST_KEPT = 1024
# What onnx's C++ code raises, by way of its bindings.
REFUSALS = (
    onnx.checker.ValidationError,
    onnx.shape_inference.InferenceError,
    RuntimeError,
    ValueError,
    IndexError,
)


def printable(name: str | bytes) -> str:
    """Protocol Buffers gives bytes for a name that is not UTF-8."""
    return name if isinstance(name, str) and name.isprintable() else repr(name)


def subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def nodes_within(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        yield node
        for graph in subgraphs(node):
            yield from nodes_within(graph.node)


def graphs_of(graph: onnx.GraphProto) -> list[onnx.GraphProto]:
    return [graph, *(inner for node in nodes_within(graph.node) for inner in subgraphs(node))]


def type_of(node: onnx.NodeProto) -> str:
    domain, name = printable(node.domain), printable(node.op_type)
    return name if domain in ("", "ai.onnx") else f"{domain}.{name}"


def opset_of(model: onnx.ModelProto) -> int:
    """The version of ONNX's own operators."""
    return next((each.version for each in model.opset_import if each.domain in ("", "ai.onnx")), 1)


def constant_of(node: onnx.NodeProto) -> onnx.TensorProto | None:
    """The numbers that a Constant node gives."""
    for attribute in node.attribute if type_of(node) == "Constant" else ():
        if attribute.name == "value":
            tensor: onnx.TensorProto = attribute.t
            return tensor
        forms = {
            "value_float": (attribute.f, "f4"),
            "value_floats": (attribute.floats, "f4"),
            "value_int": (attribute.i, "i8"),
            "value_ints": (attribute.ints, "i8"),
        }
        if attribute.name in forms:
            return onnx.numpy_helper.from_array(np.array(*forms[attribute.name]))
    return None
