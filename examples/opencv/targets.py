"""OpenCV 4's dnn module on OpenCL, given one-node ONNX models. See docs/third-party.md."""

import functools
import os
from typing import Any

import launches
import numpy as np
from numpy.typing import NDArray

import kerneldiff as kd
from kerneldiff.oracles import Conv2dCase, Pool2dCase

Array = NDArray[Any]

# Unless told otherwise, the module uses OpenCL only on Intel's GPUs, and keeps every kernel on disk.
ENV = {"OPENCV_DNN_OPENCL_ALLOW_ALL_DEVICES": "1", "OPENCV_OPENCL_CACHE_ENABLE": "0"}
COMMON: dict[str, Any] = {"tensors": "numpy", "env": ENV, "layout": "NCHW"}


def _window(case: Conv2dCase | Pool2dCase) -> dict[str, list[int]]:
    return {
        "kernel_shape": [case.kernel_h, case.kernel_w],
        "strides": [case.stride_h, case.stride_w],
        "pads": [case.pad_top, case.pad_left, case.pad_bottom, case.pad_right],
    }


def _model(
    operator: str, src: Array, constants: dict[str, Array], producer: str = "", **attributes: Any
) -> Array:
    from onnx import TensorProto, helper, numpy_helper

    graph = helper.make_graph(
        [helper.make_node(operator, ["src", *constants], ["dst"], **attributes)],
        operator,
        [helper.make_tensor_value_info("src", TensorProto.FLOAT, src.shape)],
        [helper.make_tensor_value_info("dst", TensorProto.FLOAT, ["n", "c", "out_h", "out_w"])],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    return np.frombuffer(helper.make_model(graph, producer_name=producer).SerializeToString(), np.uint8)


@functools.cache
def _open(name: str, opencl_device: Any) -> None:
    """Point OpenCV at kerneldiff's device."""
    os.environ["OPENCV_OPENCL_DEVICE"] = f":ALL:{name}"
    import cv2

    cv2.setNumThreads(1)
    if not cv2.ocl.useOpenCL() or cv2.ocl.Device.getDefault().name().strip() != name:
        raise RuntimeError(f"OpenCV cannot use OpenCL on {name}.")
    launches.watch(opencl_device)


def _run(device: kd.Device, model: Array, src: Array) -> Array:
    _open(device.name, device.context.devices[0])
    import cv2

    launches.launched.clear()
    try:
        net = cv2.dnn.readNetFromONNX(model)
        net.setPreferableBackend(cv2.dnn.DNN_BACKEND_OPENCV)
        net.setPreferableTarget(cv2.dnn.DNN_TARGET_OPENCL)
        net.setInput(src)
        dst = np.asarray(net.forward())
    except cv2.error as error:
        raise kd.LaunchError(str(error)) from None
    if not launches.launched:
        raise kd.Unsupported("OpenCV fell back to its CPU code")
    print("OpenCL kernels:", *dict.fromkeys(launches.launched))  # a finding shows what its worker printed
    return dst


@kd.target(
    "conv2d", groups=range(1, 5), bias=[False, True], dilation_h=range(1, 4), dilation_w=range(1, 4), **COMMON
)
def conv(device: kd.Device, case: Conv2dCase, src: Array, weights: Array, bias: Array | None) -> Array:
    constants = {"weights": weights} | ({} if bias is None else {"bias": bias})
    window: dict[str, Any] = {"dilations": [case.dilation_h, case.dilation_w], **_window(case)}
    return _run(device, _model("Conv", src, constants, group=case.groups, **window), src)


def _pool(device: kd.Device, case: Pool2dCase, src: Array, producer: str) -> Array:
    window: dict[str, Any] = {"ceil_mode": int(case.ceil_mode), **_window(case)}
    if case.mode == "avg":
        window["count_include_pad"] = int(not case.exclude_padding)
    operator = {"max": "MaxPool", "avg": "AveragePool"}[case.mode]
    return _run(device, _model(operator, src, {}, producer, **window), src)


POOLING: dict[str, Any] = {"ceil_mode": [False, True], **kd.pool_conventions("onnx"), **COMMON}


@kd.target("pool2d", mode=["max", "avg"], exclude_padding=[False, True], **POOLING)
def pool(device: kd.Device, case: Pool2dCase, src: Array) -> Array:
    return _pool(device, case, src, "")


# OpenCV counts the padding only if the model's producer is "pytorch", so `pool` never reaches that kernel.
@kd.target("pool2d", mode="avg", exclude_padding=False, **POOLING)
def pool_counting_padding(device: kd.Device, case: Pool2dCase, src: Array) -> Array:
    return _pool(device, case, src, "pytorch")
