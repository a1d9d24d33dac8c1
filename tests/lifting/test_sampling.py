"""Builds, true and lifted, go to the cases that are least like those that have had one."""

from kerneldiff.model.trial import Trial
from kerneldiff.search.pairs import Pairs
from kerneldiff.search.sampling import TRUE_SHARE, Sampling


def chosen(sampling, *offers):
    for name, build, marks in offers:
        sampling.offer(Trial({"name": name}), 1, [build], set(marks))
    return sampling.take().case["name"]


def test_a_new_path_goes_first_and_then_a_new_extreme():
    sampling = Sampling()
    usual, extreme, path = ("usual", "a", "xy"), ("extreme", "a", "xz"), ("path", "b", "xy")
    assert [chosen(sampling, usual, extreme, path) for _ in range(3)] == ["usual", "path", "extreme"]
    assert sampling.take() is None


def test_their_share_is_of_all_that_is_spent():
    sampling = Sampling()
    sampling.earn(900)
    assert round(sampling.credit / (900 + sampling.credit), 6) == TRUE_SHARE


def test_of_two_batches_side_by_side_one_gets_the_waiting_case():
    sampling = Sampling()
    sampling.offer(Trial({}), 1, ["a"], set())
    first, second = sampling.lend(), sampling.lend()
    assert (first.best, second.best) == (Trial({}), None)
    sampling.merge(first, first.copy())
    assert sampling.take() == Trial({})


def test_the_next_lifted_build_is_the_one_with_the_most_new_pairs():
    def variant(*values):
        return "k", (("COMMON", "1"), *zip("ABC", values, strict=True))

    pairs = Pairs([variant(*"000"), variant(*"111"), variant(*"001"), variant(*"100")])
    pairs.offer(Trial({"n": 1}), 1, variant(*"101"))
    assert (pairs.best.case, pairs.new) == ({"n": 1}, False)
    for number, (work, values) in enumerate([(1, "110"), (1 << 30, "010"), (1, "010"), (1, "011")], 2):
        pairs.offer(Trial({"n": number}), work, variant(*values))
    assert (pairs.best.case, pairs.new) == ({"n": 4}, True)
