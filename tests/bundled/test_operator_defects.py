"""Each defect in the products, the row operators and transposed convolution is found by the ordinary strategies."""

import pytest
from hunting import hunt, only_finding

from kerneldiff.findings.replay import replay
from kerneldiff.targets.defects import every_defect
from kerneldiff.workers.executor import Executor

# The kind, where it does not depend on the case, and what any case that shows the defect has.
EXPECTED = {
    "A1": ("wrong-value", lambda case: case.mask is True),
    "A2": ("wrong-value", lambda case: True),
    "A3": ("wrong-value", lambda case: case.causal and case.queries < case.keys),
    "A4": ("wrong-value", lambda case: 1 < case.share_kv < case.heads),
    "G1": ("wrong-value", lambda case: case.k % case.step),
    "G2": (None, lambda case: case.share_b > 1),
    "G3": (None, lambda case: case.n > 4 * case.side and case.n % (4 * case.side)),
    "G4": ("wrong-value", lambda case: case.beta == 0),
    "N1": ("wrong-value", lambda case: case.mode == "layer"),
    "N2": ("wrong-value", lambda case: case.length in (2, 3, 7)),
    "N3": (None, lambda case: case.length > 4),
    "Q1": ("wrong-value", lambda case: case.lanes > 64 and case.k > 1024),
    "Q2": ("out-of-bounds", lambda case: case.n % 4),
    "S1": ("wrong-value", lambda case: case.length < case.lanes),
    "S2": ("wrong-value", lambda case: case.masked_rows == "zeros"),
    "S3": (None, lambda case: case.share_mask and case.outer > 1),
    "T1": ("wrong-value", lambda case: case.dilation_w > 1 and case.stride_w > 1),
    "T2": ("wrong-value", lambda case: case.groups > 1 and case.channels // case.groups % 4),
}


def test_every_defect_that_needs_naming_has_an_expectation():
    assert [name for name, defect in every_defect().items() if defect.by_name] == list(EXPECTED)


@pytest.mark.parametrize("name", EXPECTED)
def test_the_defect_is_found(guarded_device, unexplained, tmp_path, name):
    defect = every_defect()[name]
    ref = defect.planted(tmp_path)
    finding = only_finding(hunt(ref, tmp_path, cases=6000, findings=1, shrink_seconds=0.2))
    kind, shows = EXPECTED[name]
    assert set(finding.kinds) & ({kind} if kind else {"wrong-value", "out-of-bounds", "data-race"})
    assert shows(ref.load().space.case_type(**finding.reproducer.trial.case))
    assert replay(Executor(defect.target), finding.reproducer).status == "judged"
