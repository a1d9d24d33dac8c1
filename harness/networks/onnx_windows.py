"""Readers of ONNX's convolution, transposed convolution and pooling nodes."""

from ..oracles import Conv2dCase, ConvTranspose2dCase, Pool2dCase
from ..oracles.fields import Fields
from ..oracles.pool2d import PRESETS
from ..oracles.windows import WindowCase
from ..strategies import Operator
from ..strategies.conv2d import CONV2D
from ..strategies.conv_transpose2d import CONV_TRANSPOSE2D
from ..strategies.pool2d import POOL2D
from .layer import Layer, Unreadable
from .onnx_activations import piecewise
from .onnx_nodes import Node

# The simplest parameters would saturate nearly every output of a deep layer. These suit both 8-bit types.
_IMAGES = {"src_scale": 2**-4, "src_zero_point": 64, "dst_scale": 2**-4, "dst_zero_point": 64}
_WEIGHTS = {"weight_scale": 2**-8, "weight_zero_point": 64}
_POOLING = {name: str(value) for name, value in PRESETS["onnx"].items()}
_PADS = ("pad_top", "pad_bottom", "pad_left", "pad_right")
_AXES = (("height", *_PADS[:2]), ("width", *_PADS[2:]))


def _image(node: Node) -> list[int]:
    rank = len(node.value(node.input(0)).shape or ())
    if rank and rank not in (3, 4):
        raise Unreadable(f"it is {max(rank - 2, 0)}-D, and kerneldiff has 1-D and 2-D windows")
    if min(shape := node.shape(node.input(0), batched=True), default=0) < 1:
        raise Unreadable("its input is empty")
    return shape


def _listed(node: Node, name: str, count: int, least: int) -> list[int]:
    values: list[int] = node.attribute(name, [least] * count)
    if len(values) != count or min(values) < least:
        raise Unreadable(f"{name}={values} is not {count} numbers of at least {least}")
    return values


def _geometry(node: Node, image: list[int], kernel: list[int]) -> Fields:
    """A 1-D layer has a height of 1. Its stride and dilation along that axis change nothing, so they stay open."""
    batch, channels, *lengths = image
    rank, auto_pad = len(lengths), node.attribute("auto_pad", b"NOTSET") or b"NOTSET"
    if len(kernel) != rank or min(kernel) < 1:
        raise Unreadable(f"its window {kernel} does not suit its input {image}")
    if auto_pad not in (b"NOTSET", b"VALID", b"SAME_UPPER", b"SAME_LOWER"):
        raise Unreadable(f"ONNX has no auto_pad={auto_pad.decode(errors='replace')!r}")
    strides, dilations = _listed(node, "strides", rank, 1), _listed(node, "dilations", rank, 1)
    pads = _listed(node, "pads", 2 * rank, 0)
    if auto_pad != b"NOTSET" and any(pads):
        raise Unreadable("it has both pads and auto_pad, which ONNX forbids")
    fields = {"batch": batch, "channels": channels, "height": 1, "kernel_h": 1, **dict.fromkeys(_PADS, 0)}
    for i, (axis, first, last) in enumerate(_AXES[-rank:]):
        length, stride, before, after = lengths[i], strides[i], pads[i], pads[rank + i]
        if auto_pad.startswith(b"SAME"):
            total = max((length - 1) // stride * stride + (kernel[i] - 1) * dilations[i] + 1 - length, 0)
            before = (total + (auto_pad == b"SAME_LOWER")) // 2
            after = total - before
        fields |= {axis: length, first: before, last: after, f"kernel_{axis[0]}": kernel[i]}
        fields |= {f"stride_{axis[0]}": stride, f"dilation_{axis[0]}": dilations[i]}
    return fields


def _shape(case: WindowCase) -> list[int]:
    return list(next(spec.shape for spec in case.outputs().values() if spec))


def _inferred(node: Node) -> list[int]:
    """The output's shape without its batch, as that of a 2-D layer."""
    shape = node.shape(node.output(0), batched=True)[1:]
    return [shape[0], 1, shape[1]] if len(shape) == 2 else shape


def _check(node: Node, case: WindowCase) -> None:
    if problem := case.problem():
        raise Unreadable(problem)
    if (ours := _shape(case)[1:]) != (theirs := _inferred(node)):
        raise Unreadable(f"its attributes give an output of {ours}, but the model's shapes say {theirs}")


def _filtering(node: Node, operator: Operator, fields: Fields, weights: int) -> Layer:
    source = node.dequantiser(node.input(weights))
    scales = node.value(source.input(1) if source else node.input(4)).shape
    preferred = {"per_channel": any(length != 1 for length in scales or ()), **_IMAGES, **_WEIGHTS}
    # After these two, an activation would work on stored integers, not on real values.
    follower = None if node.type in ("ConvInteger", "QLinearConv") else node.follower
    fused = piecewise(follower) if follower else ()
    covers = (follower.output(0),) if follower and fused else ()
    return Layer(
        operator, fields, node.dtype(node.input(0)), fused, {"activation": None}, preferred, covers=covers
    )


def convolution(node: Node) -> Layer:
    weights, bias = {"Conv": (1, 2), "ConvInteger": (1, None), "QLinearConv": (3, 8)}[node.type]
    image, filters, groups = _image(node), node.shape(node.input(weights)), node.attribute("group", 1)
    if len(filters) != len(image) or min(filters) < 1 or filters[1] * groups != image[1]:
        raise Unreadable(f"its weights {filters}, with group={groups}, do not suit its input {image}")
    if node.attribute("kernel_shape", filters[2:]) != filters[2:]:
        raise Unreadable(f"its kernel_shape is not that of its weights {filters}")
    fields = _geometry(node, image, filters[2:])
    fields |= {"out_channels": filters[0], "groups": groups, "bias": bool(bias and node.input(bias))}
    _check(node, Conv2dCase(layout="NCHW", **fields))
    return _filtering(node, CONV2D, fields, weights)


def _cropping(node: Node, fields: Fields, rank: int) -> Fields:
    """The output padding, and the pads that output_shape or auto_pad gives."""
    auto_pad, extras = node.attribute("auto_pad", b"NOTSET"), _listed(node, "output_padding", rank, 0)
    wanted = _listed(node, "output_shape", rank, 1) if node.attribute("output_shape", []) else None
    found = {"output_pad_h": 0}
    for i, (axis, first, last) in enumerate(_AXES[-rank:]):
        kernel, stride, dilation = (fields[f"{name}_{axis[0]}"] for name in ("kernel", "stride", "dilation"))
        if wanted or auto_pad.startswith(b"SAME"):
            whole = (fields[axis] - 1) * stride + (kernel - 1) * dilation + 1 + extras[i]
            total = whole - (wanted[i] if wanted else fields[axis] * stride)
            if total < 0 and auto_pad.startswith(b"SAME"):
                raise Unreadable(f"auto_pad gives its {axis} negative pads")
            # An output_shape that is longer than the taps reach adds to the end, as output padding does.
            extras[i], total = extras[i] + max(-total, 0), max(total, 0)
            found[first] = (total + (auto_pad != b"SAME_UPPER")) // 2
            found[last] = total - found[first]
        if extras[i] >= max(stride, dilation):
            raise Unreadable(f"its output padding of {extras[i]} is not below its stride or its dilation")
        found[f"output_pad_{axis[0]}"] = extras[i]
    return found


def transposed_convolution(node: Node) -> Layer:
    image, filters, groups = _image(node), node.shape(node.input(1)), node.attribute("group", 1)
    if len(filters) != len(image) or min(*filters, groups) < 1 or filters[0] != image[1]:
        raise Unreadable(f"its weights {filters}, with group={groups}, do not suit its input {image}")
    if node.attribute("kernel_shape", filters[2:]) != filters[2:]:
        raise Unreadable(f"its kernel_shape is not that of its weights {filters}")
    fields = _geometry(node, image, filters[2:])
    fields |= _cropping(node, fields, len(image) - 2)
    fields |= {"out_channels": filters[1] * groups, "groups": groups, "bias": bool(node.input(2))}
    _check(node, ConvTranspose2dCase(layout="NCHW", **fields))
    return _filtering(node, CONV_TRANSPOSE2D, fields, 1)


def pooling(node: Node) -> Layer:
    kind, image = node.type.removeprefix("Global"), _image(node)
    mode, whole = {"MaxPool": "max", "AveragePool": "avg", "LpPool": "l2"}[kind], kind != node.type
    if mode == "l2" and (p := node.attribute("p", 2)) != 2:
        raise Unreadable(f"it has p={p}, and kerneldiff has only p=2")
    if node.output(1) and node.attribute("storage_order", 0):
        raise Unreadable("its indices are column-major, and kerneldiff's are row-major")
    fields = _geometry(node, image, image[2:] if whole else node.attribute("kernel_shape", []))
    fields |= {"mode": mode, "indices": bool(node.output(1))}
    if whole:
        fields = {name: value for name, value in fields.items() if not name.startswith("stride")}
    # With auto_pad, ONNX's formulas give the same lengths in both modes.
    explicit = node.attribute("auto_pad", b"NOTSET") in (b"NOTSET", b"")
    options: Fields = {"ceil_mode": explicit and bool(node.attribute("ceil_mode", 0))}
    floor, drop, keep = (
        _shape(Pool2dCase(layout="NCHW", **fields, ceil_mode=ceil, last_window=last))[1:]
        for ceil, last in ((False, "drop"), (True, "drop"), (True, "keep"))
    )
    # An option binds the target only where it makes a difference.
    if floor != keep:
        fields |= options
    if options["ceil_mode"] and drop != keep:
        # Opset 22 drops a window that starts past the input. The formula of earlier ones keeps it.
        fields["last_window"] = "keep" if _inferred(node) == keep else "drop"
    if mode == "avg":
        options["exclude_padding"] = not node.attribute("count_include_pad", 0)
        if any(fields[name] for name in _PADS):
            fields["exclude_padding"] = options["exclude_padding"]
    _check(node, Pool2dCase(layout="NCHW", **fields))
    preferred = {name: value for name, value in options.items() if name not in fields}
    return Layer(POOL2D, fields, node.dtype(node.input(0)), preferred=preferred | _POOLING | _IMAGES)
