"""A known finding explains the failures that show as it does, and no others."""

import shutil

import pytest
from projects import CORRECT, CRASHES, KERNELDIFF, WRONG, Project

from kerneldiff.model.regions import Region
from kerneldiff.model.signature import Signature, glimpse
from kerneldiff.model.trial import Damage, Outcome, Symptom, Trial

LONGER = ("range(1, 7)", "range(1, 41)")


def accepted(root, body):
    project = Project(root)
    path = project.target(body)
    path.write_text(path.read_text().replace(*LONGER))
    assert project.fuzz(cases=300).status == 1
    (regression,) = project.regressions
    assert project.run("accept", regression).status == 0
    return project


@pytest.fixture(scope="module")
def with_accepted_offset(tmp_path_factory):
    return accepted(tmp_path_factory.mktemp("offset"), WRONG)


@pytest.fixture
def colleague(with_accepted_offset, project):
    """Has the regression file, and no campaign."""
    shutil.copytree(with_accepted_offset.root, project.root, dirs_exist_ok=True)
    shutil.rmtree(project.out)
    return project


def new_findings(project):
    return [(f["kind"], f["case"]["channels"]) for f in project.findings if f["status"] == "failing"]


def test_the_accepted_fault_alone_fails_nothing(colleague):
    assert colleague.fuzz("test_copy.py", "--seed=5", cases=900).status == 0
    assert colleague.summary["targets"][0]["cases"] >= 900


@pytest.mark.parametrize(
    ("second", "kind", "channels"),
    [
        ("if (channels % 16 == 0) dst[i] = 0;", "wrong-value", 16),
        ("if (channels == 4) dst[i] = src[i] + 3;", "wrong-value", 4),
        ("if (channels > 20 && i == 0) dst[i] = NAN;", "wrong-value", 21),
        ("if (channels > 8) ((global float *)src)[i] = 77;", "input-modified", 9),
    ],
)
def test_a_second_fault_inside_its_region_is_found(colleague, second, kind, channels):
    colleague.kernel(f"{WRONG} {second}")
    assert colleague.fuzz(cases=600).status == 1
    assert new_findings(colleague) == [(kind, channels)]


def test_pytest_finds_the_second_fault_too(colleague):
    colleague.kernel(f"{WRONG} if (channels > 11) dst[i] = -src[i];")
    result = colleague.pytest("test_copy.py::copy[0]", "--kerneldiff-cases=1200")
    assert (result.status, "with 12 channels" in result.output) == (1, True)
    assert len(colleague.regressions) == 2


def test_other_elements_are_another_fault(tmp_path):
    last = "dst[i] = channels > 2 && i % channels == channels - 1 ? src[i - 1] : src[i];"
    project = accepted(tmp_path, last)
    project.kernel(f"{last} if (channels > 17 && i % channels == 1) dst[i] = src[i - 1];")
    assert project.fuzz(cases=600).status == 1
    assert new_findings(project) == [("wrong-value", 18)]


def test_a_second_build_error_does_not_hide_behind_the_first(project):
    first = "\n#if CHANNELS >= 3\nfirst_mistake;\n#endif\n"
    path = project.target(f"{CORRECT}{first}")
    path.write_text(path.read_text().replace('"copy")', '"copy", {"CHANNELS": case.channels})'))
    assert project.fuzz().status == 1
    assert project.run("accept", *project.regressions).status == 0
    assert project.fuzz(cases=300).status == 0
    project.kernel(f"{CORRECT}{first}#if CHANNELS == 5\nsecond_mistake;\n#endif\n")
    assert project.fuzz(cases=300).status == 1
    assert new_findings(project) == [("build-error", 5)]


def test_cases_still_run_where_a_known_crash_was_expected(project, guarded_device):
    project.target(CRASHES)
    assert project.fuzz().status == 1
    assert project.run("accept", *project.regressions).status == 0
    project.kernel(f"if (channels > 3) {{ {WRONG} return; }} {CRASHES}")
    assert project.fuzz(cases=200).status == 1
    assert new_findings(project) == [("wrong-value", 4)]


def test_an_accepted_finding_that_stops_every_case_is_no_pass(project):
    project.target("first_mistake;")
    project.target(name="sound")
    assert project.fuzz().status == 1
    assert project.run("accept", *project.regressions).status == 0
    result = project.fuzz("test_copy.py", "test_sound.py")
    assert (result.status, "copy judged no case: a known finding stops it" in result.output) == (2, True)
    # Another mistake on the same minimal case gets a file of its own.
    project.kernel("second_mistake;")
    project.fuzz()
    assert [f["status"] for f in project.findings] == ["known", "failing"]
    assert len(project.regressions) == 2


def test_a_finding_that_the_limits_exclude_is_not_fixed(project):
    path = project.target(WRONG)
    assert project.fuzz().status == 1
    path.write_text(path.read_text().replace("range(1, 7)", "range(1, 3)"))

    def fuzz():
        return project.call(*KERNELDIFF, "fuzz", "test_copy.py", "--workers=1", "--cases=20")

    result = fuzz()
    assert (result.status, project.findings[0]["status"]) == (1, "failing")
    assert "limits now exclude it" in result.output
    project.regressions[0].unlink()
    assert (fuzz().status, project.findings) == (0, [])
    assert (project.run("report").status, project.findings) == (0, [])


def seen(pairs, spans=None):
    damage = Damage(spans or {}, pairs, max(abs(expected) for _, expected in pairs))
    return glimpse(Outcome("judged", [Symptom("wrong-value", "")], damage=[damage]))


def wrong(function, spans=None):
    return seen([(function(x), x) for x in (0.3, -0.9, 0.55, 0.8, -0.2, -0.65, 0.1)], spans)


def test_forms_differ_from_each_other_and_agree_with_themselves():
    functions = (
        lambda x: 0,
        lambda x: 5,
        lambda x: x + 1,
        lambda x: x + 2,
        lambda x: -x,
        lambda x: x * x,
        lambda x: 3e38,
    )
    signatures = [wrong(function) for function in functions]
    assert [[bool(a.misses(b)) for b in signatures] for a in signatures] == [
        [a is not b for b in signatures] for a in signatures
    ]


def test_a_form_with_two_numbers_takes_any_and_a_few_elements_prove_nothing():
    assert not (wrong(lambda x: 2 * x) | wrong(lambda x: 3 * x)).misses(wrong(lambda x: 4 * x))
    assert not wrong(lambda x: x * x).misses(seen([(0.0, 0.5)]))


def test_values_that_are_merely_far_too_small_have_no_factor():
    assert wrong(lambda x: (x * 7919 % 1) / 5000).forms == ["irregular"]
    assert wrong(lambda x: x / 5000).forms == ["times: 0.0002"]


def test_a_rounding_fault_does_not_explain_a_gross_one():
    assert wrong(lambda x: x + x * x / 1000).misses(wrong(lambda x: x * x)) == ["errors are large"]


def test_a_fault_at_the_end_of_an_axis_does_not_explain_one_at_its_start():
    tail = wrong(abs, {"dst column": (37, 40, 40)})
    assert not tail.misses(wrong(abs, {"dst column": (95, 100, 100)}))
    assert tail.misses(wrong(abs, {"dst column": (0, 1, 40)}))
    assert not Signature({"wrong-value": []}).misses(tail)


def test_a_region_leaves_out_the_multiples_that_pass():
    region = Region(at_least={"channels": 5}, passes_every={"channels": [4, 0]})
    assert [n for n in (4, 5, 63, 64, 65) if region.covers(Trial({"channels": n}), None)] == [5, 63, 65]
