"""The shapes that ONNX's inference leaves open because the model computes them.

An exported transformer takes a tensor's shape apart, and builds the next one from the pieces. Inference follows
little of that. Here each node is inferred in turn, and those on small constant tensors are run.
"""

import math
from collections import ChainMap
from contextlib import suppress

import numpy as np
import onnx
from onnx import TensorProto, TypeProto

from .onnx_graphs import MOST_KEPT, REFUSALS, constant_of, graphs_of, opset_of, subgraphs, type_of

# What exporters compute shapes with. None of these takes long on small tensors.
_ARITHMETIC = {
    *("Abs", "Add", "Ceil", "Div", "Floor", "Max", "Min", "Mod", "Mul", "Neg", "ReduceProd", "Sqrt", "Sub"),
    *("And", "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Not", "Or", "Where"),
    *("Cast", "Concat", "ConstantOfShape", "Expand", "Gather", "Identity", "Range", "Reshape", "Slice"),
    *("Split", "Squeeze", "Transpose", "Unsqueeze"),
}
# ONNX Runtime's operators whose first output has the shape and type of their first input.
_SHAPE_KEEPING = {
    "SimplifiedLayerNormalization",
    *(f"com.microsoft.{name}" for name in ("BiasGelu", "FastGelu", "Gelu", "QuickGelu", "RotaryEmbedding")),
}
# So has the fourth output of these, which is the sum before it is normalised.
_SKIP_NORMS = ("com.microsoft.SkipLayerNormalization", "com.microsoft.SkipSimplifiedLayerNormalization")


def _lengths(kind: TypeProto | None) -> list[int] | None:
    """None unless all are known."""
    if kind is None or not kind.tensor_type.HasField("shape"):
        return None
    dimensions = kind.tensor_type.shape.dim
    return [d.dim_value for d in dimensions] if all(d.HasField("dim_value") for d in dimensions) else None


def _is_small(tensor: TensorProto) -> bool:
    return math.prod(tensor.dims) <= MOST_KEPT and tensor.data_location != TensorProto.EXTERNAL


def _merge(known: TypeProto, found: TypeProto) -> None:
    """What the model records stands. Only its gaps are filled."""
    if not found.HasField("tensor_type") or known.WhichOneof("value") not in (None, "tensor_type"):
        return
    old, new = known.tensor_type, found.tensor_type
    old.elem_type = old.elem_type or new.elem_type
    if new.HasField("shape") and not old.HasField("shape"):
        old.shape.CopyFrom(new.shape)
    elif len(old.shape.dim) == len(new.shape.dim):
        for gap, length in zip(old.shape.dim, new.shape.dim, strict=True):
            if length.HasField("dim_value") and not gap.HasField("dim_value"):
                gap.dim_value = length.dim_value


class _Graph:
    """One graph. It sees the tensors of the graphs around it."""

    def __init__(self, model: onnx.ModelProto, graph: onnx.GraphProto, outer: "_Graph | None" = None):
        self.model, self.graph, self.opset = model, graph, opset_of(model)
        self.types: ChainMap[str, TypeProto] = outer.types.new_child() if outer else ChainMap()
        self.data: ChainMap[str, TensorProto] = outer.data.new_child() if outer else ChainMap()
        self.types.update({v.name: v.type for v in (*graph.output, *graph.value_info, *graph.input)})
        for tensor in graph.initializer:
            self._hold(tensor.name, tensor)

    def _hold(self, name: str, tensor: TensorProto) -> None:
        self.types[name] = onnx.helper.make_tensor_type_proto(tensor.data_type, tensor.dims)
        if _is_small(tensor):
            self.data[name] = tensor

    def _inferred(self, node: onnx.NodeProto) -> dict[str, TypeProto]:
        kind, types = type_of(node), {name: self.types[name] for name in node.input if name}
        if kind in _SHAPE_KEEPING or kind in _SKIP_NORMS:
            return dict.fromkeys(node.output[::3], types[node.input[0]])
        if kind in ("com.microsoft.MultiHeadAttention", "com.microsoft.GroupQueryAttention"):
            q, k, v = (_lengths(types[name]) or [] for name in node.input[:3])
            # The keys' heads are as deep as the queries'. If the values' are too, so are the output's.
            return {node.output[0]: types[node.input[0]]} if len(q) == 3 and k and k == v else {}
        if kind != node.op_type or not onnx.defs.has(kind):
            return {}
        schema = onnx.defs.get_schema(kind, self.opset)
        data = {name: self.data[name] for name in types if name in self.data}
        imports = list(self.model.opset_import)
        return onnx.shape_inference.infer_node_outputs(schema, node, types, data, opset_imports=imports)

    def _computed(self, node: onnx.NodeProto) -> list[np.ndarray]:
        """The node's outputs, if they are small and do not depend on the model's input values."""
        kind, names = type_of(node), [name for name in node.input if name]
        if kind in ("Shape", "Size") and (shape := _lengths(self.types[names[0]])) is not None:
            ends = {attribute.name: attribute.i for attribute in node.attribute}
            part = shape[ends.get("start") : ends.get("end")]
            return [np.array(part if kind == "Shape" else math.prod(shape), "i8")]
        if kind not in _ARITHMETIC or not all(name in self.data for name in names):
            return []
        shapes = [_lengths(each) for each in self._inferred(node).values()]
        if not shapes or any(shape is None or math.prod(shape) > MOST_KEPT for shape in shapes):
            return []
        # It takes a while to import, and most convolutional models never get here.
        from onnx.reference import ReferenceEvaluator

        outputs = [onnx.helper.make_empty_tensor_value_info(name) for name in node.output]
        evaluator = ReferenceEvaluator(onnx.helper.make_graph([node], "", [], outputs), {"": self.opset})
        with np.errstate(all="ignore"):
            results = evaluator.run(
                None, {name: onnx.numpy_helper.to_array(self.data[name]) for name in names}
            )
        return [np.asarray(result) for result in results]

    def _visit(self, node: onnx.NodeProto) -> None:
        if (tensor := constant_of(node)) is not None:
            self._hold(node.output[0], tensor)
            return
        if any(name and _lengths(self.types.get(name)) is None for name in node.output):
            for name, found in self._inferred(node).items():
                if name and name not in self.types:
                    self.types[name] = self.graph.value_info.add(name=name).type
                if name:
                    _merge(self.types[name], found)
        for name, array in zip(node.output, self._computed(node), strict=False):
            self.data[name] = onnx.numpy_helper.from_array(array, name)

    def complete(self) -> None:
        for node in self.graph.node:
            for graph in subgraphs(node):
                _Graph(self.model, graph, self).complete()
            # A node that is not valid leaves its shapes unknown, and the readers say so for the layers after it.
            with suppress(*REFUSALS, onnx.defs.SchemaError, KeyError, TypeError, ArithmeticError):
                self._visit(node)


def complete_shapes(model: onnx.ModelProto) -> None:
    """Add to the shapes of a model that has been through inference."""
    for graph in graphs_of(model.graph):
        known = {v.name for v in (*graph.value_info, *graph.output) if _lengths(v.type) is not None}
        if any(name and name not in known for node in graph.node for name in node.output):
            _Graph(model, model.graph).complete()
            return
