"""Projects whose targets copy their input times a gain, so that only a gain of 1 is right."""

import re
import textwrap
from xml.etree import ElementTree

COPYING = """\
import kerneldiff as kd

LIMITS = dict(kernel_h=1, kernel_w=1, stride_h=1, stride_w=1, batch=1, height=1, width=1, channels=[1, 2], values='integers')


def copy(device, src, dst, gain=1.0):
    device.build(__file__.replace("copying.py", "copy.cl"), "copy")((dst.size,), None, src, dst, float(gain))


def make(name, gain):
    return kd.target("pool2d", name=name, **LIMITS)(lambda device, case, src, dst: copy(device, src, dst, gain))
"""
KERNEL = "kernel void copy(global float *s, global float *d, float g) { d[get_global_id(0)] = s[get_global_id(0)] * g; }"
HEAD = "import os\nimport pytest\nimport kerneldiff as kd\nfrom copying import LIMITS, copy, make\n"
# In a module's text, short for the decorator.
DECORATOR = ("@pool\n", '@kd.target("pool2d", **LIMITS)\n')


def write(project, name, text, helpers="."):
    project.write(f"{helpers}/copying.py", COPYING)
    project.write(f"{helpers}/copy.cl", KERNEL)
    head = HEAD * (not name.endswith("conftest.py"))
    return project.write(name, head + textwrap.dedent(text).replace(*DECORATOR))


def regression(project, name, address):
    data = {"target": f"../../{address}", "case": {}}
    text = (
        f"import kerneldiff as kd\nREGRESSION = {data!r}\ndef test_{name}(): kd.check(REGRESSION, __file__)\n"
    )
    return project.write(f"tests/regressions/test_saved_{name}.py", text)


def run(project, *arguments, every_shard=False):
    """Each test's outcome, and each one's message. Only first shards run, unnumbered."""
    chosen = [] if every_shard else ["-k", "not ([1] or [2] or [3])"]
    options = ["--junitxml=results.xml", "--kerneldiff-cases=4", "--continue-on-collection-errors", *chosen]
    output = project.pytest(*options, *arguments).output
    assert "INTERNALERROR" not in output and (project.root / "results.xml").exists(), output
    outcomes, messages = {}, {}
    for test in ElementTree.parse(project.root / "results.xml").iter("testcase"):
        holder = re.findall(r"\.(Test\w*)", test.get("classname"))
        name = "::".join([*holder, test.get("name") if every_shard else test.get("name").removesuffix("[0]")])
        verdict = next((each for each in test if each.tag in ("failure", "error", "skipped")), None)
        messages[name] = "" if verdict is None else f"{verdict.get('message')}\n{verdict.text}"
        if verdict is None:
            outcomes[name] = "passed"
        elif verdict.get("type") == "pytest.xfail":
            outcomes[name] = "xfailed"
        else:
            outcomes[name] = "wrong" if "wrong-value" in messages[name] else verdict.tag
    (project.root / "results.xml").unlink()
    return outcomes, messages


def fuzz(project, *targets):
    return project.run("fuzz", "--workers=1", "--seed=1", "--cases=4", *targets)


def listed(project, *targets):
    result = project.run("list", *targets)
    assert result.status == 0, result.output
    return [line.split("  ")[0].partition("::")[2] for line in result.output.splitlines()]
