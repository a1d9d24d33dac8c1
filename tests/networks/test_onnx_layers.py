import random

import numpy as np
import pytest
from onnx import TensorProto, external_data_helper, helper
from onnx.reference import ReferenceEvaluator
from onnx_models import conv, matched, model, node, pool, value

import kerneldiff as kd
from kerneldiff.networks import onnx_file
from kerneldiff.networks.onnx_layers import read
from kerneldiff.oracles import Conv2dCase, Pool2dCase

W = (6, 4, 3, 3)
PADS = ("pad_top", "pad_left", "pad_bottom", "pad_right")


@pytest.mark.parametrize(
    ("shape", "weights", "made"),
    [
        ((2, 4, 9, 7), (6, 2, 3, 2), conv(group=2, pads=[0, 1, 2, 3], strides=[2, 1], dilations=[1, 2])),
        ((1, 2, 9), (3, 2, 4), conv(pads=[1, 2], strides=[3])),
        ((1, 2, 8, 9), None, pool(kernel_shape=[3, 2], strides=[2, 2], ceil_mode=1, dilations=[1, 2])),
        ((1, 2, 7, 8), None, pool("AveragePool", kernel_shape=[3, 3], pads=[1, 0, 2, 1])),
        (
            (1, 2, 7, 8),
            None,
            pool("AveragePool", kernel_shape=[3, 3], pads=[1, 0, 2, 1], count_include_pad=1),
        ),
        ((1, 2, 8, 8), None, pool("AveragePool", kernel_shape=[3, 3], strides=[2, 2], auto_pad="SAME_UPPER")),
        ((1, 2, 7, 8), None, pool("LpPool", kernel_shape=[2, 3], strides=[2, 1])),
        ((2, 3, 5, 4), None, pool("GlobalAveragePool")),
        ((2, 3, 5, 4), None, pool("GlobalMaxPool")),
    ],
)
def test_a_layer_computes_what_onnxs_reference_does(layer, shape, weights, made):
    rng = np.random.default_rng(1)
    x, w = rng.normal(size=shape).astype("f4"), rng.normal(size=weights or 1).astype("f4")
    found = layer(made := model([made], shape, w=w))
    case = found.operator.case_type(layout="NCHW", **found.fields, **{} if weights else {"l2_norm": "sum"})
    inputs = [
        a.reshape(spec.shape) if spec else None
        for a, spec in zip((x, w, 0), case.inputs().values(), strict=False)
    ]
    ours = found.operator.reference(case, kd.Numerics(), *inputs)
    (theirs,) = ReferenceEvaluator(made).run(None, {"x": x})
    ours = (ours if weights else ours[0]).value
    np.testing.assert_allclose(ours[:, :, 0] if len(shape) == 3 else ours, theirs, atol=1e-5)


# These follow the specification. The reference's Conv misreads auto_pad: it even pads for VALID.
@pytest.mark.parametrize(
    ("auto_pad", "pads"),
    [("SAME_UPPER", [0, 1, 1, 2]), ("SAME_LOWER", [1, 2, 0, 1]), ("VALID", [0, 0, 0, 0])],
)
def test_auto_pad(layer, auto_pad, pads):
    made = model([conv(auto_pad=auto_pad, strides=[2, 2])], (1, 2, 8, 7), w=(3, 2, 3, 4))
    assert [layer(made).fields[name] for name in PADS] == pads


def test_same_padding_counts_dilation_and_is_never_negative(layer):
    made = model([conv(auto_pad="SAME_UPPER", strides=[1, 4], dilations=[3, 1])], w=(6, 4, 2, 1))
    assert [layer(made).fields[name] for name in PADS] == [1, 0, 2, 0]


def test_equal_nodes_are_one_layer_and_other_types_are_counted(network):
    others = [node("Relu", ["x"], ["r"]), node("Relu", ["x"], ["s"]), node("Conv", ["x"], ["t"], domain="my")]
    found = network(
        model([*others, conv("a"), conv("b", strides=[2, 2]), node("Conv", ["x", "w"], ["c"])], w=W)
    )
    assert [names for _, names in found.layers] == [["a", "c"], ["b"]]
    assert found.foreign == {"Relu": 2, "my.Conv": 1}


@pytest.mark.parametrize(
    ("follower", "opset", "fused"),
    [
        (node("Relu", ["conv_out"], ["y"]), 22, [("relu",)]),
        (node("LeakyRelu", ["conv_out"], ["y"], alpha=0.1), 22, [("leaky_relu", 0.1)]),
        (node("Clip", ["conv_out", "zero", "six"], ["y"]), 22, [("bounded_relu", 6), ("clamp", 0, 6)]),
        (node("Clip", ["conv_out"], ["y"], min=-1.0, max=1.0), 10, [("clamp", -1, 1)]),
        (node("Clip", ["conv_out", "zero"], ["y"]), 22, [("relu",)]),
        (node("Clip", ["conv_out", "", "six"], ["y"]), 22, []),
        (node("Sigmoid", ["conv_out"], ["y"]), 22, []),
    ],
)
def test_an_activation_that_follows_can_be_fused(layer, follower, opset, fused):
    made = model([conv(), follower], opset=opset, w=W, zero=np.float32(0), six=np.float32(6))
    assert [tuple(each.values()) for each in layer(made).fused] == fused


def test_an_output_that_is_also_used_unactivated_is_not_fused(layer):
    nodes = [conv(), node("Relu", ["conv_out"], ["y"])]
    assert not layer(model(nodes, w=W, outputs=["y", "conv_out"])).fused
    assert not layer(model([*nodes, node("Add", ["y", "conv_out"], ["z"])], w=W)).fused


@pytest.mark.parametrize(
    "nodes",
    [
        [node("QLinearConv", ["x", "s", "z", "w", "ws", "wz", "s", "z", "b"], ["y"])],
        [
            node("DequantizeLinear", ["x", "s", "z"], ["xf"]),
            node("DequantizeLinear", ["w", "ws", "wz"], ["wf"], axis=0),
            node("Conv", ["xf", "wf", "bf"], ["y"]),
        ],
    ],
)
def test_a_quantised_convolution(layer, nodes):
    constants = {
        "w": np.ones(W, "i1"),
        "ws": (6,),
        "wz": np.zeros(6, "i1"),
        "b": np.ones(6, "i4"),
        "bf": (6,),
    }
    found = layer(model(nodes, dtype=TensorProto.UINT8, s=np.float32(1), z=np.uint8(0), **constants))
    (result,) = matched(found, dtype=["f32", "qasymm8"], bias=True, per_channel=[False, True])
    assert (result.case["dtype"], result.case["per_channel"], result.changes) == ("qasymm8", True, ())


def test_conv_integer_has_no_bias(layer):
    made = node("ConvInteger", ["x", "w", "z"], ["y"])
    found = layer(model([made], dtype=TensorProto.INT8, w=np.ones(W, "i1"), z=np.int8(0)))
    assert (found.dtype, found.fields["bias"]) == ("qasymm8_signed", False)


def test_indices_are_a_feature(layer):
    assert layer(model([node("MaxPool", ["x"], ["y", "i"], kernel_shape=[2, 2])])).fields["indices"]


@pytest.mark.parametrize(("recorded", "last_window"), [(3, "drop"), (4, "keep")])
def test_the_models_shape_says_whether_a_window_past_the_input_is_kept(layer, recorded, last_window):
    made = model([pool(kernel_shape=[2], strides=[2], pads=[1, 1], ceil_mode=1)], (1, 1, 5), opset=17)
    made.graph.output[0].CopyFrom(value("pool_out", (1, 1, recorded)))
    assert layer(made).fields["last_window"] == last_window


@pytest.mark.parametrize(
    ("made", "reason"),
    [
        (model([conv()], (1, 4, 5, 5, 5), w=(6, 4, 3, 3, 3)), "3-D"),
        (model([conv(group=3)], w=W), "do not suit its input"),
        (model([conv(kernel_shape=[2, 2])], w=W), "kernel_shape"),
        (model([conv(pads=[1, 1])], w=W), "pads=[1, 1] is not 4 numbers"),
        (model([conv(strides=1.5)], w=W), "wrong type"),
        (model([conv(auto_pad="SAME")], w=W), "no auto_pad='SAME'"),
        (model([conv()], (1, 4, 2, 2), w=W), "larger than the padded height"),
        (model([pool("GlobalLpPool", p=1)]), "p=1"),
        (model([node("MaxPool", ["x"], ["y", "i"], kernel_shape=[2, 2], storage_order=1)]), "column-major"),
        (model([conv()], ("N", 4, "rows", None), w=W), "give --dim rows=N --dim x:3=N"),
        (model([conv()], ("any", 4, "any", "any"), w=W), "give --dim any=N"),
        (
            model([node("Odd", ["x"], ["t"], domain="my"), conv(source="t")], w=W),
            "inference does not reach it",
        ),
    ],
)
def test_a_node_that_gives_no_layer_has_a_reason(network, made, reason):
    found = network(made)
    assert not found.layers
    assert reason in next(iter(found.unread))


def test_an_output_shape_that_differs_from_ours_is_refused(network):
    made = model([conv()], w=W)
    made.graph.output[0].CopyFrom(value("conv_out", (1, 6, 8, 8)))
    assert list(network(made).unread) == [
        "its attributes give an output of [6, 6, 6], but the model's shapes say [6, 8, 8]"
    ]


def test_symbolic_dimensions_are_set_and_stale_shapes_are_forgotten(layer):
    made = model([node("Relu", ["x"], ["t"]), conv(source="t")], ("N", 4, "rows", -1), w=W)
    made.graph.value_info.append(value("t", (1, 4, 8, 8)))
    for lengths, batch in (({}, 1), ({"N": 3}, 3)):
        fields = layer(made, rows=20, **{"x:3": 30}, **lengths).fields
        assert (fields["batch"], fields["height"], fields["width"]) == (batch, 20, 30)
    with pytest.raises(kd.UsageError, match="Did you mean 'rows'"):
        layer(made, row=20)


def test_a_length_that_depends_on_data_can_be_set_as_advised(network, layer):
    made = model(
        [node("Compress", ["x", "keep"], ["t"], axis=3), conv(source="t")], w=W, keep=np.ones(8, bool)
    )
    made.graph.value_info.append(value("t", (1, 4, 8, None)))
    (reason,) = network(made).unread
    assert layer(made, **{reason.split()[-1].removesuffix("=N"): 5}).fields["width"] == 5


def test_subgraphs_and_functions_are_read(network):
    def branch(name, **attributes):
        return helper.make_graph([conv(name, **attributes)], name, [], [value(f"{name}_out")])

    choice = node("If", ["c"], ["y"], then_branch=branch("yes"), else_branch=branch("no", strides=[2, 2]))
    made = model([choice, node("Block", ["x"], ["z"], domain="my")], w=W, c=np.True_)
    inner = [pool(kernel_shape=[2, 2])]
    made.functions.append(helper.make_function("my", "Block", ["x"], ["pool_out"], inner, made.opset_import))
    assert sorted(layer.fields["kernel_h"] for layer, _ in network(made).layers) == [2, 3, 3]
    made.functions[0].node.append(node("Block", ["x"], ["again"], domain="my"))
    with pytest.raises(kd.UsageError, match="Block calls itself"):
        network(made)


def test_external_data_is_not_read(layer):
    made = model([conv(), node("Clip", ["conv_out", "zero"], ["y"])], w=(64, 4, 3, 3), zero=np.float32(0))
    for tensor in made.graph.initializer:
        external_data_helper.set_external_data(tensor, "missing.bin")
        tensor.ClearField("raw_data")
    found = layer(made)
    assert (found.fields["out_channels"], found.fused) == (64, ())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (b"PK\x03\x04", "not an ONNX model"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"\x08\x09", "no graph"),
        (model([conv()], w=W).SerializeToString()[:200], "damaged"),
        (model([conv(strides=[0, 1])], w=W).SerializeToString(), "conv has a stride of 0"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_bad_file_is_a_usage_error(network, content, cause):
    with pytest.raises(kd.UsageError, match=cause):
        network(content)


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.onnx").open("wb") as file:
        file.truncate(onnx_file.MOST_BYTES + 1)
    with pytest.raises(kd.UsageError, match="under 2 GiB"):
        read(tmp_path / "huge.onnx", {})


def test_a_damaged_model_is_read_or_refused(network):
    nodes = [
        conv(pads=[1, 1, 1, 1]),
        node("Clip", ["conv_out", "z", "z"], ["t"]),
        pool(source="t", kernel_shape=[2, 2]),
    ]
    whole = model(nodes, ("N", 1, 8, 8), w=(1, 1, 1, 1), z=np.float32(0)).SerializeToString()
    rng, refused = random.Random(1), 0
    for _ in range(300):
        damaged = bytearray(whole)
        damaged[rng.randrange(len(whole))] = rng.choice([0, 1, 2, 0x7F, 0xFF, rng.randrange(256)])
        try:
            network(bytes(damaged))
        except kd.UsageError:
            refused += 1
    assert 0 < refused < 300


def test_each_layout_runs_and_the_models_dtype_is_preferred(layer):
    found = layer(model([conv()], dtype=TensorProto.FLOAT16, w=np.ones(W, "f2")))
    results = matched(found, layout=["NHWC", "NCHW"], dtype=["f32", "f16"])
    assert [(r.case["layout"], r.case["dtype"]) for r in results] == [("NHWC", "f16"), ("NCHW", "f16")]
    assert matched(found, dtype=["qasymm8", "f32"])[0].changes == ("f32 for f16",)


@pytest.mark.parametrize(
    ("limits", "activation", "changes"),
    [
        ({"activation": [None, "clamp", "bounded_relu"]}, "bounded_relu", ()),
        ({"activation": [None, "clamp"]}, "clamp", ()),
        ({"activation": [None, "clamp"], "activation_max": 1.0}, None, ("activation not fused",)),
        ({}, None, ("activation not fused",)),
    ],
)
def test_an_activation_is_fused_if_the_target_has_it(layer, limits, activation, changes):
    made = model([conv(), node("Clip", ["conv_out"], ["y"], min=0.0, max=6.0)], opset=10, w=W)
    (result,) = matched(layer(made), **limits)
    assert (result.case["activation"], result.changes) == (activation, changes)


@pytest.mark.parametrize(
    ("limits", "objection"),
    [
        ({"kernel_h": 1, "channels": [8, 16]}, "channels=4 is not in 8|16, kernel_h=3 is not 1"),
        ({"out_channels": kd.same("channels")}, "out_channels=6 is tied to channels=4"),
        ({"bias": True}, "bias=False is not True"),
        ({"where": lambda case: case.height > 8}, "where= rejects it"),
    ],
)
def test_geometry_is_never_changed_to_suit_a_target(layer, limits, objection):
    assert matched(layer(model([conv()], w=W)), **limits).text == objection


@pytest.mark.parametrize("count", [4, 40])
def test_knobs_are_found_that_where_accepts(layer, count):
    knobs = dict.fromkeys("ab", tuple(range(1, count)))
    (result,) = matched(layer(model([conv()], w=W)), lambda case: case.a % 3 == case.b % 2 == 0, knobs)
    assert result.case["a"] % 3 == result.case["b"] % 2 == 0


def test_an_option_binds_a_target_only_where_it_matters(layer):
    def average(**attributes):
        return layer(model([pool("AveragePool", kernel_shape=[3, 3], ceil_mode=1, **attributes)]))

    assert not matched(average(), mode="avg")[0].case["exclude_padding"]
    assert matched(average(), mode="avg", ceil_mode=[False, True])[0].case["ceil_mode"]
    assert matched(average(pads=[1] * 4), mode="avg").text == "exclude_padding=True is not False"
    assert matched(average(strides=[2, 2]), mode="avg").text == "ceil_mode=True is not False"
    counted = average(pads=[1] * 4, count_include_pad=1)
    assert (
        matched(counted, mode="avg", **kd.pool_conventions("onnx")).text
        == "exclude_padding=False is not True"
    )


def test_a_stride_that_changes_nothing_is_the_targets_choice(layer):
    (result,) = matched(layer(model([pool("GlobalMaxPool")])), stride_h=kd.same("kernel_h"), stride_w=2)
    assert Pool2dCase(**result.case).outputs()["dst"].shape == (1, 1, 1, 4)
    (result,) = matched(layer(model([conv(strides=[2])], (1, 4, 9), w=W[:3])), stride_w=kd.same("stride_h"))
    assert Conv2dCase(**result.case).outputs()["dst"].shape == (1, 1, 4, 6)


def test_a_layer_above_the_size_cap_is_retried_with_batch_1(layer):
    (result,) = matched(layer(model([conv()], (64, 4, 512, 512), w=W)))
    assert (result.case["batch"], result.changes) == (1, ("batch 1 for 64, to fit the size cap",))
    assert "size cap" in matched(layer(model([conv()], (2, 4, 4096, 4096), w=W))).text
