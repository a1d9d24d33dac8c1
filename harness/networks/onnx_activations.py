"""The activation that follows a node, whether it is one node or is written out as several."""

import math

import numpy as np

from ..oracles.fields import Fields
from .onnx_nodes import Node, shortest

# Clip's limits default to the ends of float32.
_NO_LIMIT = float(np.finfo(np.float32).max)
# A model in f16 or bf16 holds the square root of 2 no closer than this.
_CONSTANT_ERROR = 2.0**-8


def piecewise(node: Node) -> tuple[Fields, ...]:
    """Each way to give the node as a fused activation."""
    if node.type == "Relu":
        return ({"activation": "relu"},)
    if node.type == "LeakyRelu":
        return ({"activation": "leaky_relu", "activation_slope": shortest(node.attribute("alpha", 0.01))},)
    if node.type != "Clip":
        return ()
    # The limits were attributes until opset 11.
    low, high = (
        node.number(node.input(place)) if node.input(place) else shortest(node.attribute(name, default))
        for place, name, default in ((1, "min", -math.inf), (2, "max", math.inf))
    )
    if low is None or high is None:
        return ()
    if low == 0 and high >= _NO_LIMIT:
        return ({"activation": "relu"},)
    if not -_NO_LIMIT < low <= high < _NO_LIMIT:
        return ()
    clamp = {"activation": "clamp", "activation_min": low, "activation_max": high}
    return ({"activation": "bounded_relu", "activation_max": high}, clamp) if low == 0 else (clamp,)


def _smooth(node: Node) -> str | None:
    if node.type in ("Gelu", "com.microsoft.Gelu"):
        return {b"none": "gelu", b"tanh": "gelu_tanh"}.get(node.attribute("approximate", b"none"))
    if node.type == "com.microsoft.FastGelu" and not node.input(1):
        return "gelu_tanh"
    return "silu" if node.type == "Swish" and node.attribute("alpha", 1.0) == 1 else None


def _is_near(node: Node, tensor: str, value: float) -> bool:
    return math.isclose(node.number(tensor) or 0, value, rel_tol=_CONSTANT_ERROR)


def _written_silu(x: str, first: Node, second: Node) -> list[Node]:
    """x * sigmoid(x)."""
    return [first, second] if first.type == "Sigmoid" and first.then("Mul") == (second, x) else []


def _written_gelu(x: str, first: Node, second: Node) -> list[Node]:
    """x * (erf(x / sqrt(2)) + 1) * 0.5, with the three factors in any order."""
    if not (first.type == "Div" and _is_near(first, first.input(1), math.sqrt(2))):
        return []
    erf = first.then("Erf")
    plus = erf[0].then("Add") if erf else None
    product = plus[0].then("Mul") if plus and first.number(plus[1]) == 1 else None
    if not (erf and plus and product):
        return []
    nodes = [first, erf[0], plus[0], product[0]]
    if second.type == "Mul" and first.number(second.other(x)) == 0.5 and second.users == [product[0]]:
        return [*nodes, second]
    last = product[0].then("Mul")
    factors = {name if name == x else first.number(name) for name in (product[1], last[1])} if last else ()
    return [*nodes, last[0]] if last and factors == {x, 0.5} else []


def activation_after(node: Node) -> tuple[tuple[Fields, ...], list[Node]]:
    """Each way to fuse the activation that alone uses the node's output, smooth ones included, and its nodes."""
    if follower := node.follower:
        ways = ({"activation": name},) if (name := _smooth(follower)) else piecewise(follower)
        return ways, [follower] if ways else []
    users = node.users
    for pair in (users, users[::-1]) if len(users) == 2 else ():
        for name, written in (("silu", _written_silu), ("gelu", _written_gelu)):
            if nodes := written(node.output(0), *pair):
                return ({"activation": name},), nodes
    return (), []
