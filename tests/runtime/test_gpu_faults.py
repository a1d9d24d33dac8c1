import pytest
from hunting import copier, hunt, only_finding, raised


def test_a_fault_that_poisons_the_context_spoils_no_later_case(device, tmp_path):
    if device.kind != "gpu":
        pytest.skip("needs a GPU")
    body = "dst[i] = src[i]; if (channels > 5) *(volatile global float *)(size_t)(8 * batch) = 1;"
    ref = copier(tmp_path, body)
    record = hunt(ref, tmp_path, cases=300)
    finding = only_finding(record)
    assert (finding.kind, raised(finding, ref)) == ("launch-error", {"channels": 6})
    assert (record.unconfirmed, record.tally.cases >= 300) == ([], True)
