"""The tests that kerneldiff is compared with. `python baselines.py NAME FILE.py TARGET SECONDS SEED` runs one.

It exits with 0 if the target passed. Anything else, a crash too, means that the fault was found.
"""

import itertools
import os
import signal
import sys
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from bare import BareDevice
from hypothesis import strategies as st
from tolerances import allclose, mean_square
from typical import SHAPES, typical

from kerneldiff.oracles import Case
from kerneldiff.runtime.probe import open_queue
from kerneldiff.strategies.choices import draw_batch
from kerneldiff.strategies.space import Space
from kerneldiff.targets.loading import TargetRef
from kerneldiff.targets.target import Target
from kerneldiff.workers import devices

# (side, channels, kernels, window, stride, pad, batch)
FIXED_SHAPES = [
    (8, 4, 4, 3, 1, 1, 1),
    (16, 8, 16, 3, 1, 1, 1),
    (16, 16, 8, 1, 1, 0, 2),
    (14, 16, 16, 3, 2, 1, 1),
]
FIXED_SHAPES += [
    (32, 3, 8, 5, 1, 2, 1),
    (16, 8, 8, 2, 2, 0, 2),
    (28, 4, 8, 7, 2, 3, 1),
    (7, 32, 32, 3, 1, 0, 1),
]
QUANTISATION = {
    "src_scale": 0.02,
    "weight_scale": 0.002,
    "dst_scale": 0.04,
    "src_zero_point": 3,
    "dst_zero_point": 5,
}
LARGEST = {"kernel": 5, "stride": 3, "pad": 2, "batch": 3}
# A typical case that takes this much processor time has hung, and the timer's signal ends the process.
HANG_SECONDS = 10


def is_untimed(baseline: str, target: str) -> bool:
    """A list of typical shapes is short, so it runs to its end however slow the builds are."""
    return baseline in ("fixed", "nmse") and target in SHAPES


def _options(space: Space) -> dict[str, Any]:
    return {name: space.domains[name].values for name in space.free if space.domains[name].limited}


def fixed(space: Space, seed: int) -> Iterator[dict[str, Any]]:
    """Usual square shapes, three times over, taking the target's options in turn. Other operators take the same lengths."""
    for turn, (side, channels, kernels, window, stride, pad, batch) in enumerate(FIXED_SHAPES * 3):
        by_word = {
            "height": side,
            "width": side,
            "out_h": side,
            "out_w": side,
            "channels": channels,
            "batch": batch,
        }
        by_word |= {"out_channels": kernels, "kernel_": window, "stride": stride, "pad": pad}
        proposal = {n: value for word, value in by_word.items() for n in space.free if n.startswith(word)}
        others = [n for n in space.roles.sizes if n in space.free and n not in {*proposal, *_options(space)}]
        proposal |= dict(zip(reversed(others), itertools.cycle((side, channels, kernels, batch))))
        options = {n: v[turn // (1 + i % 3) % len(v)] for i, (n, v) in enumerate(_options(space).items())}
        yield proposal | {
            name: value for name, value in options.items() if turn > 7 or not space.domains[name].ordered
        }


def plain_strategy(space: Space, largest: int = 16) -> st.SearchStrategy[dict[str, Any]]:
    """Every size on its own."""
    sizes = [name for name in space.roles.sizes if name in space.free]
    fields = {n: st.integers(space.domains[n].floor, LARGEST.get(n.split("_")[0], largest)) for n in sizes}
    fields |= {name: st.sampled_from(values) for name, values in _options(space).items()}
    return st.fixed_dictionaries(fields)


def hypothesis(space: Space, seed: int) -> Iterator[dict[str, Any]]:
    for batch in itertools.count():
        yield from draw_batch(plain_strategy(space), 100, seed * 1000 + batch)


def typical_cases(target: Target) -> list[Case]:
    space, cases = target.space, []
    for proposal in typical(target, _options(space)):
        if not (fields := space.valid(QUANTISATION | proposal)):
            raise ValueError(f"{target.name} does not take {proposal}.")
        cases.append(space.case_type(**fields))
    return cases


def main(baseline: str, source: str, name: str, seconds: str, seed: str) -> int:
    info, target = devices.choose(), TargetRef(source, name).load()
    os.environ.update(devices.driver_env(info.library))
    device, rng = BareDevice(target, open_queue(info)), np.random.default_rng(int(seed))
    close = mean_square if baseline == "nmse" else allclose
    if is_untimed(baseline, name):
        for case in typical_cases(target):
            signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS)
            if not device.passes(case, rng, close):
                return 1
        return 0
    deadline, space = time.monotonic() + float(seconds), target.space
    for proposal in (hypothesis if baseline == "hypothesis" else fixed)(space, int(seed)):
        fields = space.valid(QUANTISATION | proposal)
        if fields and not device.passes(space.case_type(**fields), rng, close):
            return 1
        if time.monotonic() > deadline:
            break
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
