"""tinygrad's OpenCL back end, as functions from NumPy arrays to NumPy arrays. See docs/third-party.md."""

from typing import Any

from numpy.typing import NDArray

import kerneldiff as kd
from kerneldiff.oracles import Conv2dCase, Pool2dCase

Array = NDArray[Any]

# tinygrad reads these as it is imported. CACHELEVEL=0 keeps thousands of one-off kernels out of its disk cache.
ENV = {"DEV": "CL", "CACHELEVEL": "0"}
COMMON: dict[str, Any] = {
    "tensors": "numpy",
    "env": ENV,
    "layout": "NCHW",
    "dilation_h": range(1, 4),
    "dilation_w": range(1, 4),
}


def _window(case: Conv2dCase | Pool2dCase) -> dict[str, tuple[int, ...]]:
    return {
        "stride": (case.stride_h, case.stride_w),
        "dilation": (case.dilation_h, case.dilation_w),
        "padding": (case.pad_left, case.pad_right, case.pad_top, case.pad_bottom),
    }


def _computed(device: kd.Device, *outputs: Any) -> tuple[Array, ...]:
    """The outputs as arrays, with proof that an OpenCL kernel on kerneldiff's device computed them."""
    from tinygrad import Device, GlobalCounters

    if (places := {output.device for output in outputs}) != {"CL"}:
        raise RuntimeError(f"tinygrad computes on {places}, not on OpenCL.")
    if (name := Device["CL"].device_name.strip()) != device.name:
        raise RuntimeError(f"tinygrad opened {name}, but kerneldiff is testing {device.name}.")
    before = GlobalCounters.kernel_count
    try:
        outputs[0].realize(*outputs[1:])
    except (
        Exception
    ) as error:  # tinygrad's compiler is Python, so this is tinygrad's fault and not the target's
        raise kd.LaunchError(f"tinygrad raised {error!r}") from None
    if GlobalCounters.kernel_count == before:
        raise kd.Unsupported("tinygrad needed no kernel")
    return tuple(output.numpy() for output in outputs)


def _uploaded(array: Array | None) -> Any:
    """tinygrad counts a copy as a kernel, so inputs are copied before the count is taken."""
    from tinygrad import Tensor

    return None if array is None else Tensor(array).realize()


@kd.target("conv2d", groups=range(1, 5), bias=[False, True], **COMMON)
def conv(
    device: kd.Device, case: Conv2dCase, src: Array, weights: Array, bias: Array | None
) -> tuple[Array, ...]:
    dst = _uploaded(src).conv2d(_uploaded(weights), _uploaded(bias), case.groups, **_window(case))
    return _computed(device, dst)


@kd.target(
    "pool2d",
    mode=["max", "avg"],
    ceil_mode=[False, True],
    exclude_padding=[False, True],
    indices=[False, True],
    **kd.pool_conventions("pytorch"),
    **COMMON,
)
def pool(device: kd.Device, case: Pool2dCase, src: Array) -> tuple[Array, ...]:
    image = _uploaded(src)
    window = {"kernel_size": (case.kernel_h, case.kernel_w), "ceil_mode": case.ceil_mode, **_window(case)}
    if case.mode == "avg":
        return _computed(device, image.avg_pool2d(count_include_pad=not case.exclude_padding, **window))
    if case.indices:
        return _computed(device, *image.max_pool2d(return_indices=True, **window))
    return _computed(device, image.max_pool2d(**window))
