"""The oracles against the inputs and outputs that the onnx package ships for its back ends."""

import dataclasses
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from oracle_trials import PLAIN, passes

from kerneldiff.oracles import Conv2dCase, Pool2dCase, conv2d, pool2d, pool_conventions

DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"
CONVOLUTIONS = {"Conv", "ConvInteger", "QLinearConv"}
POOL_MODES = {"MaxPool": "max", "AveragePool": "avg", "LpPool": "l2"}
POOL_MODES |= {f"Global{operator}": mode for operator, mode in POOL_MODES.items()}
DTYPES = {"float32": "f32", "uint8": "qasymm8", "int8": "qasymm8_signed"}
LEFT_OUT = {
    "test_lppool_2d_default": "p is 4, and pool2d has only the L2 norm",
    "test_lppool_2d_same_lower": "p is 4, and pool2d has only the L2 norm",
    "test_lppool_2d_pads": "p is 3, and pool2d has only the L2 norm",
}
# This case's inputs and outputs were written down to four decimals.
ROUNDED = {"test_averagepool_2d_ceil_last_window_starts_on_pad": 1e-4}


def shipped():
    """The folder and graph of every case that convolves or pools a two-dimensional image."""
    for path in sorted(DATA.glob("*/*/model.onnx")):
        # Parsing is the slow part, and an operator's name is in the file as plain text.
        if b"Conv" in (content := path.read_bytes()) or b"Pool" in content:
            graph = onnx.load_from_string(content).graph
            applies = any(node.op_type in CONVOLUTIONS or node.op_type in POOL_MODES for node in graph.node)
            if applies and len(graph.input[0].type.tensor_type.shape.dim) == 4:
                yield path.parent.name, (path.parent, graph)


SHIPPED = dict(shipped())
CHECKED = [name for name in SHIPPED if name not in LEFT_OUT]


def attributes_of(node):
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def tensors(folder, kind):
    paths = sorted(folder.glob(f"test_data_set_0/{kind}_*.pb"))
    return [numpy_helper.to_array(onnx.load_tensor(str(path))) for path in paths]


def geometry(attributes, x, kernel):
    strides, dilations = attributes.get("strides", [1, 1]), attributes.get("dilations", [1, 1])
    pads = attributes.get("pads", [0] * 4)
    if (auto_pad := attributes.get("auto_pad", b"")).startswith(b"SAME"):
        totals = [
            max((length - 1) // s * s + (k - 1) * d + 1 - length, 0)
            for length, k, s, d in zip(x.shape[2:], kernel, strides, dilations, strict=True)
        ]
        less, more = [total // 2 for total in totals], [total - total // 2 for total in totals]
        pads = less + more if auto_pad == b"SAME_UPPER" else more + less
    names = "batch channels height width kernel_h kernel_w stride_h stride_w dilation_h dilation_w"
    names += " pad_top pad_left pad_bottom pad_right"
    fields = dict(zip(names.split(), [*x.shape, *kernel, *strides, *dilations, *pads], strict=True))
    return fields | {"layout": "NCHW", "dtype": DTYPES[x.dtype.name]}


def convolution(attributes, x, w, bias=None, **fields):
    fields |= {"out_channels": len(w), "groups": attributes.get("group", 1), "bias": bias is not None}
    case = Conv2dCase(**geometry(attributes, x, w.shape[2:]), **fields)
    assert case.problem() is None
    return conv2d(case, PLAIN, x, w, bias)


def integer_convolution(attributes, x, w, x_zero=0, w_zero=0):
    """ConvInteger gives the accumulator. Each filter may have its own zero point, so each is a case."""
    planes = []
    for one, zero in zip(w, np.broadcast_to(w_zero, len(w)), strict=True):
        zeros = {"src_zero_point": int(x_zero), "weight_zero_point": int(zero)}
        planes.append(convolution(attributes, x, one[None], **zeros).value)
    return np.concatenate(planes, axis=1)


def linear_convolution(attributes, x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, bias=None):
    fields = {"src_scale": x_scale, "weight_scale": w_scale, "dst_scale": y_scale}
    fields |= {"src_zero_point": x_zero, "weight_zero_point": w_zero, "dst_zero_point": y_zero}
    return convolution(attributes, x, w, bias, **{name: value.item() for name, value in fields.items()})


def check_pooling(mode, rounding, attributes, x, y, indices=None):
    assert attributes.get("p", 2) == 2
    case = Pool2dCase(
        **geometry(attributes, x, attributes.get("kernel_shape", x.shape[2:])),
        **pool_conventions("onnx"),
        mode=mode,
        ceil_mode=bool(attributes.get("ceil_mode")),
        exclude_padding=not attributes.get("count_include_pad"),
        indices=indices is not None,
    )
    assert case.problem() is None
    values, places = pool2d(case, PLAIN, x)
    if attributes.get("storage_order"):
        plane, column, row = np.unravel_index(indices, (case.batch * case.channels, case.width, case.height))
        indices = (plane * case.height + row) * case.width + column
    assert passes(y, dataclasses.replace(values, bound=values.bound + rounding))
    assert indices is None or passes(indices, places)


@pytest.mark.parametrize("name", CHECKED)
def test_agrees_with_onnx(name):
    folder, graph = SHIPPED[name]
    (node,) = graph.node
    known = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    fed = [value.name for value in graph.input if value.name not in known]
    known |= dict(zip(fed, tensors(folder, "input"), strict=True))
    inputs, outputs = [known[name] for name in node.input], tensors(folder, "output")
    attributes = attributes_of(node)
    if node.op_type in POOL_MODES:
        check_pooling(POOL_MODES[node.op_type], ROUNDED.get(name, 0), attributes, *inputs, *outputs)
    elif node.op_type == "ConvInteger":
        np.testing.assert_array_equal(integer_convolution(attributes, *inputs), outputs[0])
    else:
        reference = convolution if node.op_type == "Conv" else linear_convolution
        assert passes(outputs[0], reference(attributes, *inputs))


def test_every_two_dimensional_case_is_checked_or_listed():
    named = {
        path.name for path in DATA.glob("*/*") if "2d" in path.name.lower() and "Transpose" not in path.name
    }
    named = {name for name in named if "conv" in name.lower() or "pool" in name.lower()}
    assert named <= {*CHECKED, *LEFT_OUT}
    assert (len(CHECKED), len(LEFT_OUT)) == (59, 3), f"onnx {onnx.__version__} does not ship 1.22.0's cases"


@pytest.mark.parametrize("name", LEFT_OUT)
def test_the_reason_for_leaving_a_case_out_holds(name):
    (node,) = SHIPPED[name][1].node
    p = attributes_of(node)["p"]
    assert p != 2
    assert LEFT_OUT[name].startswith(f"p is {p},")
