"""What each operator means: its case type, its float64 result and its error bound."""

from .bounds import Expected, Numerics, exact, sum_of_products
from .case import Case, TensorSpec, field
from .conv2d import Conv2dCase, conv2d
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
    "conv2d",
    "exact",
    "field",
    "pool2d",
    "pool_conventions",
    "sum_of_products",
    "winograd_filter",
    "winograd_input",
    "winograd_output",
]
