"""Opening an ONNX file, and inferring the shapes of its tensors."""

import graphlib
import math
from collections.abc import Mapping
from pathlib import Path

import onnx
import onnx.inliner
from google.protobuf.message import DecodeError

from ..strategies import UsageError
from ..strategies.limits import unknown
from .onnx_graphs import MOST_KEPT, REFUSALS, graphs_of, nodes_within, printable
from .onnx_shapes import complete_shapes

# Protocol Buffers cannot hold more. A larger model keeps its weights in other files.
MOST_BYTES = (1 << 31) - 1
_DATA = ("raw_data", "float_data", "int32_data", "int64_data", "double_data", "uint64_data", "string_data")

Dimension = onnx.TensorShapeProto.Dimension


def _parsed(path: Path) -> onnx.ModelProto:
    if not path.is_file():
        raise UsageError(f"There is no model file {path}.")
    if (size := path.stat().st_size) > MOST_BYTES:
        raise UsageError(
            f"{path} has {size:,} bytes, and an ONNX file has under 2 GiB. Save the model with external data."
        )
    with path.open("rb") as file:
        start = file.read(64)
    if start.startswith(b"version https://git-lfs"):
        raise UsageError(f"{path} is a Git LFS pointer, not the model. Run `git lfs pull`.")
    # The first byte holds a field's number, so most other files are refused without being read.
    if not start or (start[0] < 0x80 and start[0] >> 3 not in onnx.ModelProto.DESCRIPTOR.fields_by_number):
        raise UsageError(f"{path} is not an ONNX model{'' if start else ': it is empty'}.")
    try:
        model = onnx.load_model_from_string(path.read_bytes())
    except (DecodeError, UnicodeDecodeError):
        raise UsageError(f"{path} is not an ONNX model, or is damaged: it cannot be parsed.") from None
    if not model.graph.node:
        raise UsageError(f"{path} is not an ONNX model, or is damaged: it has no graph with nodes.")
    return model


def _drop_weights(model: onnx.ModelProto) -> None:
    """Inlining and inference each copy the model several times."""
    tensors = [tensor for graph in graphs_of(model.graph) for tensor in graph.initializer]
    tensors += [a.t for node in nodes_within(model.graph.node) for a in node.attribute if a.HasField("t")]
    for tensor in tensors:
        if math.prod(tensor.dims) > MOST_KEPT:
            for name in _DATA:
                tensor.ClearField(name)


def _inlined(model: onnx.ModelProto) -> onnx.ModelProto:
    """Some releases of onnx crash on the two faults that are looked for here."""
    if model.functions:
        calls = {
            (f.domain, f.name, f.overload): {(n.domain, n.op_type, n.overload) for n in nodes_within(f.node)}
            for f in model.functions
        }
        try:
            graphlib.TopologicalSorter(calls).prepare()
        except graphlib.CycleError as cycle:
            raise ValueError(f"the function {printable(cycle.args[1][0][1])} calls itself") from None
        model = onnx.inliner.inline_local_functions(model)
    for node in nodes_within(model.graph.node):
        if not node.domain and any(a.name == "strides" and 0 in a.ints for a in node.attribute):
            raise ValueError(f"the node {printable(node.name or node.op_type)} has a stride of 0")
    return model


def _dimensions(model: onnx.ModelProto) -> list[Dimension]:
    values = (v for graph in graphs_of(model.graph) for v in (*graph.input, *graph.value_info, *graph.output))
    return [dimension for value in values for dimension in value.type.tensor_type.shape.dim]


def _name_inputs(model: onnx.ModelProto) -> set[str]:
    """Give a name to each open dimension of an input that lacks one. Returns those of the batches."""
    for dimension in _dimensions(model):
        # Some exporters write -1 for an open dimension, and some give them all the name "?".
        if dimension.dim_value < 0 or dimension.dim_param == "?":
            dimension.Clear()
    batches, others = set[str](), set[str]()
    for value in model.graph.input:
        for axis, dimension in enumerate(value.type.tensor_type.shape.dim):
            if not dimension.dim_value:
                dimension.dim_param = dimension.dim_param or f"{printable(value.name)}:{axis}"
                (others if axis else batches).add(dimension.dim_param)
    return batches - others


def _forget_fixed_shapes(model: onnx.ModelProto) -> None:
    """A model whose inputs were made symbolic after its export still records the shapes of the old size."""
    for graph in graphs_of(model.graph):
        for value in (*graph.value_info, *graph.output):
            shape = value.type.tensor_type.shape.dim
            if shape and all(dimension.dim_value for dimension in shape):
                value.type.tensor_type.ClearField("shape")


def _inferred(model: onnx.ModelProto, lengths: Mapping[str, int]) -> onnx.ModelProto:
    for dimension in _dimensions(model):
        if dimension.dim_param in lengths:
            dimension.dim_value = lengths[dimension.dim_param]
    return onnx.shape_inference.infer_shapes(model, data_prop=True)


def _symbols(model: onnx.ModelProto) -> dict[str, None]:
    return dict.fromkeys(printable(each.dim_param) for each in _dimensions(model) if each.dim_param)


def load(path: Path, lengths: Mapping[str, int]) -> onnx.ModelProto:
    """The model without its weights or functions, and with its shapes. `lengths` sets symbolic dimensions."""
    model = _parsed(path)
    _drop_weights(model)
    try:
        model = _inlined(model)
        batches = _name_inputs(model)
        declared = _symbols(model)
        if lengths:
            _forget_fixed_shapes(model)
        model = _inferred(model, dict.fromkeys(batches, 1) | dict(lengths))
        # Inference makes up a name for each length that depends on data.
        names = declared | _symbols(model)
        if lengths.keys() - declared.keys():
            model = _inferred(model, lengths)
    except REFUSALS as error:
        raise UsageError(f"{path} is not a valid ONNX model: {str(error).strip().rstrip('.')}.") from None
    for name in lengths:
        if not names:
            raise UsageError(f"--dim cannot set {name!r}: {path} has no symbolic dimension.")
        if name not in names:
            raise unknown("dimension", name, names)
    complete_shapes(model)
    return model
