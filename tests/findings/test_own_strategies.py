"""Any strategy shrinks to its minimum, and no case that runs lies outside it."""

from dataclasses import dataclass

import pytest
from fakes import Fake, drawn, findings_of, target_of
from hypothesis import assume, find
from hypothesis import strategies as st

import kerneldiff as kd
from kerneldiff.findings.triage import triage
from kerneldiff.model.finding import Sighting
from kerneldiff.model.trial import Trial


@dataclass(frozen=True)
class Pair(kd.Case):
    a: object = None
    b: object = None

    def inputs(self):
        return {"src": kd.TensorSpec((1,))}

    def outputs(self):
        return {"dst": kd.TensorSpec((1,))}


def pairs(a, b=None):
    return st.builds(Pair, a, st.integers(1, 4) if b is None else b)


@st.composite
def below(draw):
    a = draw(st.integers(1, 500))
    return Pair(a, draw(st.integers(1, a)))


@st.composite
def multiples(draw):
    b = draw(st.integers(2, 9))
    return Pair(b * draw(st.integers(1, 100)), b)


@st.composite
def assumed(draw):
    a, b = draw(st.integers(1, 40)), draw(st.integers(1, 40))
    assume(a != b)
    return Pair(a, b)


@st.composite
def summed(draw):
    parts = draw(st.lists(st.integers(1, 9), min_size=1, max_size=6))
    return Pair(sum(parts), len(parts))


# The strategy, what holds of all that it makes, the fault, and its minimum.
STRATEGIES = {
    "wide": (pairs(st.integers(1, 10**12)), lambda c: 1 <= c.a <= 10**12, lambda c: c.a > 4, (5, 1)),
    "high": (pairs(st.integers(1000, 9999)), lambda c: 1000 <= c.a <= 9999, lambda c: c.a > 5000, (5001, 1)),
    "unbounded": (pairs(st.integers()), lambda c: True, lambda c: c.a < -70 and c.b > 1, (-71, 2)),
    "float": (pairs(st.floats(0.5, 4)), lambda c: 0.5 <= c.a <= 4, lambda c: c.a > 2 and c.b > 2, (3.0, 3)),
    "fraction": (pairs(st.floats(0, 1)), lambda c: 0 <= c.a <= 1, lambda c: 0.3 < c.a < 0.9, (0.5, 1)),
    "mapped": (
        pairs(kd.sizes(maximum=2000).map(lambda n: 32 * n)),
        lambda c: c.a % 32 == 0 < c.a <= 64000,
        lambda c: c.a > 5000,
        (5024, 1),
    ),
    "powers": (
        pairs(st.integers(0, 20).map(lambda n: 2**n)),
        lambda c: c.a.bit_count() == 1,
        lambda c: c.a > 99,
        (128, 1),
    ),
    "falling": (
        pairs(st.integers(0, 900).map(lambda n: 1000 - n)),
        lambda c: 100 <= c.a <= 1000,
        lambda c: c.a > 300,
        (301, 1),
    ),
    "filtered": (
        pairs(st.integers(1, 5000).filter(lambda n: n % 3 == 2)),
        lambda c: c.a % 3 == 2,
        lambda c: c.a > 1000 and c.b > 1,
        (1001, 2),
    ),
    "listed": (
        pairs(st.sampled_from([64, 8, 3, 16])),
        lambda c: c.a in (64, 8, 3, 16),
        lambda c: c.a > 3,
        (8, 1),
    ),
    "branches": (
        pairs(st.integers(100, 200) | st.integers(1, 8)),
        lambda c: 1 <= c.a <= 8 or 100 <= c.a <= 200,
        lambda c: c.a > 5,
        (6, 1),
    ),
    "optional": (pairs(st.none() | st.integers(1, 99)), lambda c: True, lambda c: (c.a or 0) > 6, (7, 1)),
    "words": (
        pairs(st.sampled_from(["none", "relu", "gelu"])),
        lambda c: True,
        lambda c: "u" in c.a,
        ("relu", 1),
    ),
    "text": (
        pairs(st.text("ab", max_size=5)),
        lambda c: set(c.a) <= set("ab"),
        lambda c: "b" in c.a,
        ("b", 1),
    ),
    "dependent": (below(), lambda c: c.b <= c.a, lambda c: c.b > 6, (7, 7)),
    "multiples": (multiples(), lambda c: c.a % c.b == 0, lambda c: c.b > 2 and c.a > 20, (21, 3)),
    "assumed": (assumed(), lambda c: c.a != c.b, lambda c: c.a > 2 and c.b > 2, (3, 4)),
    "whole filter": (
        pairs(st.integers(1, 9)).filter(lambda c: c.a > c.b),
        lambda c: c.a > c.b,
        lambda c: c.b > 1,
        (3, 2),
    ),
    "list": (summed(), lambda c: c.b <= c.a <= 9 * c.b, lambda c: c.a > 11, (12, 2)),
}


def target_with(strategy, **options):
    return target_of(kd.Operator("pair", Pair, strategy, print), **options)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", STRATEGIES)
def test_it_shrinks_to_its_minimum_within_the_strategy(name, seed):
    strategy, inside, fails, minimal = STRATEGIES[name]
    executor = Fake(target_with(strategy), fails=fails)
    (finding,) = findings_of(executor, seed=seed)
    assert tuple(finding.reproducer.trial.case.values()) == minimal
    assert all(map(inside, executor.log.runs))


@pytest.mark.parametrize("carried", [True, False], ids=["with its choices", "from its fields alone"])
def test_another_process_can_shrink_the_case(carried):
    strategy, _, fails, minimal = STRATEGIES["mapped"]
    first = target_with(strategy)
    fields = next(filter(fails, drawn(first, 0))).fields()
    trial = Trial(fields, choices=first.space.choices(fields) * carried)
    finding = triage(Fake(target_with(strategy), fails=fails), Sighting(trial, ["wrong-value"], [], 0, 0), [])
    assert tuple(finding.reproducer.trial.case.values()) == minimal


def test_a_case_that_the_strategy_cannot_make_is_kept_as_it_is():
    executor = Fake(target_with(STRATEGIES["mapped"][0]), fails=lambda case: True)
    finding = triage(executor, Sighting(Trial({"a": 33, "b": 2}), ["wrong-value"], [], 0, 0), [])
    assert finding.reproducer.trial.case in ({"a": 33, "b": 2}, {"a": 32, "b": 1})


def test_a_range_narrows_the_strategy_and_a_list_overrides_it():
    strategy = STRATEGIES["mapped"][0]

    def values(**limits):
        return {case.a for _, case in zip(range(80), drawn(target_with(strategy, **limits), 0), strict=False)}

    assert values(a=range(50, 130)) == {64, 96, 128}
    assert values(a=[5, 32]) == {5, 32}
    assert values(a=range(1, 4)) == {1, 2, 3}


def test_the_explanation_varies_a_field_in_the_strategys_own_steps():
    strategy, *_ = STRATEGIES["mapped"]
    (finding,) = findings_of(Fake(target_with(strategy), fails=lambda case: case.a > 70))
    assert finding.explanation[0].startswith("a: fails for 96, 128, 160")
    assert finding.explanation[0].endswith("passes for 32, 64")


def test_knobs_join_its_cases():
    target = target_with(below(), knobs={"local": [(1, 1), (8, 4), (16, 16)]})
    case = find(target.cases, lambda case: case.local[0] > 1 and case.b > 1)
    assert case.fields() == {"a": 2, "b": 2, "local": (8, 4)}
    (finding,) = findings_of(Fake(target, fails=lambda case: case.local[0] > 1 and case.b > 1))
    assert finding.reproducer.trial.case == case.fields()


@pytest.mark.parametrize(
    ("strategy", "message"),
    [
        (st.integers(), "gave 0, which is not its case type"),
        (pairs(st.just([1])), "a case whose a must be"),
        (pairs(st.nothing()), "gave no case"),
    ],
)
def test_a_strategy_that_gives_no_proper_case_is_an_error(strategy, message):
    with pytest.raises(kd.UsageError, match=message):
        next(drawn(target_with(strategy), 0))
