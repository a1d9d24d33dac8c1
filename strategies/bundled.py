"""The operators that a target can name."""

from .conv2d import CONV2D
from .pool2d import POOL2D
from .winograd_transforms import WINOGRAD_FILTER, WINOGRAD_INPUT, WINOGRAD_OUTPUT

BUILT_IN = {
    operator.name: operator for operator in (CONV2D, POOL2D, WINOGRAD_FILTER, WINOGRAD_INPUT, WINOGRAD_OUTPUT)
}
