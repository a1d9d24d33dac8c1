"""True builds go to the cases that are least like those that have had one."""

from kerneldiff.model.trial import Trial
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
