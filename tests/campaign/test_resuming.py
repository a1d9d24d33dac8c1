"""Several nights with one --out."""

import shutil

import pytest
from projects import CORRECT, WRONG, Project

from kerneldiff.campaign import loop
from kerneldiff.campaign.store import FILE_NAME
from kerneldiff.errors import Stopped

EXPLAINED = "channels: fails for 3-6; passes for 1-2"


@pytest.fixture(scope="module")
def first_night(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("first"))
    project.target(WRONG)
    assert project.fuzz().status == 1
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
    assert night.fuzz(cases=200).status == 1
    assert [(f["kind"], f["status"]) for f in night.findings] == [
        ("wrong-value", "known"),
        ("unwritten-output", "failing"),
    ]


def test_failure_is_stored_before_it_is_shrunk(project, monkeypatch):
    def power_cut(*arguments):
        shutil.copy(project.out / FILE_NAME, project.root / "as it was")
        raise RuntimeError

    project.target(WRONG)
    with monkeypatch.context() as patch:
        patch.setattr(loop, "triage", power_cut)
        assert project.fuzz().status == 2
    shutil.rmtree(project.out)
    project.out.mkdir()
    (project.root / "as it was").rename(project.out / FILE_NAME)
    assert project.run("report").status == 0
    assert [seen["kind"] for seen in project.summary["targets"][0]["pending"]] == ["wrong-value"]
    assert project.fuzz("test_copy.py", "--seed=2").status == 1
    assert [(finding["seed"], finding["case"]["channels"]) for finding in project.findings] == [(1, 3)]


def stop_before_explaining(project, monkeypatch):
    def stop(*arguments):
        raise Stopped

    project.target(WRONG)
    with monkeypatch.context() as patch:
        patch.setattr(loop, "diagnose", stop)
        assert project.fuzz().status == 1
    assert [(f["case"]["channels"], f["explanation"]) for f in project.findings] == [(3, [])]
    (path,) = project.regressions
    return path


def test_regression_is_saved_before_the_explanation_and_gets_it_later(project, monkeypatch, first_night):
    path = stop_before_explaining(project, monkeypatch)
    assert project.run("replay", path).status == 1
    assert EXPLAINED not in path.read_text()
    assert project.fuzz().status == 1
    (finding,) = project.findings
    assert EXPLAINED in finding["explanation"]
    assert EXPLAINED in path.read_text()
    assert path.read_bytes() == first_night.regressions[0].read_bytes()


def test_explanation_leaves_an_edited_regression_alone(project, monkeypatch):
    path = stop_before_explaining(project, monkeypatch)
    path.write_bytes(edited := path.read_bytes() + b"# Seen on the build machine too.\n")
    assert project.fuzz().status == 1
    assert EXPLAINED in project.findings[0]["explanation"]
    assert path.read_bytes() == edited


def test_run_that_cannot_test_keeps_the_findings(night):
    before = statuses(night)
    assert night.fuzz("test_copy.py", "--device=abacus").status == 2
    (night.root / "copy.cl").unlink()
    assert night.fuzz().status == 2
    assert statuses(night) == before
