"""Property-based differential testing for OpenCL neural-network kernels."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .errors import KernelFailure, LaunchError, Unsupported
    from .findings.checking import check_case
    from .findings.replay import check
    from .oracles import (
        Bounded,
        Case,
        Expected,
        Numerics,
        TensorSpec,
        exact,
        pool_conventions,
        sum_of_products,
    )
    from .oracles.fields import axis, dilation, feature, field, pad, stride, window
    from .runtime.device import Device
    from .runtime.tensor import Tensor
    from .strategies import Operator, UsageError, cases, same, sizes
    from .targets.storage import Storage
    from .targets.target import target

# Names load on first use, because pytest imports this package in every project that has it installed.
_HOMES = {
    ".errors": ("KernelFailure", "LaunchError", "Unsupported"),
    ".findings.checking": ("check_case",),
    ".findings.replay": ("check",),
    ".oracles": (
        "Bounded",
        "Case",
        "Expected",
        "Numerics",
        "TensorSpec",
        "exact",
        "pool_conventions",
        "sum_of_products",
    ),
    ".oracles.fields": ("axis", "dilation", "feature", "field", "pad", "stride", "window"),
    ".runtime.device": ("Device",),
    ".runtime.tensor": ("Tensor",),
    ".strategies": ("Operator", "UsageError", "cases", "same", "sizes"),
    ".targets.storage": ("Storage",),
    ".targets.target": ("target",),
}
__all__ = [
    "Bounded", "Case", "Device", "Expected", "KernelFailure", "LaunchError", "Numerics", "Operator", "Storage",
    "Tensor", "TensorSpec", "Unsupported", "UsageError", "axis", "cases", "check", "check_case", "dilation", "exact",
    "feature", "field", "pad", "pool_conventions", "same", "sizes", "stride", "sum_of_products", "target", "window",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    from .systems import STAND_INS, unsupported

    if name in STAND_INS and unsupported():
        return STAND_INS[name]
    for module, names in _HOMES.items():
        if name in names:
            globals()[name] = getattr(importlib.import_module(module, __name__), name)
            return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
