"""What to try: valid cases, and values for their tensors."""

from .limits import UsageError, same
from .operators import Operator
from .public import conv2d_cases, pool2d_cases, sizes

__all__ = ["Operator", "UsageError", "conv2d_cases", "pool2d_cases", "same", "sizes"]
