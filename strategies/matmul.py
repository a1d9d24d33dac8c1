"""Valid matrix products."""

from random import Random
from typing import Any

from hypothesis.strategies import SearchStrategy

from ..oracles import MatmulCase, matmul
from .conv2d import ACTIVATIONS
from .declared import cases
from .images import BATCHES
from .operators import Operator
from .tiles import row, tiled

# (batch, m, n, k) from BERT, GPT-2, ViT, Whisper, Llama, Qwen and ResNet: whole prompts, and one token at a time.
LAYERS = (
    (1, 128, 768, 768),
    (1, 1, 3072, 3072),
    (1, 1, 1024, 4096),
    (12, 128, 128, 64),
    (1, 1, 2304, 768),
    (1, 197, 768, 192),
    (12, 197, 64, 197),
    (1, 1500, 384, 384),
    (1, 1, 1000, 2048),
    (1, 7, 896, 4864),
    (1, 1, 512, 11008),
    (1, 4096, 1, 2048),
    (1, 32, 3072, 768),
    (32, 1, 1024, 128),
    (1, 3136, 64, 576),
    (1, 2, 50257, 64),
    (1, 512, 512, 512),
)


def _k(rng: Random, case: MatmulCase) -> int:
    if case.k_block > 1:
        return case.k_block * rng.choice((1, 2, 3, 4, rng.randint(1, 20), tiled(rng)))
    return row(rng) if min(case.m, case.n) == 1 else tiled(rng, case.m, case.n)


_CASES = cases(
    MatmulCase,
    usual={
        "batch": lambda rng, case: case.share_b * rng.choice(BATCHES),
        "m": lambda rng, case: tiled(rng),
        "n": lambda rng, case: tiled(rng, case.m),
        "k": _k,
        **ACTIVATIONS,
    },
    layers=[dict(zip(("batch", "m", "n", "k"), layer, strict=True)) for layer in LAYERS],
)
MATMUL = Operator("matmul", MatmulCase, _CASES, matmul)


def matmul_cases(**limits: Any) -> SearchStrategy[MatmulCase]:
    """Valid matrix products. Each keyword limits a field, as on a target."""
    return _CASES.limit(**limits)
