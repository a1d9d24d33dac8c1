"""Sub-groups of a required size run where the device has them, and are untestable elsewhere."""

import pytest
from hunting import COPYING, hunt, only_finding, text_of, write_target

from kerneldiff.model.trial import Conditions, Trial
from kerneldiff.runtime.diagnostics import errors_in
from kerneldiff.runtime.features import SUB_GROUPS, Features, reason
from kerneldiff.workers.executor import Executor

NO_SUB_GROUPS = "no sub-groups on this device"
# It copies only if its sub-groups have SIZE members, numbered in order.
KERNEL = """
{head}
kernel void copy(global const float *src, global float *dst)
{{
    const int i = get_global_id(0), lane = get_sub_group_local_id();
    float x = i < COUNT ? src[i] : 0;
    const int sum = sub_group_reduce_add(lane + 1), first = sub_group_broadcast(i, 0);
    {more}
    if (i < COUNT && sum == SIZE * (SIZE + 1) / 2 && first + lane == i)
        dst[i] = x;
}}
"""
INTEL = "__attribute__((intel_reqd_sub_group_size(SIZE)))"
QCOM = '__attribute__((qcom_reqd_sub_group_size("half")))'
PORTABLE = f"""
#ifdef cl_intel_required_subgroup_size
#define REQUIRED {INTEL}
#elif defined(cl_qcom_reqd_sub_group_size)
#define REQUIRED {QCOM}
#endif
REQUIRED"""
# The probes go around a loop and inside a condition, where all members must still take part together.
SHUFFLES = """int members = 1;
    for (int step = 1; step < SIZE; step *= 2)
        members += sub_group_shuffle_xor(members, step);
    if (members == SIZE && sub_group_any(lane == 1))
        x = sub_group_shuffle_xor(sub_group_shuffle(x, lane ^ 1), 1);
    else
        x = NAN;"""
LAUNCHER = """
@kd.target({copying}, {options})
def subject(device, case, src, dst):
    kernel = device.build("k.cl", "copy", {{"SIZE": {size}, "COUNT": src.size, **{defines}}})
    kernel((src.size,), (128,), src, dst, round_up=True)
"""
FORMS = {"true": {}, "probed": {"probes": "all"}, "lifted": {"probes": "all", "lifting": True}}


def target(folder, head=INTEL, more="", *, size="16", options="", defines="{}", source=KERNEL):
    python = LAUNCHER.format(copying=COPYING, options=options, size=size, defines=defines)
    return write_target(folder, python, k=source.format(head=head, more=more))


def run(ref, device=None, form="true", **fields):
    trial = Trial(ref.load().space.parse({"width": 5, "channels": 30} | fields), "uniform", **FORMS[form])
    return Executor(ref, device).run(trial, Conditions(30, detail=True, traced=form != "true"))


def assert_passes(outcome):
    assert (outcome.status, outcome.kinds) == ("judged", []), outcome.reason or text_of(outcome)


def assert_untestable(outcome, why):
    assert (outcome.untestable, outcome.reason, outcome.kinds) == (True, why, []), text_of(outcome)


@pytest.fixture
def sizes(device):
    """Those that Intel's attribute can ask for."""
    if 16 not in device.sub_group_sizes or len(device.sub_group_sizes) < 2:
        pytest.skip("needs a device with several sizes of sub-group, such as Intel's CPU runtime")
    return device.sub_group_sizes


@pytest.fixture(params=[None, "oclgrind"])
def lacking(request):
    """The name of a device without sub-groups."""
    if request.getfixturevalue(request.param or "device").sub_group_sizes:
        pytest.skip("needs a device without sub-groups")
    return request.param


@pytest.mark.parametrize("form", ["true", "lifted"])
@pytest.mark.parametrize("head", [INTEL, QCOM, PORTABLE], ids=["intel", "qcom", "portable"])
def test_without_sub_groups_a_case_is_untestable(tmp_path, lacking, head, form):
    outcome = run(target(tmp_path, head), lacking, form)
    assert outcome.untestable, text_of(outcome)
    assert "no sub-groups" in outcome.reason


def test_a_launcher_sees_no_sizes_and_can_decline(tmp_path, lacking):
    python = f"""
        @kd.target({COPYING})
        def subject(device, case, src, dst):
            raise kd.Unsupported(repr(device.sub_group_sizes))
    """
    assert run(write_target(tmp_path, python), lacking).reason == "()"


def test_a_size_means_nothing_to_a_kernel_that_uses_no_sub_groups(tmp_path):
    source = """{head} kernel void copy(global float *src, global float *dst)
        {{ if (get_global_id(0) < COUNT) dst[get_global_id(0)] = src[get_global_id(0)]; }}"""
    assert_passes(run(target(tmp_path, QCOM, source=source)))


@pytest.mark.parametrize(
    ("message", "missed"),
    [
        ("Required subgroup size can't be 1 for subgroup calls", ["no sub-group size 1 on this device"]),
        ("Vectorization width 3 is not a power of 2", ["no sub-group size 3 on this device"]),
        (
            "Unimplemented function(s): _Z1fi with vectorization width 128",
            ["no sub-group size 128 on this device"],
        ),
        ("Unimplemented function(s): _Z1fi with vectorization width 16", []),
    ],
)
def test_intels_refusal_is_about_a_size_only_if_the_device_lacks_it(message, missed):
    (error,) = errors_in(f'Failed to build device program\nerror: kernel "k": {message}')
    assert list(map(reason, Features(frozenset({SUB_GROUPS}), (8, 16)).missed_by(error))) == missed


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("head", [INTEL, PORTABLE], ids=["intel", "portable"])
def test_every_listed_size_is_honoured_in_every_form_of_build(tmp_path, device, sizes, head, form):
    ref = target(tmp_path, head, SHUFFLES, size="device.sub_group_sizes[case.height - 1]")
    for number in range(len(sizes)):
        outcome = run(ref, form=form, height=number + 1)
        assert_passes(outcome)
        assert outcome.lifted == (("COUNT",) if form == "lifted" else ())
        if form != "true" and device.guard_pages:
            assert outcome.trace.reached
            assert not outcome.trace.gaps


@pytest.mark.parametrize("form", ["true", "lifted"])
def test_a_size_that_the_device_lacks_is_untestable(tmp_path, sizes, form):
    if 128 in sizes:
        pytest.skip("this device takes any size")
    assert_untestable(run(target(tmp_path, size="128"), form=form), "no sub-group size 128 on this device")


def test_a_mistake_beside_a_missing_size_is_a_build_error(tmp_path, sizes):
    assert run(target(tmp_path, more="x = typo;", size="128")).kinds == ["build-error"]


@pytest.mark.parametrize("form", ["true", "lifted"])
def test_another_vendors_attribute_is_untestable_and_not_ignored(tmp_path, sizes, form):
    ref = target(tmp_path, QCOM, size="32")
    why = 'no sub-group size "half" (cl_qcom_reqd_sub_group_size) on this device'
    assert_untestable(run(ref, form=form), why)
    Executor(ref).worker().close()  # the next one loads a binary, which has no log
    assert_untestable(run(ref, form=form), why)


def test_another_kernels_attribute_does_not_matter(tmp_path, sizes):
    other = f"{QCOM} kernel void other(global int *d) {{ *d = get_sub_group_id(); }}\n"
    assert_passes(run(target(tmp_path, other + INTEL)))


def test_a_define_can_translate_another_vendors_attribute(tmp_path, sizes):
    defines = '{"qcom_reqd_sub_group_size(wave)": "intel_reqd_sub_group_size(SIZE)"}'
    assert_passes(run(target(tmp_path, QCOM, size="32", defines=defines), form="lifted"))


@pytest.mark.parametrize("form", FORMS)
def test_half_arithmetic_works_across_a_sub_group(tmp_path, device, sizes, form):
    if not device.half:
        pytest.skip("needs f16 arithmetic")
    # In half, and not in float, 2048 + 1 is 2048.
    more = """const half big = sub_group_reduce_add((half)(2048 / SIZE)), next = big + (half)(lane >= 0);
        x = next > big || big != (half)2048 ? NAN : x;"""
    assert_passes(
        run(target(tmp_path, f"#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n{INTEL}", more), form=form)
    )


def test_the_search_passes_a_right_kernel_and_finds_a_wrong_one(tmp_path, sizes, unexplained):
    options = {"size": "case.size", "options": "knobs={'size': [8, 16]}"}
    for name in ("right", "wrong"):
        (tmp_path / name).mkdir()
    right = hunt(target(tmp_path / "right", PORTABLE, SHUFFLES, **options), tmp_path, cases=200)
    assert not right.findings
    assert right.tally.cases >= 150
    wrong = target(tmp_path / "wrong", PORTABLE, "x = sub_group_shuffle(x, lane % 8);", **options)
    assert only_finding(hunt(wrong, tmp_path, findings=1)).reproducer.trial.case["size"] == 16


def test_a_failure_on_pocl_warns_that_its_sub_groups_cannot_diverge(tmp_path, device, sizes):
    outcome = run(target(tmp_path, more="x += 1;"))
    assert outcome.kinds == ["wrong-value"]
    assert ("may be PoCL's fault" in text_of(outcome)) == device.is_pocl
