import numpy as np
import pytest
from onnx import TensorProto
from onnx_models import model, node, only, reason

from kerneldiff.oracles.dtypes import DTYPES

CROPS = ("pad_top", "pad_left", "pad_bottom", "pad_right", "output_pad_h", "output_pad_w")


def transposed(*more, shape=(1, 4, 5, 5), w=(4, 3, 3, 4), dtype=TensorProto.FLOAT, **attributes):
    return model([node("ConvTranspose", ["x", "w"], ["y"], **attributes), *more], shape, dtype=dtype, w=w)


@pytest.mark.parametrize(
    ("attributes", "crops"),
    [
        ({"pads": [0, 1, 2, 3], "output_padding": [1, 0]}, (0, 1, 2, 3, 1, 0)),
        ({"auto_pad": "VALID"}, (0, 0, 0, 0, 0, 0)),
        ({"auto_pad": "SAME_UPPER"}, (0, 1, 1, 1, 0, 0)),
        ({"auto_pad": "SAME_LOWER"}, (1, 1, 0, 1, 0, 0)),
        ({"output_shape": [8, 12]}, (2, 0, 1, 0, 0, 0)),
        ({"output_shape": [8, 12], "auto_pad": "SAME_UPPER"}, (1, 0, 2, 0, 0, 0)),
        ({"output_shape": [11, 12], "pads": [1, 1, 1, 1]}, (0, 0, 0, 0, 0, 0)),
        ({"output_shape": [12, 12], "output_padding": [0, 1]}, (0, 1, 0, 0, 1, 1)),
    ],
)
def test_pads_and_output_padding(layer, attributes, crops):
    assert only(layer(transposed(strides=[2, 2], **attributes)), *CROPS) == (*crops, ())


def test_groups_and_a_fused_activation(layer):
    found = layer(transposed(node("Relu", ["y"], ["z"]), group=2))
    names = ("channels", "out_channels", "groups", "activation")
    assert only(found, *names, groups=[1, 2], activation=[None, "relu"]) == (4, 6, 2, "relu", ())


def test_a_1d_layer_has_one_row_of_output_at_any_stride(layer):
    found = layer(transposed(shape=(1, 4, 5), w=(4, 3, 4), strides=[2]))
    case = found.operator.case_type(**found.fields, stride_h=2)
    assert (case.out_h, case.out_w) == (1, 12)


def test_bf16_is_the_type_of_each_tensor(layer):
    found = layer(transposed(w=np.ones((4, 3, 3, 3), DTYPES["bf16"]), dtype=TensorProto.BFLOAT16))
    names = ("src_dtype", "weights_dtype", "dst_dtype")
    assert only(found, *names, **dict.fromkeys(names, (None, "bf16"))) == ("bf16", "bf16", "bf16", ())
    assert only(found, *names) == (None, None, None, ("f32 for bf16",))


@pytest.mark.parametrize(
    ("made", "words"),
    [
        (transposed(w=(3, 4, 3, 3)), "do not suit its input"),
        (transposed(group=3), "multiples of groups"),
        (transposed(kernel_shape=[2, 2]), "kernel_shape"),
        (transposed(output_padding=[1, 0]), "output padding of 1 is not below"),
        (transposed(strides=[2, 2], output_shape=[14, 12]), "output padding of 3 is not below"),
        (transposed(strides=[4, 4], auto_pad="SAME_UPPER"), "negative pads"),
        (transposed(pads=[4, 0, 4, 0]), "leaves no output"),
    ],
)
def test_a_node_that_gives_no_layer_has_a_reason(network, made, words):
    assert words in reason(network(made))
