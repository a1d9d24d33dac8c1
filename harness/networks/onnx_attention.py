"""Readers of ONNX's Attention, and of ONNX Runtime's attention nodes."""

import math
from collections.abc import Mapping, Sequence

from onnx import TensorProto

from ..oracles.fields import Fields
from ..strategies.attention import ATTENTION
from .layer import Form, Layer, Unreadable
from .onnx_nodes import Node, padded

# The axes of a mask, batch and heads, that each value of share_mask leaves out.
_SHARED = {None: (False, False), "heads": (False, True), "batch": (True, False), "both": (True, True)}
# A scale that was worked out in float32 is this near to the true one.
_SCALE_ERROR = 1e-6


def _by_head(shape: list[int], heads: int) -> list[int]:
    """[batch, heads, tokens, depth], also from [batch, tokens, heads * depth]."""
    if len(shape) == 4:
        return shape
    if len(shape) != 3 or heads < 1 or shape[2] % heads:
        raise Unreadable(f"its input {shape} does not hold {heads} heads")
    return [shape[0], heads, shape[1], shape[2] // heads]


def _refuse(node: Node, inputs: Mapping[int, str]) -> None:
    """What attention does not have. `inputs` names those of this type of node, by place."""
    for place, name in inputs.items():
        if node.input(place):
            raise Unreadable(f"it has the input {name}, and attention has none")
    if softcap := node.real("softcap", 0.0):
        raise Unreadable(f"it has softcap={softcap}, and attention does not cap its logits")
    if node.output(3):
        raise Unreadable("it outputs its scores, and attention does not")


def _sizes(node: Node, q: list[int], k: list[int], v: list[int], past: int, causal: bool) -> Fields:
    """`past` is the place of the input of cached keys, which come before the new ones."""
    (batch, heads, queries, depth), cached = q, node.shape(node.input(past)) if node.input(past) else None
    if k[:3] != v[:3] or (k[0], k[3]) != (batch, depth) or heads % k[1]:
        raise Unreadable(f"its queries {q}, keys {k} and values {v} do not suit each other")
    if cached is not None and [*cached[:2], *cached[3:]] != [*k[:2], depth]:
        raise Unreadable(f"its cache {cached} does not suit its keys {k}")
    if v[3] != depth:
        raise Unreadable(f"its values have a depth of {v[3]} and its keys of {depth}, and attention has one")
    # To ONNX Runtime's nodes, a scale of 0 is the usual one.
    scale = node.real("scale", depth**-0.5)
    if (scale or node.type == "Attention") and not math.isclose(scale, depth**-0.5, rel_tol=_SCALE_ERROR):
        raise Unreadable(f"it has scale={scale}, and attention has only 1/sqrt(depth)")
    if causal and queries != k[2]:
        raise Unreadable(
            f"it is causal with {queries} queries for {k[2]} new keys, "
            "and attention's last query sees the last key"
        )
    keys = k[2] + (cached[2] if cached else 0)
    sizes = {"batch": batch, "heads": heads, "queries": queries, "keys": keys, "depth": depth}
    return sizes | {"share_kv": heads // k[1], "causal": causal}


def _masks(sizes: Fields, shape: list[int]) -> list[Form]:
    """The ways to hold a mask of this shape: as it is, and then repeated for a target that does not share it."""
    full = [sizes[name] for name in ("batch", "heads", "queries", "keys")]
    own = padded(shape, 4)
    if len(own) > 4 or own[3] > full[3] or any(n not in (1, m) for n, m in zip(own[:3], full, strict=False)):
        raise Unreadable(f"its mask {shape} does not broadcast to its scores {full}")
    forms = []
    for share, left_out in _SHARED.items():
        held = [1 if out else length for out, length in zip((*left_out, False, False), full, strict=True)]
        if all(n <= m for n, m in zip(own, held, strict=True)):
            form = Form({"mask": True, "share_mask": share}, ("an expanded mask",) * (held != own))
            forms.append((math.prod(held), form))
    best = [form for _, form in sorted(forms, key=lambda pair: pair[0])]
    return best + [Form(form.fields | {"mask": "finite"}, (*form.changes, "a finite mask")) for form in best]


def _layer(
    node: Node, sizes: Fields, mask: str, shape: list[int] | None, changes: Sequence[str] = ()
) -> Layer:
    """`shape` is the mask's, or None without one."""
    dtypes = {"v": node.dtype(node.input(2))} if node.input(2) else {}
    forms = [Form({"mask": False})] if shape is None else _masks(sizes, shape)
    if shape is not None and node.value(mask).dtype in (TensorProto.BOOL, TensorProto.INT32):
        changes = (*changes, "an additive mask for a boolean one")
    elif shape is not None:
        dtypes["mask"] = node.dtype(mask)
    # A single query sees every key, causal or not.
    flips = [{}, {"causal": not sizes["causal"]}] if sizes["queries"] == 1 else [{}]
    ways = tuple(Form(form.fields | flip, (*changes, *form.changes)) for form in forms for flip in flips)
    return Layer(ATTENTION, sizes | forms[0].fields, node.dtype(node.input(0)), dtypes=dtypes, forms=ways)


def attention(node: Node) -> Layer:
    _refuse(node, {6: "nonpad_kv_seqlen"})
    counts = [node.attribute(name, 0) for name in ("q_num_heads", "kv_num_heads", "kv_num_heads")]
    q, k, v = (_by_head(node.operand(place), heads) for place, heads in enumerate(counts))
    sizes, mask = _sizes(node, q, k, v, 4, bool(node.attribute("is_causal", 0))), node.input(3)
    return _layer(node, sizes, mask, node.shape(mask) if mask else None)


def multi_head_attention(node: Node) -> Layer:
    _refuse(node, {8: "past_sequence_length", 9: "cache_indirection"})
    if not node.input(2):
        raise Unreadable("its inputs are packed into one tensor, with their heads interleaved")
    q, k, v = (_by_head(node.operand(place), node.attribute("num_heads", 0)) for place in range(3))
    sizes = _sizes(node, q, k, v, 6, bool(node.attribute("unidirectional", 0)))
    padding, added = node.input(4), node.input(5)
    if padding and added:
        raise Unreadable("it has both key_padding_mask and attention_bias, and attention has one mask")
    shape = node.shape(padding or added) if padding or added else None
    if padding and shape is not None:
        if len(shape) not in (2, 3):
            raise Unreadable("its key_padding_mask holds lengths, and attention's mask does not")
        shape = [shape[0], 1, *padded(shape[1:], 2)]
    return _layer(node, sizes, padding or added, shape, ["no bias on its inputs"] * bool(node.input(3)))


def group_query_attention(node: Node) -> Layer:
    _refuse(node, {11: "head_sink", 12: "k_scale", 13: "v_scale", 14: "q_norm_weight", 16: "query_seqlens"})
    if node.attribute("smooth_softmax", 0) == 1:
        raise Unreadable("it has smooth_softmax, and attention does not")
    heads, shared = node.attribute("num_heads", 0), node.attribute("kv_num_heads", 0)
    if node.input(1):
        q, k, v = (_by_head(node.operand(place), n) for place, n in enumerate((heads, shared, shared)))
    elif min(heads, shared) < 1:
        raise Unreadable(f"it has {heads} heads, and {shared} for its keys")
    else:
        batch, _, tokens, depth = _by_head(node.operand(0), heads + 2 * shared)
        q, k, v = ([batch, n, tokens, depth] for n in (heads, shared, shared))
    sizes, mask = _sizes(node, q, k, v, 3, bool(node.attribute("causal", 1))), node.input(10)
    if 0 <= (window := node.attribute("local_window_size", -1)) < sizes["keys"]:
        raise Unreadable(f"it has local_window_size={window}, and attention has no sliding window")
    changes = ["no rotary embedding"] * bool(node.attribute("do_rotary", 0))
    return _layer(node, sizes, mask, node.shape(mask) if mask else None, changes)
