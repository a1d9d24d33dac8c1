"""Has pytest collect targets as it does test functions, so that its marks, ids and fixtures mean what they always do."""

import contextlib
import inspect
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any

import pytest

from ..strategies import UsageError
from . import declared, parameters, project
from .target import Target

Node = pytest.Item | pytest.Collector
Holder = pytest.Module | pytest.Class
# Marks the function that pytest is shown in place of a target.
_SHOWN = "__kerneldiff_stand_in__"
# The marks of pytest's own that act when a test runs, and not when it is collected.
_ACTIVE_MARKS = {"filterwarnings", "skip", "skipif", "xfail"}


@dataclass(frozen=True)
class Variant:
    """One combination of a target's parameters. Calling `test` does nothing: it is there to be set up."""

    target: Target
    test: pytest.Function
    arguments: list[str]

    @property
    def name(self) -> str:
        classes = [node.name for node in self.test.listchain() if isinstance(node, pytest.Class)]
        return "::".join([*classes, self.test.name])

    @property
    def has_habits(self) -> bool:
        marks = {mark.name for mark in self.test.iter_markers()}
        return bool(self.test.fixturenames or self.name != self.target.name or marks & _ACTIVE_MARKS)

    def bound(self) -> Target:
        """The target with its fixtures' values, once `test` has been set up."""
        values = {name: self.test.funcargs[name] for name in self.arguments}
        if name := parameters.receiver(self.target):
            values[name] = self.test.instance if name == "self" else self.test.cls
        return parameters.bound(self.target, self.name, values)


def is_stand_in(value: object) -> bool:
    return type(value) is FunctionType and _SHOWN in vars(value)


def _stand_in(target: Target, module: ModuleType, arguments: list[str], marks: list[Any]) -> Any:
    def nothing(**arguments: object) -> None:
        pass

    # The condition of a skipif, if it is a string, is evaluated in the function's globals.
    namespace = getattr(inspect.unwrap(target.function), "__globals__", {})
    function = FunctionType(nothing.__code__, {**namespace, **vars(module)}, target.name)
    function.__qualname__, function.__doc__ = target.name, target.function.__doc__
    signature = inspect.Signature(
        [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in arguments]
    )
    vars(function).update({"__signature__": signature, "__test__": True, "pytestmark": marks, _SHOWN: True})
    return function


@contextlib.contextmanager
def _attribute(holder: Any, name: str, value: object) -> Iterator[None]:
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(holder, name, staticmethod(value) if isinstance(holder, type) else value, raising=False)  # type: ignore[arg-type]
        yield


def _tests(
    collector: Holder, target: Target, arguments: list[str], marks: list[Any]
) -> list[pytest.Function]:
    stand_in = _stand_in(target, collector.module, arguments, marks)
    # pytest looks a test's function up by its name.
    with _attribute(collector.obj, target.name, stand_in):
        made = collector.ihook.pytest_pycollect_makeitem(collector=collector, name=target.name, obj=stand_in)
        tests: list[pytest.Function] = made if isinstance(made, list) else [made]
    return tests


def _parametrised(marks: Iterable[Any]) -> list[str]:
    names: list[str] = []
    for mark in marks:
        if mark.name == "parametrize":
            given = mark.args[0] if mark.args else mark.kwargs.get("argnames", ())
            names += [name.strip() for name in given.split(",")] if isinstance(given, str) else given
    return list(dict.fromkeys(filter(None, names)))


def _variants(collector: Holder, target: Target, marks: list[Any]) -> list[Variant]:
    marks = [*target.marks, *marks, pytest.mark.kerneldiff]
    arguments = parameters.extras(target, _parametrised([*marks, *collector.iter_markers()]))
    tests = _tests(collector, target, arguments, marks)
    # pytest offers no public way to ask whether a fixture exists.
    answered = {"request", *tests[0]._fixtureinfo.name2fixturedefs}
    if not answered.issuperset(arguments):
        arguments = [name for name in arguments if name in answered]
        tests = _tests(collector, target, arguments, marks)
    return [Variant(target, test, arguments) for test in tests]


def _is_collected(collector: Holder, name: str, cls: type) -> bool:
    plain = all(getattr(cls, method) is getattr(object, method) for method in ("__init__", "__new__"))
    return collector.istestclass(cls, name) and plain and bool(getattr(cls, "__test__", True))


def _of_module(collector: pytest.Module) -> dict[Target, list[Any]]:
    """The targets that no test class takes, each with the marks of any other class that holds it."""
    module = collector.obj
    targets: dict[Target, list[Any]] = {target: [] for target in declared.targets_of(module)}
    if not targets:
        return {}
    collected: set[tuple[str, ...]] = {()}
    others = []
    for path, cls in declared.classes_in(module):
        if path[:-1] in collected and _is_collected(collector, path[-1], cls):
            collected.add(path)
            for target in declared.members(cls, module, overridden=True):
                targets.pop(target, None)
        else:
            others.append(cls)
    advice = "a class that pytest collects: one named Test..., with no __init__ and not a unittest.TestCase"
    for cls in others:
        for target in targets.keys() & declared.members(cls, module):
            if project.has_set_up(cls):
                raise UsageError(
                    f"The set-up of {cls.__name__} would not run for its target {target.name!r}. Use {advice}."
                )
            marks = getattr(cls, "pytestmark", [])
            targets[target] = marks if isinstance(marks, list) else [marks]
    for target in targets:
        if name := parameters.receiver(target):
            raise UsageError(
                f"The target {target.name!r} takes `{name}`. Drop that parameter, or use {advice}."
            )
    return targets


def variants_of(collector: Holder) -> list[Variant]:
    """Call it after the collector's own `collect`, which finds the fixtures."""
    try:
        if isinstance(collector, pytest.Module):
            targets = _of_module(collector)
        else:
            targets = {target: [] for target in declared.members(collector.obj, collector.module)}
        declared.by_name(targets)
    except UsageError as error:
        raise collector.CollectError(str(error)) from None
    return [variant for target, marks in targets.items() for variant in _variants(collector, target, marks)]


def extend(collector: Holder, more: Callable[[Holder], Iterable[Node]]) -> None:
    """No hook follows a collector's last name, and an error here has to count as the collector's own."""
    collect = collector.collect
    vars(collector)["collect"] = lambda: [*collect(), *more(collector)]
