"""tinygrad's OpenCL back end, as functions from NumPy arrays to NumPy arrays. See docs/third-party.md."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import kerneldiff as kd
from kerneldiff.oracles import AttentionCase, Conv2dCase, MatmulCase, NormCase, Pool2dCase, SoftmaxCase

Array = NDArray[Any]

# tinygrad reads these as it is imported. CACHELEVEL=0 keeps thousands of one-off kernels out of its disk cache.
ENV = {"DEV": "CL", "CACHELEVEL": "0"}
ARRAYS: dict[str, Any] = {"tensors": "numpy", "env": ENV}
COMMON: dict[str, Any] = {
    **ARRAYS,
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


@kd.target(
    "matmul",
    transpose_a=[False, True],
    transpose_b=[False, True],
    bias=[False, True],
    share_b=range(1, 5),
    **ARRAYS,
)
def matmul(device: kd.Device, case: MatmulCase, a: Array, b: Array, bias: Array | None) -> tuple[Array, ...]:
    left, right = _uploaded(a), _uploaded(b)
    left = left.transpose(1, 2) if case.transpose_a else left
    right = right.transpose(1, 2) if case.transpose_b else right
    # The products that share a matrix get an axis of their own, over which it is broadcast.
    dst = left.reshape(-1, case.share_b, case.m, case.k) @ right.unsqueeze(1)
    dst = dst.reshape(case.batch, case.m, case.n)
    return _computed(device, dst if bias is None else dst + _uploaded(bias))


@kd.target(
    "softmax",
    log=[False, True],
    scale=[1.0, 0.125, -3.0],
    mask=[False, True],
    share_mask=[False, True],
    **ARRAYS,
)
def softmax(device: kd.Device, case: SoftmaxCase, src: Array, mask: Array | None) -> tuple[Array, ...]:
    logits = _uploaded(src) * case.scale
    if mask is not None:
        logits = logits + _uploaded(mask)
    return _computed(device, logits.log_softmax(1) if case.log else logits.softmax(1))


@kd.target(
    "norm", mode=["layer", "rms"], gain=[False, True], bias=[False, True], epsilon=[1e-5, 1e-12], **ARRAYS
)
def norm(
    device: kd.Device, case: NormCase, src: Array, gain: Array | None, bias: Array | None
) -> tuple[Array, ...]:
    from tinygrad.nn import RMSNorm

    if case.mode == "layer":
        dst = _uploaded(src).layernorm(eps=case.epsilon)
    else:
        dst = RMSNorm(case.length, case.epsilon, elementwise_affine=False)(_uploaded(src))
    if gain is not None:
        dst = dst * _uploaded(gain)
    return _computed(device, dst if bias is None else dst + _uploaded(bias))


@kd.target(
    "attention",
    share_kv=range(1, 5),
    causal=[False, True],
    mask=[False, True],
    share_mask=[None, "heads", "batch", "both"],
    **ARRAYS,
)
def attention(
    device: kd.Device, case: AttentionCase, q: Array, k: Array, v: Array, mask: Array | None
) -> tuple[Array, ...]:
    # is_causal aligns the first query with the first key, and kerneldiff the last with the last. It also
    # rules out a mask. Other causal cases pass the triangle as a mask, as a model with a cache of keys does.
    is_causal = case.causal and case.queries == case.keys and mask is None
    if case.causal and not is_causal:
        seen = np.tri(case.queries, case.keys, case.keys - case.queries, dtype=bool)
        mask = seen if mask is None else np.where(seen, mask, np.float32(-np.inf))
    dst = _uploaded(q).scaled_dot_product_attention(
        _uploaded(k), _uploaded(v), _uploaded(mask), is_causal=is_causal, enable_gqa=case.share_kv > 1
    )
    return _computed(device, dst)
