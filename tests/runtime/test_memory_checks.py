import pytest
from hunting import COPY, COPYING, copier, examine, hunt, only_finding, text_of, write_target

from kerneldiff.runtime.guards import MOST_CLEARED, PAGE, Arena

DISCARDED = "dst[i] = src[i]; (void)((volatile global float *)src)[{}];"


def test_a_correct_kernel_passes_every_check(tmp_path):
    outcome = examine(copier(tmp_path), width=5, channels=3)
    assert (outcome.status, outcome.symptoms) == ("judged", [])


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        ("if (i < n - 1) dst[i] = src[i];", "unwritten-output", "1 of 15 elements were never written"),
        ("dst[i] += src[i];", "wrong-value", "15 of 15 elements are wrong"),
        ("dst[i] = src[i]; src[i] = 0;", "input-modified", "first at src[0, 0, 0, 0]"),
        ("dst[i] = i % channels == 2 ? 0 : src[i];", "wrong-value", "channel 2 of 0-2 (the last)"),
    ],
)
def test_each_kind_of_damage_is_named(tmp_path, body, kind, words):
    outcome = examine(copier(tmp_path, body), width=5, channels=3)
    assert outcome.kinds == [kind]
    assert words in text_of(outcome)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (DISCARDED.format("i + 1"), "read 1 element after the end of src"),
        (DISCARDED.format("i - 1"), "read 1 element before the start of src"),
        ("dst[i] = src[i]; if (i == 0) dst[n] += 1;", "wrote 1 element after the end of dst"),
        ("dst[i] = src[i]; if (i == 0) dst[-2] = 0;", "wrote 2 elements before the start of dst"),
    ],
)
def test_an_access_outside_names_the_tensor_and_the_side(guarded_device, tmp_path, body, words):
    outcome = examine(copier(tmp_path, body), width=5, channels=3)
    assert outcome.kinds == ["out-of-bounds"]
    assert words in text_of(outcome)


def test_a_wild_pointer_is_a_crash_and_not_a_guard_hit(guarded_device, tmp_path):
    outcome = examine(copier(tmp_path, "*(volatile global float *)(size_t)(8 * n) = 1;"))
    assert outcome.kinds == ["crash"]
    assert "SIGSEGV" in text_of(outcome)


def test_a_kernel_that_casts_to_float4_is_clean(compiling_device, tmp_path):
    body = """
        if (i < n / 4) ((global float4 *)dst)[i] = ((global float4 *)src)[i];
        if (i >= n / 4 * 4) dst[i] = src[i];"""
    record = hunt(copier(tmp_path, body), tmp_path)
    assert (record.findings, record.unconfirmed) == ({}, [])
    assert record.tally.cases >= 600


def test_a_kernel_that_needs_alignment_still_has_its_stray_read_caught(guarded_device, unexplained, tmp_path):
    body = """
        if (i < n / 4) ((global float4 *)dst)[i] = ((global float4 *)src)[i];
        if (i >= n / 4 * 4) dst[i] = src[i];
        if (batch == 3 && i == 0) (void)((volatile global float *)src)[n];"""
    assert only_finding(hunt(copier(tmp_path, body), tmp_path, findings=1)).kind == "out-of-bounds"


def test_scratch_is_poisoned(tmp_path):
    python = f"""
        @kd.target({COPYING})
        def subject(device, case, src, dst):
            middle, add = device.scratch(src.size), device.build("add.cl", "add")
            add((src.size,), None, src, middle, True)
            add((src.size,), None, middle, dst, False)
        """
    source = """
        kernel void add(global float *a, global float *b, int accumulate)
        { const int i = get_global_id(0); b[i] = a[i] + (accumulate ? b[i] : 0); }"""
    assert examine(write_target(tmp_path, python, add=source), width=3).kinds == ["wrong-value"]


def test_a_write_into_a_pitch_gap_is_caught(tmp_path):
    ref = copier(tmp_path, COPY, 'tensors={"dst": kd.Storage(pitch="W")}')
    outcomes = [examine(ref, spacing=spacing, width=4, channels=2) for spacing in range(1, 4)]
    assert any("in a gap of dst" in text_of(outcome) for outcome in outcomes)


def test_oclgrind_gives_the_line_of_another_devices_finding(guarded_device, oclgrind, tmp_path):
    finding = only_finding(hunt(copier(tmp_path, DISCARDED.format("i + 1")), tmp_path, findings=1))
    assert finding.kind == "out-of-bounds"
    assert "Oclgrind: Invalid read of size 4 at byte 4 of src" in text_of(finding)
    assert "copy.cl:5: dst[i] = src[i];" in text_of(finding)


def test_a_race_that_gives_right_values_is_found_by_the_checker(oclgrind, unexplained, tmp_path):
    body = """
        volatile local float shared[1];
        shared[0] = i;
        if (i < n) dst[i] = shared[0] < 0 ? 0 : src[i];"""
    ref = copier(tmp_path, body, launch="(src.size * 2,), (2,)")
    finding = only_finding(hunt(ref, tmp_path, cases=3000, findings=1))
    assert finding.kind == "data-race"
    assert "shared[0]" in text_of(finding)


@pytest.mark.parametrize("length", [3 * PAGE, 2 * MOST_CLEARED])
def test_pages_that_were_closed_keep_nothing_of_an_earlier_case(length):
    arena = Arena(1 << 20)
    arena.open(length).fill(7)
    arena.open(PAGE)
    assert not arena.open(length)[PAGE:].any()
