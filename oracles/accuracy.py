"""How far OpenCL lets each built-in function be from the true result. docs/bounds.md has the table."""

import math

import numpy as np

from .dtypes import FLOATS, Array
from .numerics import Numerics

# The OpenCL specification's limits, in ULP: (float, half) for the full profile, then for the embedded one.
ULPS = {
    "divide": ((2.5, 1), (3, 1)),
    "sqrt": ((3, 1.5), (4, 1.5)),
    "rsqrt": ((2, 1), (4, 1)),
    "exp": ((3, 2), (4, 3)),
    "log": ((3, 2), (4, 3)),
    "expm1": ((3, 2), (4, 3)),
    "log1p": ((2, 2), (4, 3)),
    "tanh": ((5, 2), (5, 3)),
    "erf": ((16, 4), (16, 4)),
    "sin": ((4, 2), (4, 2)),
    "cos": ((4, 2), (4, 2)),
}
# The limits of -cl-fast-relaxed-math that are not the ones above.
FAST_LOG_NEAR_ONE, FAST_SINE, FAST_DERIVED_ULPS = 2.0**-21, 2.0**-11, 8192
# A kernel may make the first of these from the others.
_MADE_FROM = {
    **dict.fromkeys(("sqrt", "rsqrt"), ("sqrt", "rsqrt")),
    "tanh": ("exp", "divide"),
    "expm1": ("exp",),
    "log1p": ("log",),
}


def _ulp(numerics: Numerics) -> float:
    return 2 * FLOATS[numerics.arithmetic].unit


def _native(name: str, numerics: Numerics) -> float:
    return max(numerics.natives.get(each, 0) for each in _MADE_FROM.get(name, (name,)))


def relative_error(name: str, numerics: Numerics) -> float:
    """The part of a function's error that is the same share of every result."""
    ulps: float = ULPS[name][numerics.toward_zero][numerics.arithmetic == "f16"]
    return _ulp(numerics) * (max(ulps, _native(name, numerics)) if numerics.natives else ulps)


def error(name: str, argument: Array, slack: Array | float, result: Array, numerics: Numerics) -> Array:
    """A function's own error, for an argument within `slack` of the given one and a result up to this magnitude."""
    share, native = relative_error(name, numerics), numerics.natives and _native(name, numerics)
    if not (numerics.fast_math or native):
        return share * result
    reach, ulp = np.abs(argument) + slack, _ulp(numerics)
    derived = FAST_DERIVED_ULPS * 2.0**-23 * result
    extra: Array | float = 0.0
    if name == "exp":
        extra = np.where(result > 0, 2 * ulp * reach * result, 0.0)
    elif name == "log":
        extra = max(FAST_LOG_NEAR_ONE, share * bool(native)) * (np.abs(argument - 1.25) <= 0.75 + slack)
    elif name == "tanh":
        # The quotient of exponentials loses their absolute error, however small it is.
        extra = derived + 2 * (relative_error("exp", numerics) + ulp)
    elif name == "expm1":
        extra = derived + error("exp", argument, slack, np.exp(argument + slack), numerics)
    elif name == "log1p":
        extra = derived + ulp + error("log", 1 + argument, slack, result, numerics)
    elif name in ("sin", "cos"):
        turns = np.maximum(reach / math.pi, 1)
        extra = max(FAST_SINE, share) * turns if native else np.where(turns > 1, np.inf, FAST_SINE)
    return share * result + extra
