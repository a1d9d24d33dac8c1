"""kd.check_case runs one case with every check."""

import sys

import numpy as np
import pytest
from hunting import COPYING, write_target
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.errors import Unsatisfiable
from projects import WRONG

import kerneldiff as kd
from kerneldiff.oracles import Pool2dCase
from kerneldiff.targets import registry

# The batch chooses the fault.
SOURCE = """
    kernel void k(global float *src, global float *dst, int fault, int channels, global volatile float *flag)
    {
        const int i = get_global_id(0);
        dst[i] = src[i];
        if (fault == 2 && channels >= 3 && src[i] == 42) dst[i] = 0;
        if (fault == 3) dst[i] = rint(src[i]);
        if (fault == 4 && i == 0) *flag = src[get_global_size(0)];
        if (fault == 5) *flag = i;
    }"""
TARGET = f"""
    import os

    @kd.target({COPYING}, channels=range(1, 9))
    def subject(device, case, src, dst):
        print(os.getpid(), file=open(__file__ + ".pids", "a"), flush=True)
        if case.batch == 6:
            os.abort()
        if case.batch == 7:
            raise kd.Unsupported("not today")
        device.build("k.cl", "k")((src.size,), (1,), src, dst, case.batch, case.channels, device.scratch((1,), "f32"))
    """


@pytest.fixture(scope="module")
def ref(tmp_path_factory):
    return write_target(tmp_path_factory.mktemp("checked"), TARGET, k=SOURCE)


def failure(ref, case, **options):
    with pytest.raises(kd.KernelFailure) as caught:
        kd.check_case(ref.load(), case, **options)
    return str(caught.value)


def test_passing_cases_share_one_worker(ref):
    with open(f"{ref.source}.pids", "w+") as pids:
        for channels in range(1, 9):
            kd.check_case(ref.load(), Pool2dCase(channels=channels), oclgrind=False)
        assert len(set(pids)) == 1


def test_hypothesis_shrinks_a_users_own_case_and_numbers(ref):
    @settings(deadline=None, database=None, derandomize=True, phases=["generate", "shrink"])
    @given(st.integers(1, 8))
    def users_test(channels):
        case, src = {"batch": 2, "channels": channels}, np.full(2 * channels, 42)
        kd.check_case(f"{ref.source}::subject", case, tensors={"src": src}, oclgrind=False)

    with pytest.raises(AssertionError, match=r"(?s)subject: wrong-value.* 3 channels.*got 0, expected 42"):
        users_test()


def test_fractions_are_tried_unless_a_style_is_named(ref):
    assert "Values: uniform" in failure(ref, {"batch": 3})
    kd.check_case(ref.load(), {"batch": 3}, values="integers")


def test_a_discarded_read_is_caught(ref, guarded_device):
    assert "after the end of src" in failure(ref, {"batch": 4}, oclgrind=False)


def test_a_race_is_caught(ref, oclgrind):
    assert failure(ref, {"batch": 5}).startswith("subject: data-race")


def test_a_crash_leaves_the_next_call_working(ref):
    assert "SIGABRT" in failure(ref, {"batch": 6}, oclgrind=False)
    kd.check_case(ref.load(), {}, oclgrind=False)


def test_a_declined_case_is_no_pass(ref):
    with pytest.raises(kd.Unsupported, match="not today"):
        kd.check_case(ref.load(), {"batch": 7})

    @settings(deadline=None, database=None)
    @given(st.integers(1, 2))
    def users_test(channels):
        kd.check_case(ref.load(), {"batch": 7, "channels": channels})

    with pytest.raises(Unsatisfiable):
        users_test()


@pytest.mark.parametrize(
    ("case", "options", "phrase"),
    [
        ({"channels": 9}, {}, "outside the limits"),
        (3, {}, "a case or a dict"),
        ({}, {"values": "unifrom"}, "Did you mean 'uniform'"),
        ({}, {"seed": -1}, "'seed'"),
        ({}, {"timeout": "1s"}, "number of seconds"),
        ({}, {"tensors": {"src": [1, 2]}}, "values of 'src'"),
    ],
)
def test_bad_arguments(ref, case, options, phrase):
    with pytest.raises(kd.UsageError, match=phrase):
        kd.check_case(ref.load(), case, **options)


def test_a_target_that_no_worker_can_import_is_refused():
    target = kd.target("pool2d")(lambda device, case, src, dst: None)
    with pytest.raises(kd.UsageError, match="top level of a file"):
        kd.check_case(target, {})
    registry.strays.clear()  # or the plugin would report it as well


def test_every_parameter_of_a_target_is_checked_under_pytest(project, quick_device):
    path = project.target(WRONG, python="if variant == 'off': raise kd.LaunchError('switched off')")
    text = path.read_text().replace("dst):", "dst, variant):", 1)
    text = text.replace("def copy", "@pytest.mark.parametrize('variant', ['on', 'off'])\ndef copy")
    path.write_text(f"import pytest\n{text}\ndef test_one():\n    kd.check_case(copy, {{}})\n")
    result = project.pytest("test_copy.py::test_one")
    assert (result.status, "copy[off]: launch-error" in result.output) == (1, True)


def test_a_script_that_would_call_itself_in_each_worker_is_refused(project, quick_device):
    path = project.target()
    path.write_text(f"{path.read_text()}\nkd.check_case(copy, {{}})\n")
    assert "under `if __name__ == '__main__':`" in project.call(sys.executable, path).output
