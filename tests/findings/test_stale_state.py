"""Failures that need earlier launches, on a fake launcher that keeps objects between cases."""

import functools
import itertools

from fakes import Fake, drawn, needs, target_of

from kerneldiff.findings.alterations import Dismissed
from kerneldiff.findings.diagnosis import diagnose
from kerneldiff.findings.message import failure_message
from kerneldiff.findings.triage import Duplicate, triage
from kerneldiff.model.finding import Finding, Sighting
from kerneldiff.model.trial import Trial

# A target at the top level would be collected.
target = functools.cache(lambda: target_of("conv2d", bias=[False, True]))
THREE = {"kernel_h": 3, "kernel_w": 3}
LAYER = THREE | {"channels": 5, "out_channels": 7, "bias": True, "pad_top": 1}


class Keeping(Fake):
    """`fails` also gets what the worker remembers."""

    def judge(self, case, trial):
        return self.fails(case, self.log.state)


def resized(c, state):
    if (c.kernel_h, c.kernel_w, c.stride_h, c.stride_w) != (3, 3, 1, 1):
        return False
    first = state.setdefault((c.bias, c.channels, c.out_channels, c.pad_top), own := (c.out_h, c.out_w))
    if first[0] * first[1] == own[0] * own[1]:
        return first != own
    return "out-of-bounds" if first[0] * first[1] > own[0] * own[1] else "unwritten-output"


def trial(fields=None, **more):
    return Trial(target().space.parse((fields or {}) | more))


def others(count):
    return [Trial(case.fields()) for case in itertools.islice(drawn(target(), 1), count)]


def verdict_on(executor, history, last, known=()):
    executor.stop()
    *_, outcome = map(executor.run, [*history, last])
    assert outcome.symptoms
    executor.log.restarts = 0
    return triage(executor, Sighting(last, outcome.kinds, history, 0, 0), known)


def sizes(finding):
    return [
        (each.case["height"], each.case["width"])
        for each in (*finding.reproducer.before, finding.reproducer.trial)
    ]


def test_a_launch_far_back_is_found_and_both_cases_become_tiny():
    executor = Keeping(target(), fails=resized)
    siblings = [trial(LAYER, height=30, width=21, channels=channels) for channels in range(6, 60)]
    history = [trial(LAYER, height=9, width=7, batch=3), *others(1500), *siblings]
    finding = verdict_on(executor, history, trial(LAYER, height=30, width=21))
    assert (finding.shrunk, sizes(finding)) == (True, [(3, 4), (3, 3)])
    assert needs(target(), finding) == THREE | {"height": 3, "width": 3}
    assert finding.reproducer.before[0].case == finding.reproducer.trial.case | {"width": 4}
    assert executor.log.restarts < 80
    message = failure_message("conv", finding)
    assert "It fails only after 1 earlier launch in the same process" in message
    assert "Earlier launch: NHWC f32, batch 1, 3x4 input" in message
    assert "(the same but for width=4)" in message


def test_an_object_that_needs_three_calls_keeps_all_three():
    def shrinks_back(c, state):
        widths = state.setdefault(c.channels, [])
        widths.append(c.width)
        return c.channels > 2 and len(widths) > 2 and widths[-1] == widths[-3] < widths[-2]

    noise = [each for each in others(200) if each.case["channels"] != 33]
    small, large = (trial(channels=33, width=width, height=5) for width in (10, 50))
    finding = verdict_on(Keeping(target(), fails=shrinks_back), [small, *noise, large, *noise], small)
    assert (finding.shrunk, sizes(finding)) == (True, [(1, 1), (1, 2), (1, 1)])
    assert {each.case["channels"] for each in finding.reproducer.before} == {3}


def test_later_sightings_of_any_kind_join_the_finding_without_shrinking():
    executor = Keeping(target(), fails=resized)
    first = verdict_on(executor, [trial(LAYER, height=9, width=7)], trial(LAYER, height=4, width=4))
    finding = diagnose(executor, first, [], 30)
    assert any(line.startswith("no difference") and "channels (1-" in line for line in finding.explanation)
    for earlier, last in [((4, 4), (9, 9)), ((5, 8), (9, 4)), ((30, 3), (2, 3))]:
        history, sighted = ([trial(LAYER, height=h, width=w)] for h, w in (earlier, last))
        verdict = verdict_on(executor, history, sighted[0], [finding.known])
        assert verdict == Dismissed("known") or isinstance(verdict, Duplicate)
        assert executor.log.restarts <= 4
        if isinstance(verdict, Duplicate):
            assert verdict.region.covers(sighted[0], target().space.case_type(**sighted[0].case))


def test_a_fault_that_needs_no_earlier_launch_is_shrunk_in_spite_of_stale_state():
    def fails(c, state):
        return c.batch > 4 or state.setdefault(c.channels, c.batch) != c.batch

    finding = verdict_on(Keeping(target(), fails=fails), [], trial(batch=9, width=20, channels=3))
    assert (finding.shrunk, finding.reproducer.before, needs(target(), finding)) == (True, (), {"batch": 5})


def test_a_fault_that_shows_only_on_a_fresh_object_is_shrunk():
    def fails(c, state):
        state[c.channels] = state.get(c.channels, 0) + 1
        return state[c.channels] == 1 and c.width > 9

    finding = verdict_on(
        Keeping(target(), fails=fails), [trial(channels=2)], trial(channels=7, width=40, batch=2)
    )
    assert isinstance(finding, Finding)
    assert (finding.shrunk, finding.reproducer.before, needs(target(), finding)) == (True, (), {"width": 10})
