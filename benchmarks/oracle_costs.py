"""What the matmul oracle costs beside NumPy's float64 product, and the attention oracle beside its score matrix.

python benchmarks/oracle_costs.py
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as in a worker

import statistics
import time
import tracemalloc
from collections.abc import Callable
from functools import partial

import numpy as np

from kerneldiff.model.trial import Trial, make_inputs
from kerneldiff.oracles import AttentionCase, MatmulCase, Numerics, attention, matmul

SIDE, ROUNDS = 512, 41
ATTENTION = (
    AttentionCase(heads=12, queries=128, keys=128, depth=64),
    AttentionCase(heads=8, queries=1024, keys=1024, depth=64, causal=True, mask=True),
    AttentionCase(heads=1, queries=4096, keys=4096, depth=64, causal=True),
    AttentionCase(heads=32, share_kv=4, queries=1, keys=4096, depth=128),
)


def seconds(function: Callable[[], object]) -> float:
    started = time.process_time()
    function()
    return time.process_time() - started


def main() -> None:
    numerics, product = Numerics(), MatmulCase(m=SIDE, n=SIDE, k=SIDE)
    for style in ("uniform", "integers", "sparse"):
        inputs = list(make_inputs(product, numerics, Trial({}, style)).values())
        plain = partial(np.matmul, *(np.asarray(x, np.float64)[0] for x in inputs[:2]))
        ratios = (
            seconds(partial(matmul, product, numerics, *inputs)) / seconds(plain) for _ in range(ROUNDS)
        )
        print(f"matmul, {style} values: {statistics.median(ratios):.2f} times NumPy's float64 product")
    for case in ATTENTION:
        inputs = list(make_inputs(case, numerics, Trial({}, "uniform")).values())
        tracemalloc.start()
        attention(case, numerics, *inputs)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        scores = 8 * case.batch * case.heads * case.queries * case.keys
        print(
            f"attention, {case.describe()}: {peak / 1e6:.1f} MB, {peak / scores:.2f} times its float64 scores"
        )


if __name__ == "__main__":
    main()
