"""Small ONNX models, and the targets that their layers are offered to."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from kerneldiff.networks.matching import match
from kerneldiff.strategies.space import Space

node = helper.make_node


def value(name, shape=None, dtype=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, dtype, shape)


def model(nodes, shape=(1, 4, 8, 8), *, dtype=TensorProto.FLOAT, opset=22, outputs=None, **constants):
    """Its input is x. A constant is an array, or the shape of one."""
    arrays = {
        name: np.ones(c, "f4") if isinstance(c, tuple) else np.asarray(c) for name, c in constants.items()
    }
    graph = helper.make_graph(
        nodes,
        "graph",
        [value("x", shape, dtype)],
        [value(name, dtype=TensorProto.UNDEFINED) for name in outputs or nodes[-1].output],
        [numpy_helper.from_array(array, name) for name, array in arrays.items()],
    )
    opsets = {"": opset, "my": 1, "com.microsoft": 1}
    return helper.make_model(graph, opset_imports=[helper.make_opsetid(*each) for each in opsets.items()])


def conv(name="conv", source="x", **attributes):
    return node("Conv", [source, "w"], [f"{name}_out"], name, **attributes)


def pool(kind="MaxPool", name="pool", source="x", **attributes):
    return node(kind, [source], [f"{name}_out"], name, **attributes)


def matched(layer, where=None, knobs=None, **limits):
    return match(Space(layer.operator.case_type, limits, where, knobs), layer)


def only(layer, *names, **limits):
    """These fields of the one case with which a target runs the layer, and then the changes."""
    (result,) = matched(layer, **limits)
    return *(result.case[name] for name in names), result.changes


def reason(network):
    assert not network.layers
    (text,) = network.unread
    return text
