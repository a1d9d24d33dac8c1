"""Whatever stops a test is exit status 2 and a short message that names the cause."""

import pytest
from projects import KERNELDIFF

from kerneldiff.durations import parse_duration

pytestmark = pytest.mark.usefixtures("quick_device")


def assert_refused(result, *phrases):
    assert result.status == 2, result.output
    message = result.output.partition("Error: ")[2]
    assert all(phrase in message for phrase in phrases), result.output
    assert "Traceback" not in message
    assert len(message.splitlines()) <= 3


def test_missing_kernel_source(project):
    project.target()
    (project.root / "copy.cl").unlink()
    assert_refused(project.fuzz(), "no kernel source", "copy.cl")


@pytest.mark.parametrize("command", ["fuzz", "list"])
@pytest.mark.parametrize(
    ("options", "phrases"),
    [("ceil_mod=True", ["'ceil_mod'", "Did you mean 'ceil_mode'"]), ("mode=[]", ["mode", "empty"])],
)
def test_unknown_field_and_empty_domain(project, command, options, phrases):
    project.target(options=options)
    assert_refused(project.run(command, "test_copy.py"), "test_copy.py", *phrases)
    assert not project.out.exists()


@pytest.mark.parametrize(
    ("argument", "phrase"),
    [
        ("absent.py", "no target file"),
        ("test_copy.py::cpy", "Did you mean 'copy'"),
        ("empty.py", "declares no target"),
        ("conv_nhcw", "Did you mean 'conv_n"),
    ],
)
def test_target_that_is_not_there(project, argument, phrase):
    project.target()
    project.write("empty.py", "")
    assert_refused(project.fuzz(argument), phrase)


def test_exception_in_the_target_shows_its_own_traceback(project):
    project.target(python="case.chanels")
    result = project.fuzz()
    assert result.status == 2
    assert "case.chanels" in result.output
    assert "AttributeError" in result.output
    assert "runner.py" not in result.output
    assert not project.regressions


def test_target_that_declines_every_case(project):
    project.target(python="raise kd.Unsupported('not today')")
    assert_refused(project.fuzz(), "judged no case", "not today")


def test_idle_target_beside_a_working_one_is_an_error_only_if_named(project):
    project.target()
    project.target(name="idle", python="raise kd.Unsupported('not today')")
    assert project.fuzz("test_copy.py", "test_idle.py", cases=10).status == 0
    assert [target["skipped"] for target in project.summary["targets"]] == [None, "not today"]
    assert_refused(project.fuzz("test_copy.py", "test_idle.py::idle", cases=10), "idle judged no case")


def test_device_that_is_not_there(project, device):
    project.target()
    assert_refused(project.fuzz("test_copy.py", "--device=abacus"), "No device matches 'abacus'", device.name)


def test_no_usable_device(project):
    """Every driver is hidden, and then the best that can be said is how to get one."""
    project.target()
    project.write(
        "hidden/sitecustomize.py",
        "import pyopencl\ndef get_platforms():\n    return []\npyopencl.get_platforms = get_platforms\n",
    )
    result = project.call(
        *KERNELDIFF, "fuzz", "test_copy.py", PYTHONPATH=project.root / "hidden", KERNELDIFF_DEVICE=""
    )
    assert_refused(result, "No usable OpenCL device", "pocl-opencl-icd")


@pytest.mark.parametrize("option", ["--for", "--timeout", "--shrink-for"])
@pytest.mark.parametrize("text", ["", "soon", "0", "0s", "-5m", "8 parsecs", "nan", "inf"])
def test_bad_duration(project, option, text):
    assert_refused(project.run("fuzz", f"{option}={text}"), option, "not a duration")
    assert not project.out.exists()


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("90", 90),
        ("0.5s", 0.5),
        ("2.5", 2.5),
        ("500ms", 0.5),
        ("10m", 600),
        ("1h30m", 5400),
        ("1.5 hours", 5400),
    ],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("option", ["--out", "--regressions"])
def test_folder_that_cannot_be_written(project, option):
    project.target()
    notes = project.write("notes.txt", "mine")
    assert_refused(project.fuzz("test_copy.py", f"{option}=notes.txt/below"), "Cannot write", "below")
    assert notes.read_text() == "mine"


def test_report_without_a_campaign(project):
    assert_refused(project.run("report", "."), "holds no campaign")
