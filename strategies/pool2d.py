"""Valid pooling cases."""

from random import Random
from typing import Any

from hypothesis.strategies import SearchStrategy

from ..oracles import Pool2dCase, pool2d
from .declared import cases
from .images import BATCHES, scale, square_layer, zero_point
from .operators import Operator

# (input side, channels, window, stride, pad) from LeNet, AlexNet, VGG, ResNet, GoogLeNet, Inception,
# MobileNet, EfficientNet and YOLO.
LAYERS = (
    (28, 6, 2, 2, 0),
    (55, 96, 3, 2, 0),
    (224, 16, 2, 2, 0),
    (14, 512, 2, 2, 0),
    (112, 64, 3, 2, 1),
    (112, 32, 3, 2, 0),
    (7, 2048, 7, 1, 0),
    (28, 192, 3, 1, 1),
    (14, 512, 5, 3, 0),
    (147, 32, 3, 2, 0),
    (8, 2048, 8, 1, 0),
    (112, 32, 112, 1, 0),
    (13, 512, 13, 1, 6),
)


def _dst_zero_point(rng: Random, case: Pool2dCase) -> int:
    """Kernels have a path of their own for an output that is quantised as the input is."""
    return case.src_zero_point if case.dst_scale == case.src_scale else zero_point(rng, case)


_CASES = cases(
    Pool2dCase,
    usual={
        "batch": BATCHES,
        "kernel_h": (2, 2, 2, 3, 3, 3, 1, 4, 5, 7),
        "src_scale": lambda rng, case: scale(rng, -6, -2),
        "src_zero_point": zero_point,
        "dst_scale": lambda rng, case: case.src_scale if rng.random() < 0.4 else scale(rng, -6, -2),
        "dst_zero_point": _dst_zero_point,
    },
    long=("kernel_h", "kernel_w"),
    layers=[square_layer(*layer) for layer in LAYERS],
)
POOL2D = Operator("pool2d", Pool2dCase, _CASES, pool2d)


def pool2d_cases(**limits: Any) -> SearchStrategy[Pool2dCase]:
    """Valid pooling cases. Each keyword limits a field, as on a target."""
    return _CASES.limit(**limits)
