"""Runs the code of docs/bounded.md."""

import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hunting import hunt

import kerneldiff as kd
from kerneldiff.runtime.judge import compare
from kerneldiff.targets.loading import TargetRef

PAGE = (Path(__file__).parents[2] / "docs" / "bounded.md").read_text(encoding="utf-8")
OPERATOR, KERNEL, ROTARY = re.findall(r"^```\w+\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)
ERF, TANH = "erf(x * M_SQRT1_2_F)", "tanh(0.7978845608f * (x + 0.044715f * x * x * x))"


def test_an_element_wise_operator_takes_25_lines_and_a_rotary_embedding_five():
    assert len(OPERATOR.splitlines()) <= 25
    assert len(ROTARY.splitlines()) <= 5


@pytest.mark.parametrize(("function", "kinds"), [(ERF, []), (TANH, ["wrong-value"])])
def test_gelu_passes_and_its_approximation_fails(tmp_path, device, unexplained, function, kinds):
    (tmp_path / "gelu.py").write_text(OPERATOR)
    (tmp_path / "gelu.cl").write_text(KERNEL.replace(ERF, function))
    record = hunt(TargetRef(str(tmp_path / "gelu.py"), "gelu"), tmp_path, cases=150, findings=1)
    assert [finding.kind for finding in record.findings.values()] == kinds


def test_the_rotary_embedding_allows_f32_angles_and_no_other_position():
    names = {"kd": kd, "np": np}
    exec(ROTARY, names)
    src, positions = (
        np.random.default_rng(0).uniform(-1, 1, (3, 64)).astype(np.float32),
        np.array([0, 7, 4000]),
    )
    expected = names["rotary"](SimpleNamespace(depth=64), kd.Numerics(), src, positions).expected()

    def wrong(positions):
        angle = np.float32(positions)[:, None] * np.float32(10000) ** (-np.arange(32, dtype=np.float32) / 32)
        turned = (src[:, :32] + 1j * src[:, 32:]) * np.exp(1j * angle)
        return compare(np.hstack([turned.real, turned.imag]), expected).wrong

    assert wrong(positions) is None
    assert wrong(np.array([0, 7, 4001])).any(axis=1).tolist() == [False, False, True]


def softplus(folder, formula, body):
    (folder / "gelu.py").write_text(re.sub(r"return 0\.5.*", f"return {formula}", OPERATOR))
    (folder / "gelu.cl").write_text(re.sub(r"= 0\.5f.*", f"= {body};", KERNEL))
    return hunt(TargetRef(str(folder / "gelu.py"), "gelu"), folder, cases=150, findings=1)


def test_an_unstable_reference_is_noted_and_a_stable_one_finds_the_overflow(tmp_path, device, unexplained):
    unstable, stable = re.findall(r"`(\(1 \+ x.*?|x\.maximum.*?)`", PAGE)
    (tmp_path / "other").mkdir()
    record = softplus(tmp_path, unstable, "log(1 + exp(x))")
    assert not record.findings
    assert any("unspecified" in note for note in record.notes)
    assert softplus(tmp_path / "other", stable, "log(1 + exp(x))").findings
