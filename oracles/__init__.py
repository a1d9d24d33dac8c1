"""What each operator means: its case type, its float64 result and its error bound."""

from .attention import AttentionCase, attention
from .bounded import Bounded
from .bounds import Expected, exact, sum_of_products
from .case import Case, TensorSpec
from .conv2d import Conv2dCase, conv2d
from .conv_transpose2d import ConvTranspose2dCase, conv_transpose2d
from .fields import axis, dilation, feature, field, pad, stride, window
from .matmul import MatmulCase, matmul
from .norm import NormCase, norm
from .numerics import Numerics
from .pool2d import Pool2dCase, pool2d, pool_conventions
from .softmax import SoftmaxCase, softmax
from .winograd_transforms import (
    WinogradFilterCase,
    WinogradInputCase,
    WinogradOutputCase,
    winograd_filter,
    winograd_input,
    winograd_output,
)

__all__ = [
    "AttentionCase",
    "Bounded",
    "Case",
    "Conv2dCase",
    "ConvTranspose2dCase",
    "Expected",
    "MatmulCase",
    "NormCase",
    "Numerics",
    "Pool2dCase",
    "SoftmaxCase",
    "TensorSpec",
    "WinogradFilterCase",
    "WinogradInputCase",
    "WinogradOutputCase",
    "attention",
    "axis",
    "conv2d",
    "conv_transpose2d",
    "dilation",
    "exact",
    "feature",
    "field",
    "matmul",
    "norm",
    "pad",
    "pool2d",
    "pool_conventions",
    "softmax",
    "stride",
    "sum_of_products",
    "window",
    "winograd_filter",
    "winograd_input",
    "winograd_output",
]
