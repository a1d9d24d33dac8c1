"""Valid transposed convolutions."""

from typing import Any

from hypothesis.strategies import SearchStrategy

from ..oracles import ConvTranspose2dCase, conv_transpose2d
from .conv2d import USUAL
from .declared import cases
from .images import square_layer
from .operators import Operator

# (input side, channels, kernels, window, stride, pad, output padding) from DCGAN, U-Net, CycleGAN, FCN, FSRCNN,
# Mask R-CNN and SAM.
LAYERS = (
    (1, 100, 512, 4, 1, 0, 0),
    (8, 256, 128, 4, 2, 1, 0),
    (32, 64, 3, 4, 2, 1, 0),
    (28, 256, 128, 2, 2, 0, 0),
    (64, 64, 32, 3, 2, 1, 1),
    (16, 21, 21, 16, 8, 4, 0),
    (32, 56, 1, 9, 3, 4, 2),
    (14, 256, 256, 2, 2, 0, 0),
    (128, 64, 32, 2, 2, 0, 0),
)

_CASES = cases(
    ConvTranspose2dCase,
    usual={
        **USUAL,
        "kernel_h": (2, 2, 3, 3, 4, 4, 1, 5, 8),
        "output_pad_h": lambda rng, case: rng.randrange(max(case.stride_h, case.dilation_h)),
        "output_pad_w": lambda rng, case: rng.randrange(max(case.stride_w, case.dilation_w)),
    },
    layers=[
        square_layer(side, channels, *window)
        | {"out_channels": kernels, "output_pad_h": extra, "output_pad_w": extra}
        for side, channels, kernels, *window, extra in LAYERS
    ],
)
CONV_TRANSPOSE2D = Operator("conv_transpose2d", ConvTranspose2dCase, _CASES, conv_transpose2d)


def conv_transpose2d_cases(**limits: Any) -> SearchStrategy[ConvTranspose2dCase]:
    """Valid transposed convolutions. Each keyword limits a field, as on a target."""
    return _CASES.limit(**limits)
