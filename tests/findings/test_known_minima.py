"""Shrinking, grouping and explanation, on pure predicates whose minimum is known. No worker runs."""

from dataclasses import dataclass

import pytest
from fakes import Fake, findings_of, minimum, needs, target_of

import kerneldiff as kd
from kerneldiff.findings.shrinker import Shrinker
from kerneldiff.model.trial import Trial

EITHER = [False, True]
CONV = {"groups": range(1, 5), "bias": EITHER, "dtype": ["f32", "qasymm8"], "activation": [None, "clamp"]}
TILES = {"tile": range(1, 9), "step": [1, 2, 4, 8, 16]}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("fails", "minimal"),
    [
        (lambda c: c.channels > 4 and c.channels % 4, {"channels": 5}),
        (lambda c: c.channels > 8 and c.channels % 4 == 3, {"channels": 11}),
        (lambda c: c.batch > 2 and c.width > 8 and c.bias, {"bias": True, "batch": 3, "width": 9}),
        (lambda c: c.channels > 65536, {"channels": 65537}),
        (lambda c: c.height == c.width == 217, {"height": 217, "width": 217}),
        (lambda c: c.width in (41, 107, 189) or c.width > 300, {"width": 41}),
        (lambda c: c.height == c.channels > 2, {"channels": 3, "height": 3}),
        (lambda c: c.kernel_h != c.kernel_w, {"kernel_w": 2, "width": 2}),
        (lambda c: c.out_w > 4, {"width": 5}),
        (lambda c: c.stride_h > 1 and c.out_h == 3, {"stride_h": 2, "height": 5}),
        (lambda c: c.depth > 4096, {"channels": 4097}),
        (lambda c: c.kernel_h * c.kernel_w > 255, {"kernel_w": 256, "width": 256}),
        (lambda c: c.kernel_h != c.kernel_w and c.height > 1, {"kernel_h": 2, "height": 2}),
        (lambda c: c.stride_h != c.stride_w and c.out_h > 1, {"stride_w": 2, "height": 2}),
        (lambda c: c.multiplier == 5, {"out_channels": 5}),
        (lambda c: c.dst_zero_point > 100, {"dtype": "qasymm8", "dst_zero_point": 101}),
        (lambda c: c.activation_max > 6, {"activation": "clamp", "activation_max": 7.0}),
    ],
)
def test_a_fault_shrinks_to_its_minimum(fails, minimal, seed):
    assert minimum(target_of("conv2d", **CONV), fails, seed=seed) == minimal


def test_an_overhang_by_the_stride_becomes_one_by_padding():
    def overhangs(c):
        return (c.out_w - 1) * c.stride_w + c.kernel_w - c.pad_left > c.width and c.kernel_w == 2

    space = target_of("pool2d", ceil_mode=EITHER).space
    start = Trial(space.parse({"ceil_mode": True, "kernel_w": 2, "stride_w": 2, "width": 3}))
    shrinker = Shrinker(space, ["integers"], start, lambda t, **_: overhangs(space.case_type(**t.case)) and t)
    assert shrinker.shrink()
    assert shrinker.best.case == space.parse({"kernel_w": 2, "pad_right": 1})


def test_lowering_any_one_field_makes_the_failure_vanish():
    def fails(case):
        return case.elements() > 2000 and case.channels % 3 == 2

    target = target_of("pool2d", kernel_h=1, kernel_w=1)
    case = findings_of(Fake(target, fails=fails))[0].reproducer.trial.case
    lower = [{n: value} for n in target.space.roles.axes for value in range(1, min(case[n], 300))]
    assert lower
    assert not any(fails(target.operator.case_type(**case | change)) for change in lower)


def test_shrinking_keeps_to_the_limits_and_to_where():
    target = target_of("conv2d", channels=range(6, 99, 6), where=lambda case: case.width % 5 == 0)
    executor = Fake(target, fails=lambda case: case.channels > 20 and case.width > 11)
    assert needs(target, findings_of(executor)[0]) == {"channels": 24, "width": 15}
    assert all(case.channels % 6 == case.width % 5 == 0 for case in executor.log.runs)


def test_fields_that_need_no_build_are_lowered_first():
    target = target_of("conv2d")
    executor = Fake(target, fails=lambda case: case.width > 30 and case.channels > 2, compiled=("channels",))
    assert needs(target, findings_of(executor)[0]) == {"channels": 3, "width": 31}
    first = executor.log.runs[0].channels
    assert any(case.width == 31 for case in executor.log.runs[:400] if case.channels == first)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("fails", "minimal"),
    [
        (lambda c: c.tile > 5 and c.step > 4 and c.channels % c.step, {"tile": 6, "step": 8}),
        (
            lambda c: c.tile > 2 and c.step > 2 and c.channels > c.step and c.channels % c.step == 1,
            {"tile": 3, "step": 4, "channels": 5},
        ),
        (
            lambda c: c.step > 1 and c.out_w > c.tile > 3 and c.out_w % c.tile == c.tile - 1,
            {"tile": 4, "step": 2, "width": 7},
        ),
        (lambda c: c.tile * c.step > 32, {"tile": 3, "step": 16}),
        (
            lambda c: c.tile > 1 and c.tile**2 * c.step >= 36 and c.channels > c.step and c.channels % c.step,
            {"tile": 2, "step": 16, "channels": 17},
        ),
    ],
)
def test_knobs_shrink_to_the_lowest_that_show_the_fault(fails, minimal, seed):
    target = target_of("conv2d", knobs=TILES)
    assert minimum(target, fails, seed=seed, compiled=("tile", "step")) == minimal


def explanation(fails, operator="conv2d", compiled=(), **options):
    return findings_of(Fake(target_of(operator, **options), fails=fails, compiled=compiled))[0].explanation


def test_the_explanation_says_what_matters_and_what_does_not():
    lines = explanation(lambda c: 4 < c.channels < 16 and c.channels != 8, "pool2d", kernel_h=1, kernel_w=1)
    assert lines[0].startswith("channels: fails for 5-7, 9-15; passes for 1-4, 8, 16-21")
    assert any(line.startswith("no difference: ") and "batch (1-5, 8, 16-17)" in line for line in lines)


def test_the_explanation_has_knobs_and_floats():
    lines = explanation(lambda c: c.step == 4 and c.activation_max > 6, activation="clamp", knobs=TILES)
    assert lines[0] == "step: fails for 4; passes for 1-2, 8, 16"
    assert lines[1] == "activation_max: fails for 7.0, 14.0, 8.0; passes for 6.0, 3.5"
    assert lines[2].startswith("no difference: tile (1-8)")


def test_the_explanation_lists_what_it_could_not_try_but_not_what_means_nothing():
    lines = explanation(lambda c: c.width > 3, where=lambda c: c.batch == c.out_channels)
    assert lines[-1] == "not tried: batch, out_channels"
    assert lines[-2] == "changed too, where another field needed it: height"


@pytest.mark.parametrize(
    "fails",
    [
        lambda c: c.kernel_h != c.kernel_w,
        lambda c: c.batch * c.height * c.width * c.channels > 2048,
        lambda c: c.channels % 4 and c.channels > 4,
        lambda c: c.pad_left or c.pad_top,
        lambda c: c.tile * c.step > 32,
        lambda c: c.step > 4 and c.channels % c.tile,
        lambda c: c.tile > 2 and c.width > c.step > 1 and c.width % c.step == 1,
    ],
)
def test_one_fault_is_one_finding(fails):
    executor = Fake(target_of("pool2d", knobs=TILES), fails=fails)
    assert len(findings_of(executor, cases=600, most=3)) == 1


def test_mirror_images_are_grouped_whatever_the_fields_are_called():
    @dataclass(frozen=True)
    class Blur(kd.Case):
        down: int = kd.axis(mirror="across")
        across: int = kd.axis()
        tall: int = kd.window("down")
        wide: int = kd.window("across")

        def inputs(self):
            return {"src": kd.TensorSpec((self.down, self.across))}

        outputs = inputs

    target = target_of(kd.Operator("blur", Blur, kd.cases(Blur), print))
    (finding,) = findings_of(Fake(target, fails=lambda c: c.tall != c.wide), cases=300, most=3)
    assert needs(target, finding) == {"wide": 2, "across": 2}


def test_a_fault_in_one_knob_does_not_hide_a_fault_in_another():
    target = target_of("pool2d", knobs=TILES)
    executor = Fake(target, fails=lambda c: c.tile == 7 or (c.step == 8 and c.channels > 8))
    found = [needs(target, finding) for finding in findings_of(executor, cases=600, most=3)]
    assert sorted(found, key=len) == [{"tile": 7}, {"step": 8, "channels": 9}]


def test_three_faults_are_three_findings():
    def fails(case):
        return "unwritten-output" if case.batch > 1 else case.channels > 8 or case.width % 7 == 0

    target = target_of("pool2d")
    found = [(f.kind, needs(target, f)) for f in findings_of(Fake(target, fails=fails), cases=600, most=9)]
    expected = [
        ("unwritten-output", {"batch": 2}),
        ("wrong-value", {"channels": 9}),
        ("wrong-value", {"width": 7}),
    ]
    assert sorted(found, key=repr) == expected
