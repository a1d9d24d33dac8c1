"""Correct kernels, written in many ways and without sight of the bounds. A finding here is a false alarm.

    kerneldiff fuzz benchmarks/variety/targets.py

Names that end in `_half` or `_sub_groups` need a device that has those, such as `--device intel`.
"""

from attentions import *  # noqa: F403
from deconvolutions import *  # noqa: F403
from matmuls import *  # noqa: F403
from norms import *  # noqa: F403
from softmaxes import *  # noqa: F403
