"""Correct layer norms and RMS norms."""

from launch import BOTH, F32_SUMS, FAST_MATH, FLOATS, NATIVE_ULP, floats, sub_group, types

import kerneldiff as kd

EPSILONS = [1e-5, 1e-6, 1e-12, 1e-3]
MODES = ["layer", "rms"]
AFFINE = {"gain": BOTH, "bias": BOTH, "epsilon": EPSILONS}
PITCHED = kd.Storage(pitch=True, offset=True)

# 16 KB of local memory, which leaves room for the reduction.
CACHED_ELEMENTS = 4096


def scalars(case):
    return case.length, case.mode == "layer", case.epsilon


@kd.target(
    "norm",
    **AFFINE,
    mode=MODES,
    dtype=FLOATS,
    gain_dtype=[None, "f32"],
    bias_dtype=kd.same("gain_dtype"),
    knobs={"group": [16, 64, 192, 256]},
    numerics=F32_SUMS,
)
def norm_two_pass(device, case, src, gain, bias, dst):
    kernel = device.build("cl/norm_two_pass.cl", "norm", types(case, "dst", "gain"))
    cached = min(case.length, CACHED_ELEMENTS)
    memory = floats(device, case.group), floats(device, cached)
    kernel((case.rows * case.group,), (case.group,), src, gain, bias, dst, *memory, cached, *scalars(case))


@kd.target("norm", **AFFINE, dtype=FLOATS, knobs={"group": [8, 32, 128]}, numerics=F32_SUMS)
def norm_welford(device, case, src, gain, bias, dst):
    kernel = device.build("cl/norm_welford.cl", "norm", types(case, "dst"))
    shared = floats(device, 3 * case.group)
    kernel((case.rows * case.group,), (case.group,), src, gain, bias, dst, shared, case.length, case.epsilon)


@kd.target(
    "norm",
    **AFFINE,
    dtype=["f32", "f16"],
    knobs={"group": [32, 128]},
    numerics=kd.Numerics(accumulator="f32", variance="one-pass"),
)
def norm_one_pass(device, case, src, gain, bias, dst):
    kernel = device.build("cl/norm_one_pass.cl", "norm", types(case, "dst"))
    rest = floats(device, case.group), case.length, 1 / case.length, case.epsilon
    kernel((case.rows * case.group,), (case.group,), src, gain, bias, dst, *rest)


@kd.target("norm", **AFFINE, mode=MODES)
def norm_scale_shift(device, case, src, gain, bias, dst):
    factors = device.scratch((case.rows, 2), "f32")
    device.build("cl/norm_scale_shift.cl", "moments")((case.rows,), None, src, factors, *scalars(case))
    apply = device.build("cl/norm_scale_shift.cl", "apply")
    apply((case.length, case.rows), None, src, factors, gain, bias, dst, case.length)


@kd.target(
    "norm",
    mode="rms",
    gain=BOTH,
    gain_dtype=FLOATS,
    epsilon=EPSILONS,
    tensors={"src": PITCHED, "dst": PITCHED},
)
def norm_rms(device, case, src, gain, bias, dst):
    kernel = device.build("cl/norm_rms.cl", "norm", types(case, "gain"))
    group = min(max(case.length // 128, 1) * 32, 256)
    tensors = src, src.offset, src.strides[0], gain, dst, dst.offset, dst.strides[0]
    kernel((case.rows * group,), (group,), *tensors, floats(device, group), case.length, case.epsilon)


@kd.target(
    "norm",
    **AFFINE,
    mode=MODES,
    tensors={"dst": kd.Storage(in_place="src")},
    numerics=kd.Numerics(fast_math=True, native={"divide": NATIVE_ULP, "rsqrt": NATIVE_ULP}),
)
def norm_fast(device, case, src, gain, bias, dst):
    kernel = device.build("cl/norm_fast.cl", "norm", options=FAST_MATH)
    kernel((case.rows,), None, dst, gain, bias, *scalars(case))


# Half holds whole numbers up to 2,048, and no epsilon below 6e-8.
@kd.target("norm", dtype="f16", length=range(1, 2049), mode=MODES, gain=BOTH, bias=BOTH, epsilon=[1e-5, 1e-3])
def norm_half(device, case, src, gain, bias, dst):
    device.build("cl/norm_half.cl", "norm")((case.rows,), None, src, gain, bias, dst, *scalars(case))


@kd.target("norm", **AFFINE, mode=MODES, knobs={"sub_group": [8, 16, 32], "group": [32, 256]})
def norm_sub_groups(device, case, src, gain, bias, dst):
    kernel = device.build("cl/norm_sub_groups.cl", "norm", sub_group(device, case))
    shared = floats(device, case.group)
    kernel((case.rows * case.group,), (case.group,), src, gain, bias, dst, shared, *scalars(case))
