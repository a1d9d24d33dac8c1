"""The search runs lifted builds, and every verdict is the true build's."""

import re
from pathlib import Path

import pytest
from hunting import COPY, COPYING, hunt, only_finding, raised, write_target

SIZES = "batch=1, height=range(1, 9), width=range(1, 65), channels=range(1, 65), values='integers'"
PYTHON = """
    @kd.target({options})
    def subject(device, case, src, dst):
        defines = dict(H=case.height, W=case.width, C=case.channels, {more})
        device.build("copy.cl", "copy", defines)((src.size,), None, src, dst)
    """
SOURCE = """\
#define CAT_(a, b) a##b
#define CAT(a, b) CAT_(a, b)
kernel void copy(global const float *src, global float *dst)
{{
    const int i = get_global_id(0);
    if (i >= H * W * C) return;
    {copy}
{body}
}}"""


def compiled(folder, body="", options="", more=""):
    python = PYTHON.format(options=f"{COPYING}, {SIZES}, {options}", more=more)
    return write_target(folder, python, copy=SOURCE.format(copy=COPY, body=body))


def test_many_cases_share_a_build_and_the_summary_counts_both_sorts(guarded_device, project):
    compiled(project.root)
    result = project.fuzz("subject.py", cases=3000)
    (target,) = project.summary["targets"]
    assert (result.status, target["lifted_builds"], target["findings"]) == (0, 1, [])
    assert target["distinct_cases"] > 1500 and 0 < target["true_cases"] < 100
    assert target["lifted_cases"] + target["true_cases"] == target["cases"]
    assert target["lifted_builds"] + target["true_builds"] == target["builds"]
    assert re.search(r"cases on 1 lifted build, and \d+ cases on \d+ true builds?\n", result.output)
    assert "1 lifted build" in (project.out / "report.html").read_text(encoding="utf-8")


def test_an_option_turns_lifting_off(guarded_device, project):
    compiled(project.root)
    assert project.fuzz("subject.py", "--no-lifting", "--no-guidance", cases=10).status == 0
    (target,) = project.summary["targets"]
    assert (target["lifted_cases"], target["lifted_builds"], target["true_cases"] >= 10) == (0, 0, True)


def test_pytest_counts_both_sorts_and_has_the_option(guarded_device, project):
    compiled(project.root)
    options = ("subject.py", "--kerneldiff-cases=8", "--kerneldiff-no-guidance", "-k", "0")
    assert re.search(r"\d+ on lifted builds and [1-9]\d* on true ones", project.pytest(*options).output)
    result = project.pytest(*options, "--kerneldiff-no-lifting")
    assert (result.status, "lifted" in result.output) == (0, False)


def test_a_fault_is_shrunk_and_explained_on_lifted_builds_and_saved_for_the_true_one(
    guarded_device, tmp_path
):
    ref = compiled(tmp_path, "#if H % 2 == 0\nif (W > 40 && C % 8 == 3) dst[i] += 1;\n#endif")
    record = hunt(ref, tmp_path, 5000, 1)
    finding = only_finding(record)
    assert raised(finding, ref) == {"height": 2, "width": 41, "channels": 3}
    assert any(line.startswith("channels: fails for 3, 11, 19") for line in finding.explanation)
    assert "-DH=2 -DW=41 -DC=3" in "".join(finding.notes)
    assert "lift" not in Path(finding.regression).read_text(encoding="utf-8").replace(str(tmp_path), "")


def test_a_knob_is_lifted(guarded_device, tmp_path, unexplained):
    ref = compiled(
        tmp_path, "if (STEP == 777) dst[i] += 1;", "knobs={'step': range(1, 1000)}", "STEP=case.step"
    )
    record = hunt(ref, tmp_path, 5000, 1)
    assert (raised(only_finding(record), ref), record.tally.lifted_builds == 1) == ({"step": 777}, True)


def test_a_failure_that_needs_lifting_is_no_finding_and_only_its_define_is_then_constant(
    guarded_device, tmp_path
):
    record = hunt(compiled(tmp_path, "dst[i] += !__builtin_constant_p(H);"), tmp_path, 200)
    assert not record.findings and record.tally.lifted_cases > 150
    assert [note.partition(". ")[0] for note in record.notes] == [
        "A failure came only on a lifted build, so the search kept H constant"
    ]


def test_a_crash_that_needs_lifting_is_no_finding_either(guarded_device, tmp_path, unexplained):
    body = "if (!__builtin_constant_p(H)) *(global volatile float *)(size_t)(16 * H) = 0;"
    record = hunt(compiled(tmp_path, body), tmp_path, 50, shrink_seconds=1)
    assert not record.findings and "kept H constant" in record.notes[0]


def test_a_fault_that_needs_the_constant_is_found_however_short_the_run(
    guarded_device, tmp_path, unexplained
):
    ref = compiled(tmp_path, "dst[i] += __builtin_constant_p(W);")
    assert only_finding(hunt(ref, tmp_path, 10, 1)).kind == "wrong-value"


def test_a_constant_divisor_of_zero_gets_a_true_build(guarded_device, tmp_path, unexplained):
    body = "if (i / (W + C - 111) > i + 1 || (W + C == 111 && __builtin_constant_p(W))) dst[i] += 1;"
    ref = compiled(tmp_path, body)
    case = only_finding(hunt(ref, tmp_path, 4000, 1, shrink_seconds=1)).reproducer.trial.case
    assert case["width"] + case["channels"] == 111


def test_the_summary_names_the_defines_that_stay_constant(guarded_device, project):
    compiled(project.root, "float a[N];", more="N=1 + case.height % 2")
    assert "Kept constant, so each value needs a build: N\n" in project.fuzz("subject.py", cases=200).output
    assert project.summary["targets"][0]["kept_constant"] == ["N"]


def test_an_examples_verdict_is_its_true_builds(guarded_device, tmp_path, unexplained):
    example = {"height": 7, "width": 61, "channels": 59}
    body = "dst[i] += __builtin_constant_p(W) && H * W * C == 7 * 61 * 59;"
    ref = compiled(tmp_path, body, f"examples=[{example}]")
    assert raised(only_finding(hunt(ref, tmp_path, 10, 1, shrink_seconds=1)), ref) == example


@pytest.mark.parametrize(
    ("body", "more", "kind", "least"),
    [
        ("#if W == 37 && C > 50\n#error no\n#endif", "", "build-error", {"width": 37, "channels": 51}),
        ("#if V > 1\nCAT(float, V) v = 0;\n#endif", "V=min(case.height, 5)", "build-error", {"height": 5}),
        (
            "float a[6]; for (int j = 0; j < H; ++j) a[j] = 0; dst[i] += a[0];",
            "",
            "out-of-bounds",
            {"height": 7},
        ),
    ],
    ids=["#error", "vector width", "private array"],
)
def test_faults_of_the_true_build(guarded_device, oclgrind, tmp_path, unexplained, body, more, kind, least):
    ref = compiled(tmp_path, body, more=more)
    finding = only_finding(hunt(ref, tmp_path, 3000, 1))
    assert (kind in finding.kinds, raised(finding, ref)) == (True, least)
