"""Seeded samples from an operator's space."""

from random import Random

from kerneldiff.strategies.operators import BUILT_IN
from kerneldiff.strategies.sampling import Sampler
from kerneldiff.strategies.space import Space


def space_of(operator, where=None, **limits):
    return Space(BUILT_IN[operator], limits, where)


def sample(space, count, seed=0, **options):
    """Cases as a campaign draws them: it counts the turns, so that sweeps and layers come round."""
    sampler, rng = Sampler(space), Random(seed)
    return [sampler.sample(rng, turn, **options) for turn in range(count)]
