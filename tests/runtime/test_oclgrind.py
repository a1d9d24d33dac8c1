"""Oclgrind as the checker: what it reports, and that it gets its turn."""

import pytest
from building import Build
from hunting import COPY, COPYING, copier, examine, hunt, only_finding, raised, text_of, write_target

from kerneldiff.runtime import oclgrind as reports
from kerneldiff.workers import devices

ADDS = """
    void add(volatile global float *sum, float value)
    {
        float old;
        do {
            old = *sum;
        } while (atomic_cmpxchg((volatile global int *)sum, as_int(old), as_int(old + value)) != as_int(old));
    }
    kernel void k(global float *src, global float *dst, global float *seen)
    {
        const int i = get_global_id(0);
        if (i == 2)
            seen[0] = PEEKS ? dst[0] : 0;
        else
            add(dst, src[0] * i);
    }"""


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        ("(void)*(global volatile float2 *)(src + 1);", "undefined-behaviour", "not aligned"),
        ("atomic_or((global int *)((global char *)src + 2), 0);", "undefined-behaviour", "Unaligned address"),
        ("volatile float rows[2][2]; rows[0][batch + 1] = 0;", "out-of-bounds", "exceeds static array size"),
        ("local float x[1]; async_work_group_copy(x, src, 1, 0);", "undefined-behaviour", "without waiting"),
        ("if (i) barrier(CLK_LOCAL_MEM_FENCE);", "data-race", "divergence"),
    ],
)
def test_no_report_is_dropped(oclgrind, tmp_path, body, kind, words):
    outcome = examine(copier(tmp_path, f"{body} {COPY}", launch="(4,), (2,)"), mode="oclgrind", width=4)
    assert kind in outcome.kinds
    assert words in text_of(outcome)
    assert "\n  copy.cl:" in text_of(outcome)


def test_a_report_that_a_later_oclgrind_may_add_is_kept():
    (symptom,) = reports.parse("\nSomething new went wrong\n\tKernel: k\n\n", lambda name: (name, None), dict)
    assert (symptom.kind, symptom.text) == ("undefined-behaviour", "Oclgrind: Something new went wrong.")


@pytest.mark.parametrize(("peeks", "kinds"), [(0, []), (1, ["data-race"])])
def test_a_compare_and_swap_loop_is_no_race_but_a_read_beside_it_is(oclgrind, tmp_path, peeks, kinds):
    python = f"""
        @kd.target({COPYING}, tensors={{"dst": kd.Storage(initial=0)}})
        def subject(device, case, src, dst):
            device.build("k.cl", "k", {{"PEEKS": {peeks}}})((3,), (3,), src, dst, device.scratch(1))
        """
    # Oclgrind keeps one load for each address, so the stray one comes first.
    source = ADDS.replace("get_global_id(0)", "2 - get_global_id(0)")
    assert examine(write_target(tmp_path, python, k=source), mode="oclgrind").kinds == kinds


def test_a_compare_and_swap_that_is_never_retried_is_a_race(oclgrind, tmp_path):
    body = """
        const float old = dst[0];
        atomic_cmpxchg((volatile global int *)dst, as_int(old), as_int(old + src[i]));"""
    assert "data-race" in examine(copier(tmp_path, body), mode="oclgrind", width=4).kinds


@pytest.mark.parametrize(
    "body",
    [
        "dst[i] = src[clamp((int4)(-9, 0, i, 9 + n), 0, n - 1).z];",
        "dst[i] = src[min(max((uint8)(i), 0u), (uint)n).s7];",
        "dst[i] = ldexp((float3)(src[i] / 4), 1 + batch).z;",
    ],
    ids=["clamp", "min and max", "ldexp"],
)
def test_a_scalar_beside_a_vector_is_widened(oclgrind, tmp_path, body):
    outcome = examine(copier(tmp_path, body), "oclgrind", width=5)
    assert (outcome.status, outcome.kinds) == ("judged", [])


def test_it_checks_opencl_c_3(oclgrind, tmp_path):
    source = "kernel void k(global float *s, global float *d) { d[0] = s[get_global_id(0)]; }"
    build = Build(tmp_path, {"k.cl": source}, "'k.cl', 'k', options='-cl-std=CL3.0'")
    assert build.verdict(mode="oclgrind") == "data-race"


def test_a_race_between_long_tiles_is_found(compiling_device, oclgrind, unexplained, tmp_path):
    body = f"volatile local int last; if (i && channels > 600) last = i; {COPY}"
    ref = copier(
        tmp_path, body, "batch=1, height=1, width=1, channels=range(1, 1024)", "(src.size,), (src.size,)"
    )
    finding = only_finding(hunt(ref, tmp_path, cases=20, findings=1))
    assert (finding.kind, raised(finding, ref)) == ("data-race", {"channels": 601})


def test_a_flat_pointer_into_a_tile_is_no_fault(oclgrind, tmp_path):
    body = """
        float tile[2][3], *flat = &tile[0][0];
        for (int j = 0; j < 5 + (n > 0); ++j)
            flat[j] = src[i];
        dst[i] = tile[batch % 2][width % 3];"""
    record = hunt(copier(tmp_path, body), tmp_path, cases=50)
    assert (record.findings, record.unconfirmed, record.checked_in_last_run >= 32) == ({}, [], True)


def test_every_kernel_gets_its_cases_however_short_the_time(
    compiling_device, oclgrind, unexplained, tmp_path
):
    source = """
        kernel void plain(global float *src, global float *dst, int c) { dst[get_global_id(0)] = src[get_global_id(0)]; }
        kernel void racy(global float *src, global float *dst, int c)
        {
            volatile local int last;
            if (c > 16)
                last = get_local_id(0);
            if (!get_local_id(0))
                dst[get_group_id(0)] = src[get_group_id(0)];
        }"""
    python = f"""
        @kd.target({COPYING})
        def subject(device, case, src, dst):
            items = 1 + (case.batch == 1)
            device.build("k.cl", ("plain", "racy")[items - 1])((items * src.size,), (items,), src, dst, case.channels)
        """
    ref = write_target(tmp_path, python, k=source)
    finding = only_finding(hunt(ref, tmp_path, cases=20, findings=1))
    assert (finding.kind, raised(finding, ref)) == ("data-race", {"channels": 17})
    (tmp_path / "sound").mkdir()
    assert hunt(copier(tmp_path / "sound"), tmp_path, seconds=0.01).checked_in_last_run >= 32


def test_the_summary_says_how_many_cases_it_ran_or_why_none(project, compiling_device, oclgrind):
    project.target()
    project.target("\n#ifdef PYOPENCL_USING_OCLGRIND\n#error not there\n#endif\n" + COPY, "refuses")
    result = project.fuzz("test_copy.py", "test_refuses.py", cases=10)
    ran, refused = project.summary["targets"]
    assert (result.status, ran["not_checked_on_oclgrind"], refused["checked_on_oclgrind"]) == (0, None, 0)
    assert f"Oclgrind checked {ran['checked_on_oclgrind']} further cases" in result.output
    assert "Oclgrind checked no further case: Oclgrind cannot run it: not there" in result.output


def test_it_is_listed_once(oclgrind):
    assert [info.label for info in devices.listed() if info.kind == "simulator"] == [oclgrind.label]
