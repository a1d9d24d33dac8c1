"""Valid softmax cases."""

from typing import Any

from hypothesis.strategies import SearchStrategy

from ..oracles import SoftmaxCase, softmax
from .declared import cases
from .operators import Operator
from .rows import ROW_STYLES
from .tiles import few, row

# (outer, length, inner): classifiers, attention scores, the vocabularies of BERT, Llama, GPT-2 and Qwen, and the
# classes of each pixel in DeepLab and YOLO.
LAYERS = (
    (1, 1000, 1),
    (1536, 128, 1),
    (4, 30522, 1),
    (2364, 197, 1),
    (1, 32000, 1),
    (1, 21, 4225),
    (2, 50257, 1),
    (32, 4096, 1),
    (4, 16, 8400),
    (1, 151936, 1),
    (48, 1500, 1),
)

_CASES = cases(
    SoftmaxCase,
    usual={
        "length": lambda rng, case: row(rng),
        "outer": lambda rng, case: few(rng),
        "inner": lambda rng, case: few(rng) if rng.random() < 0.6 else 1,
    },
    layers=[dict(zip(("outer", "length", "inner"), layer, strict=True)) for layer in LAYERS],
)
SOFTMAX = Operator("softmax", SoftmaxCase, _CASES, softmax, ROW_STYLES)


def softmax_cases(**limits: Any) -> SearchStrategy[SoftmaxCase]:
    """Valid softmax cases. Each keyword limits a field, as on a target."""
    return _CASES.limit(**limits)
