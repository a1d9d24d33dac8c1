"""Targets from NumPy arrays to NumPy arrays, as the tinygrad and OpenCV examples are."""

from pathlib import Path

import pytest
from hunting import COPYING, hunt, only_finding, raised, write_target

from kerneldiff.targets.loading import targets_in

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize("library", ["tinygrad", "opencv"])
def test_an_example_loads_without_its_library(library):
    assert targets_in(str(EXAMPLES / library / "targets.py")).keys() >= {"conv", "pool"}


def test_a_library_that_compiles_every_shape_still_gets_large_cases(tmp_path, device, unexplained):
    """The clock is the target's own: each new shape seems to take two seconds, and nothing waits."""
    ref = write_target(
        tmp_path,
        f"""
        import os, time, types
        from kerneldiff.runtime import run as running

        shapes = set()

        @kd.target({COPYING}, tensors="numpy", env={{"BREAKS_AT": 40}})
        def subject(device, case, src):
            running.time = types.SimpleNamespace(monotonic=lambda: time.monotonic() + 2 * len(shapes))
            shapes.add(src.shape)
            return src + (case.channels >= int(os.environ["BREAKS_AT"]))
        """,
    )
    assert raised(only_finding(hunt(ref, tmp_path, cases=200, findings=1)), ref) == {"channels": 40}


def test_knobs_that_a_library_compiles_for_are_kept_for_many_shapes(tmp_path, device):
    ref = write_target(
        tmp_path,
        f"""
        import time, types
        from kerneldiff.runtime import run as running

        built = set()

        @kd.target({COPYING}, tensors="numpy", knobs={{"tile": range(1000)}}, env={{"OWN_WORKER": 1}})
        def subject(device, case, src):
            running.time = types.SimpleNamespace(monotonic=lambda: time.monotonic() + len(built))
            built.add(case.tile)
            print(case.tile, file=open({str(tmp_path / "tiles")!r}, "a"), flush=True)
            return src
        """,
    )
    assert hunt(ref, tmp_path, cases=200).tally.cases >= 200
    assert 3 <= len(set((tmp_path / "tiles").read_text().split())) <= 20
