"""Valid normalisation cases."""

from typing import Any

from hypothesis.strategies import SearchStrategy

from ..oracles import NormCase, norm
from .declared import cases
from .operators import Operator
from .rows import ROW_STYLES
from .tiles import few, row

# (rows, length) from BERT, ViT, Whisper, GPT-2, Llama, Qwen, Gemma, Swin and Stable Diffusion.
LAYERS = (
    (128, 768),
    (1, 4096),
    (197, 768),
    (1500, 384),
    (7, 1600),
    (32, 4096),
    (5, 896),
    (3, 2304),
    (3136, 96),
    (2, 8192),
    (512, 128),
    (32, 40960),
)

_CASES = cases(
    NormCase,
    usual={"length": lambda rng, case: row(rng), "rows": lambda rng, case: few(rng)},
    layers=[{"rows": rows, "length": length} for rows, length in LAYERS],
)
NORM = Operator("norm", NormCase, _CASES, norm, ROW_STYLES)


def norm_cases(**limits: Any) -> SearchStrategy[NormCase]:
    """Valid normalisation cases. Each keyword limits a field, as on a target."""
    return _CASES.limit(**limits)
