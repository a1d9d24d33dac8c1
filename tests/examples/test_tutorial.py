"""Follows docs/tutorial.md: runs each command, makes each edit and looks for each line of output."""

import re
import shlex
from pathlib import Path

PAGE = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text(encoding="utf-8")


def test_the_tutorial_works_as_written(project):
    kernel, statuses = project.root / "conv2d.cl", []
    for language, text in re.findall(r"^```(\w+)\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL):
        lines = text.splitlines()
        if language == "sh":
            program, *arguments = shlex.split(text)
            result = {"kerneldiff": project.run, "pytest": project.pytest}[program](*arguments)
            statuses.append(result.status)
        elif language == "diff":
            old, new = ("\n".join(line[1:] for line in lines if line[0] == sign) for sign in "-+")
            assert kernel.read_text().count(old) == 1
            kernel.write_text(kernel.read_text().replace(old, new))
        else:
            assert [line for line in lines if line not in result.output] == [], result.output
    assert statuses == [0, 0, 0, 1, 1, 0]
