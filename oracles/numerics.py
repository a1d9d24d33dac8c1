"""What a target declares about its arithmetic."""

import dataclasses
import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass

from .caching import cached
from .dtypes import ARITHMETICS, FLOATS

NATIVE_FUNCTIONS = ("divide", "sqrt", "rsqrt", "exp", "log", "sin", "cos")
# There is no native_erf, but a driver's fast math may put a loose one in the place of erf.
_NAMED_FUNCTIONS = (*NATIVE_FUNCTIONS, "erf")
_CHOICES = {"variance": ("two-pass", "one-pass"), "softmax": ("online", "two-pass")}


@dataclass(frozen=True, kw_only=True)
class Numerics:
    """How a target computes, as far as its error bound depends on it.

    accumulator: "f32" or "f16". By default f16 if the output is, and otherwise f32.
    fast_math: functions have the wider limits of -cl-fast-relaxed-math.
    native: the error in ULP of the `native_` or `half_` functions: one number, or one for each by name.
    variance: "one-pass" for mean(x^2) - mean(x)^2. The default also covers Welford's method.
    softmax: "two-pass" if the maximum is known before the sum starts. The default covers both ways.
    winograd: the output tile's side, if convolution uses Winograd's algorithm.
    winograd_points: its finite interpolation points, as in "0 1 -1 1/2 -1/2", if not the usual ones.
    toward_zero: float arithmetic may round toward zero. Set by the harness on embedded-profile devices.
    storage: the output's type. Set by the harness.
    stores_toward_zero: an f16 or bf16 output may be rounded toward zero. Set by the harness for an image.
    """

    accumulator: str | None = None
    fast_math: bool = False
    native: float | Mapping[str, float] | None = dataclasses.field(default=None, hash=False)
    variance: str = "two-pass"
    softmax: str = "online"
    winograd: int | None = None
    winograd_points: str = ""
    toward_zero: bool = False
    storage: str = "f32"
    stores_toward_zero: bool = False

    def __post_init__(self) -> None:
        if self.accumulator not in (None, *ARITHMETICS):
            raise ValueError(f"accumulator must be 'f32' or 'f16', not {self.accumulator!r}")
        if self.winograd is not None and (type(self.winograd) is not int or self.winograd < 2):
            raise ValueError(f"winograd must be the output tile's side, 2 or more, not {self.winograd!r}")
        if not isinstance(self.fast_math, bool):
            raise ValueError(f"fast_math must be True or False, not {self.fast_math!r}")
        for name, (default, other) in _CHOICES.items():
            if getattr(self, name) not in (default, other):
                raise ValueError(f"{name} must be {default!r} or {other!r}, not {getattr(self, name)!r}")
        for name, ulps in self.natives.items():
            if name not in _NAMED_FUNCTIONS:
                raise ValueError(f"native names {name!r}, which is none of {', '.join(_NAMED_FUNCTIONS)}")
            if isinstance(ulps, bool) or not isinstance(ulps, int | float) or not 0 < ulps < math.inf:
                raise ValueError(
                    f"native must give a number of ULP, not {ulps!r}: OpenCL sets no limit for native_ functions"
                )

    @cached
    def natives(self) -> Mapping[str, float]:
        if isinstance(self.native, Mapping):
            return self.native
        return {} if self.native is None else dict.fromkeys(NATIVE_FUNCTIONS, self.native)

    @cached
    def arithmetic(self) -> str:
        return self.accumulator or (self.storage if self.storage in ARITHMETICS else "f32")

    @cached
    def unit(self) -> float:
        """The relative error of one operation. Half arithmetic is always free to round toward zero."""
        nearest = FLOATS[self.arithmetic].unit
        return 2 * nearest if self.toward_zero or self.arithmetic == "f16" else nearest

    @cached
    def tiny(self) -> float:
        """The absolute error of flushing one denormal result."""
        return FLOATS[self.arithmetic].tiny

    @cached
    def conversions(self) -> int:
        """The roundings that an input takes on its way into the arithmetic: one from f32 to f16."""
        return int(self.storage == "f32" and self.arithmetic == "f16")

    def growth(self, roundings: float) -> float:
        """The relative error after this many roundings: (1 + u)^n - 1."""
        return math.expm1(min(roundings * math.log1p(self.unit), 100.0))


@functools.cache
def storing(numerics: Numerics, dtype: str) -> Numerics:
    return dataclasses.replace(numerics, storage=dtype)
