"""Runs the harness in this process, on small kernels that a test writes."""

import textwrap
from pathlib import Path

from kerneldiff.campaign.loop import fuzz
from kerneldiff.campaign.pools import Inline
from kerneldiff.campaign.reporting import Reporter
from kerneldiff.campaign.settings import FuzzTarget, Settings
from kerneldiff.campaign.store import Store
from kerneldiff.findings import saved
from kerneldiff.model.trial import Trial
from kerneldiff.targets.loading import TargetRef
from kerneldiff.workers.executor import Executor

# Max pooling with a 1x1 window copies its input, so a kernel for it is one line.
COPYING = '"pool2d", kernel_h=1, kernel_w=1, stride_h=1, stride_w=1'
COPY = "dst[i] = src[i];"


def write_target(folder, python, **sources):
    for name, text in sources.items():
        (folder / f"{name}.cl").write_text(textwrap.dedent(text), encoding="utf-8")
    path = folder / "subject.py"
    path.write_text(
        "import numpy as np\nimport kerneldiff as kd\n" + textwrap.dedent(python), encoding="utf-8"
    )
    return TargetRef(str(path), "subject")


def copier(folder, body=COPY, options="", launch="(src.size,), None"):
    """A target whose kernel runs `body` for each element i of n, in an NHWC tensor."""
    source = f"""
        kernel void copy(global float *src, global float *dst, int n, int batch, int height, int width, int channels)
        {{
            const int i = get_global_id(0);
            {body}
        }}"""
    python = f"""
        @kd.target({COPYING}, {options})
        def subject(device, case, src, dst):
            device.build("copy.cl", "copy")({launch}, src, dst, src.size, *src.shape)
        """
    return write_target(folder, python, copy=source)


def hunt(ref, folder: Path, cases=600, findings=10, **settings):
    """The record of a seeded campaign."""
    store = Store()
    options = {"seconds": 120, "seed": 1, "findings_a_target": findings, **settings}
    settings = Settings(regressions=folder / "regressions", cases=cases, **options)
    fuzz([FuzzTarget(ref)], settings, store, Inline(), Reporter())
    store.close()
    (record,) = store.state.records
    assert record.error is None, record.error
    for finding in record.findings.values():
        path = Path(finding.regression)
        assert saved.parse(saved.read(path), path).reproducer.trial.case == finding.reproducer.trial.case
    return record


def only_finding(record):
    (finding,) = record.findings.values()
    return finding


def raised(finding, ref):
    """The fields of the minimal case that are not at their simplest."""
    domains = ref.load().space.domains
    return {
        name: value for name, value in finding.reproducer.trial.case.items() if value != domains[name].floor
    }


def examine(ref, device=None, *, mode="plain", spacing=0, **fields):
    trial = Trial(ref.load().space.parse(fields), "uniform", spacing=spacing, mode=mode)
    return Executor(ref, device).examine(trial)


def text_of(result):
    return "\n".join([*(symptom.text for symptom in result.symptoms), *result.notes])
