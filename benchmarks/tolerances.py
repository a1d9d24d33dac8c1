"""The two usual ways to compare an output with its reference."""

import numpy as np

from kerneldiff.oracles.dtypes import Array, name_of

# (rtol, atol) for convolution, pooling and Winograd's transforms, and for integers.
WINDOW_TOLERANCES = {
    "f32": (1e-3, 1e-3),
    "f16": (1e-2, 1e-2),
    "qasymm8": (0, 1),
    "qasymm8_signed": (0, 1),
    "i32": (0, 0),
}
# The other operators get tighter ones, or a softmax of zeros would pass.
RTOL = {"f32": 1e-4, "f16": 2e-3, "bf16": 1.6e-2}
ATOL = {"matmul": 1e-4, "conv_transpose2d": 1e-4, "attention": 1e-5, "norm": 1e-5, "softmax": 1e-7}
# ggml's limits on the normalised mean squared error. Its default serves the operators that are not listed.
NMSE = {"matmul": 5e-4, "conv2d": 5e-4, "conv_transpose2d": 5e-4, "attention": 5e-4, "softmax": 1e-6}
DEFAULT_NMSE = 1e-7


def allclose(operator: str, got: Array, expected: Array) -> bool:
    dtype = name_of(got.dtype)
    tolerances = (
        (RTOL[dtype], ATOL[operator]) if operator in ATOL and dtype in RTOL else WINDOW_TOLERANCES[dtype]
    )
    return bool(np.allclose(got.astype(np.float64), expected, *tolerances))


def mean_square(operator: str, got: Array, expected: Array) -> bool:
    """ggml's reference is another backend, so it is rounded to the output's type. A NaN fails."""
    whole = np.issubdtype(got.dtype, np.integer)
    reference = (np.rint(expected) if whole else expected.astype(got.dtype)).astype(np.float64)
    error = np.square(got.astype(np.float64) - reference).sum()
    return bool(error <= NMSE.get(operator, DEFAULT_NMSE) * np.square(reference).sum())
