"""Models as exporters write transformers: with symbolic lengths, and shapes that the graph computes."""

import ast
import random

import numpy as np
import pytest
from onnx import helper
from onnx_models import conv, model, node, value

import kerneldiff as kd

TARGETS = """\
import kerneldiff as kd


@kd.target("matmul", bias=[False, True])
def product(device, case, a, b, bias, dst):
    raise AssertionError("only listed")


@kd.target("softmax", outer=range(1, 13), length=range(1, 7), inner=1)
def rows(device, case, src, mask, dst):
    device.build("rows.cl", "rows")((case.outer,), None, src, dst, case.length)


@kd.target("conv_transpose2d")
def upsample(device, case, src, weights, bias, dst):
    raise AssertionError("only listed")
"""
KERNEL = """\
kernel void rows(global const float *src, global float *dst, int length)
{
    src += get_global_id(0) * length;
    dst += get_global_id(0) * length;
    float top = -INFINITY, sum = 0;
    for (int i = 0; i < length; i++) top = fmax(top, src[i]);
    for (int i = 0; i < length; i++) sum += exp(src[i] - top);
    for (int i = 0; i < length; i++) dst[i] = exp(src[i] - top) / sum;
}
"""


def heads(source="x"):
    """Split the last axis in two heads, and take the softmax of their scores."""
    return [
        node("Shape", [source], ["shape"]),
        node("Slice", ["shape", "zero", "two"], ["leading"]),
        node("Slice", ["shape", "two", "three"], ["width"]),
        node("Div", ["width", "two"], ["depth"]),
        node("Concat", ["leading", "two", "depth"], ["split"], axis=0),
        node("Reshape", [source, "split"], ["by_head"]),
        node("Transpose", ["by_head"], ["q"], perm=[0, 2, 1, 3]),
        node("Transpose", ["by_head"], ["k"], perm=[0, 2, 3, 1]),
        node("MatMul", ["q", "k"], ["scores"]),
        node("Softmax", ["scores"], ["weights"], axis=3),
    ]


def transformer(nodes, opset=11, **constants):
    constants |= {"zero": np.array([0]), "two": np.array([2]), "three": np.array([3])}
    return model(nodes, ("batch", "tokens", 8), opset=opset, **constants)


def sizes(network):
    names = ("batch", "m", "n", "k", "outer", "length")
    return [
        tuple(layer.fields[name] for name in names if name in layer.fields) for layer, _ in network.layers
    ]


@pytest.mark.parametrize("opset", [11, 14, 22])
def test_shapes_that_the_model_computes_are_followed(network, opset):
    made = transformer(heads(), opset)
    assert sizes(network(made, tokens=5)) == [(2, 5, 5, 4), (10, 5)]
    assert sizes(network(made, tokens=5000, batch=3)) == [(6, 5000, 5000, 4), (30000, 5000)]
    assert network(made).unread == {"its shape is unknown: give --dim tokens=N": ["scores", "weights"]}


def test_they_are_followed_in_a_subgraph(network):
    inner = helper.make_graph(heads(), "inner", [], [value("weights")])
    other = helper.make_graph([node("Identity", ["x"], ["same"])], "other", [], [value("same")])
    made = transformer([node("If", ["c"], ["y"], then_branch=inner, else_branch=other)], c=np.True_)
    assert sizes(network(made, tokens=5)) == [(2, 5, 5, 4), (10, 5)]


@pytest.mark.parametrize(
    "first",
    [
        node("SimplifiedLayerNormalization", ["x", "g"], ["t"]),
        node("SkipLayerNormalization", ["x", "x", "g"], ["n", "", "", "t"], domain="com.microsoft"),
        node("GroupQueryAttention", ["x"] * 3, ["t"], domain="com.microsoft", num_heads=2, kv_num_heads=2),
    ],
)
def test_shapes_pass_through_onnx_runtimes_nodes(network, first):
    assert sizes(network(transformer([first, *heads("t")], g=(8,)), tokens=5))[-2:] == [(2, 5, 5, 4), (10, 5)]


def test_tokens_that_are_flattened_into_the_first_axis_are_not_taken_for_a_batch(network):
    made = transformer([node("Flatten", ["x"], ["t"], axis=2), node("Gemm", ["t", "w"], ["y"])], w=(8, 3))
    assert list(network(made).unread) == ["its shape is unknown: give --dim tokens=N"]
    assert sizes(network(made, tokens=5, batch=2)) == [(1, 10, 3, 8)]


def test_a_large_constant_is_not_computed(network):
    nodes = [node("ConstantOfShape", ["vast"], ["t"]), node("Softmax", ["t"], ["y"]), *heads()]
    assert sizes(network(transformer(nodes, vast=np.array([1 << 30, 1 << 20])), tokens=5))[0] == (
        1 << 30,
        1 << 20,
    )


def test_a_damaged_transformer_is_read_or_refused(network):
    nodes = [
        node("LayerNormalization", ["x", "g"], ["t"]),
        *heads("t"),
        node("Attention", ["q", "q", "q", "scores"], ["y"], is_causal=1),
    ]
    whole, rng, refused = transformer(nodes, 23, g=(8,)).SerializeToString(), random.Random(1), 0
    for _ in range(300):
        damaged = bytearray(whole)
        damaged[rng.randrange(len(whole))] = rng.choice([0, 1, 2, 0x7F, 0xFF, rng.randrange(256)])
        try:
            network(bytes(damaged), tokens=5)
        except kd.UsageError:
            refused += 1
    assert 0 < refused < 300


@pytest.fixture
def command(project):
    project.write("test_layers.py", TARGETS)
    project.write("rows.cl", KERNEL)

    def command(made, *arguments):
        (project.root / "m.onnx").write_bytes(made.SerializeToString())
        return project.run("onnx", "m.onnx", *arguments)

    return command


def test_list_gives_each_target_the_layers_of_its_operator(command):
    result = command(transformer(heads()), "test_layers.py", "--dim", "tokens=5", "--list")
    assert result.status == 0, result.output
    pasted = [part[: part.index("\n]\n") + 2] for part in result.output.split("examples=")[1:]]
    assert [*map(ast.literal_eval, pasted)] == [
        [{"batch": 2, "m": 5, "n": 5, "k": 4}],
        [{"outer": 10, "length": 5}],
    ]
    assert "No layer for: test_layers.py::upsample" in result.output


def test_a_layer_runs_and_nodes_of_operators_without_a_target_are_only_counted(command, quick_device):
    options = ("--dim", "tokens=5", "--workers=1", "--seed=1", "--cases=3")
    result = command(transformer(heads()), "test_layers.py::rows", *options)
    assert result.status == 0, result.output
    assert "1 distinct layer in 1 node.\n" in result.output
    assert "The targets have no operator for 1 node:\n  MatMul (1)\n" in result.output
    assert "1 layer accepted: 1 passed, 0 failed" in result.output


def test_a_convolution_is_not_given_to_a_transposed_one(command):
    result = command(model([conv()], w=(6, 4, 3, 3)), "test_layers.py::upsample", "--list")
    assert result.status == 2
    assert "there is no conv2d target" in result.output
