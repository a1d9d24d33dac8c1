"""The activations that can be fused into a product."""

import math
from typing import Any

from .bounded import Bounded
from .fields import field

PIECEWISE = (None, "relu", "bounded_relu", "clamp", "leaky_relu")
SMOOTH = ("gelu", "gelu_tanh", "silu")


def activation_min() -> Any:
    return field(-1.0, when=lambda case: case.activation == "clamp")


def activation_max() -> Any:
    return field(6.0, when=lambda case: case.activation in ("clamp", "bounded_relu"))


def activation_slope() -> Any:
    return field(0.125, minimum=0.0, maximum=1.0, when=lambda case: case.activation == "leaky_relu")


def activation_problem(case: Any) -> str | None:
    if case.activation == "clamp" and case.activation_min > case.activation_max:
        return "activation_min is above activation_max"
    if case.activation == "bounded_relu" and case.activation_max < 0:
        return "activation_max is negative"
    return None


def activated(case: Any, y: Bounded) -> Bounded:
    match case.activation:
        case "relu":
            return y.maximum(0)
        case "bounded_relu":
            return y.clip(0, case.activation_max)
        case "clamp":
            return y.clip(case.activation_min, case.activation_max)
        case "leaky_relu":
            return y.maximum(case.activation_slope * y)
        case "gelu":
            return 0.5 * y * (1 + (y / math.sqrt(2)).erf())
        case "gelu_tanh":
            return 0.5 * y * (1 + (math.sqrt(2 / math.pi) * (y + 0.044715 * y**3)).tanh())
        case "silu":
            # This equals y / (1 + exp(-y)), and its bound covers both.
            return 0.5 * y * (1 + (0.5 * y).tanh())
    return y
