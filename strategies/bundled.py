"""The operators that a target can name."""

from .attention import ATTENTION
from .conv2d import CONV2D
from .conv_transpose2d import CONV_TRANSPOSE2D
from .matmul import MATMUL
from .norm import NORM
from .pool2d import POOL2D
from .softmax import SOFTMAX
from .winograd_transforms import WINOGRAD_FILTER, WINOGRAD_INPUT, WINOGRAD_OUTPUT

BUILT_IN = {
    operator.name: operator
    for operator in (
        CONV2D,
        POOL2D,
        CONV_TRANSPOSE2D,
        MATMUL,
        SOFTMAX,
        NORM,
        ATTENTION,
        WINOGRAD_FILTER,
        WINOGRAD_INPUT,
        WINOGRAD_OUTPUT,
    )
}
