"""A huge range or list as a limit works, or is refused by name. Scanning one would never end."""

import numpy as np
import pytest
from drawn_cases import sample, space_of
from hunting import COPYING, hunt, only_finding, raised, write_target

import kerneldiff as kd
from kerneldiff.oracles import Pool2dCase, pool2d

QUANTISED = {"dtype": "qasymm8", "activation": "clamp"}


@pytest.mark.parametrize(
    ("name", "limit"),
    [
        ("channels", range(1, 10**12)),
        ("channels", range(1, 10**300, 10**299)),
        ("pad_top", range(10**12, -1, -(10**9))),
        ("groups", range(1, 10**12)),
        ("src_scale", range(2, 10**12)),
        ("activation_min", range(-(10**12), 0)),
        ("activation_max", range(10**12)),
        ("width", np.arange(1, 200_000)),
        ("src_scale", np.linspace(0.01, 1, 200_000)),
    ],
)
def test_cases_are_drawn_from_a_huge_limit(name, limit):
    space = space_of("conv2d", **QUANTISED, **{name: limit})
    for case in sample(space, 100):
        assert space.parse(case.fields()) == case.fields()
        assert len(space.complexity(case.fields())) == len(space.free)
    assert 0.5 + 10**6 not in space.domains[name]
    assert np.int64(-(10**13)) not in space.domains[name]


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"channels": range(10**12)}, "channels must be at least 1, not 0"),
        ({"channels": range(1, 10**30)}, r"channels=range\(1, 10+\) has more than 9,223,372,036,854,775,807"),
        ({"channels": [1, 10**5000]}, "channels must have at most 1,000 bits"),
        ({"channels": [1] * 2_000_000}, "channels lists 2,000,000 values, and the limit is 1,048,576"),
        ({"channels": [list(range(10**5))]}, r"channels must be a number.*\.\.\."),
        ({"channels": range(10**11, 10**12)}, "size cap.*The limit on channels starts at 100000000000"),
        ({"bias": range(10**12)}, "bias must be one of False, True, not 999999999999"),
    ],
)
def test_a_limit_that_is_too_large_is_named(limits, message):
    with pytest.raises(kd.UsageError, match=message) as caught:
        sample(space_of("conv2d", **limits), 1)
    assert len(str(caught.value)) < 300


def test_the_reference_takes_a_stride_past_64_bits():
    case = Pool2dCase(mode="avg", height=2, stride_h=10**30, dilation_w=10**30)
    assert pool2d(case, kd.Numerics(), np.full((1, 2, 1, 1), 3, np.float32))[0].value.item() == 3


def test_list_stays_short(project):
    project.target(options="pad_top=range(10**12), src_scale=[n / 7 for n in range(1, 100_000)]")
    output = project.run("list", "test_copy.py").output
    assert "pad_top=range(0, 1000000000000)" in output
    assert len(output) < 600


def test_a_fault_is_shrunk_and_explained_within_huge_limits(tmp_path):
    limits = "channels=range(1, 10**12), width=list(range(1, 100_000)), src_scale=range(1, 10**12)"
    ref = write_target(
        tmp_path,
        f"@kd.target({COPYING}, tensors='numpy', {limits})\n"
        "def subject(device, case, src):\n"
        "    return src + 1 + abs(src) if case.channels > 40 else src\n",
    )
    finding = only_finding(hunt(ref, tmp_path, findings=1))
    assert raised(finding, ref) == {"channels": 41}
    assert finding.explanation[0].startswith("channels: fails for 41-")
