"""Bounds follow a build's fast math, and a driver that takes more than OpenCL allows."""

import pytest
from hunting import examine, hunt, write_target

FAST = "-cl-fast-relaxed-math"
# Every build gets this prelude, so it stands for a driver whose fast exp is too large by a share of ERROR.
LOOSE_DRIVER = """
#ifdef __FAST_RELAXED_MATH__
#undef exp
#define exp(x) (native_exp(x) * (1 + ERROR))
#endif
"""
EXP = """
from dataclasses import dataclass
from functools import partial

from kerneldiff.runtime import programs, relaxed

@dataclass(frozen=True)
class Exp(kd.Case):
    n: int = kd.axis()
    inputs = lambda self: {{"src": kd.TensorSpec((self.n,), range=(-4, 4))}}
    outputs = lambda self: {{"dst": kd.TensorSpec((self.n,))}}

operator = kd.Operator("exp", Exp, kd.cases(Exp), lambda case, numerics, x: kd.Bounded(x, numerics).exp())

# Its own environment gives it its own workers.
@kd.target(operator, n=range(1, 9), env={{"DRIVER_ERROR": {error!r}}})
def subject(device, case, src, dst):
    relaxed.Request = partial(programs.Request, prelude={prelude!r})
    device.build("k.cl", "k", prelude={prelude!r}, options={options!r})((case.n,), None, src, dst)
"""


def exponential(folder, *, driver_error="", own_error="0", options=FAST):
    prelude = LOOSE_DRIVER.replace("ERROR", driver_error) if driver_error else ""
    kernel = f"""kernel void k(global float *src, global float *dst)
        {{ dst[get_global_id(0)] = exp(src[get_global_id(0)]) * (1 + {own_error}); }}"""
    return write_target(folder, EXP.format(error=driver_error, prelude=prelude, options=options), k=kernel)


@pytest.fixture
def pocl(compiling_device):
    if not compiling_device.is_pocl:
        pytest.skip("needs PoCL, which keeps to OpenCL's limits")


def test_a_loose_driver_is_no_fault_of_the_kernel_and_is_noted(tmp_path, pocl):
    result = hunt(exponential(tmp_path, driver_error="1e-4f"), tmp_path, cases=20)
    assert not result.findings
    assert result.tally.cases >= 20
    assert [note for note in result.notes if note.endswith("so the bounds take: exp 2,048 ULP.")]


@pytest.mark.parametrize(
    "errors",
    [
        {"own_error": "1e-4f"},
        {"own_error": "1e-4f", "driver_error": "1e-4f", "options": ""},
        {"own_error": "3e-4f", "driver_error": "1e-4f"},
        {"driver_error": "1e-2f"},
    ],
    ids=["a sound driver", "no fast math", "beyond the driver's error", "a broken driver"],
)
def test_no_other_error_is_excused(tmp_path, pocl, errors):
    assert examine(exponential(tmp_path, **errors), n=8).kinds == ["wrong-value"]


def test_this_devices_fast_exponential_passes(tmp_path):
    outcome = examine(exponential(tmp_path), n=8)
    assert (outcome.status, outcome.kinds) == ("judged", [])


@pytest.mark.parametrize(
    ("options", "forced", "kinds"), [("", "", ["wrong-value"]), (FAST, "", []), ("", FAST, [])]
)
def test_a_build_option_declares_fast_math(tmp_path, quick_device, options, forced, kinds):
    """The logarithm of 1 is off by what only fast math allows."""
    python = f"""
        from dataclasses import dataclass

        @dataclass(frozen=True)
        class Log(kd.Case):
            n: int = kd.axis()
            inputs = lambda self: {{"src": kd.TensorSpec((self.n,), range=(1, 1))}}
            outputs = lambda self: {{"dst": kd.TensorSpec((self.n,))}}

        operator = kd.Operator("log", Log, kd.cases(Log), lambda case, numerics, x: kd.Bounded(x, numerics).log())

        @kd.target(operator, env={{"PYOPENCL_BUILD_OPTIONS": "{forced}"}})
        def subject(device, case, src, dst):
            device.build("k.cl", "k", options="{options}")((case.n,), None, dst)
        """
    ref = write_target(
        tmp_path, python, k="kernel void k(global float *dst) { dst[get_global_id(0)] = 0x1p-22f; }"
    )
    assert examine(ref, n=3).kinds == kinds
