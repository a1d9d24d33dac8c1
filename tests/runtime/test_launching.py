import pytest
from hunting import COPYING, copier, examine, hunt, only_finding, text_of, write_target

from kerneldiff.model.trial import Trial
from kerneldiff.workers.executor import Executor


def launching(folder, body, source, options=""):
    python = f"@kd.target({COPYING}, {options})\ndef subject(device, case, src, dst):\n"
    return write_target(folder, python + "".join(f"    {line}\n" for line in body), k=source)


def passes(ref, **fields):
    outcome = examine(ref, **{"height": 2, "width": 3, "channels": 5} | fields)
    assert (outcome.status, text_of(outcome) if outcome.symptoms else "") == ("judged", "")
    return True


def test_every_form_of_define_a_prelude_and_include_folders(tmp_path):
    (tmp_path / "in clude").mkdir()
    (tmp_path / "in clude" / "one.h").write_bytes(
        "\ufeff#pragma once\r\n// größe\r\n#define ONE 1\r\n".encode()
    )
    source = """
        #include "one.h"
        #include <one.h>
        #if !defined(BARE) || defined(OFF) || defined(NOTHING)
        #error defines
        #endif
        kernel void k(global TYPE *src, global TYPE *dst)
        { dst[get_global_id(0)] = TWICE(src[get_global_id(0)]) * HALF * ONE + FROM_PRELUDE + FROM_OPTION; }"""
    defines = (
        "{'TYPE': 'float', 'HALF': 0.5, 'TWICE(x)': '(2 * (x))', 'BARE': True, 'OFF': False, 'NOTHING': None}"
    )
    extras = "include='in clude', prelude='#define FROM_PRELUDE 0', options='-DFROM_OPTION=0'"
    assert passes(
        launching(
            tmp_path, [f"device.build('k.cl', 'k', {defines}, {extras})((src.size,), None, src, dst)"], source
        )
    )


def test_an_edited_header_is_never_hidden_by_a_cache(tmp_path):
    source = '#include "factor.h"\nkernel void k(global float *a, global float *b) { b[0] = a[0] * FACTOR; }'
    ref = launching(tmp_path, ["device.build('k.cl', 'k')((1,), None, src, dst)"], source)
    executor, trial, kinds = Executor(ref), Trial(ref.load().space.parse({})), []
    for factor in ("1", "2.0f", "1"):
        (tmp_path / "factor.h").write_text(f"#define FACTOR {factor}\n")
        kinds.append(executor.run(trial).kinds)
    assert kinds == [[], ["wrong-value"], []]


def test_functions_whose_names_a_macro_pastes_are_found(tmp_path):
    source = """
        #define CALL(a, b) a##b
        kernel void k(global float *src, global float *dst)
        { dst[get_global_id(0)] = CALL(fm, ax)(CALL(conver, t_float)(src[get_global_id(0)]), -INFINITY); }"""
    assert passes(launching(tmp_path, ["device.build('k.cl', 'k')((src.size,), None, src, dst)"], source))


def test_local_memory_with_a_rounded_up_grid(tmp_path):
    source = """
        kernel void k(global float *src, global float *dst, local float *block, int n)
        {
            const int i = get_global_id(0), j = get_local_id(0);
            block[7 - j] = i < n ? src[i] : 0;
            barrier(CLK_LOCAL_MEM_FENCE);
            if (i < n) dst[i] = block[7 - j];
        }"""
    call = "device.build('k.cl', 'k')((src.size,), (8,), src, dst, device.local(32), src.size, round_up=True)"
    assert passes(launching(tmp_path, [call], source))


def test_images_hold_four_channels_a_pixel(tmp_path):
    source = """
        kernel void k(read_only image2d_t src, write_only image2d_t dst)
        {
            const int2 at = (int2)(get_global_id(0), get_global_id(1));
            write_imagef(dst, at, read_imagef(src, at));
        }"""
    call = "device.build('k.cl', 'k')((case.width * -(-case.channels // 4), case.batch * case.height), None, src, dst)"
    assert passes(launching(tmp_path, [call], source, "tensors=kd.Storage(image=True)"), batch=2)


def test_strides_steps_and_offsets_in_bytes(tmp_path):
    source = """
        #define TENSOR(t) global char *t, int t##_c, int t##_dc, int t##_x, int t##_dx, int t##_y, int t##_dy, int t##_0
        #define HERE(t) *(global float *)(t + t##_0 + get_global_id(0) * t##_dc + get_global_id(1) * t##_dx + get_global_id(2) * t##_dy)
        kernel void k(TENSOR(src), TENSOR(dst)) { HERE(dst) = HERE(src); }"""  # noqa: E501
    body = [
        "tensors = [*src.arguments('CWH', steps=(1, 1, 1)), *dst.arguments('CWH', steps=(1, 1, 1))]",
        "device.build('k.cl', 'k')((case.channels, case.width, case.height), None, *tensors)",
    ]
    ref = launching(tmp_path, body, source, "batch=1, tensors=kd.Storage(pitch=True, offset=True, align=2)")
    assert all(passes(ref, spacing=spacing) for spacing in range(3))


def test_a_border_filled_with_the_edge_value(tmp_path):
    source = "kernel void k(global float *a, int at, global float *b) { b[0] = (a[at - 2] + a[at + 1]) / 2; }"
    storage = "tensors={'src': kd.Storage(border={'W': (2, 1)}, fill='edge')}"
    ref = launching(
        tmp_path, ["device.build('k.cl', 'k')((1,), None, src, src.offset, dst)"], source, storage
    )
    assert passes(ref, height=1, width=1, channels=1)


def test_packed_tensors_and_an_initial_output(tmp_path):
    source = "kernel void k(global float *a, global float *b) { b[get_global_id(0)] += a[get_global_id(0)]; }"
    storage = "kd.Storage(pack=lambda a: a.T, unpack=lambda a: a.T, initial=0)"
    assert passes(
        launching(
            tmp_path, ["device.build('k.cl', 'k')((src.size,), None, src, dst)"], source, f"tensors={storage}"
        )
    )


def test_a_library_gets_the_queue_and_raw_handles(tmp_path):
    body = [
        "import pyopencl as cl",
        "queue = cl.CommandQueue.from_int_ptr(device.queue_handle)",
        "cl.enqueue_copy(queue, cl.Buffer.from_int_ptr(dst.handle), src.buffer, byte_count=src.nbytes)",
    ]
    assert passes(launching(tmp_path, body, ""))


def test_a_build_error_shows_the_line_and_the_options(tmp_path):
    ref = launching(tmp_path, ["device.build('k.cl', 'k', {'N': 5})"], "\n\nkernel void k() { nonsense; }")
    outcome = examine(ref)
    assert outcome.kinds == ["build-error"]
    assert "k.cl:3" in text_of(outcome)
    assert "-DN=5" in text_of(outcome)


@pytest.mark.parametrize("name", ["k.cl", "input.cl"])
@pytest.mark.parametrize("chosen", [None, "oclgrind"])
def test_lines_are_right_after_a_header_that_is_skipped(request, tmp_path, chosen, name):
    if chosen:
        request.getfixturevalue(chosen)
    (tmp_path / "long.h").write_text("\n" * 50)
    source = '#ifdef OFF\n#include "long.h"\n#endif // OFF\nkernel void k() { nonsense; }'
    ref = launching(tmp_path, [f"device.build({name!r}, 'k')"], source)
    (tmp_path / "k.cl").rename(tmp_path / name)
    assert f"{name}:4:" in text_of(examine(ref, chosen))


def test_a_refused_launch_is_a_finding_that_shrinks(tmp_path, unexplained):
    ref = copier(
        tmp_path, options="height=1, width=1", launch="(src.size,), (1 << 20,) if case.channels > 6 else None"
    )
    finding = only_finding(hunt(ref, tmp_path, findings=1))
    assert (finding.kind, finding.reproducer.trial.case["channels"]) == ("launch-error", 7)


def test_a_target_that_never_launches_is_an_error(tmp_path):
    with pytest.raises(AssertionError, match="never launched"):
        hunt(launching(tmp_path, ["pass"], ""), tmp_path)


def test_half_arithmetic_runs_only_where_the_probe_proved_it(device, tmp_path):
    source = """
        #pragma OPENCL EXTENSION cl_khr_fp16 : enable
        kernel void k(global half *a, global half *b)
        { const half x = a[get_global_id(0)]; b[get_global_id(0)] = fmax(x * (half)1, x); }"""
    ref = launching(
        tmp_path, ["device.build('k.cl', 'k')((src.size,), None, src, dst)"], source, "dtype='f16'"
    )
    outcome = examine(ref, width=3)
    assert (outcome.status, outcome.symptoms) == ("judged" if device.half else "unsupported", [])


def test_a_broken_f16_kernel_is_a_build_error_and_not_unsupported(tmp_path):
    source = """
        #ifdef ARITHMETIC
        #pragma OPENCL EXTENSION cl_khr_fp16 : enable
        #endif
        kernel void k(global half *a, global half *b) { vstore_half(vload_half5(0, a), 0, b); }"""
    ref = launching(tmp_path, ["device.build('k.cl', 'k')((1,), None, src, dst)"], source, "dtype='f16'")
    assert examine(ref).kinds == ["build-error"]


def test_a_launcher_may_keep_its_device_kernels_and_constants(tmp_path):
    source = """
        kernel void k(global float *src, global float *dst, global float *gain, global float *spare)
        { const int i = get_global_id(0); spare[i] = 2; dst[i] = src[i] * gain[0]; }"""
    python = f"""
        kept = []

        @kd.target({COPYING})
        def subject(device, case, src, dst):
            if not kept:
                kept.extend([device, device.build("k.cl", "k"), device.constant(np.float32(1))])
            device, kernel, gain = kept
            kernel((src.size,), None, src, dst, gain, device.scratch(src.size))
        """
    record = hunt(write_target(tmp_path, python, k=source), tmp_path, cases=50)
    assert (record.findings, record.unconfirmed, record.tally.cases >= 50) == ({}, [], True)


def test_a_bare_except_does_not_keep_a_build_from_its_turn(tmp_path, unexplained):
    source = (
        "kernel void k(global float *s, global float *d) { d[get_global_id(0)] = s[get_global_id(0)] + ADD; }"
    )
    body = [
        "try: device.build('k.cl', 'k', {'ADD': int(case.channels % 8 == 7)})((src.size,), None, src, dst)",
        "except: device.build('k.cl', 'k', {'ADD': 0})((src.size,), None, src, dst)",
    ]
    finding = only_finding(hunt(launching(tmp_path, body, source), tmp_path, findings=1))
    assert finding.reproducer.trial.case["channels"] == 7
