"""A project whose kernel copies its input times GAIN, so a case passes only if the build made GAIN 1."""

import textwrap

from hunting import COPYING, text_of, write_target

from kerneldiff.model.trial import Conditions, Trial
from kerneldiff.workers.executor import Executor

KERNEL = "kernel void k(global const float *s, global float *d) { d[get_global_id(0)] = s[get_global_id(0)] * GAIN; }\n"
RIGHT, WRONG = "#define GAIN 1.0f\n", "#define GAIN 2.0f\n"


class Build:
    """`arguments` are those of `device.build`, and `before` is Python that the launcher runs first."""

    def __init__(self, folder, files, arguments="'k.cl', 'k'", *, before="", options="", device=None, env=()):
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        self.write(files)
        python = (
            f"@kd.target({COPYING}, env={dict(env)!r}, {options})\ndef subject(device, case, src, dst):\n"
            f"{textwrap.indent(before, '    ')}\n    device.build({arguments})((src.size,), None, src, dst)\n"
        )
        self.executor = Executor(write_target(folder, python), device)

    def write(self, files):
        for name, content in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def run(self, *, mode="plain", builds=None, **fields):
        trial = Trial(self.executor.target.space.parse({"width": 3} | fields), "uniform", mode=mode)
        limits = {"builds": builds} if builds else {}
        return self.executor.run(trial, Conditions(30, detail=True, **limits))

    def verdict(self, **options):
        """The kind of failure, the reason for a skip, "pass" or "deferred"."""
        outcome = self.run(**options)
        self.text = text_of(outcome)
        return (
            ", ".join(outcome.kinds)
            or outcome.reason
            or {"judged": "pass"}.get(outcome.status, outcome.status)
        )

    def restart(self):
        self.executor.worker().close()
