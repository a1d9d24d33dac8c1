"""A user's own pytest run. Each is costly, so a test here looks at much at once."""

import re
import shutil
from xml.etree import ElementTree

import pytest
from projects import CORRECT, HANGS, LOGS_CASES, PYTEST, TINY, WRONG, Project

FEW = "--kerneldiff-cases=40"


def outcomes(project, *arguments, **env):
    """Each test's outcome and message, and all that pytest printed."""
    result = project.pytest("--junitxml=results.xml", *arguments, **env)
    tests = {}
    for test in ElementTree.parse(project.root / "results.xml").iter("testcase"):
        verdict = next((each for each in test if each.tag in ("failure", "error", "skipped")), None)
        xfail = verdict is not None and verdict.get("type") == "pytest.xfail"
        tests[test.get("name")] = (
            ("passed", "") if verdict is None else ("xfailed" if xfail else verdict.tag, verdict.text or "")
        )
    return tests, result.output


def test_plugin_imports_nothing_in_a_project_that_does_not_use_it(project):
    project.write(
        "test_other.py",
        "import sys\n"
        "def test_modules():\n"
        "    loaded = {m for m in sys.modules if m.startswith(('kerneldiff', 'numpy', 'pyopencl'))}\n"
        "    assert loaded == {'kerneldiff', 'kerneldiff.plugin', 'kerneldiff.plugin.hooks'}\n",
    )
    result = project.call(*PYTEST, "-q")
    assert result.status == 0, result.output
    assert "kerneldiff" not in result.output


def test_xdist_workers_share_a_seed_and_a_regression_file_and_pass_options_on(project, quick_device):
    project.write("pytest.ini", "[pytest]\naddopts = -n2 --import-mode=importlib")
    project.write("conftest.py", "def pytest_addoption(parser): parser.addoption('--gain')")
    path = project.target(WRONG, python="assert request.config.getoption('gain') == wanted", sizes=TINY)
    marked = "@pytest.mark.parametrize('wanted', ['2'])\ndef copy(device, case, src, dst, request, wanted)"
    path.write_text("import pytest\n" + path.read_text().replace("def copy(device, case, src, dst)", marked))

    options = ("--gain=2", "--kerneldiff-regressions=saved cases", "--kerneldiff-cases=200")
    tests, output = outcomes(project, "test_copy.py::copy", *options)
    assert sorted(tests) == [f"copy[2][{shard}]" for shard in range(4)]
    assert "[gw0]" in output and "[gw1]" in output
    (regression,) = (project.root / "saved cases").iterdir()
    assert "::copy[2] --gain=2" in regression.read_text()
    for outcome, message in tests.values():
        assert outcome == "failure"
        for part in ("3 channels", "got", "expected", "bound", "3 of 3 elements", "Device:", "Built copy.cl"):
            assert part in message
        assert f"kerneldiff replay 'saved cases/{regression.name}'" in message
    assert len({re.search(r"--kerneldiff-seed=\d+", message)[0] for _, message in tests.values()}) == 1


def test_a_hang_is_shrunk_and_its_regression_keeps_to_the_timeout(project, compiling_device, unexplained):
    project.target(HANGS, sizes=TINY)
    tests, _ = outcomes(project, "-k", "[0]", "--kerneldiff-timeout=0.3s", FEW)
    assert tests["copy[0]"][0] == "failure"
    assert "No end to kernel" in tests["copy[0]"][1]
    assert "batch 1, 1x1 input with 3 channels" in tests["copy[0]"][1]

    ((outcome, message),) = outcomes(project, "tests", "--kerneldiff-timeout=0.3s")[0].values()
    assert (outcome, "within 0.3 s" in message) == ("failure", True)


def test_a_crash_spares_other_tests_and_regressions_follow_the_kernel(project, quick_device, tmp_path):
    project.target(name="crashes", python="case.channels >= 3 and __import__('ctypes').string_at(0)")
    project.target(CORRECT, "sound", sizes=TINY)
    project.target(WRONG, "wrong", sizes=TINY)
    tests, _ = outcomes(project, "-k", "[0]", "--kerneldiff-cases=200")
    assert [outcome for outcome, _ in tests.values()] == ["failure", "passed", "failure"]
    assert "SIGSEGV" in tests["crashes[0]"][1]
    assert "batch 1, 1x1 input with 3 channels" in tests["crashes[0]"][1]

    moved = Project(shutil.move(project.root, tmp_path / "elsewhere"))
    crash, wrong = moved.regressions
    tests, output = outcomes(moved, "tests")
    assert tests[crash.stem][0] == tests[wrong.stem][0] == "failure"
    assert "harness" not in output

    # An accepted finding is an expected failure, and only for as long as it fails.
    shutil.copy(wrong, wrong.with_name("test_unaccepted.py"))
    assert moved.run("accept", crash).status == moved.run("accept", wrong).status == 0
    moved.kernel(CORRECT, "wrong")
    result = moved.pytest("-v", "tests", "test_crashes.py::crashes[1]", FEW)
    assert dict(re.findall(r"^\S*?(\w+)\.py::\S+ ([A-Z]+)", result.output, re.M)) == {
        "test_unaccepted": "PASSED",
        "test_crashes": "PASSED",
        crash.stem: "XFAIL",
        wrong.stem: "FAILED",
    }
    assert "XPASS(strict)" in result.output


def test_nothing_passes_untested(project, quick_device):
    project.target(name="idle", python="return")
    project.target(name="declines", python="raise kd.Unsupported('not today')")
    project.target(name="raises", python="1 / 0")
    project.target(name="sourceless", python="device.build('absent.cl', 'copy')")
    for name, old, new in (
        ("above", "@kd", "@pytest.mark.skip\n@kd"),
        ("below", "def ", "@pytest.mark.skip\ndef "),
    ):
        path = project.target(name=name)
        path.write_text("import pytest\n" + path.read_text().replace(old, new))
    project.target("no OpenCL", "broken")
    assert project.fuzz("test_broken.py").status == 1
    assert project.run("accept", *project.regressions).status == 0

    tests, _ = outcomes(project, "-k", "[0]", FEW, "--continue-on-collection-errors")
    for name, phrase in (
        ("idle", "never launched"),
        ("declines", "not today"),
        ("raises", "ZeroDivisionError"),
        ("sourceless", "absent.cl"),
    ):
        assert tests[f"{name}[0]"][0] == "failure"
        assert phrase in tests[f"{name}[0]"][1]
    assert tests["above[0]"][0] == tests["below[0]"][0] == "skipped"
    assert tests["broken[0]"][0] == "xfailed"


def test_cases_repeat_in_ci_and_with_a_seed_and_are_fresh_otherwise(project, quick_device):
    project.target(python=LOGS_CASES).rename(project.root / "targets.py")

    def run(*arguments, **env):
        result = project.pytest("targets.py", FEW, *arguments, **env)
        assert "4 passed" in result.output
        cases = (log := project.root / "cases.txt").read_text()
        log.unlink()
        return re.search(r"--kerneldiff-seed=\d+", result.output)[0], cases

    seed, cases = run(CI="true")
    assert seed == "--kerneldiff-seed=0"
    assert run(seed) == (seed, cases)
    assert run(CI="false")[1] != cases


def test_device_option_reaches_searches_and_regressions(project):
    project.target()
    project.write(
        "test_saved.py",
        "import kerneldiff as kd\n"
        "def test_saved():\n"
        "    kd.check({'target': 'test_copy.py', 'case': {}}, __file__)\n",
    )
    tests, output = outcomes(project, "--kerneldiff-device=abacus", "--kerneldiff-for=1s")
    assert len(tests) == 5
    assert all(
        outcome == "failure" and "No device matches 'abacus'" in text for outcome, text in tests.values()
    )
    assert "def choose" not in output


@pytest.mark.parametrize("option", ["--kerneldiff-for=soon", "--kerneldiff-cases=0"])
def test_bad_option(project, option):
    result = project.pytest(option)
    assert result.status == pytest.ExitCode.USAGE_ERROR
    assert option.partition("=")[0] in result.output.rpartition("ERROR")[2]
