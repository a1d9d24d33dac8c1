"""What the launchers share."""

import os

import kerneldiff as kd

BOTH = [False, True]
FLOATS = ["f32", "f16", "bf16"]
CLAMPS = [None, "relu", "bounded_relu", "clamp", "leaky_relu"]
ACTIVATIONS = [*CLAMPS, "gelu", "gelu_tanh", "silu"]
FAST_MATH = "-cl-fast-relaxed-math"
F32_SUMS = kd.Numerics(accumulator="f32")

# OpenCL sets no limit for native_ functions. CUDA's for the same instructions are 2 ULP, and more for exp(x)
# in proportion to |x|, which kerneldiff adds. Intel's CPU runtime needs NATIVE_ULP=8192.
NATIVE_ULP = int(os.environ.get("NATIVE_ULP", "4"))


def ceil_div(a, b):
    return -(-a // b)


def next_power_of_two(n):
    return 1 << (n - 1).bit_length()


def types(case, *names):
    """The defines that give these tensors' types, such as SRC_T=f16."""
    return {f"{name.upper()}_T": case.dtype_of(name) for name in names}


def activation(case):
    """The arguments for ACTIVATION_PARAMETERS."""
    code = ACTIVATIONS.index(case.activation)
    return code, case.activation_min, case.activation_max, case.activation_slope


def floats(device, count):
    """Local memory for this many floats."""
    return device.local(4 * count)


def sub_group(device, case):
    """The define that requires the case's sub-group size. A device with one size needs none."""
    if not device.sub_group_sizes:
        raise kd.Unsupported("needs sub-groups")
    if device.platform == "Portable Computing Language":
        raise kd.Unsupported("PoCL's sub-groups cannot diverge")
    required = len(device.sub_group_sizes) > 1 and case.sub_group in device.sub_group_sizes
    return {"SUB_GROUP": case.sub_group if required else None}
