"""Writes a finding as a pytest file, and marks one as accepted."""

import ast
import codecs
import dataclasses
import hashlib
import itertools
import os
import pprint
import re
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import Untestable
from ..files import write_whole
from ..model.finding import Finding, Reproducer
from ..model.regions import Region
from ..model.trial import Trial, make_inputs
from ..oracles.bounds import storing
from ..oracles.dtypes import Array
from ..strategies import UsageError
from ..targets.loading import TargetRef
from ..targets.target import Target
from . import saved

# Inputs up to this many elements are written out as numbers. Larger ones come from the recipe.
MOST_NUMBERS = 256
WIDTH = 88
MOST_FULL_LAUNCHES = 4


class _Line(dict[str, Any]):
    """Written on one line."""


def project_root(start: Path, default: Path | None = None) -> Path:
    marks = ("pyproject.toml", "pytest.ini", "setup.cfg", "setup.py", "tox.ini", ".git")
    roots = (f for f in (start, *start.parents) if any(os.path.exists(f / mark) for mark in marks))
    return next(roots, default or start)


def _slug(text: str) -> str:
    return re.sub(r"\W", "_", text, flags=re.ASCII)[:60]


def identify(ref: TargetRef, finding: Finding, folder: Path, label: str = "", symptoms: str = "") -> str:
    """The same for the same target, kind, minimal case and `symptoms`. A later release's new fields leave it as it is."""
    rules = ref.load().space.rules
    case = {
        name: value for name, value in finding.reproducer.trial.case.items() if value != rules[name].default
    }
    mark = hashlib.sha256(repr((ref.relative_to(folder), finding.kind, sorted(case.items()))).encode())
    mark.update(symptoms.encode())
    return f"{_slug(label or ref.name)}_{_slug(finding.kind)}_{mark.hexdigest()[:6]}"


def _numbers(array: Array) -> Any:
    """Nested lists of the shortest decimals that give the same elements back."""
    if array.ndim:
        return [_numbers(part) for part in array]
    if array.dtype.kind != "f":
        return int(array)
    return float(str(array[()])) if np.isfinite(array) else str(array[()])


def _recipe(trial: Trial) -> dict[str, Any]:
    usual = vars(Trial({})) | {"values": None, "seed": None}
    return {key: value for key, value in vars(trial).items() if value != usual[key]}


def _history(target: Target, reproducer: Reproducer) -> list[Any]:
    """A long history takes a line for each launch, with the fields in which it differs from the failing case."""
    if len(reproducer.before) <= MOST_FULL_LAUNCHES:
        return [_trial_data(target, trial) for trial in reproducer.before]
    lines = []
    for trial, same in itertools.groupby(reproducer.before):
        changes = {name: value for name, value in trial.case.items() if value != reproducer.trial.case[name]}
        times = len(list(same))
        rest = {key: value for key, value in _recipe(trial).items() if key != "case"}
        lines.append(_Line({"changes": changes} | rest | ({"times": times} if times > 1 else {})))
    return lines


def _trial_data(target: Target, trial: Trial) -> dict[str, Any]:
    data = _recipe(trial)
    case = target.operator.case_type(**trial.case)
    output = next(spec for spec in case.outputs().values() if spec)
    inputs = make_inputs(case, storing(target.numerics_for(case), output.dtype), trial)
    small = {
        name: array for name, array in inputs.items() if array is not None and array.size <= MOST_NUMBERS
    }
    return data | ({"tensors": {name: _numbers(array) for name, array in small.items()}} if small else {})


def _lines(value: Any, indent: str, lead: str = "", end: str = ",") -> Iterator[str]:
    """Python source for plain data: a line for each entry of a dict, and numbers packed."""
    inner = indent + "    "
    if type(value) is dict and value:
        yield f"{indent}{lead}{{"
        for key, entry in value.items():
            yield from _lines(entry, inner, f"{key!r}: ")
        yield f"{indent}}}{end}"
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        yield f"{indent}{lead}["
        for entry in value:
            yield from _lines(entry, inner)
        yield f"{indent}]{end}"
    elif isinstance(value, list) and len(f"{indent}{lead}{value!r}") >= WIDTH:
        yield f"{indent}{lead}["
        packed = pprint.pformat(value, width=WIDTH - len(inner), compact=True)[1:-1]
        yield from (f"{inner}{line.removeprefix(' ')}" for line in f"{packed},".split("\n"))
        yield f"{indent}]{end}"
    else:
        yield f"{indent}{lead}{value!r}{end}"


def _comment(text: str) -> list[str]:
    printable = "".join(c if c.isprintable() else " " for c in text)
    return textwrap.wrap(printable, WIDTH, initial_indent="# ", subsequent_indent="#   ")


def render(ref: TargetRef, finding: Finding, folder: Path) -> str:
    target, reproducer, blank = ref.load(), finding.reproducer, dataclasses.asdict(Region())
    data: dict[str, Any] = {"format": saved.FORMAT, "target": ref.relative_to(folder), "kind": finding.kind}
    data |= _trial_data(target, reproducer.trial)
    if reproducer.before:
        data["before"] = _history(target, reproducer)
    if reproducer.repeats > 1:
        data["repeats"] = reproducer.repeats
    regions = [
        {k: v for k, v in dataclasses.asdict(region).items() if v != blank[k]} for region in finding.regions
    ]
    data["covers"] = {"kinds": finding.kinds, "regions": regions}
    if finding.signature:
        signature = {key: value for key, value in vars(finding.signature).items() if value}
        data["covers"]["signature"] = signature
    remarks = [f"{ref.name}: {finding.kind}", finding.described, *finding.explanation]
    remarks += [f"It failed in {finding.rate:.0%} of its runs."] * (0 < finding.rate < 1)
    remarks += ["The search met it twice, but this history did not bring it back."] * (not finding.rate)
    return "\n".join(
        [
            '"""A regression test that kerneldiff wrote. It fails while the fault stands."""',
            "",
            "import kerneldiff as kd",
            "",
            *(line for remark in remarks for line in _comment(remark)),
            *_lines(data, "", "REGRESSION = ", ""),
            "",
            "",
            f"def test_{finding.id}():",
            "    kd.check(REGRESSION, __file__)",
            "",
        ]
    )


def save(ref: TargetRef, finding: Finding, folder: Path) -> Path:
    """A file of that name is left as it is: its owner may have edited it."""
    path = folder / f"test_{finding.id}.py"
    _write(path, render(ref, finding, folder), replace=False)
    return path


def revise(ref: TargetRef, old: Finding, new: Finding) -> None:
    """Rewrite the finding's file, unless it differs from what `save` wrote."""
    path = Path(old.regression)
    with suppress(FileNotFoundError):
        if path.read_bytes() == render(ref, old, path.parent).encode():
            _write(path, render(ref, new, path.parent), replace=True)


def _write(path: Path, text: str, *, replace: bool) -> None:
    try:
        write_whole(path, text, replace=replace)
    except OSError as error:
        raise UsageError(f"Cannot write the regression file {path}: {error.strerror}.") from None


def _test_in(tree: ast.Module) -> ast.FunctionDef | None:
    return next((n for n in tree.body if isinstance(n, ast.FunctionDef) and n.name.startswith("test")), None)


def is_accepted(path: Path) -> bool:
    with suppress(OSError, SyntaxError, ValueError):
        if test := _test_in(ast.parse(path.read_bytes())):
            return any("mark.xfail" in ast.unparse(decorator) for decorator in test.decorator_list)
    return False


def accept(path: Path, reason: str) -> None:
    """Make the test a strict xfail, and leave every other byte as it is."""
    saved.read(path)
    content = path.read_bytes()
    tree = ast.parse(content)
    if path.suffix != ".py" or (test := _test_in(tree)) is None:
        raise UsageError(f"{path} is not a regression file: it has no test function.")
    if is_accepted(path):
        return
    lines = content.removeprefix(codecs.BOM_UTF8).splitlines(keepends=True)
    newline = "\r\n" if lines[0].endswith(b"\r\n") else "\n"
    mark = f"@pytest.mark.xfail(strict=True, raises=kd.KernelFailure, reason={reason!r})"
    lines.insert(test.lineno - 1, f"{mark}{newline}".encode())
    imports = [node for node in tree.body if isinstance(node, ast.Import)]
    if not any(ast.unparse(node) == "import pytest" for node in imports):
        lines.insert(imports[0].lineno - 1 if imports else 0, f"import pytest{newline * 2}".encode())
    try:
        write_whole(path, codecs.BOM_UTF8 * content.startswith(codecs.BOM_UTF8) + b"".join(lines))
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None


def saved_for(ref: TargetRef, folder: Path) -> Iterator[tuple[Path, saved.Saved]]:
    """The readable regression files of one target. Any other is reported when pytest runs it."""
    for path in sorted(folder.glob(f"test_{_slug(ref.name)}_*.py")):
        with suppress(UsageError, Untestable):
            data = saved.read(path)
            if ref.is_at(data.get("target"), folder):
                yield path, saved.parse(data, path, ref)
