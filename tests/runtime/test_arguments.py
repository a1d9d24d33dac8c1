"""What a kernel gets for a Python value, and which of a launcher's parameters get tensors."""

import pytest
from hunting import COPYING, examine, text_of, write_target

import kerneldiff as kd
from kerneldiff.model.trial import Trial
from kerneldiff.oracles import Conv2dCase, Pool2dCase
from kerneldiff.targets import registry
from kerneldiff.targets.parameters import call_of
from kerneldiff.workers.executor import Executor

SOURCE = """
    typedef ulong place;
    typedef float real;
    kernel void k(global float *src, global float *dst, ulong big, long low, short s, uchar c, uint u, uint mask,
                  float f, double d, place p, real r, int flag, char4 packed, local float *room)
    {
        dst[0] = src[0] + !(big == 1UL << 63 && low == -(1L << 40) && s == -3 && c == 255 && u == 1U << 31
            && mask == ~0U && f == 2 && d == 0.1 && p == 1UL << 33 && r == 3 && flag == 1 && packed.x == 7);
    }"""
RIGHT = (
    "dict(src=src, dst=dst, big=2**63, low=-2**40, s=-3, c=255.0, u=2**31, mask=-1, f=2, d=0.1, p=2**33, r=3, "
    "flag=True, packed=0x07070707, room=device.local(4))"
)
MISTAKES = {
    "s=2**15": "Argument 4 of k (short s) cannot be 32768: it must lie in -32768..32767.",
    "big=-1": "must lie in 0..18446744073709551615",
    "flag=2**31": "must lie in -2147483648..2147483647",
    "flag=1.5": "no whole number",
    "flag=np.int64(1)": "it takes 4 bytes, not 8",
    "p=np.int32(1)": "it takes 8 bytes, not 4",
    "packed=bytes(2)": "INVALID_ARG_SIZE",
    "big=src": "cannot be the tensor 'src'",
    "big=None": "it takes a number",
    "f='2'": "it takes a number",
    "src=0": "it takes a tensor or None",
    "src=np.zeros(2, 'f4')": "it takes a tensor or None",
    "src=device.scratch((1, 1, 4), image=True)": "stored as an image",
    "room=4": "it takes device.local(nbytes)",
    "more=1": "takes 15 arguments (src, dst, big,",
}


@pytest.fixture(scope="module")
def ref(tmp_path_factory):
    """The case's batch chooses the mistake."""
    changes = ", ".join(f"lambda: dict({each})" for each in ["", *MISTAKES])
    python = f"""
        @kd.target({COPYING})
        def subject(device, case, src, dst):
            arguments = {RIGHT} | [{changes}][case.batch - 1]()
            device.build("k.cl", "k")((1,), None, *arguments.values())
        """
    return write_target(tmp_path_factory.mktemp("arguments"), python, k=SOURCE)


def run(ref, batch=1, device=None):
    return Executor(ref, device).run(Trial(ref.load().space.parse({"batch": batch})))


def test_python_numbers_take_the_declared_types_also_from_a_cached_binary(ref):
    for _ in range(2):
        outcome = run(ref)
        assert (outcome.status, text_of(outcome)) == ("judged", "")
        Executor(ref).worker().close()


def test_and_on_oclgrind(ref, oclgrind):
    outcome = run(ref, device="oclgrind")
    assert (outcome.status, text_of(outcome)) == ("judged", "")


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_wrong_argument_is_the_launchers_error(ref, mistake):
    with pytest.raises(kd.UsageError) as caught:
        run(ref, 2 + list(MISTAKES).index(mistake))
    assert MISTAKES[mistake] in str(caught.value)


def received(parameters, case):
    launcher = eval(f"lambda device, case, {parameters}: locals()")
    target = kd.target("pool2d" if isinstance(case, Pool2dCase) else "conv2d")(launcher)
    registry.strays.clear()  # it is not meant to be searched
    tensors = {name: spec and name.upper() for name, spec in (case.inputs() | case.outputs()).items()}
    return {
        name: v
        for name, v in call_of(target, None, case, tensors)().items()
        if name not in ("device", "case")
    }


@pytest.mark.parametrize(
    ("parameters", "indices", "expected"),
    [
        ("", False, {}),
        ("gain=2", False, {"gain": 2}),
        ("where", False, {"where": None}),
        ("where", True, {"where": "INDICES"}),
        ("indices=None", True, {"indices": "INDICES"}),
        ("idx=None", True, {"idx": "INDICES"}),
        ("gain=None, indices=None", True, {"gain": None, "indices": "INDICES"}),
        ("inv=None, indices=None", True, {"inv": None, "indices": "INDICES"}),
        ("indices_out=None", True, {"indices_out": "INDICES"}),
        ("gain=2, *, indices", False, {"gain": 2, "indices": None}),
        ("argmax=None", True, {"argmax": "INDICES"}),
        ("*rest", True, {"rest": ("INDICES",)}),
    ],
)
def test_an_optional_tensor_goes_to_its_own_parameter(parameters, indices, expected):
    assert received(f"x, y, {parameters}", Pool2dCase(indices=indices)) == {"x": "SRC", "y": "DST"} | expected


def test_a_finding_says_which_parameter_got_a_tensor_by_its_place_alone(tmp_path):
    python = """
        @kd.target("conv2d", bias=True, tensors="numpy")
        def subject(device, case, src, weights, gain=None):
            return src * (1 if gain is None else gain) + 1
        """
    outcome = examine(write_target(tmp_path, python))
    assert "The launcher's parameter 'gain' was given the tensor 'bias'." in outcome.notes


def test_tensors_before_a_needed_one_go_by_place():
    assert received("x, w, shift=None, y=None", Conv2dCase(bias=True))["shift"] == "BIAS"


@pytest.mark.parametrize(
    ("parameters", "case", "phrase"),
    [
        ("src, dst, gain=2", Pool2dCase(indices=True), "no parameter for the tensor 'indices'"),
        ("src, weights, gain=2, dst=None", Conv2dCase(bias=True), "has 'gain' in the place of 'bias'"),
        ("src, weights, dst, gain=2", Conv2dCase(), "has 'dst' in the place of 'bias'"),
    ],
)
def test_an_extra_parameter_never_gets_a_tensor(parameters, case, phrase):
    with pytest.raises(kd.UsageError, match=phrase):
        received(parameters, case)
