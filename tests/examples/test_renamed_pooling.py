"""A user's operator is as good as a bundled one, whatever its fields are called."""

import shutil
from pathlib import Path

import pytest
from hunting import hunt, only_finding, raised

from kerneldiff.targets.defects import installed_defects
from kerneldiff.targets.loading import TargetRef


@pytest.mark.parametrize(
    ("defect", "minimal"),
    [
        ("H10", {"kind": "avg", "round_up": True, "kx": 2, "sx": 2, "columns": 3}),
        ("H13", {"kind": "avg", "ky": 2, "kx": 2, "rows": 2, "east": 1}),
    ],
)
def test_a_defect_shrinks_to_the_bundled_operators_minimum(
    unexplained, tmp_path, compiling_device, defect, minimal
):
    package = Path(installed_defects()[defect].planted(tmp_path).source).parent
    ref = TargetRef(shutil.copy(Path(__file__).with_name("renamed_pooling.py"), package), "renamed")
    assert raised(only_finding(hunt(ref, tmp_path, findings=1)), ref) == minimal
