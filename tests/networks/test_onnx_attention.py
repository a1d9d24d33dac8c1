import numpy as np
import pytest
from onnx_models import matched, model, node, only, reason

SIZES = ("batch", "heads", "share_kv", "queries", "keys", "depth", "causal")
ANY = {"share_kv": range(1, 9), "causal": [False, True], "mask": [False, True]}
SHARED = [None, "heads", "batch", "both"]


def attention(inputs="x k k", q=(2, 6, 3, 8), k=(2, 2, 5, 8), outputs=("y",), constants=None, **attributes):
    names = [name.strip("-") for name in inputs.split()]
    return model([node("Attention", names, outputs, **attributes)], q, opset=24, k=k, **constants or {})


def masked(mask, q=(2, 6, 3, 8)):
    return attention("x k k m", q, (q[0], 2, 5, 8), constants={"m": mask})


def runtime(kind, inputs, q=(2, 3, 48), constants=None, **attributes):
    names = [name.strip("-") for name in inputs.split()]
    made = node(kind, names, ["y"], domain="com.microsoft", num_heads=6, **attributes)
    return model([made], q, **constants or {})


def grouped(inputs="x k k p p", q=(2, 3, 48), **attributes):
    constants = {"k": (2, 3, 16), "p": (2, 2, 10, 8)}
    return runtime("GroupQueryAttention", inputs, q, constants, kv_num_heads=2, **attributes)


@pytest.mark.parametrize(
    ("made", "sizes"),
    [
        (attention(), (2, 6, 3, 3, 5, 8, False)),
        (attention(scale=8**-0.5), (2, 6, 3, 3, 5, 8, False)),
        (attention(q=(2, 3, 48), k=(2, 5, 16), q_num_heads=6, kv_num_heads=2), (2, 6, 3, 3, 5, 8, False)),
        (attention("x x x", is_causal=1), (2, 6, 1, 3, 3, 8, True)),
        (attention("x x x - k k", k=(2, 6, 9, 8), is_causal=1), (2, 6, 1, 3, 12, 8, True)),
        (runtime("MultiHeadAttention", "x x x", unidirectional=1), (2, 6, 1, 3, 3, 8, True)),
        (runtime("MultiHeadAttention", "x k k", constants={"k": (2, 6, 9, 8)}), (2, 6, 1, 3, 9, 8, False)),
        (grouped(scale=0.0, local_window_size=4096), (2, 6, 3, 3, 13, 8, True)),
        (grouped("x - - p p", (2, 3, 80)), (2, 6, 3, 3, 13, 8, True)),
    ],
)
def test_sizes(layer, made, sizes):
    assert only(layer(made), *SIZES, **ANY) == (*sizes, ())


@pytest.mark.parametrize(
    ("made", "words"),
    [
        (attention(scale=1.0), "scale=1.0"),
        (attention(scale=0.0), "scale=0.0"),
        (attention(softcap=30.0), "softcap=30.0"),
        (attention(is_causal=1), "3 queries for 5 new keys"),
        (attention(outputs=["y", "", "", "scores"]), "outputs its scores"),
        (attention("x k v", constants={"v": (2, 2, 5, 4)}), "a depth of 4"),
        (attention("x k k - - - n", constants={"n": np.array([5, 4])}), "nonpad_kv_seqlen"),
        (attention(k=(2, 4, 5, 8)), "do not suit each other"),
        (attention("x k k - x x"), "its cache"),
        (attention(q=(2, 3, 48), k=(2, 5, 16)), "does not hold 0 heads"),
        (masked((4, 5)), "does not broadcast"),
        (runtime("MultiHeadAttention", "x", (2, 3, 6, 3, 8)), "packed"),
        (runtime("MultiHeadAttention", "x x x - n", constants={"n": np.ones(2, "i4")}), "holds lengths"),
        (grouped(local_window_size=4), "no sliding window"),
        (grouped(smooth_softmax=1), "smooth_softmax"),
        (grouped("x k k p p - - - - - - k"), "head_sink"),
    ],
)
def test_a_node_that_attention_cannot_express_has_a_reason(network, made, words):
    assert words in reason(network(made))


@pytest.mark.parametrize(
    ("mask", "share", "changes"),
    [
        ((3, 5), "both", ()),
        ((6, 3, 5), "batch", ()),
        ((2, 1, 3, 5), "heads", ()),
        ((2, 6, 3, 5), None, ()),
        ((2, 1, 1, 5), "heads", ("an expanded mask",)),
        ((3, 4), "both", ("an expanded mask",)),
        (np.ones((3, 5), bool), "both", ("an additive mask for a boolean one",)),
    ],
)
def test_a_mask_is_shared_as_the_model_shares_it(layer, mask, share, changes):
    assert only(layer(masked(mask)), "mask", "share_mask", share_mask=SHARED, **ANY) == (True, share, changes)


def test_a_mask_is_expanded_for_a_target_but_never_dropped(layer):
    assert only(layer(masked((3, 5))), "share_mask", **ANY) == (None, ("an expanded mask",))
    assert only(layer(masked((3, 5), (1, 6, 3, 8))), "share_mask", share_mask="heads", **ANY) == ("heads", ())
    found = layer(masked((2, 6, 3, 5)))
    assert only(found, "mask", share_kv=3, mask="finite") == ("finite", ("a finite mask",))
    assert matched(found, share_kv=3).text == "mask=True is not False"
    assert matched(found, share_mask="both", **ANY).text == "share_mask=None is not 'both'"


def test_one_query_suits_a_target_whether_it_is_causal_or_not(layer):
    assert only(layer(attention(q=(2, 2, 1, 8))), "causal", causal=True) == (True, ())
    assert matched(layer(attention(q=(2, 2, 2, 8))), causal=True).text == "causal=False is not True"


def test_steps_before_the_attention_are_shown_as_left_out(layer):
    assert only(layer(grouped(do_rotary=1)), **ANY) == (("no rotary embedding",),)
    constants = {"b": (144,), "m": np.ones((2, 3, 3), "i4")}
    found = layer(runtime("MultiHeadAttention", "x x x b m", constants=constants))
    changes = ("no bias on its inputs", "an additive mask for a boolean one")
    assert only(found, "share_mask", share_mask=SHARED, **ANY) == ("heads", changes)
