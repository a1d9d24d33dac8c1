"""No target that a file declares is dropped."""

import pytest
from habits import fuzz, listed, regression, run, write

pytestmark = pytest.mark.usefixtures("quick_device", "unexplained")


def test_targets_are_found_wherever_they_are_kept(project):
    write(
        project,
        "helper.py",
        "unused, named, LISTED = make('unused', 2), make('named', 1), [make('listed', 1)]",
    )
    write(
        project,
        "test_kept.py",
        """
        from helper import LISTED, named

        for gain in (2, 1):
            @kd.target("pool2d", name=f"loop_{gain}", **LIMITS)
            def pool(device, case, src, dst, gain=gain):
                copy(device, src, dst, gain)

        make("unbound", 2)
        TABLE = {"a": [make("in_table", 1)]}
        alias = test_alias = make("aliased", 1)

        @pool
        def derived(device, case, src, dst):
            copy(device, src, dst, 1 + (case.channels > 1))
        derived = kd.target("pool2d", **LIMITS | {"channels": 1})(derived)

        class Kernels:
            @staticmethod
            @pool
            def static(device, case, src, dst):
                copy(device, src, dst)

        class Base:
            @pool
            def method(self, device, case, src, dst):
                copy(device, src, dst, self.gain)

        class TestRight(Base):
            gain = 1

        class TestWrong(Base):
            gain = 1

            def setup_method(self):
                self.gain = 2

        @pytest.mark.skip
        class TestSkipped:
            make("in_body", 2)
        """,
    )
    wrong = ["loop_2", "unbound", "TestWrong::method"]
    right = ["loop_1", "in_table", "aliased", "derived", "static", "named", "listed", "TestRight::method"]
    expected = (
        dict.fromkeys(wrong, "wrong") | dict.fromkeys(right, "passed") | {"TestSkipped::in_body": "skipped"}
    )
    assert run(project, "-Werror::pytest.PytestWarning")[0] == expected
    assert sorted(listed(project, "test_kept.py")) == sorted(expected)
    assert listed(project, "test_kept.py::method") == ["TestRight::method", "TestWrong::method"]
    assert list(run(project, "tests/regressions")[0].values()) == ["wrong"] * len(wrong)


def test_what_cannot_be_collected_says_what_to_do(project):
    launcher = "def twice(device, case, src, dst): copy(device, src, dst)\n"
    sources = {
        "loop": (f"for _ in range(2):\n    @pool\n    {launcher}", "different name="),
        "redefined": (f"@pool\n{launcher}@pool\n{launcher}", "different name="),
        "stacked": (f"@pool\n@pool\n{launcher}", "different name="),
        "wrapped": (
            f"from unittest import mock\n@mock.patch.dict(os.environ)\n@pool\n{launcher}",
            "below @kd",
        ),
        "unit": (
            f"import unittest\nclass T(unittest.TestCase):\n    @pool\n    {launcher}",
            "not a unittest.TestCase",
        ),
        "unasked": (f"@pool\n@pytest.mark.parametrize('gain', [2])\n{launcher}", "no argument 'gain'"),
    }
    for name, (text, _) in sources.items():
        write(project, f"test_{name}.py", text)
    write(
        project,
        "test_late.py",
        """
        @pytest.fixture
        def made():
            return make("in_fixture", 2)

        def test_by_fixture(made): pass
        def test_inside(): make("in_test", 2)
        def test_next(): pass
        """,
    )
    outcomes, messages = run(project)
    for name, (_, advice) in sources.items():
        assert outcomes[f"test_{name}"] == "error"
        assert advice in messages[f"test_{name}"]
    for name in ("test_by_fixture", "test_inside"):
        assert outcomes[name] == "failure"
        assert "top level" in messages[name]
    assert outcomes["test_next"] == "passed"
    result = project.run("list", "test_loop.py")
    assert (result.status, "different name=" in result.output) == (2, True)


def test_each_combination_of_parameters_is_a_target(project):
    write(
        project,
        "test_marks.py",
        """
        pytestmark = pytest.mark.parametrize("scale", [lambda x: x], ids=["same"])
        GAINS = [1.0, 2.0, pytest.param(3.0, id="a --b::c"), pytest.param(4.0, marks=pytest.mark.skip)]

        @pool
        @pytest.mark.parametrize("gain", GAINS)
        def pool(device, case, src, dst, scale, gain=1.0):
            copy(device, src, dst, scale(gain))

        @pytest.mark.parametrize("a", [1, -1])
        @pool
        @pytest.mark.parametrize("b", [-1])
        def signs(device, case, a, x, y, *, b, scale):
            copy(device, x, y, a * b)
        """,
    )
    assert run(project, "--import-mode=importlib", "-opythonpath=.")[0] == {
        "pool[1.0-same]": "passed",
        "pool[2.0-same]": "wrong",
        "pool[a --b::c-same]": "wrong",
        "pool[4.0-same]": "skipped",
        "signs[-1-1-same]": "wrong",
        "signs[-1--1-same]": "passed",
    }
    regression(project, "right", "test_marks.py::pool[1.0-same]")
    regression(project, "gone", "test_marks.py::pool[9.0-same]")
    outcomes, messages = run(project, "tests/regressions")
    assert (outcomes.pop("test_right"), outcomes.pop("test_gone")) == ("passed", "failure")
    assert "pool[1.0-same]" in messages["test_gone"]
    assert list(outcomes.values()) == ["wrong"] * 3

    chosen = ("test_marks.py::pool[2.0-same]", "test_marks.py::signs")
    lines = project.pytest("--collect-only", "-q", *chosen).output.splitlines()
    names = ["pool[2.0-same]", "signs[-1-1-same]", "signs[-1--1-same]"]
    assert [line for line in lines if "::" in line] == [
        f"test_marks.py::{n}[{i}]" for n in names for i in range(4)
    ]
    assert fuzz(project, *chosen).status == 1
    assert [(each["name"], len(each["findings"])) for each in project.summary["targets"]] == list(
        zip(names, (1, 1, 0), strict=True)
    )
