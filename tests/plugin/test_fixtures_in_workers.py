"""What pytest sets up for a test is set up in the process that runs a target's launcher."""

import pytest
from habits import fuzz, listed, regression, run, write
from projects import KERNELDIFF

pytestmark = pytest.mark.usefixtures("quick_device")

READS_GAIN = """
@pool
def {name}(device, case, src, dst):
    copy(device, src, dst, os.environ.get("GAIN", 1))
"""


def test_fixtures_of_every_kind_reach_the_launcher(project):
    sets_gain = "(): os.environ['GAIN'] = '2'\n"
    write(project, "test_plain.py", READS_GAIN.format(name="plain"))
    write(project, "test_xunit.py", f"def setup_module{sets_gain}" + READS_GAIN.format(name="xunit"))
    write(project, "deep/test_deep.py", READS_GAIN.format(name="deep"))
    write(
        project,
        "deep/conftest.py",
        f"import os, pytest\n@pytest.fixture(autouse=True, scope='session')\ndef gain{sets_gain}",
    )
    write(
        project,
        "test_asking.py",
        """
        def pytest_generate_tests(metafunc):
            if "generated" in metafunc.fixturenames:
                metafunc.parametrize("generated", ["1.0", "2.0"])

        @pytest.fixture(params=["1.0", "2.0"])
        def gain(request):
            return request.param

        @pytest.fixture
        def device():
            raise AssertionError("the launcher's device is not this one")

        @pytest.fixture
        def elsewhere(tmp_path, monkeypatch):
            log = open(os.path.abspath("fixture.log"), "a", buffering=1)
            monkeypatch.chdir(tmp_path)
            (tmp_path / "gain").write_text("2")
            print("up", file=log)
            yield
            print("down", file=log)

        @pytest.fixture
        def skips(): pytest.skip("no licence")

        @pytest.fixture
        def raises(): 1 / 0

        @pytest.fixture
        def raises_later():
            yield
            raise ValueError("left open")

        @pool
        def asks(device, case, src, dst, gain): copy(device, src, dst, gain)

        @pool
        def hooked(device, case, src, dst, generated): copy(device, src, dst, generated)

        @pool
        @pytest.mark.usefixtures("elsewhere")
        def uses(device, case, src, dst): copy(device, src, dst, open("gain").read())

        @pool
        def skipped(device, case, src, dst, skips): copy(device, src, dst, 2)

        @pool
        def broken(device, case, src, dst, *, raises): copy(device, src, dst, 2)

        @pool
        @pytest.mark.filterwarnings("error")
        def strict(device, case, src, dst):
            __import__("warnings").warn("dated")
            copy(device, src, dst)

        @pool
        def untidy(device, case, src, dst, raises_later): copy(device, src, dst)
        """,
    )
    outcomes, messages = run(project, "--import-mode=importlib", "-opythonpath=.", "-pno:logging")
    wrong = ["xunit", "deep", "uses", "asks[2.0]", "hooked[2.0]"]
    assert outcomes == {
        **dict.fromkeys(wrong, "wrong"),
        **dict.fromkeys(["plain", "asks[1.0]", "hooked[1.0]"], "passed"),
        "skipped": "skipped",
        "broken": "error",
        "untidy": "error",
        "strict": "failure",
    }
    for name, phrase in (("skipped", "no licence"), ("broken", "ZeroDivisionError"), ("untidy", "left open")):
        assert phrase in messages[name]
    assert list(run(project, "tests/regressions")[0].values()) == ["wrong"] * len(wrong)
    # A command tears its fixtures down as its process ends.
    assert (
        project.call(*KERNELDIFF, "replay", *project.root.glob("tests/regressions/test_uses_*")).status == 1
    )
    steps = (project.root / "fixture.log").read_text().split()
    assert steps.count("up") == steps.count("down") >= 3

    result = fuzz(project, "test_asking.py::broken")
    assert (result.status, "ZeroDivisionError" in result.output, project.findings) == (2, True, [])


def test_a_regression_keeps_the_options_that_it_was_found_with(project):
    project.write(
        "pytest.ini", "[pytest]\naddopts = -n1 --strict-markers --strict-config --junitxml=stray.xml"
    )
    write(
        project,
        "conftest.py",
        """
        import os

        def pytest_addoption(parser):
            parser.addoption("--gain", type=lambda text: lambda: text, default="1")
            parser.addoption("--api-token")

        def pytest_configure(config):
            os.environ["GAIN"] = config.getoption("gain")()
        """,
    )
    write(project, "test_gain.py", READS_GAIN.format(name="pool"))
    assert run(project, "-n0", "--gain", "2", "--api-token=hunter2")[0] == {"pool": "wrong"}
    (saved,) = project.regressions
    assert "::pool --gain=2'" in saved.read_text() and "hunter2" not in saved.read_text()
    assert run(project, "-n0")[0] == {"pool": "passed", saved.stem: "wrong"}
    assert run(project, "-n0", "tests", "--gain=1")[0] == {saved.stem: "passed"}
    assert project.run("replay", saved).status == 1
    assert project.run("accept", saved).status == 0
    assert fuzz(project, "test_gain.py --gain=2.0").status == 0
    assert [finding["status"] for finding in project.findings] == ["known"]
    assert not (project.root / "stray.xml").exists()


def test_plugins_and_hooks_reach_the_launcher(project):
    project.write("pytest.ini", "[pytest]\npythonpath = .\naddopts = -p gains\nmarkers = slow")
    project.write(
        "gains.py",
        "import pytest\n"
        "@pytest.fixture(autouse=True)\n"
        "def gain(monkeypatch): monkeypatch.setenv('GAIN', '2')\n"
        "def pytest_collection_modifyitems(items):\n"
        "    for item in items:\n"
        "        if 'slow' in item.keywords: item.add_marker(pytest.mark.skip(reason='too slow'))\n",
    )
    write(project, "test_gain.py", READS_GAIN.format(name="pool") + "pytest.mark.slow(make('slow', 2))")
    assert fuzz(project, "test_gain.py").status == 1
    assert [(each["name"], each["skipped"]) for each in project.summary["targets"]] == [
        ("pool", None),
        ("slow", "too slow"),
    ]
    assert not (project.root / ".pytest_cache").exists()


def test_skips_and_xfails(project):
    write(project, "test_absent.py", "pytest.importorskip('no_such_library')\nmake('absent', 2)")
    write(
        project,
        "test_marked.py",
        """
        OLD = True
        pytest.mark.skipif("OLD and os.name", reason="too old")(make("old", 2))
        pytest.mark.skipif("not OLD")(make("new", 1))
        pytest.mark.xfail(strict=True, raises=kd.KernelFailure)(make("known", 2))
        pytest.mark.xfail(strict=True)(make("mended", 1))
        pytest.mark.xfail(raises=KeyError)(make("other", 2))
        pytest.mark.xfail(run=False, reason="takes the machine down")(make("unrun", 2))
        """,
    )
    regression(project, "old", "test_marked.py::old")
    regression(project, "gone", "test_absent.py::absent")
    outcomes, messages = run(project)
    assert outcomes == {
        **dict.fromkeys(["test_absent", "old", "test_old", "test_gone"], "skipped"),
        "new": "passed",
        "known": "xfailed",
        "mended": "failure",
        "other": "wrong",
        "unrun": "xfailed",
    }
    assert "too old" in messages["test_old"] and "no_such_library" in messages["test_gone"]
    assert sorted(run(project, "tests")[0].values()) == ["skipped", "skipped", "wrong", "xfailed"]

    result = fuzz(project, "test_absent.py", "test_marked.py::old", "test_marked.py::unrun")
    assert result.status == 2 and "Traceback" not in result.output
    assert all(reason in result.output for reason in ("no_such_library", "too old", "takes the machine down"))
    assert fuzz(project, "test_absent.py", "test_marked.py::new").status == 0
    assert "skipped: could not import" in project.run("list", "test_absent.py").output


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pytest.ini", "[pytest]\npythonpath = src"),
        ("pyproject.toml", "[tool.pytest.ini_options]\npythonpath = ['src']"),
        ("tox.ini", "[pytest]\npythonpath = src"),
        ("setup.cfg", "[tool:pytest]\npythonpath = src"),
        ("pytest.toml", "[pytest]\npythonpath = ['src']"),
        ("conftest.py", "import os, sys\nsys.path.append(os.path.dirname(__file__) + '/src')"),
    ],
    ids=lambda value: value if "\n" not in value else "",
)
def test_commands_import_as_pytest_does(project, name, text):
    if name == "pytest.toml" and pytest.version_tuple < (9,):
        pytest.skip("pytest reads it from version 9")
    (project.root / "pytest.ini").unlink()
    project.write(name, text)
    write(project, "tests/test_src.py", "make('wrong', 2)", helpers="src")
    result = project.run("replay", regression(project, "wrong", "tests/test_src.py::wrong"))
    assert (result.status, "wrong-value" in result.output) == (1, True), result.output


def test_files_of_one_name_stay_apart(project):
    for folder in ("a", "b"):
        write(project, f"{folder}/conftest.py", f"NAME = {folder!r}")
        write(project, f"{folder}/targets.py", "from conftest import NAME\nmake(NAME, 1)", helpers=folder)
    assert listed(project, "a/targets.py", "b/targets.py") == ["a", "b"]


def test_a_new_process_bears_a_plugin_that_is_on_the_path_twice_and_warns_of_no_strategy(project):
    project.write("overlay/second-1.dist-info/METADATA", "Name: second\nVersion: 1\n")
    project.write("overlay/second-1.dist-info/entry_points.txt", "[pytest11]\nxdist = xdist.plugin\n")
    project.write("conftest.py", "")
    project.target()
    project.write(
        "test_more.py",
        "from test_copy import *\nfrom hypothesis import strategies\nstrategies.integers().validate()",
    )
    result = project.call(*KERNELDIFF, "list", "test_more.py", PYTHONPATH="overlay")
    assert (result.status, "Warning" in result.output) == (0, False), result.output
