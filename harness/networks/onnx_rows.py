"""Readers of ONNX's softmax and normalisation nodes."""

import math
from typing import Any

from ..strategies.norm import NORM
from ..strategies.softmax import SOFTMAX
from .layer import Form, Layer, Unreadable
from .onnx_nodes import Node

# Before it, a softmax takes all the axes from its own onwards as one, and its axis defaults to 1.
_ONE_AXIS_OPSET = 13


def _axis(node: Node, shape: list[int], default: int) -> int:
    axis: int = node.attribute("axis", default)
    if not -len(shape) <= axis < len(shape):
        raise Unreadable(f"its input {shape} has no axis {axis}")
    return axis % len(shape)


def softmax(node: Node) -> Layer:
    shape, single = node.operand(0), node.scope.opset >= _ONE_AXIS_OPSET
    start = _axis(node, shape, -1 if single else 1)
    stop = start + 1 if single else len(shape)
    parts = {"outer": shape[:start], "length": shape[start:stop], "inner": shape[stop:]}
    fields = {name: math.prod(part) for name, part in parts.items()}
    options = {"log": node.type == "LogSoftmax", "scale": 1.0, "mask": False}
    return Layer(SOFTMAX, fields | options, node.dtype(node.input(0)))


def _norm(
    node: Node, shape: list[int], axis: int, mode: str, epsilon: float, tensors: dict[str, str], **rest: Any
) -> Layer:
    """`tensors` names the model's src and dst, and its gain and bias if it has them."""
    if not 0 <= epsilon < math.inf:
        raise Unreadable(f"its epsilon is {epsilon}")
    fields = {"rows": math.prod(shape[:axis]), "length": math.prod(shape[axis:]), "mode": mode}
    fields |= {name: name in tensors for name in ("gain", "bias")}
    dtypes = {name: node.dtype(tensor) for name, tensor in tensors.items() if node.value(tensor).dtype}
    return Layer(
        NORM, fields, node.dtype(tensors["src"]), adaptable={"epsilon": epsilon}, dtypes=dtypes, **rest
    )


def norm(node: Node) -> Layer:
    shape = node.operand(0)
    axis, tensors = _axis(node, shape, -1), {"src": node.input(0), "dst": node.output(0)}
    for place, name in ((1, "gain"), (2, "bias")):
        if tensor := node.input(place):
            own, tensors[name] = node.shape(tensor), tensor
            if not node.spans(tensor, shape[axis:]):
                raise Unreadable(
                    f"its {name} {own} is not one number for each of the {shape[axis:]} in a row"
                )
    used = any(name and node.scope.uses[name] for name in node.proto.output[1:])
    mode = "layer" if node.type == "LayerNormalization" else "rms"
    forms = (Form({}, ("no output of statistics",) * used),)
    return _norm(node, shape, axis, mode, node.real("epsilon", 1e-5), tensors, forms=forms)


def _uncast(node: Node, tensor: str) -> str:
    """Exporters cast around a norm, even to the type that the tensor has."""
    cast = node.source(tensor, "Cast")
    return cast.input(0) if cast else tensor


def _mean(node: Node, tensor: str) -> Node | None:
    """The node that gives the tensor, if that is the mean of each row."""
    if not (mean := node.source(tensor, "ReduceMean")) or not mean.attribute("keepdims", 1):
        return None
    # The axes were an attribute until opset 18.
    axes = [mean.number(mean.input(1))] if mean.input(1) else mean.attribute("axes", [])
    return mean if axes in ([-1], [len(mean.value(mean.input(0)).shape or ()) - 1]) else None


def _mean_square(root: Node) -> tuple[str, float, list[Node]] | None:
    """x, epsilon and the nodes, if the node is sqrt(mean(x * x) + epsilon)."""
    if not (add := root.source(root.input(0), "Add")):
        return None
    for tensor in add.proto.input:
        mean, epsilon = _mean(root, tensor), root.number(add.other(tensor))
        square = root.source(mean.input(0), "Pow", "Mul") if mean else None
        if mean and square and epsilon is not None:
            x, second = square.input(0), square.input(1)
            if root.number(second) == 2 if square.type == "Pow" else second == x:
                return x, epsilon, [square, mean, add]
    return None


def _quotient(root: Node, x: str) -> list[Node]:
    """The nodes that divide x by the root, or multiply it by the root's reciprocal."""
    step = root.then("Div") or root.then("Reciprocal")
    if not step or (step[0].type == "Div" and step[0].input(1) != root.output(0)):
        return []
    if step[0].type == "Div" and _uncast(root, step[1]) == _uncast(root, x):
        return [step[0]]
    product = step[0].then("Mul") if step[0].type == "Reciprocal" or root.number(step[1]) == 1 else None
    return [step[0], product[0]] if product and _uncast(root, product[1]) == _uncast(root, x) else []


def written_norm(root: Node) -> Layer | None:
    """A norm over the last axis as exporters write it out, found by its Sqrt."""
    if not (found := _mean_square(root)) or not (quotient := _quotient(root, found[0])):
        return None
    x, epsilon, nodes = found
    x, mode, nodes = _uncast(root, x), "rms", nodes + quotient
    sub = root.source(x, "Sub")
    if sub and (mean := _mean(root, sub.input(1))) and mean.input(0) == sub.input(0):
        x, mode, nodes = sub.input(0), "layer", [mean, sub, *nodes]
    shape, tensors = root.shape(x, batched=not root.scope.open), {"src": x}
    if min(shape, default=0) < 1:
        raise Unreadable("its input is empty")
    if cast := nodes[-1].then("Cast"):
        nodes.append(cast[0])
    for name, kind in (("gain", "Mul"), ("bias", "Add")):
        if (step := nodes[-1].then(kind)) and root.is_vector(step[1], shape[-1]):
            nodes.append(step[0])
            tensors[name] = step[1]
    tensors["dst"], covers = nodes[-1].output(0), tuple(each.output(0) for each in nodes)
    return _norm(root, shape, len(shape) - 1, mode, epsilon, tensors, covers=covers)
