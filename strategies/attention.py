"""Valid attention cases."""

from random import Random
from typing import Any

from hypothesis.strategies import SearchStrategy

from ..oracles import AttentionCase, attention
from .declared import cases
from .operators import Operator
from .rows import ROW_STYLES
from .tiles import row, tiled

# (heads, queries, keys, depth) from BERT, Llama, ViT, GPT-2, Whisper, Stable Diffusion, Phi and Gemma: whole
# prompts, parts of them, and one token at a time.
LAYERS = (
    (12, 128, 128, 64),
    (32, 1, 1024, 128),
    (3, 197, 197, 64),
    (12, 1, 1000, 64),
    (6, 5, 1500, 64),
    (8, 256, 77, 40),
    (4, 33, 545, 80),
    (8, 1, 4097, 128),
    (2, 64, 320, 256),
    (1, 512, 512, 96),
)
DEPTHS = (8, 16, 32, 32, 40, 64, 64, 80, 96, 128, 256)


def _queries(rng: Random, case: AttentionCase) -> int:
    """One token, a whole prompt, or its last part."""
    kind = rng.random()
    if kind < 0.25:
        return 1 if kind < 0.12 else case.keys
    queries = tiled(rng, case.keys)
    return rng.randint(-(-case.keys // 3), case.keys) if case.causal and queries > case.keys else queries


_CASES = cases(
    AttentionCase,
    usual={
        "batch": (1, 1, 1, 2, 2, 3),
        "heads": lambda rng, case: case.share_kv * rng.choice((1, 1, 2, 2, 3, 4)),
        "keys": lambda rng, case: tiled(rng) if rng.random() < 0.7 else row(rng),
        "queries": _queries,
        "depth": lambda rng, case: rng.choice(
            (rng.randint(1, 8), rng.randint(1, 20), tiled(rng), rng.choice(DEPTHS))
        ),
    },
    layers=[
        {"batch": 1} | dict(zip(("heads", "queries", "keys", "depth"), layer, strict=True))
        for layer in LAYERS
    ],
)
ATTENTION = Operator("attention", AttentionCase, _CASES, attention, ROW_STYLES)


def attention_cases(**limits: Any) -> SearchStrategy[AttentionCase]:
    """Valid attention cases. Each keyword limits a field, as on a target."""
    return _CASES.limit(**limits)
