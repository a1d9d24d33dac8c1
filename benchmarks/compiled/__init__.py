"""Two kernels with every shape compiled in, as production libraries write them, and faults to plant in them.

A model wrote the kernels and the faults without reading the search. `unseen` measures nothing once the search has
been tuned to it.

"1 in N" beside a fault is a model-labelled estimate: how often the condition that the fault needs held in 20,000 draws
from `conv2d_cases` or `pool2d_cases`, with the target's limits.
"""

from pathlib import Path
from typing import Any

from subjects import Subject

FOLDER = Path(__file__).parent
# The target that runs each source.
OWNERS = {"conv.cl": "conv", "pool.cl": "pool", "helpers.h": "pool"}


def fault(name: str, chosen: str, file: str, old: str, new: str, witness: dict[str, Any]) -> Subject:
    """`chosen` is where the faulty path is chosen, as in `narrow`."""
    return Subject(name, OWNERS[file], ((file, old, new),), folder=FOLDER, chosen=chosen, witness=(witness,))
