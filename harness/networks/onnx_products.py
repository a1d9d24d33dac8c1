"""Readers of ONNX's matrix products."""

import math

from ..oracles.fields import Fields
from ..strategies.matmul import MATMUL
from .layer import Form, Layer, Unreadable
from .onnx_activations import activation_after
from .onnx_nodes import Node, padded


def _product(
    node: Node, fields: Fields, transposes: list[bool], forms: list[Form], *, last_is_n: bool
) -> Layer:
    """With what follows the node: an Add of one number for each column, then an activation."""
    dtype, dtypes = node.dtype(node.input(0)), {"b": node.dtype(node.input(1))}
    if dtype == "another type":
        raise Unreadable("its type is not a float type or an 8-bit one")
    unfused: Fields = {"activation": None} if "bias" in fields else {"bias": False, "activation": None}
    add = node.then("Add") if last_is_n and "bias" in unfused else None
    biased = [add[0]] if add and node.is_vector(add[1], fields["n"]) else []
    ways, nodes = activation_after(biased[0] if biased else node)
    before = unfused | {"bias": True} if biased else unfused
    return Layer(
        MATMUL,
        fields,
        dtype,
        fused=(*(before | way for way in ways), *[before] * len(biased)),
        unfused=unfused,
        adaptable=dict(zip(("transpose_a", "transpose_b"), transposes, strict=True)),
        dtypes=dtypes,
        forms=tuple(forms),
        covers=tuple(each.output(0) for each in (*biased, *nodes)),
    )


def _batches(a: list[int], b: list[int]) -> tuple[int, int]:
    """How many products there are, and how many in a row share one b."""
    rank = max(len(a), len(b))
    pairs = [pair for pair in zip(padded(a, rank), padded(b, rank), strict=True) if pair != (1, 1)]
    if any(1 not in pair and pair[0] != pair[1] for pair in pairs):
        raise Unreadable(f"its batches {a} and {b} do not broadcast")
    if any(own == 1 for own, _ in pairs):
        raise Unreadable(f"it broadcasts a's batch {a} over b's {b}, and matmul shares only b")
    shared = [other == 1 for _, other in pairs]
    if shared != sorted(shared):
        raise Unreadable(f"it repeats b's batch {b} over a's {a}, and matmul shares b only among neighbours")
    return math.prod(a), math.prod(a) // math.prod(b)


def matmul(node: Node) -> Layer:
    a, b = node.operand(0), node.operand(1)
    # A vector is one row of a, or one column of b.
    *own, m, k = padded(a, 2)
    *other, depth, n = [*b, 1] if len(b) == 1 else padded(b, 2)
    if not a or not b or k != depth:
        raise Unreadable(f"its inputs {a} and {b} cannot be multiplied")
    batch, share = _batches(own, other)
    fields = {"batch": batch, "share_b": share, "m": m, "n": n, "k": k, "alpha": 1.0, "beta": 0.0}
    # The products that share a b are the rows of one taller product.
    folded = [Form({"batch": batch // share, "share_b": 1, "m": m * share})] * (share > 1)
    return _product(node, fields, [False, False], [Form(), *folded], last_is_n=len(b) > 1)


def gemm(node: Node) -> Layer:
    a, b = node.operand(0), node.operand(1)
    transposes = [bool(node.attribute(name, 0)) for name in ("transA", "transB")]
    if len(a) != 2 or len(b) != 2 or a[not transposes[0]] != b[transposes[1]]:
        raise Unreadable(f"its inputs {a} and {b} cannot be multiplied")
    (m, k), n = a[::-1] if transposes[0] else a, b[not transposes[1]]
    beta = node.real("beta", 1.0) if node.input(2) else 0.0
    fields = {
        "batch": 1,
        "share_b": 1,
        "m": m,
        "n": n,
        "k": k,
        "alpha": node.real("alpha", 1.0),
        "beta": beta,
    }
    forms = [Form()]
    if beta:
        c = padded(node.shape(node.input(2)), 2)
        if len(c) > 2 or c[0] not in (1, m) or c[1] not in (1, n):
            raise Unreadable(f"its C {c} does not broadcast to its output {[m, n]}")
        changes = ("C broadcast into dst",) * (c != [m, n])
        if beta == 1 and c == [1, n]:
            fields |= {"bias": True, "beta": 0.0}
            forms.append(Form({"bias": False, "beta": beta}, changes))
        else:
            forms = [Form({}, changes)]
    return _product(node, fields, transposes, forms, last_is_n=True)
