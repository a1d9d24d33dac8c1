"""Valid cases for the three Winograd transforms."""

from typing import Any

from hypothesis.strategies import SearchStrategy

from .. import oracles
from ..oracles import WinogradFilterCase, WinogradInputCase, WinogradOutputCase
from .declared import cases
from .operators import Operator

_BATCHES = {"batch": (1, 1, 1, 2, 2, 3)}
_PADS = dict.fromkeys(
    ("pad_top", "pad_bottom", "pad_left", "pad_right"), lambda rng, case: rng.randrange(case.kernel)
)
_FILTER = cases(WinogradFilterCase)
_INPUT = cases(WinogradInputCase, usual={**_BATCHES, **_PADS})
_OUTPUT = cases(WinogradOutputCase, usual=_BATCHES)

WINOGRAD_FILTER = Operator("winograd_filter", WinogradFilterCase, _FILTER, oracles.winograd_filter)
WINOGRAD_INPUT = Operator("winograd_input", WinogradInputCase, _INPUT, oracles.winograd_input)
WINOGRAD_OUTPUT = Operator("winograd_output", WinogradOutputCase, _OUTPUT, oracles.winograd_output)


def winograd_filter_cases(**limits: Any) -> SearchStrategy[WinogradFilterCase]:
    """Valid cases of the filter transform. Each keyword limits a field, as on a target."""
    return _FILTER.limit(**limits)


def winograd_input_cases(**limits: Any) -> SearchStrategy[WinogradInputCase]:
    """Valid cases of the input transform. Each keyword limits a field, as on a target."""
    return _INPUT.limit(**limits)


def winograd_output_cases(**limits: Any) -> SearchStrategy[WinogradOutputCase]:
    """Valid cases of the output transform. Each keyword limits a field, as on a target."""
    return _OUTPUT.limit(**limits)
