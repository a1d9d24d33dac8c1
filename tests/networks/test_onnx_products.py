import numpy as np
import pytest
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator
from onnx_models import matched, model, node, only, reason

import kerneldiff as kd
from kerneldiff.oracles import MatmulCase, matmul
from kerneldiff.oracles.dtypes import DTYPES

BOTH = [False, True]
PRODUCT = node("MatMul", ["x", "w"], ["p"])
BIASED = [PRODUCT, node("Add", ["b", "p"], ["y"])]
NUMBERS = {"root": np.float32(2**0.5), "one": np.float32(1), "half": np.float32(0.5)}
ERF = [node("Div", ["y", "root"], ["d"]), node("Erf", ["d"], ["e"]), node("Add", ["e", "one"], ["s"])]


def product(a, b):
    return model([PRODUCT], a, w=b)


def gemm(c, m=3, **attributes):
    return model([node("Gemm", ["x", "w", "c"], ["y"], **attributes)], (m, 4), w=(4, 5), c=c)


def dense(*more, opset=24):
    return model([*BIASED, *more], (3, 4), opset=opset, w=(4, 5), b=(5,), **NUMBERS)


@pytest.mark.parametrize(
    ("a", "b", "sizes"),
    [
        ((3, 4), (4, 5), (1, 1, 3, 5)),
        ((2, 6, 3, 4), (4, 5), (12, 12, 3, 5)),
        ((2, 6, 3, 4), (2, 6, 4, 5), (12, 1, 3, 5)),
        ((2, 3, 6, 3, 4), (2, 3, 1, 4, 5), (36, 6, 3, 5)),
        ((1, 6, 3, 4), (6, 4, 5), (6, 1, 3, 5)),
        ((4,), (1, 4, 5), (1, 1, 1, 5)),
        ((2, 3, 4), (4,), (2, 2, 3, 1)),
        ((4,), (4,), (1, 1, 1, 1)),
    ],
)
def test_each_form_of_a_matmul_computes_what_numpy_does(layer, a, b, sizes):
    found, rng = layer(product(a, b)), np.random.default_rng(1)
    assert tuple(found.fields[name] for name in ("batch", "share_b", "m", "n")) == sizes
    x, w = rng.normal(size=a), rng.normal(size=b)
    for form in found.forms:
        case = MatmulCase(**found.fields | form.fields)
        specs = case.inputs()
        ours = matmul(case, kd.Numerics(), x.reshape(specs["a"].shape), w.reshape(specs["b"].shape), None)
        np.testing.assert_allclose(ours.value.ravel(), np.ravel(x @ w), atol=1e-12)


@pytest.mark.parametrize(
    ("made", "words"),
    [
        (product((3, 4), (2, 4, 5)), "matmul shares only b"),
        (product((2, 6, 3, 4), (6, 4, 5)), "only among neighbours"),
        (product((2, 3, 4), (3, 4, 5)), "do not broadcast"),
        (product((3, 4), (5, 5)), "cannot be multiplied"),
        (product((), (1, 5)), "cannot be multiplied"),
        (product((3, 4), (4, 0)), "empty"),
        (product(("N", "tokens", 4), (4, 5)), "give --dim tokens=N"),
        (model([PRODUCT], (3, 4), dtype=TensorProto.INT32, w=np.ones((4, 5), "i4")), "not a float type"),
        (gemm((2, 5)), "does not broadcast"),
        (gemm((5,), transB=1), "cannot be multiplied"),
        (gemm((5,), alpha=float("inf")), "alpha is inf"),
    ],
)
def test_a_product_that_matmul_cannot_express_has_a_reason(network, made, words):
    assert words in reason(network(made))


def test_a_shared_b_is_one_taller_product_for_a_target_that_does_not_share(layer):
    found = layer(product((8, 3, 4), (4, 5)))
    assert only(found, "batch", "share_b", "m", share_b=range(1, 9)) == (8, 8, 3, ())
    assert only(found, "batch", "share_b", "m") == (1, 1, 24, ())


@pytest.mark.parametrize("limits", [{}, {"share_b": range(1, 99)}])
def test_a_batch_above_the_size_cap_is_cut_to_1(layer, limits):
    found = layer(product((64, 8192, 128), (128, 2)))
    cut = ("batch 1 for 64, to fit the size cap",)
    assert only(found, "batch", "share_b", "m", **limits) == (1, 1, 8192, cut)


@pytest.mark.parametrize(
    ("made", "expected"),
    [
        (gemm((5,)), (True, 0, ())),
        (gemm((1, 5)), (True, 0, ())),
        (gemm((3, 5), beta=0.35), (False, 0.35, ())),
        (gemm((5,), beta=0.35), (False, 0.35, ("C broadcast into dst",))),
        (gemm((3, 1)), (False, 1, ("C broadcast into dst",))),
        (gemm((5,), beta=0.0), (False, 0, ())),
    ],
)
def test_gemms_c_is_a_bias_or_dst(layer, made, expected):
    assert only(layer(made), "bias", "beta", bias=BOTH, beta=[0, 1, 0.35]) == expected


def test_a_target_without_a_bias_gets_it_as_dst(layer):
    assert only(layer(gemm((5,))), "beta", beta=[0, 1]) == (1, ("C broadcast into dst",))
    assert only(layer(gemm((5,), m=1)), "beta", beta=[0, 1]) == (1, ())
    assert matched(layer(gemm((5,)))).text == "bias=True is not False"
    assert matched(layer(gemm((5,), alpha=0.1)), bias=True).text == "alpha=0.1 is not 1.0"


def test_transposes_are_the_models_if_the_target_has_them(layer):
    found = layer(model([node("Gemm", ["x", "w"], ["y"], transA=1)], (4, 3), w=(4, 5)))
    names = ("m", "n", "k", "transpose_a", "transpose_b")
    assert only(found, *names, transpose_a=BOTH, transpose_b=BOTH) == (3, 5, 4, True, False, ())
    changes = ("transpose_a=False for True", "transpose_b=True for False")
    assert only(found, *names, transpose_b=True) == (3, 5, 4, False, True, changes)
    tuned = {"knobs": {"tile": (1, 2)}, "where": lambda case: case.tile == 2}
    assert only(found, "transpose_a", "tile", transpose_a=BOTH, **tuned) == (True, 2, ())
    picky = {"transpose_a": BOTH, "where": lambda case: not case.transpose_a}
    assert only(found, "transpose_a", **picky) == (False, changes[:1])


@pytest.mark.parametrize(
    ("nodes", "activation"),
    [
        ([node("Relu", ["y"], ["z"])], "relu"),
        ([node("Gelu", ["y"], ["z"])], "gelu"),
        ([node("Gelu", ["y"], ["z"], approximate="tanh")], "gelu_tanh"),
        ([node("Swish", ["y"], ["z"], alpha=1.0)], "silu"),
        ([node("Sigmoid", ["y"], ["s"]), node("Mul", ["s", "y"], ["z"])], "silu"),
        ([*ERF, node("Mul", ["y", "s"], ["t"]), node("Mul", ["t", "half"], ["z"])], "gelu"),
        ([*ERF, node("Mul", ["half", "s"], ["t"]), node("Mul", ["y", "t"], ["z"])], "gelu"),
        ([node("Mul", ["y", "half"], ["t"]), *ERF, node("Mul", ["t", "s"], ["z"])], "gelu"),
    ],
)
def test_a_fused_bias_and_activation_compute_what_the_nodes_do(network, nodes, activation):
    rng = np.random.default_rng(1)
    x, w, b = (rng.normal(size=shape).astype("f4") for shape in ((3, 4), (4, 5), (5,)))
    found = network(made := model([*BIASED, *nodes], x.shape, opset=24, w=w, b=b, **NUMBERS))
    ((layer, _),) = found.layers
    assert (layer.fused[0], found.foreign) == ({"bias": True, "activation": activation}, {})
    ours = matmul(MatmulCase(**layer.fields, **layer.fused[0]), kd.Numerics(), x[None], w[None], b)
    np.testing.assert_allclose(ours.value, ReferenceEvaluator(made).run(None, {"x": x}), atol=1e-5)


@pytest.mark.parametrize(
    "nodes",
    [
        [node("Swish", ["y"], ["z"], alpha=2.0)],
        [node("Sigmoid", ["y"], ["s"]), node("Add", ["s", "y"], ["z"])],
        [*ERF, node("Mul", ["y", "s"], ["t"]), node("Mul", ["t", "one"], ["z"])],
        [
            *ERF,
            node("Mul", ["y", "s"], ["t"]),
            node("Mul", ["t", "half"], ["u"]),
            node("Add", ["u", "e"], ["z"]),
        ],
    ],
)
def test_what_only_looks_like_an_activation_is_not_fused(network, nodes):
    found = network(dense(*nodes))
    assert found.layers[0][0].fused == ({"bias": True, "activation": None},)
    assert found.foreign.total() == len(nodes)


def test_a_target_fuses_as_much_as_it_can(layer):
    found, names = layer(dense(node("Gelu", ["y"], ["z"]))), ("bias", "activation")
    assert only(found, *names, bias=BOTH, activation=[None, "gelu"]) == (True, "gelu", ())
    assert only(found, *names, bias=BOTH) == (True, None, ("activation not fused",))
    assert only(found, *names, activation=[None, "gelu"]) == (
        False,
        None,
        ("bias not fused", "activation not fused"),
    )


def test_only_a_number_for_each_column_is_a_bias(layer):
    assert not layer(model(BIASED, (3, 4), w=(4, 5), b=(3, 5))).fused
    assert not layer(model(BIASED, (3, 4), w=(4, 5), b=(1,))).fused
    assert not layer(model([PRODUCT, node("Add", ["p", "x"], ["y"])], (1, 1, 4), w=(4, 4))).fused
    assert not layer(model(BIASED, (3, 4), w=(4, 5), b=(5,), outputs=["p", "y"])).fused


def test_each_tensor_has_the_models_type_if_the_target_allows_it(layer):
    made = model([PRODUCT], (3, 64), dtype=TensorProto.BFLOAT16, w=np.ones((64, 5), DTYPES["bf16"]))
    found = layer(made)
    assert only(found, "dtype", dtype=["f32", "bf16"]) == ("bf16", ())
    assert only(found, "dtype") == ("f32", ("f32 for bf16",))
    assert only(found, "b_dtype", b_dtype=[None, "f16", "bf16"]) == ("bf16", ("f32 for bf16",))
    assert only(found, "dst_dtype", dtype="bf16", dst_dtype="f32") == ("f32", ("dst f32 for bf16",))
    assert only(found, "b_dtype", dtype="bf16", b_dtype="q4_0") == ("q4_0", ("b q4_0 for bf16",))
    assert matched(layer(product((3, 40), (40, 5))), b_dtype="q8_0").text == "k must be a multiple of 32"


def test_dequantised_weights_are_shown_as_a_change(layer):
    nodes = [node("DequantizeLinear", ["q", "one"], ["w"]), PRODUCT]
    assert only(layer(model(nodes, (3, 4), q=np.ones((4, 5), "i1"), **NUMBERS))) == (
        ("b f32 for qasymm8_signed",),
    )
