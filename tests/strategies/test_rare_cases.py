"""A where= that few cases satisfy still gives many, and they shrink."""

from dataclasses import dataclass
from itertools import islice
from random import Random

import pytest
from drawn_cases import sample, space_of
from hunting import COPYING, hunt, only_finding, raised, write_target
from hypothesis import strategies as st

import kerneldiff as kd
from kerneldiff.strategies.choices import draw_batch

LAYERS = {(56, 64, 256), (28, 128, 512), (14, 1024, 256)}


def with_product(product):
    return lambda case: case.channels * case.out_channels == product


def reads_first(case):
    height, width, channels, kernels = case.height, case.width, case.channels, case.out_channels
    return height == 28 and width == 30 and channels == 24 and kernels == 144


@pytest.mark.parametrize(
    "where",
    [
        lambda c: c.channels == 24 and c.out_channels == 144,
        lambda c: c.height == c.width == 56 and c.channels % 32 == 0,
        lambda c: c.kernel_h == 5 and c.stride_h == 3 and c.pad_top == 2 and c.width > 100,
        lambda c: c.out_w == 7 and c.out_h == 7,
        lambda c: c.out_w == 112 and c.out_h == 112 and c.stride_w == 2 and c.kernel_w == 7,
        lambda c: (c.height, c.channels, c.out_channels) in LAYERS,
        with_product(4096),
        reads_first,
    ],
)
def test_a_rare_predicate_gets_varied_cases(where):
    cases = sample(space_of("conv2d", where), 200)
    assert all(where(case) and not case.problem() for case in cases)
    assert len(set(cases)) > 100


def test_the_fields_that_it_reads_vary_too_within_their_limits():
    cases = sample(space_of("conv2d", with_product(4096), channels=range(8, 600)), 300)
    assert {case.channels for case in cases} == {8, 16, 32, 64, 128, 256, 512}


def test_a_draw_depends_on_its_seed_alone():
    used, fresh = (space_of("conv2d", with_product(4096)).sampler for _ in range(2))
    draw_batch(used.strategy(), 10, 1)
    assert used.sample(Random(2)) == fresh.sample(Random(2))
    assert draw_batch(used.strategy(), 10, 3) == draw_batch(fresh.strategy(), 10, 3)


@dataclass(frozen=True)
class Product(kd.Case):
    m: int
    n: int
    k: int

    def inputs(self):
        return {"src": kd.TensorSpec((self.m, self.k))}

    def outputs(self):
        return {"dst": kd.TensorSpec((self.m, self.n))}


def adopted(where):
    cases = st.builds(Product, kd.sizes(maximum=300), st.integers(1, 500).map(lambda n: 4 * n), kd.sizes())
    sampler, rng = space_of(kd.Operator("product", Product, cases, print), where).sampler, Random(0)
    draws = islice(sampler.draws(1, 0, int, quick=True), 100)
    return [(case := sampler.case(rng, drawn, 0, 0, {})) and case.fields() for drawn in draws]


def test_a_users_operator_gets_them_too():
    cases = list(filter(None, adopted(lambda case: case.m == 77 and case.n == 1236)))
    assert len(cases) > 90
    assert {(case["m"], case["n"]) for case in cases} == {(77, 1236)}
    assert len({case["k"] for case in cases}) > 10


def test_a_value_that_the_strategy_cannot_give_is_an_error(monkeypatch):
    monkeypatch.setattr("kerneldiff.strategies.where.TRIES", 2000)
    with pytest.raises(kd.UsageError, match=r"allow no valid case.*where= rejects it"):
        adopted(lambda case: case.n == 1237)


@pytest.mark.parametrize(
    ("where", "needed"),
    [
        ("lambda case: case.channels == 144 and case.height == 23", {"channels": 144, "height": 23}),
        ("lambda case: case.channels * case.height == 360", {"height": 360}),
    ],
)
def test_a_fault_among_them_is_one_finding_and_is_shrunk(tmp_path, where, needed):
    ref = write_target(
        tmp_path,
        f"@kd.target({COPYING}, tensors='numpy', where={where})\n"
        "def subject(device, case, src):\n"
        "    return src + 1 + abs(src) if case.width > 4 else src\n",
    )
    finding = only_finding(hunt(ref, tmp_path, cases=200))
    assert raised(finding, ref) == needed | {"width": 5}
