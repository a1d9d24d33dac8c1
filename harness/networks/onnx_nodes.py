"""A node of an ONNX graph, with what its readers need to know of the tensors and nodes around it."""

import math
import shlex
from collections import ChainMap, Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import onnx
from onnx import AttributeProto, TensorProto

from .layer import Unreadable
from .onnx_graphs import constant_of, graphs_of, printable, subgraphs, type_of

T = TypeVar("T")

DTYPES: dict[int, str] = {
    TensorProto.FLOAT: "f32",
    TensorProto.FLOAT16: "f16",
    TensorProto.UINT8: "qasymm8",
    TensorProto.INT8: "qasymm8_signed",
    TensorProto.DOUBLE: "f64",
    TensorProto.BFLOAT16: "bf16",
}
_KINDS: dict[type, int] = {
    int: AttributeProto.INT,
    float: AttributeProto.FLOAT,
    bytes: AttributeProto.STRING,
    list: AttributeProto.INTS,
}


@dataclass(frozen=True)
class Value:
    """A length that is not known is its symbol, which may be empty. `tensor` holds a constant's data."""

    shape: tuple[int | str, ...] | None = None
    dtype: int = TensorProto.UNDEFINED
    tensor: TensorProto | None = None


def shortest(value: float) -> float:
    """The shortest decimal that gives the same float32."""
    return float(str(np.float32(value)))


def _declared(value: onnx.ValueInfoProto) -> Value:
    kind = value.type.tensor_type
    shape = tuple(d.dim_value if d.HasField("dim_value") else printable(d.dim_param) for d in kind.shape.dim)
    return Value(shape if kind.HasField("shape") else None, kind.elem_type)


class Scope:
    """One graph. It sees the values of the graphs around it."""

    def __init__(self, graph: onnx.GraphProto, opset: int, outer: "Scope | None" = None):
        self.opset = opset
        self.nodes = [Node(node, self) for node in graph.node]
        values = {value.name: _declared(value) for value in (*graph.output, *graph.value_info, *graph.input)}
        constants = {tensor.name: tensor for tensor in graph.initializer}
        constants |= {node.output(0): t for node in self.nodes if (t := constant_of(node.proto)) is not None}
        values |= {name: Value(tuple(t.dims), t.data_type, t) for name, t in constants.items()}
        self.values: ChainMap[str, Value] = outer.values.new_child(values) if outer else ChainMap(values)
        self.producers = {name: node for node in self.nodes for name in node.proto.output if name}
        self.consumers: dict[str, list[Node]] = {}
        for node in self.nodes:
            for name in node.proto.input:
                self.consumers.setdefault(name, []).append(node)
        self.uses: Counter[str] = Counter()
        for each in graphs_of(graph):
            self.uses.update(name for node in each.node for name in node.input)
            self.uses.update(value.name for value in each.output)
        shapes = (values[value.name].shape or () for value in graph.input)
        # The symbolic dimensions of the model's inputs.
        self.open: list[str] = (
            outer.open if outer else [n for shape in shapes for n in shape if isinstance(n, str)]
        )

    def walk(self) -> Iterator["Node"]:
        for node in self.nodes:
            yield node
            for graph in subgraphs(node.proto):
                yield from Scope(graph, self.opset, self).walk()


@dataclass(frozen=True, eq=False)
class Node:
    proto: onnx.NodeProto
    scope: Scope

    @property
    def name(self) -> str:
        """A node need not have a name, but its output does."""
        return printable(self.proto.name or self.output(0) or self.type)

    @property
    def type(self) -> str:
        return type_of(self.proto)

    def input(self, place: int) -> str:
        """The tensor's name, which is empty if it is left out."""
        return self.proto.input[place] if place < len(self.proto.input) else ""

    def output(self, place: int) -> str:
        return self.proto.output[place] if place < len(self.proto.output) else ""

    def attribute(self, name: str, default: Any) -> Any:
        """It must have the type of its default. A list holds integers."""
        for attribute in self.proto.attribute:
            if attribute.name == name:
                if attribute.type != _KINDS[type(default)] or attribute.ref_attr_name:
                    raise Unreadable(f"its attribute {name} has the wrong type")
                return onnx.helper.get_attribute_value(attribute)
        return default

    def value(self, tensor: str) -> Value:
        return self.scope.values.get(tensor, Value())

    def shape(self, tensor: str, *, batched: bool = False) -> list[int]:
        """If it is `batched`, an unknown first length is 1."""
        shape = self.value(tensor).shape
        if shape and batched and isinstance(shape[0], str):
            shape = (1, *shape[1:])
        lengths = [length for length in shape or () if isinstance(length, int)]
        if shape is None or len(lengths) < len(shape):
            symbols = self.scope.open or [n for n in shape or () if n and isinstance(n, str)]
            flags = " ".join(f"--dim {shlex.quote(f'{name}=N')}" for name in dict.fromkeys(symbols))
            advice = f"give {flags}" if flags else "inference does not reach it, and --dim has nothing to set"
            raise Unreadable(f"its shape is unknown: {advice}")
        return lengths

    def operand(self, place: int) -> list[int]:
        """The shape of an input that is not empty.

        An unknown first length is the batch only if the model's inputs have none open: it may be that of a sequence.
        """
        tensor = self.input(place)
        batched = not self.scope.open and len(self.value(tensor).shape or ()) > (2 if place else 1)
        if min(shape := self.shape(tensor, batched=batched), default=1) < 1:
            raise Unreadable("its input is empty")
        return shape

    def real(self, name: str, default: float) -> float:
        if not math.isfinite(value := shortest(self.attribute(name, default))):
            raise Unreadable(f"its attribute {name} is {value}")
        return value

    def number(self, tensor: str) -> float | None:
        """A constant of one element, as the shortest decimal that gives it. External data is never read."""
        data = self.value(tensor).tensor
        if data is None or data.data_location == TensorProto.EXTERNAL or any(n != 1 for n in data.dims):
            return None
        try:
            return float(str(onnx.numpy_helper.to_array(data).reshape(())[()]))
        except (ValueError, TypeError, KeyError):
            return None

    def dequantiser(self, tensor: str) -> "Node | None":
        """A model in the QDQ form says that a node is quantised by dequantising its inputs."""
        return self.source(tensor, "DequantizeLinear")

    def dtype(self, tensor: str) -> str:
        source = self.dequantiser(tensor)
        return DTYPES.get(self.value(source.input(0) if source else tensor).dtype, "another type")

    def source(self, tensor: str, *types: str) -> "Node | None":
        """The node that gives the tensor, if it has one of the types."""
        producer = self.scope.producers.get(tensor)
        return producer if producer and producer.type in types else None

    @property
    def users(self) -> list["Node"]:
        """The nodes that use this one's output. There are none if a subgraph or the graph's outputs do too."""
        users = self.scope.consumers.get(self.output(0), [])
        return users if len(users) == self.scope.uses[self.output(0)] else []

    @property
    def follower(self) -> "Node | None":
        """The node that alone uses this one's output, as its first input."""
        users = self.users
        return users[0] if len(users) == 1 and users[0].input(0) == self.output(0) else None

    def then(self, kind: str) -> "tuple[Node, str] | None":
        """The node of this type that alone uses this one's output, and its other input."""
        users = self.users
        if len(users) != 1 or users[0].type != kind:
            return None
        return users[0], users[0].other(self.output(0))

    def other(self, tensor: str) -> str:
        """Of two inputs, the one that is not this tensor."""
        return self.input(1 if self.input(0) == tensor else 0)

    def spans(self, tensor: str, lengths: list[int]) -> bool:
        """Whether the tensor has these last lengths, and is broadcast along any axes before them."""
        shape = self.value(tensor).shape
        rank = max(len(shape or ()), len(lengths))
        return shape is not None and padded(shape, rank) == padded(lengths, rank)

    def is_vector(self, tensor: str, length: int) -> bool:
        """Whether it is a gain or a bias for rows of this length. A residual of one row has that size too."""
        value = self.value(tensor)
        return self.spans(tensor, [length]) and (value.tensor is not None or len(value.shape or ()) == 1)


def padded(shape: Sequence[T], rank: int) -> list[T | int]:
    """As broadcasting aligns it."""
    return [*[1] * (rank - len(shape)), *shape]
