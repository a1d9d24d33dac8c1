"""What each operator means: its case type, its float64 result and its error bound."""

from .bounds import Expected, Numerics, exact, sum_of_products
from .case import Case, TensorSpec
from .conv2d import Conv2dCase, conv2d
from .fields import axis, dilation, feature, field, pad, stride, window
from .pool2d import Pool2dCase, pool2d, pool_conventions
from .winograd_transforms import (
    WinogradFilterCase,
    WinogradInputCase,
    WinogradOutputCase,
    winograd_filter,
    winograd_input,
    winograd_output,
)

__all__ = [
    "Case",
    "Conv2dCase",
    "Expected",
    "Numerics",
    "Pool2dCase",
    "TensorSpec",
    "WinogradFilterCase",
    "WinogradInputCase",
    "WinogradOutputCase",
    "axis",
    "conv2d",
    "dilation",
    "exact",
    "feature",
    "field",
    "pad",
    "pool2d",
    "pool_conventions",
    "stride",
    "sum_of_products",
    "window",
    "winograd_filter",
    "winograd_input",
    "winograd_output",
]
