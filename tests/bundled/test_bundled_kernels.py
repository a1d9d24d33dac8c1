import pytest
from hunting import hunt, text_of

from kerneldiff.errors import NO_HALF
from kerneldiff.targets.loading import installed_targets


@pytest.mark.parametrize("ref", installed_targets(), ids=lambda ref: ref.name)
def test_a_correct_kernel_raises_no_alarm(device, tmp_path, ref):
    record = hunt(ref, tmp_path, cases=80 if device.kind == "simulator" else 300, findings=1)
    if record.skipped == NO_HALF and not device.half:
        pytest.skip(NO_HALF)
    assert [f"{finding.described}\n{text_of(finding)}" for finding in record.findings.values()] == []
    assert (record.skipped, record.unconfirmed) == (None, [])


def test_cases_are_spread_over_a_targets_kernels_and_builds(compiling_device, tmp_path):
    (ref,) = [ref for ref in installed_targets() if ref.name == "pool_quantised"]
    tally = hunt(ref, tmp_path, cases=900).tally
    assert min(tally.kernels["pool_2x2_nhwc"], tally.kernels["pool_nhwc"]) > tally.cases / 6
    assert 8 <= len(tally.builds) < tally.cases / 30
