"""What probes show of a real kernel, and what they must not cause or hide."""

from hunting import COPY, COPYING, copier, hunt, only_finding, raised, write_target
from projects import CORRECT, KERNELDIFF

SMALL = "batch=1, height=1, width=range(1, 9), channels=range(1, 9), values='integers'"
# Every case is logged, and the device seems to need no time for any.
LOGGING = """\
import time, types
import kerneldiff as kd
from kerneldiff.runtime import run as running

@kd.target("pool2d", kernel_h=1, kernel_w=1, stride_h=1, stride_w=1, tensors="numpy",
           batch=range(1, 4), height=range(1, 9), width=range(1, 99), channels=range(1, 40))
def copy(device, case, src):
    running.time = types.SimpleNamespace(monotonic=lambda: 0.0)
    narrow = False
    if case.channels == 24 and case.width % 16 == 5 or case.height * case.batch == 14 and case.width > 90:
        narrow = case.height == 7
    print(narrow, src.shape, src.flat[0], file=open("cases.txt", "a"), flush=True)
    return src
"""


def sensitive(folder, wrong):
    """A kernel that can tell whether it has probes. `late` is set from the 500th launch on, in whichever process."""
    source = f"""
        #ifdef KERNELDIFF_HIT
        #define PROBED 1
        #else
        #define PROBED 0
        #endif
        kernel void copy(global const float *src, global float *dst, int channels, int late)
        {{
            const int i = get_global_id(0);
            {COPY}
            {wrong}
        }}"""
    python = f"""
        @kd.target({COPYING}, {SMALL})
        def subject(device, case, src, dst):
            with open({str(folder / "launches")!r}, "a") as log:
                late = log.write(".") * log.tell() // 500
            device.build("copy.cl", "copy")((src.size,), None, src, dst, case.channels, late)
        """
    return write_target(folder, python, copy=source)


def test_lcov_marks_only_the_impossible_branch_as_untaken(guarded_device, project):
    narrow, impossible = "if (channels * 3 + batch == 413)", "if (batch * batch == 2)"
    body = f"{CORRECT}\n{narrow} dst[i] += 0;\n{impossible} dst[i] += 1;"
    project.target(body, sizes="batch=range(1, 4), height=1, width=range(1, 3)")
    assert project.fuzz(cases=700).status == 0
    sections = (project.out / "coverage.lcov").read_text(encoding="utf-8").split("end_of_record")
    (kernel,) = (section for section in sections if "copy.cl\n" in section)
    branches = [line[5:].split(",") for line in kernel.splitlines() if line.startswith("BRDA:")]
    taken = [(int(line), count not in "0-") for line, _, _, count in branches]
    assert taken == [(1, True), (5, True), (5, True), (6, False), (6, True)]


def test_probes_that_change_a_result_cause_a_note_and_no_finding(guarded_device, tmp_path):
    record = hunt(sensitive(tmp_path, "dst[i] += PROBED && channels > 2;"), tmp_path, cases=400)
    assert (record.findings, record.unconfirmed, record.tally.cases >= 400) == ({}, [], True)
    (note,) = record.notes
    assert note.startswith("A failure came only with probes in the kernels")
    assert "probes in the kernels were turned off" in record.coverage.method


def test_a_fault_that_probes_hide_is_found_long_after_they_went_in(guarded_device, tmp_path, unexplained):
    ref = sensitive(tmp_path, "dst[i] += !PROBED && late && channels > 2;")
    record = hunt(ref, tmp_path, cases=1000, findings=1)
    assert (raised(only_finding(record), ref), record.notes) == ({"channels": 3}, [])
    assert "copy.cl" in {source.path for source in record.coverage.sources.values()}


def test_oclgrind_gets_the_smallest_case_of_a_narrow_path(guarded_device, oclgrind, tmp_path, unexplained):
    """Nothing depends on the value that is read, so only a checker of races can tell."""
    body = f"{COPY} if (channels * 3 + width == 413 && width == 5) (void)((volatile global float *)dst)[0];"
    ref = copier(tmp_path, body, "values='integers'")
    finding = only_finding(hunt(ref, tmp_path, cases=1500, findings=1, shrink_seconds=0.1))
    assert (finding.kind, raised(finding, ref)) == ("data-race", {"channels": 136, "width": 5})


def test_one_seed_gives_the_same_cases_in_any_process(device, project):
    project.write("test_copy.py", LOGGING)

    def cases(hashes):
        arguments = ("test_copy.py", "--workers=1", "--seed=1", "--cases=700", f"--out={hashes}")
        result = project.call(*KERNELDIFF, "fuzz", *arguments, PYTHONHASHSEED=hashes)
        assert result.status == 0, result.output
        return (project.root / "cases.txt").rename(project.root / f"{hashes}.txt").read_text().splitlines()

    first = cases(1)
    assert sum(line.startswith("True") for line in first) > 20
    assert cases(2) == first
