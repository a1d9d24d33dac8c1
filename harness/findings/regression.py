"""Writes a finding as a pytest file, and marks one as accepted."""

import ast
import codecs
import hashlib
import itertools
import json
import os
import re
import textwrap
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from ..errors import Untestable
from ..files import write_whole
from ..model.finding import Finding, Reproducer
from ..model.trial import Trial
from ..strategies import UsageError
from ..targets.loading import TargetRef
from ..targets.target import Target
from . import saved
from .values import inputs_of, numbers

WIDTH = 110
# An input that takes more than three lines as numbers is left to the recipe.
MOST_CHARACTERS = 3 * WIDTH
# The explanation's lines about the fields that do not matter. They are long, and the message has them.
ASIDES = ("no difference", "not tried")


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


def _case_data(target: Target, case: Mapping[str, Any]) -> dict[str, Any]:
    """What is left out of "case" is kept under "defaults", so a default that changes later cannot change the file."""
    space, name = target.space, target.operator.name
    knobs = {knob: case[knob] for knob in space.knobs if knob in case}
    fields = {field: value for field, value in case.items() if field not in knobs}
    frozen = name in saved.DEFAULTS and saved.DEFAULTS[name].keys() <= fields.keys()
    defaults = saved.DEFAULTS[name] if frozen else {field: space.rules[field].default for field in fields}
    usual = {field: value for field, value in defaults.items() if repr(value) == repr(fields[field])}
    data: dict[str, Any] = {"case": {field: value for field, value in fields.items() if field not in usual}}
    return data | _filled({"knobs": knobs, "defaults": name if frozen else usual})


def _filled(data: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in data.items() if value}


def _recipe(trial: Trial) -> dict[str, Any]:
    usual = msgspec.structs.asdict(saved.Launch())
    changed = {key: getattr(trial, key) for key in saved.RECIPE if getattr(trial, key) != usual[key]}
    return {"values": trial.values, "seed": trial.seed} | changed


def _tensors(target: Target, trial: Trial) -> dict[str, Any]:
    """Numbers do not depend on the case's `peak`, as a recipe does, and a reader can change them. Blocks have none."""
    inputs = {name: x for name, x in inputs_of(target, trial).items() if x.size <= MOST_CHARACTERS}
    written = {name: numbers(array) for name, array in inputs.items() if not array.dtype.names}
    return {name: each for name, each in written.items() if len(repr(each)) <= MOST_CHARACTERS} | dict(
        trial.tensors or {}
    )


def _history(reproducer: Reproducer) -> Iterator[dict[str, Any]]:
    for trial, same in itertools.groupby(reproducer.before):
        changes = {name: value for name, value in trial.case.items() if value != reproducer.trial.case[name]}
        times = len(list(same))
        yield (
            {"changes": changes}
            | _recipe(trial)
            | _filled({"tensors": trial.tensors, "times": times > 1 and times})
        )


def _pieces(value: Any, lead: str, end: str) -> Iterator[str]:
    """Python source for plain data, cut only where a part is too long for a line."""
    text = repr(value)
    if len(lead + text + end) <= WIDTH - 8 or not (value and isinstance(value, dict | list)):
        yield lead + text + end
        return
    for number, key in enumerate(value):
        label, entry = (f"{key!r}: ", value[key]) if isinstance(value, dict) else ("", key)
        yield from _pieces(
            entry,
            (lead + text[0]) * (not number) + label,
            text[-1] + end if number == len(value) - 1 else ",",
        )


def _lines(entries: Mapping[str, Any]) -> list[str]:
    lines: list[str] = []
    # Through JSON, so that tuples become lists, as they do in a campaign's store.
    for key, value in json.loads(json.dumps(entries)).items():
        for piece in _pieces(value, f"{key!r}: ", ","):
            if lines and len(f"{lines[-1]} {piece}") <= WIDTH:
                lines[-1] += f" {piece}"
            else:
                lines.append(" " * (8 if lines else 4) + piece)
    return lines


def _comment(text: str) -> list[str]:
    printable = "".join(c if c.isprintable() else " " for c in text)
    return textwrap.wrap(printable, WIDTH, initial_indent="# ", subsequent_indent="#   ")


def render(ref: TargetRef, finding: Finding, folder: Path) -> str:
    target, reproducer, trial = ref.load(), finding.reproducer, finding.reproducer.trial
    covers: dict[str, Any] = {
        "kinds": finding.kinds,
        "regions": [_filled(vars(each)) for each in finding.regions],
    }
    covers |= {"signature": _filled(vars(finding.signature))} if finding.signature else {}
    groups: list[Mapping[str, Any]] = [
        {"format": saved.FORMAT, "target": ref.relative_to(folder), "kind": finding.kind},
        *({key: value} for key, value in _case_data(target, trial.case).items()),
        _recipe(trial) | ({"repeats": reproducer.repeats} if reproducer.repeats > 1 else {}),
        _filled({"tensors": _tensors(target, trial)}),
        _filled({"before": list(_history(reproducer))}),
        {"covers": covers},
    ]
    remarks = [f"{ref.name}: {finding.kind}", finding.described]
    remarks += [f"Only after: {described}" for described in finding.earlier]
    remarks += [line for line in finding.explanation if not line.startswith(ASIDES)]
    remarks += [f"It failed in {finding.rate:.0%} of its runs."] * (0 < finding.rate < 1)
    remarks += ["The search met it twice, but this history did not bring it back."] * (not finding.rate)
    return "\n".join(
        [
            '"""A regression test that kerneldiff wrote. It fails while the fault stands."""',
            "",
            "import kerneldiff as kd",
            "",
            *(line for remark in remarks for line in _comment(remark)),
            "REGRESSION = {",
            *(line for group in groups for line in _lines(group)),
            "}",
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
