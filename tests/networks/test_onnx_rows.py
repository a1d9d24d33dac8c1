import numpy as np
import pytest
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator
from onnx_models import matched, model, node, only, reason

import kerneldiff as kd
from kerneldiff.oracles import NormCase, norm

SHAPE = (2, 3, 5, 7)
NUMBERS = {"two": np.float32(2), "one": np.float32(1), "eps": np.float32(0.01), "last": np.array([-1])}


@pytest.mark.parametrize(
    ("opset", "attributes", "sizes"),
    [
        (13, {}, (30, 7, 1)),
        (13, {"axis": 1}, (2, 3, 35)),
        (13, {"axis": -2}, (6, 5, 7)),
        (11, {}, (2, 105, 1)),
        (11, {"axis": -2}, (6, 35, 1)),
        (9, {"axis": 3}, (30, 7, 1)),
    ],
)
def test_the_axis_of_a_softmax_follows_the_opset(layer, opset, attributes, sizes):
    found = layer(model([node("Softmax", ["x"], ["y"], **attributes)], SHAPE, opset=opset))
    assert only(found, "outer", "length", "inner", mask=[False, True], scale=[0.5, 1.0]) == (*sizes, ())


def test_a_log_softmax_needs_a_target_that_has_it(layer):
    found = layer(model([node("LogSoftmax", ["x"], ["y"])]))
    assert only(found, "log", log=[False, True]) == (True, ())
    assert matched(found).text == "log=True is not False"


@pytest.mark.parametrize(
    ("kind", "inputs", "mode"),
    [
        ("LayerNormalization", "xgg", "layer"),
        ("LayerNormalization", "xg", "layer"),
        ("RMSNormalization", "xg", "rms"),
        ("SimplifiedLayerNormalization", "xg", "rms"),
    ],
)
def test_a_norm_takes_the_axes_from_its_own_onwards(layer, kind, inputs, mode):
    found = layer(model([node(kind, list(inputs), ["y"], axis=2)], SHAPE, opset=23, g=(1, 5, 7)))
    assert found.fields == {"rows": 6, "length": 35, "mode": mode, "gain": True, "bias": len(inputs) == 3}


def test_epsilon_is_the_models_if_the_target_has_it(layer):
    found = layer(model([node("LayerNormalization", ["x", "g"], ["y"], epsilon=1e-12)], SHAPE, g=(7,)))
    assert only(found, "epsilon", gain=True, epsilon=[1e-5, 1e-12]) == (1e-12, ())
    assert only(found, "epsilon", gain=True) == (1e-5, ("epsilon=1e-05 for 1e-12",))


def test_statistics_that_the_model_uses_are_a_change(layer):
    nodes = [node("LayerNormalization", ["x", "g"], ["y", "mean"])]
    assert only(layer(model(nodes, SHAPE, g=(7,))), gain=True) == (("no output of statistics",),)
    assert only(layer(model(nodes, SHAPE, g=(7,), outputs=["y"])), gain=True) == ((),)


def test_a_gain_keeps_a_type_of_its_own(layer):
    nodes = [node("RMSNormalization", ["x", "g"], ["y"])]
    found = layer(model(nodes, SHAPE, opset=23, dtype=TensorProto.FLOAT16, g=(7,)))
    limits = {
        "mode": "rms",
        "gain": True,
        "dtype": "f16",
        "gain_dtype": [None, "f32"],
        "bias_dtype": [None, "f32"],
    }
    assert only(found, "gain_dtype", "bias_dtype", **limits)[:2] == ("f32", None)


@pytest.mark.parametrize(
    ("made", "words"),
    [
        (node("Softmax", ["x"], ["y"], axis=4), "has no axis 4"),
        (node("LayerNormalization", ["x", "g"], ["y"], axis=2), "its gain [7] is not one number for each"),
        (node("LayerNormalization", ["x", "g", "x"], ["y"]), "its bias [2, 3, 5, 7] is not"),
        (node("LayerNormalization", ["x", "g"], ["y"], epsilon=-1.0), "its epsilon is -1.0"),
    ],
)
def test_a_node_that_gives_no_layer_has_a_reason(network, made, words):
    assert words in reason(network(model([made], SHAPE, g=(7,))))


def root(x, axes="last", power="two"):
    return [
        node("Pow", [x, power], ["square"]),
        node("ReduceMean", ["square", axes], ["variance"]),
        node("Add", ["variance", "eps"], ["sum"]),
        node("Sqrt", ["sum"], ["root"]),
    ]


CENTRED = [node("ReduceMean", ["x", "last"], ["mean"]), node("Sub", ["x", "mean"], ["d"])]
GAIN, BIAS = node("Mul", ["g", "n"], ["scaled"]), node("Add", ["scaled", "b"], ["y"])


@pytest.mark.parametrize(
    ("nodes", "options"),
    [
        ([*CENTRED, *root("d"), node("Div", ["d", "root"], ["n"]), GAIN, BIAS], ("layer", True, True)),
        ([*CENTRED, *root("d"), node("Div", ["d", "root"], ["n"])], ("layer", False, False)),
        (
            [*root("x"), node("Div", ["one", "root"], ["r"]), node("Mul", ["x", "r"], ["n"]), GAIN],
            ("rms", True, False),
        ),
        (
            [*root("x"), node("Reciprocal", ["root"], ["r"]), node("Mul", ["r", "x"], ["n"])],
            ("rms", False, False),
        ),
    ],
)
def test_a_norm_that_is_written_out_computes_what_its_nodes_do(network, nodes, options):
    rng = np.random.default_rng(1)
    x, g, b = (rng.normal(size=shape).astype("f4") for shape in (SHAPE, 7, 7))
    found = network(made := model(nodes, SHAPE, g=g, b=b, **NUMBERS))
    ((layer, _),) = found.layers
    case = NormCase(**layer.fields, **layer.adaptable)
    assert (case.mode, case.gain, case.bias, found.foreign) == (*options, {})
    ours = norm(case, kd.Numerics(), x.reshape(30, 7), g if case.gain else None, b if case.bias else None)
    (theirs,) = ReferenceEvaluator(made).run(None, {"x": x})
    np.testing.assert_allclose(ours.value.reshape(SHAPE), theirs, atol=1e-5)


@pytest.mark.parametrize(
    "nodes",
    [
        [node("Sqrt", ["x"], ["y"])],
        [*root("x", axes="second"), node("Div", ["x", "root"], ["n"])],
        [*root("x", power="one"), node("Div", ["x", "root"], ["n"])],
        [*root("x"), node("Div", ["root", "x"], ["n"])],
        [*CENTRED, *root("d"), node("Div", ["x", "root"], ["n"])],
    ],
)
def test_what_only_looks_like_a_norm_is_counted_by_type(network, nodes):
    found = network(model(nodes, SHAPE, second=np.array([1]), **NUMBERS))
    assert (found.layers, found.unread, found.foreign.total()) == ([], {}, len(nodes))
