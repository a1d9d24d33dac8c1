"""A regression file is short, and means the same when a default changes."""

import dataclasses
import runpy
from pathlib import Path

import pytest
from hunting import copier, hunt, only_finding, write_target

import kerneldiff as kd
from kerneldiff.findings import regression, saved
from kerneldiff.model.finding import Finding, Reproducer
from kerneldiff.model.regions import Region
from kerneldiff.model.signature import Signature
from kerneldiff.model.trial import Trial
from kerneldiff.targets.loading import TargetRef

OWN = """
    import dataclasses
    from hypothesis import strategies as st

    @dataclasses.dataclass(frozen=True)
    class Rows(kd.Case):
        rows: int = kd.field(1, minimum=1)
        columns: int = kd.field({columns}, minimum=1)

        def inputs(self):
            return {{"src": kd.TensorSpec((self.rows, self.columns))}}

        def outputs(self):
            return {{"dst": kd.TensorSpec((self.rows, self.columns))}}

    cases = st.builds(Rows, rows=st.integers(1, 9), columns=st.integers(1, 9))

    @kd.target(kd.Operator("pool2d", Rows, cases, lambda case, numerics, src: kd.exact(src)))
    def subject(device, case, src, dst): ...
    """


def written(ref, folder, fields, before=(), **options):
    """The file of a finding, after checking that it gives the finding back."""
    trial = Trial(ref.load().space.parse(fields), **options)
    reproducer = Reproducer(trial, tuple(trial.but(case=trial.case | changes) for changes in before))
    regions = [Region(at_least={"width": n}, passes={"height": list(range(20))}) for n in range(4)]
    signature = Signature({"wrong-value": []}, ["times: 2"], 0.5, {f"dst {n}": [9, 9, 9] for n in range(4)})
    finding = Finding("wrong-value", ["wrong-value"], reproducer, "a case", "", regions=regions, id="it")
    finding.signature, finding.explanation = signature, ["width: fails for 3; passes for 1-2"] * 8
    path = regression.save(ref, finding, folder)
    back = saved.parse(saved.read(path), path)
    assert (back.regions, back.signature, back.reproducer.before) == (regions, signature, reproducer.before)
    assert dataclasses.replace(back.reproducer.trial, tensors=trial.tensors) == trial
    return path


@pytest.mark.parametrize("name", ["conv_nhwc", "conv_quantised", "pool_nhwc"])
def test_a_file_fits_on_a_screen(tmp_path, name):
    ref = TargetRef("kerneldiff.kernels.targets", name)
    fields = {"width": 9, "channels": 3, "kernel_w": 2}
    path = written(ref, tmp_path, fields, [{"width": 4}] * 3, values="uniform", edge="end", align=1)
    lines = path.read_text().splitlines()
    assert len(lines) <= 40 and max(map(len, lines)) <= regression.WIDTH
    assert saved.read(path)["case"].keys().isdisjoint({"batch", "height", "pad_top", "dilation_h"})


def test_a_bundled_case_does_not_follow_the_targets_limits(tmp_path):
    source = "@kd.target('pool2d', {})\ndef subject(device, case, src, dst): ..."
    path = written(write_target(tmp_path, source.format("")), tmp_path, {"width": 3})
    (tmp_path / "later").mkdir()
    later = write_target(tmp_path / "later", source.format("batch=range(2, 9)"))
    with pytest.raises(saved.UsageError, match="batch=1 is outside the limits"):
        saved.parse(saved.read(path), path, later)


def test_a_users_case_keeps_its_meaning_when_a_default_changes(tmp_path):
    path = written(write_target(tmp_path, OWN.format(columns=1)), tmp_path, {"rows": 3})
    assert saved.read(path)["case"] == {"rows": 3}
    (tmp_path / "later").mkdir()
    later = write_target(tmp_path / "later", OWN.format(columns=4))
    assert saved.parse(saved.read(path), path, later).reproducer.trial.case == {"rows": 3, "columns": 1}


def test_a_knobs_tuples_come_back_as_tuples():
    (region,) = saved.convert({"covers": {"regions": [{"passes": {"local": [[4, 4], 8]}}]}}).covers.regions
    assert region.passes == {"local": [(4, 4), 8]}


def test_a_later_fault_on_the_same_minimal_case_gets_a_file_that_fails(tmp_path, quick_device, unexplained):
    def found(wrong, seed):
        ref = copier(tmp_path, f"dst[i] = {wrong} ? 7 : src[i];")
        return Path(only_finding(hunt(ref, tmp_path, findings=1, seed=seed)).regression)

    first = found("src[i] < -8", 1)
    assert found("src[i] < -8", 2) == first
    second = found("src[i] > 8", 1)
    assert sorted(first.parent.glob("*.py")) == sorted({first, second}) != [first]
    with pytest.raises(kd.KernelFailure):
        runpy.run_path(str(second))[second.stem]()
