"""What to try: valid cases, and values for their tensors."""

from .attention import attention_cases
from .conv2d import conv2d_cases
from .conv_transpose2d import conv_transpose2d_cases
from .declared import cases
from .drawing import sizes
from .limits import UsageError, same
from .matmul import matmul_cases
from .norm import norm_cases
from .operators import Operator
from .pool2d import pool2d_cases
from .softmax import softmax_cases
from .winograd_transforms import winograd_filter_cases, winograd_input_cases, winograd_output_cases

__all__ = [
    "Operator",
    "UsageError",
    "attention_cases",
    "cases",
    "conv2d_cases",
    "conv_transpose2d_cases",
    "matmul_cases",
    "norm_cases",
    "pool2d_cases",
    "same",
    "sizes",
    "softmax_cases",
    "winograd_filter_cases",
    "winograd_input_cases",
    "winograd_output_cases",
]
