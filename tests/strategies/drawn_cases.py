"""Seeded samples from an operator's space."""

from random import Random

from kerneldiff.strategies.bundled import BUILT_IN
from kerneldiff.strategies.operators import sampler_of
from kerneldiff.strategies.operators import space_of as limited


def space_of(operator, where=None, knobs=None, **limits):
    """The space also has its `operator` and its `sampler`."""
    operator = BUILT_IN.get(operator, operator) if isinstance(operator, str) else operator
    space = limited(operator, limits, where, knobs or {})
    space.operator, space.sampler = operator, sampler_of(operator, space)
    return space


def sample(space, count, seed=0, **options):
    """Cases as a campaign draws them: it counts the turns, so that sweeps and layers come round."""
    rng = Random(seed)
    return [space.sampler.sample(rng, turn, **options) for turn in range(count)]
