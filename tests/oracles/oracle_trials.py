"""Seeded cases and inputs, judged as the harness judges them."""

import itertools
from random import Random

import numpy as np

from kerneldiff.model.trial import Trial, make_inputs
from kerneldiff.oracles import Numerics
from kerneldiff.oracles.numerics import storing
from kerneldiff.runtime.judge import compare
from kerneldiff.strategies.bundled import BUILT_IN
from kerneldiff.strategies.operators import sampler_of, space_of
from kerneldiff.strategies.values import STYLES

PLAIN = Numerics()
LAYOUTS = ["NHWC", "NCHW"]
BOTH = [False, True]
QUANTISED = ["qasymm8", "qasymm8_signed"]
ACTIVATIONS = [None, "relu", "bounded_relu", "clamp", "leaky_relu"]
DILATED = {"dilation_h": range(1, 4), "dilation_w": range(1, 4)}
SMALL_IMAGE = {"batch": [1, 2], "height": range(1, 9), "width": range(1, 9), "channels": range(1, 8)}
SMALL_PADS = dict.fromkeys(["pad_top", "pad_bottom", "pad_left", "pad_right"], range(4))
SMALL = SMALL_IMAGE | SMALL_PADS | {"kernel_h": range(1, 5), "kernel_w": range(1, 5)}
SMALL_CONV = SMALL | {"out_channels": range(1, 7)}


def cases(operator, count, limits, reach=1 << 19):
    sampler, rng = sampler_of(BUILT_IN[operator], space_of(BUILT_IN[operator], limits, None, {})), Random(1)
    return [sampler.sample(rng, reach=reach) for _ in range(count)]


def inputs_of(case, style="uniform", seed=0, numerics=PLAIN):
    trial = Trial(case.fields(), style, seed)
    return list(make_inputs(case, storing(numerics, case.dtype), trial).values())


def trials(operator, count, limits, numerics=PLAIN, styles=STYLES):
    """(case, inputs, a label for failures). Each style comes with every one of its scales in turn."""
    for turn, (case, style) in enumerate(zip(cases(operator, count, limits), itertools.cycle(styles))):
        seed = turn // len(styles)
        yield case, inputs_of(case, style, seed, numerics), f"{style} values, seed {seed}, {case}"


def judged(got, expected):
    assert got.shape == expected.value.shape
    with np.errstate(all="ignore"):
        return compare(got, expected)


def passes(got, expected):
    return judged(got, expected).wrong is None


def to_nhwc(case, array):
    return (array if case.layout == "NHWC" else np.moveaxis(array, 1, 3)).astype(np.float64)


def from_nhwc(case, array):
    return array if case.layout == "NHWC" else np.moveaxis(array, 3, 1)
