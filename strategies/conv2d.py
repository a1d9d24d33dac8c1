"""Valid convolution cases."""

from random import Random
from typing import Any

import numpy as np
from hypothesis.strategies import SearchStrategy

from ..oracles import Conv2dCase, conv2d
from ..oracles.windows import SMALLEST_SCALE
from .declared import cases
from .images import BATCHES, scale, square_layer, zero_point
from .operators import Operator
from .proposals import Usual

# (input side, channels, kernels, window, stride, pad) from LeNet, AlexNet, VGG, ResNet, Inception, MobileNet,
# SqueezeNet, ViT and SRCNN.
LAYERS = (
    (28, 1, 6, 5, 1, 2),
    (14, 6, 16, 5, 1, 0),
    (227, 3, 96, 11, 4, 0),
    (13, 256, 384, 3, 1, 1),
    (224, 3, 64, 3, 1, 1),
    (224, 3, 64, 7, 2, 3),
    (56, 64, 64, 3, 1, 1),
    (56, 64, 256, 1, 1, 0),
    (28, 128, 128, 3, 1, 1),
    (14, 1024, 256, 1, 1, 0),
    (7, 512, 512, 3, 1, 1),
    (299, 3, 32, 3, 2, 0),
    (149, 32, 32, 3, 1, 0),
    (35, 48, 64, 5, 1, 2),
    (224, 3, 32, 3, 2, 1),
    (112, 32, 32, 3, 1, 1),
    (7, 320, 1280, 1, 1, 0),
    (1, 1024, 1000, 1, 1, 0),
    (55, 16, 64, 3, 1, 1),
    (224, 3, 192, 16, 16, 0),
    (33, 1, 64, 9, 1, 4),
)


def _weight_scale(rng: Random, case: Conv2dCase) -> float:
    """Mostly for a requantisation multiplier far below 1, as trained networks have."""
    multiplier = scale(rng, *rng.choice(((-11, -5), (-11, -5), (-5, 2))))
    return float(np.float32(max(multiplier * case.dst_scale / case.src_scale, 2 * SMALLEST_SCALE)))


ACTIVATIONS = {
    "activation_min": (-1.0, 0.0, -3.5, 0.25),
    "activation_max": (6.0, 1.0, 0.5, 20.0),
    "activation_slope": (0.125, 0.01, 0.1, 0.5),
}
USUAL: dict[str, Usual] = {
    "batch": BATCHES,
    "kernel_h": (1, 1, 3, 3, 3, 3, 2, 5, 5, 7, 9, 11),
    **ACTIVATIONS,
    **dict.fromkeys(("src_zero_point", "weight_zero_point", "dst_zero_point"), zero_point),
    "src_scale": lambda rng, case: scale(rng, -8, 0),
    "dst_scale": lambda rng, case: scale(rng, -7, 1),
    "weight_scale": _weight_scale,
}
_CASES = cases(
    Conv2dCase,
    usual=USUAL,
    layers=[
        square_layer(side, channels, *window) | {"out_channels": kernels}
        for side, channels, kernels, *window in LAYERS
    ],
)
CONV2D = Operator("conv2d", Conv2dCase, _CASES, conv2d)


def conv2d_cases(**limits: Any) -> SearchStrategy[Conv2dCase]:
    """Valid convolution cases. Each keyword limits a field, as on a target."""
    return _CASES.limit(**limits)
