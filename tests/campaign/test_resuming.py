"""Several nights with one --out, on a real device. test_failures.py has more, on a simulated one."""

import shutil

import pytest
from projects import CORRECT, WRONG, Project

from kerneldiff.campaign import loop
from kerneldiff.errors import Stopped

pytestmark = pytest.mark.usefixtures("quick_device")

SIZES = "batch=range(1, 4), height=1, width=1, channels=range(1, 7), values='integers'"
EXPLAINED = "channels: fails for 3-6; passes for 1-2"


@pytest.fixture(scope="module")
def first_night(tmp_path_factory, quickest):
    project = Project(tmp_path_factory.mktemp("first"))
    project.target(WRONG, sizes=SIZES)
    assert project.fuzz("test_copy.py", f"--device={quickest.label}").status == 1
    return project


@pytest.fixture
def night(first_night, project):
    shutil.copytree(first_night.root, project.root, dirs_exist_ok=True)
    return project


def statuses(project):
    return [(finding["id"], finding["status"]) for finding in project.findings]


def test_finding_is_still_failing_then_fixed_then_back(night):
    ((id, _),) = statuses(night)
    for body, status, exit_status in ((WRONG, "failing", 1), (CORRECT, "fixed", 0), (WRONG, "failing", 1)):
        night.kernel(body)
        before = night.summary["targets"][0]["cases"]
        assert night.fuzz().status == exit_status
        assert statuses(night) == [(id, status)]
        (target,) = night.summary["targets"]
        assert target["cases"] == before + target["cases_in_last_run"] > before
    assert [finding["regression"] for finding in night.findings] == list(map(str, night.regressions))


def test_accepted_finding_no_longer_fails_a_run_but_a_new_one_does(night):
    ((id, _),) = statuses(night)
    assert night.run("accept", "nothing_like_it").status == 2
    assert night.run("report").status == night.run("accept", id).status == 0
    accepted = night.regressions[0].read_bytes()
    assert b"xfail(strict=True" in accepted
    assert night.run("accept", id).status == night.run("report").status == 0
    assert night.regressions[0].read_bytes() == accepted
    assert statuses(night) == [(id, "known")]
    assert night.fuzz().status == 0
    # The regression file alone tells a new campaign, as on a colleague's machine.
    shutil.rmtree(night.out)
    night.kernel(f"if (channels >= 3 || batch < 3) {WRONG}")
    assert night.fuzz(cases=100).status == 1
    assert [(f["kind"], f["status"]) for f in night.findings] == [
        ("wrong-value", "known"),
        ("unwritten-output", "failing"),
    ]


def test_regression_is_saved_before_the_explanation_and_gets_it_later(project, monkeypatch, first_night):
    def stop(*arguments):
        raise Stopped

    project.target(WRONG, sizes=SIZES)
    with monkeypatch.context() as patch:
        patch.setattr(loop, "diagnose", stop)
        assert project.fuzz().status == 1
    assert [(f["case"]["channels"], f["explanation"]) for f in project.findings] == [(3, [])]
    (path,) = project.regressions
    assert project.run("replay", path).status == 1
    assert project.fuzz().status == 1
    assert EXPLAINED in project.findings[0]["explanation"]
    assert EXPLAINED in path.read_text()
    assert path.read_bytes() == first_night.regressions[0].read_bytes()


def test_run_that_cannot_test_keeps_the_findings(night):
    before = statuses(night)
    assert night.fuzz("test_copy.py", "--device=abacus").status == 2
    (night.root / "copy.cl").unlink()
    assert night.fuzz().status == 2
    assert statuses(night) == before
