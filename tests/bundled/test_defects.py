"""Each historical defect is found by the ordinary strategies, and shrunk to its minimum."""

from pathlib import Path

import pytest
from hunting import hunt, only_finding, raised

from kerneldiff.findings import saved
from kerneldiff.findings.replay import replay
from kerneldiff.model.finding import Finding
from kerneldiff.targets.defects import installed_defects
from kerneldiff.workers.executor import Executor

REGRESSIONS = Path(__file__).parents[1] / "regressions"
NINE = {"height": 9, "width": 9}
# The kind, and the minimal cases: a fault may have several, none of them below another.
EXPECTED = {
    "H1": ("out-of-bounds", [NINE | {"out_channels": 2}]),
    "H2": ("wrong-value", [NINE | {"out_channels": 2}]),
    "H3": ("out-of-bounds", [NINE | {"channels": 5}]),
    "H4": ("build-error", [{}]),
    "H5": ("build-error", [{"channels": 5}]),
    "H6": ("wrong-value", [{"channels": 6}, {"channels": 5, "width": 2, "kernel_w": 2}]),
    "H7": ("build-error", [{"channels": 17}]),
    "H8": ("out-of-bounds", [{}]),
    "H9": ("out-of-bounds", [{}]),
    "H10": ("wrong-value", [{"mode": "avg", "ceil_mode": True, "width": 3, "kernel_w": 2, "stride_w": 2}]),
    "H11": ("out-of-bounds", [{}]),
    "H12": ("unwritten-output", [{"layout": "NCHW", "width": 2, "channels": 2}]),
    "H13": ("wrong-value", [{"mode": "avg", "height": 2, "kernel_h": 2, "kernel_w": 2, "pad_right": 1}]),
}


def test_every_defect_has_an_expectation():
    assert list(installed_defects()) == list(EXPECTED)


@pytest.mark.parametrize("name", EXPECTED)
def test_the_defect_is_found_and_shrunk(guarded_device, unexplained, tmp_path, name):
    defect = installed_defects()[name]
    ref = defect.planted(tmp_path)
    finding = only_finding(hunt(ref, tmp_path, cases=6000, findings=1))
    kind, minima = EXPECTED[name]
    assert kind in finding.kinds
    assert raised(finding, ref) in minima
    assert replay(Executor(defect.target), finding.reproducer).status == "judged"
    (path,) = REGRESSIONS.glob(f"test_{name}_*.py")
    assert isinstance(replay(Executor(ref), saved.parse(saved.read(path), path).reproducer), Finding)
