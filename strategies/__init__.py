"""What to try: valid cases, and values for their tensors."""

from .conv2d import conv2d_cases
from .declared import cases
from .drawing import sizes
from .limits import UsageError, same
from .operators import Operator
from .pool2d import pool2d_cases
from .winograd_transforms import winograd_filter_cases, winograd_input_cases, winograd_output_cases

__all__ = [
    "Operator",
    "UsageError",
    "cases",
    "conv2d_cases",
    "pool2d_cases",
    "same",
    "sizes",
    "winograd_filter_cases",
    "winograd_input_cases",
    "winograd_output_cases",
]
