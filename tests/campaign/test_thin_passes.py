"""A pass that says little says so."""

from kerneldiff.campaign.thinness import thinness
from kerneldiff.cli import fuzzing
from kerneldiff.search.order import FAILS_AS_KNOWN

DECLINES = "if case.channels > 1 or case.batch > 1: raise kd.Unsupported('too wide')"


def test_what_counts_as_thin():
    assert thinness(200, {"too wide": 200}, 200) is None
    assert thinness(199, {}, 200) == "only 199 cases passed; give it more time"
    assert "too wide (1,001)" in thinness(1000, {"too wide": 1001}, 200)
    assert thinness(1000, {FAILS_AS_KNOWN: 999}, 200).startswith("only 1 case passed")


def test_fuzz_warns_in_its_last_lines_and_fails_only_if_asked(project):
    project.target(python=DECLINES)
    project.target(name="sound")
    result = project.fuzz("test_copy.py", "test_sound.py", cases=20)
    last = "\n".join(result.output.splitlines()[-4:])
    assert (result.status, "thin pass for copy" in last, "too wide" in last) == (0, True, True)
    assert [bool(target["thin"]) for target in project.summary["targets"]] == [True, False]
    assert project.fuzz("test_copy.py", "--fail-thin", cases=20).status == 2
    assert project.fuzz("test_sound.py", "--fail-thin", cases=20).status == 0


def test_a_number_of_cases_alone_has_no_time_limit(project, monkeypatch):
    seconds = []
    monkeypatch.setattr(fuzzing, "fuzz", lambda **options: seconds.append(options["seconds"]))
    for options in (["--cases=5"], [], ["--cases=5", "--for=7s"]):
        project.run("fuzz", *options)
    assert seconds == [float("inf"), 60, 7]
