"""A kernel is skipped only if the device lacks what it needs, and nothing else is evidently wrong with it."""

import functools

import pytest
from building import Build

from kerneldiff.errors import NO_HALF
from kerneldiff.runtime.evidence import missing_feature
from kerneldiff.runtime.features import DOUBLE, HALF, IMAGES, SUB_GROUPS, Features

ENABLE = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
GUARDED = f"#ifdef cl_khr_fp16\n{ENABLE}#endif\n"
COPY = "d[i] = s[i];"
HALF_COPY = "half4 h = (half4)((half)s[i]); h = fmax(h * h, h); d[i] = s[i] + (h.x < -1);"
NO_SUB_GROUPS = "no sub-groups on this device"
NO_OPENCL_C_2 = "no OpenCL C 2.0 on this device"
ABSENT = "cl_qcom_imaginary"


def kernel(body, name="k", kind="float"):
    return f"kernel void {name}(global {kind} *s, global {kind} *d)\n{{ const int i = get_global_id(0);\n{body}\n}}\n"


@pytest.fixture(scope="module", params=[None, "oclgrind"])
def verdict(request, tmp_path_factory):
    """The verdict on a source, on the chosen device and on Oclgrind. Sources with one launcher share a worker."""
    info = request.getfixturevalue(request.param or "device")

    @functools.cache
    def project(**options):
        folder = tmp_path_factory.mktemp("features")
        return Build(folder, {}, "'fp16 half.cl', 'k'", device=request.param, **options)

    def judge(source, **options):
        project(**options).write({"fp16 half.cl": source})
        return project(**options).verdict()

    judge.info = info
    return judge


@pytest.mark.parametrize(
    "source",
    [
        GUARDED + kernel("d[i] = s[i] /* error: half requires cl_khr_fp16 */"),
        ENABLE + kernel("d[i] = half_gain * s[i];"),
        ENABLE + kernel("const int half = 2; d[i] = s[i];"),
        ENABLE + kernel("half4 h = convert_haff4(vload4(0, s)); d[i] = h.x;"),
        ENABLE + kernel(f"{HALF_COPY}\nd[i] = s[i]"),
        ENABLE + kernel("vstore_half(1.0f, 0, (global half *)d); d[i] = fmax(s[i]);"),
        kernel("d[i] = sub_group_reduce_ad(s[i]);"),
        kernel("d[i] = sub_group_reduce_add(s[i]) + undeclared;"),
        "float never_defined(float x);\n" + kernel("d[i] = never_defined(s[i]);"),
        f"{GUARDED}#ifndef TILE\n#error half of cl_khr_fp16's tile is not set\n#endif\n" + kernel(COPY),
        f"#ifdef {ABSENT}\n{kernel(COPY)}#else\n{kernel('d[i] = typo;')}#endif\n",
        f"#ifdef {ABSENT}\n{kernel(COPY, 'other')}#endif\n",
        f"#ifdef {ABSENT}\n#endif\nvoid k(void) {{}}\n",
        f"#ifdef {ABSENT}\n#define GAIN 1\n#else\n#define GIAN 1\n#endif\n" + kernel("d[i] = s[i] * GAIN;"),
        f"#ifdef {ABSENT}\n#define GAIN 1\n#endif\n" + kernel("d[i] = s[i] * typo;"),
        f"#ifdef cl_khr_fp61\n{kernel(COPY)}#endif\n",
        f"#ifndef {ABSENT}\n#error needed\n#endif\n" + kernel("d[i] = s[i]"),
    ],
    ids=range(17),
)
def test_a_mistake_is_a_build_error_whatever_the_file_mentions(verdict, source):
    assert verdict(source) == "build-error"


@pytest.mark.parametrize(
    "source",
    [
        ENABLE + kernel(HALF_COPY),
        GUARDED
        + "typedef half4 T;\nT twice(T x) { return fmax(x, x); }\n"
        + kernel("d[i] = s[i] + isnan(twice((T)((half)s[i])).x);"),
        ENABLE + kernel("d[i] = s[i] > 9 ? convert_float4(fabs(vload4(0, (global half *)s))).x : s[i];"),
        "#ifndef cl_khr_fp16\n#error no good\n#endif\n" + ENABLE + kernel(HALF_COPY),
        f"#ifdef cl_khr_fp16\n{ENABLE}{kernel(HALF_COPY)}#endif\n",
    ],
    ids=range(5),
)
def test_half_arithmetic_is_skipped_where_it_is_missing(verdict, source):
    # NVIDIA has enough of it for some of these.
    allowed = {"pass"} if verdict.info.half else {NO_HALF, *["pass"] * (verdict.info.kind == "gpu")}
    assert verdict(source) in allowed


def test_half_storage_needs_no_extension_even_beside_a_kernel_that_does(verdict):
    storing = kernel("vstore_half(vload_half(i, s), i, d);", kind="half")
    computing = f"#ifdef cl_khr_fp16\n{kernel(HALF_COPY, 'other')}#endif\n"
    assert verdict(ENABLE + storing + computing, options="dtype='f16'") == "pass"


def test_oclgrind_refuses_only_the_kernels_that_reach_half_arithmetic(oclgrind, tmp_path):
    helper = "__attribute__((noinline)) float squared(float x) { half h = x; return h * h; }\n"
    files = {"k.cl": ENABLE + helper + kernel(COPY, "k1") + kernel("d[i] = squared(s[i]);", "k2")}
    build = Build(tmp_path, files, "'k.cl', f'k{case.channels}'", device="oclgrind")
    assert [build.verdict(channels=n) for n in (1, 2)] == ["pass", NO_HALF]


@pytest.mark.parametrize(
    ("body", "extensions", "reason"),
    [
        (
            "d[i] = s[i] + (get_sub_group_local_id() > 999);",
            "cl_khr_subgroups cl_intel_subgroups",
            NO_SUB_GROUPS,
        ),
        (
            "d[i] = intel_sub_group_shuffle_xor(s[i], 0);",
            "cl_intel_subgroups",
            "no sub-groups (cl_intel_subgroups) on this device",
        ),
        (
            "d[i] = s[i] + (arm_dot((uchar4)(i), (uchar4)(1)) > 9999);",
            "cl_arm_integer_dot_product_int8",
            "no cl_arm_integer_dot_product_int8 on this device",
        ),
        (
            "d[i] = s[i] + (dot((uchar4)(i), (uchar4)(1)) > 9999);",
            "cl_khr_integer_dot_product",
            "no cl_khr_integer_dot_product on this device",
        ),
    ],
    ids=["khr", "intel", "arm", "overload"],
)
def test_a_built_in_that_the_device_lacks_names_its_feature(verdict, body, extensions, reason):
    before = (
        f"if set({extensions.split()}) & set(device.context.devices[0].extensions.split()):\n"
        "    raise kd.Unsupported('present')"
    )
    if (result := verdict(kernel(body), before=before)) == "present":
        pytest.skip(f"needs a device without {extensions}")
    assert result == reason


@pytest.mark.parametrize(
    "source",
    [
        f"#pragma OPENCL EXTENSION {ABSENT} : enable\n" + kernel("d[i] = qcom_imagine(s[i]);"),
        f"#if !defined({ABSENT})\n#error Adreno only\n#endif\n" + kernel("d[i] = imagine(s[i]);"),
        f"#ifdef cl_amd_imaginary\n#endif\n#ifdef {ABSENT}\n{kernel(COPY)}#endif\n",
        f"#if defined({ABSENT}) && defined(cl_arm_imaginary)\n{kernel(COPY)}#endif\n",
        f"#ifdef {ABSENT}\ntypedef float T;\n#endif\n" + kernel("T x = s[i]; d[i] = x;"),
    ],
    ids=["pragma", "error", "vanishes", "two", "type"],
)
def test_a_vendors_extension_is_named(verdict, source):
    assert verdict(source) == f"no {ABSENT} on this device"


def test_a_portable_kernel_takes_its_fallback_on_oclgrind(oclgrind, tmp_path):
    body = f"#ifdef cl_intel_subgroups\nd[i] = intel_sub_group_shuffle(s[i], 0);\n#else\n{COPY}\n#endif"
    assert Build(tmp_path, {"k.cl": kernel(body)}, device="oclgrind").verdict() == "pass"


def failure(log):
    return (
        "clBuildProgram failed: BUILD_PROGRAM_FAILURE\n\nBuild on <pyopencl.Device 'half' on 'P' at 0x1>:\n\n"
        f"{log}\n(options: -Dcl_khr_fp16)"
    )


@pytest.mark.parametrize(
    ("log", "reason"),
    [
        (
            "error: a.cl:2:3: use of undeclared identifier 'half4'\nerror: a.cl:3:3: use of undeclared identifier 'x'",
            NO_HALF,
        ),
        ("error: a.cl:2:8 <Spelling=r.h:9:2>: use of undeclared identifier '_cl_convert_half4'", NO_HALF),
        ("ptxas fatal   : Unresolved extern function '_Z4fmaxDhDh'", NO_HALF),
        ("ptxas fatal   : Unresolved extern function 'sub_group_reduce_add'", NO_SUB_GROUPS),
        ("JIT session error: Symbols not found: [ _Z13sub_group_alli, _Z13sub_group_anyi ]", NO_SUB_GROUPS),
        (
            "1:1:9: error: use of type 'double' requires cl_khr_fp64 support",
            "no double (f64) arithmetic on this device",
        ),
        (
            "1:1:9: error: use of type '__read_only image2d_t' requires __opencl_c_images support",
            "no images on this device",
        ),
        (
            "1:1:9: error: use of type '__write_only image3d_t' requires cl_khr_3d_image_writes support",
            "no cl_khr_3d_image_writes on this device",
        ),
        (
            "1:1:26: warning: unsupported OpenCL extension 'cl_khr_int64_base_atomics' - ignoring\n"
            "1:3:5: error: no matching function for call to 'atom_add'",
            "no cl_khr_int64_base_atomics on this device",
        ),
        ('<kernel>:2:2: error: "this library needs cl_khr_fp16"', NO_HALF),
        ("1:3:5: error: no matching function for call to 'atom_add'", None),
        ("error: cl_khr_fp16/half.cl:4:9: expected ';' after expression", None),
        ("1:4:9: error: expected ')'\n  x( // a.cl:1:1: error: unknown type name 'half4'\n    ^", None),
        (
            "1:1:1: error: use of undeclared identifier 'sub_group_all'\nx\n^\n1:9:1: error: expected '}'\n^",
            None,
        ),
        ("JIT session error: Symbols not found: [ _Z13sub_group_alli, typo ]", None),
        (
            "<kernel>:2:1: warning: implicit declaration of function 'fmx' is invalid in C99\n"
            "ptxas fatal   : Unresolved extern function 'sub_group_all'",
            None,
        ),
    ],
)
def test_the_error_of_a_librarys_own_build_names_what_a_bare_device_lacks(log, reason):
    assert missing_feature(failure(log), Features(frozenset())) == reason
    rich = {HALF, DOUBLE, SUB_GROUPS, IMAGES, "cl_khr_3d_image_writes", "cl_khr_int64_base_atomics"}
    assert missing_feature(failure(log), Features(frozenset(rich))) is None


@pytest.mark.parametrize(("version", "reason"), [("2.0", NO_OPENCL_C_2), ("2.5", None)])
def test_a_version_of_the_language_that_the_device_refuses_is_named_if_it_exists(version, reason):
    log = f"Build option -cl-std specified OpenCL C version {version},but device cpu doesn't support that"
    assert missing_feature(failure(log), Features(frozenset())) == reason


@pytest.mark.parametrize(
    "source",
    [
        kernel("d[i] = atomic_load((volatile global atomic_float *)s + i);"),
        "float first(const float *p) { return *p; }\n" + kernel("d[i] = first(s + i);"),
    ],
    ids=["atomic", "pointer"],
)
def test_opencl_c_2_may_need_the_generic_address_space(tmp_path, compiling_device, source):
    build = Build(
        tmp_path, {"k.cl": source}, "'k.cl', 'k', options=f'-cl-std=CL{(2.0, 1.2)[case.batch - 1]}'"
    )
    assert build.verdict().startswith(("pass", "no generic address space", NO_OPENCL_C_2))
    assert build.verdict(batch=2) == "build-error"


def test_only_opencl_c_2_promises_non_uniform_work_groups(tmp_path, compiling_device):
    launch = (
        "device.build('k.cl', 'k', options='-cl-std=CL2.0' * (case.batch == 1))((3,), (2,), src, dst); return"
    )
    build = Build(tmp_path, {"k.cl": kernel(COPY)}, before=launch)
    assert build.verdict() in ("pass", "no non-uniform work-groups on this device", NO_OPENCL_C_2)
    assert build.verdict(batch=2) == "launch-error"
