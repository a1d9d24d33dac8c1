"""Which targets are a module's own, and which of them belong to a class."""

import dataclasses
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

from ..strategies import UsageError
from . import registry
from .target import Target


def unwrapped(value: Any) -> Any:
    # Not isinstance, which would wake a lazy proxy.
    return value.__func__ if type(value) in (staticmethod, classmethod) else value


def _held_by(value: Any) -> Iterable[Any]:
    kind = type(value)
    if issubclass(kind, dict):
        return [*dict.keys(value), *dict.values(value)]
    if issubclass(kind, list | tuple | set | frozenset | deque):
        return list(value)
    if issubclass(kind, type):
        return [each for base in value.__mro__ for name, each in vars(base).items() if name[:2] != "__"]
    if kind is SimpleNamespace or dataclasses.is_dataclass(kind):
        return list(getattr(value, "__dict__", {}).values())
    return ()


def _reachable(values: Iterable[Any]) -> Iterator[Target]:
    """The targets among the values, and in the containers and classes among them."""
    waiting, seen = deque(values), set()
    while waiting:
        value = unwrapped(waiting.popleft())
        if type(value) is Target:
            yield value
        elif id(value) not in seen and (held := _held_by(value)):
            seen.add(id(value))
            waiting += held


def bound_in(module: ModuleType) -> list[Target]:
    return [value for value in vars(module).values() if type(value) is Target]


def _values(module: ModuleType) -> list[Any]:
    return [value for name, value in vars(module).items() if name != "__builtins__"]


def _refuse_decorators_above(module: ModuleType, target: Target) -> None:
    """The search calls the target, so it would never run a wrapper around the target."""
    name = getattr(target.function, "__name__", "")
    wrapper = vars(module).get(name)
    if type(wrapper) is Target or not callable(wrapper):
        return
    held = [getattr(wrapper, "__dict__", {}).get("__wrapped__")]
    if isinstance(wrapper, FunctionType):
        with suppress(ValueError):  # a cell may be empty
            held += [cell.cell_contents for cell in wrapper.__closure__ or ()]
    if any(each is target for each in held):
        raise UsageError(f"A decorator above @kd.target on {name} would never run. Put it below @kd.target.")


def targets_of(module: ModuleType) -> list[Target]:
    """Those that the module's import declared, wherever they went, and those that its names lead to."""
    own, bound = registry.declared_by(module), bound_in(module)
    # A helper's list may still hold what an earlier import of this same file added to it.
    file = vars(module).get("__file__")
    foreign = [each for each in _reachable(_values(module)) if each.origin.home != file]
    targets = list(dict.fromkeys([*own, *bound, *foreign]))
    # `pool = kd.target(...)(pool)` takes the place of the target that it is made from.
    replaced = {
        base
        for each in targets
        if (base := each.origin.base) and base.name == each.name and not each.origin.stacked
    }
    kept = [each for each in targets if each in bound or each not in replaced]
    for each in kept:
        if each not in bound:
            _refuse_decorators_above(module, each)
    return kept


def members(cls: type, module: ModuleType, *, overridden: bool = False) -> list[Target]:
    """The targets of a class and of its bases, but for those that have a name in the module."""
    targets: list[Target] = []
    hidden: set[str] = set()
    declared = registry.declared_by(module)
    for base in cls.__mro__:
        named = {name: value for name, each in vars(base).items() if type(value := unwrapped(each)) is Target}
        if base.__module__ == module.__name__:
            inside = [each for each in declared if each.origin.within == base.__qualname__]
            targets += [each for each in inside if each not in named.values()]
        targets += [value for name, value in named.items() if overridden or name not in hidden]
        hidden.update(vars(base))
    outside = bound_in(module)
    return [each for each in dict.fromkeys(targets) if each not in outside]


def classes_in(holder: ModuleType | type, *outer: type) -> Iterator[tuple[tuple[str, ...], type]]:
    """Each class with the names that lead to it, nested ones too."""
    for namespace in holder.__mro__ if isinstance(holder, type) else [holder]:
        for name, value in list(vars(namespace).items()):
            if issubclass(type(value), type) and name[:2] != "__" and value not in outer:
                yield (name,), value
                yield from (((name, *path), cls) for path, cls in classes_in(value, value, *outer))


def by_name(targets: Iterable[Target]) -> dict[str, Target]:
    named: dict[str, Target] = {}
    for target in targets:
        if (first := named.setdefault(target.name, target)) is not target:
            places = " and ".join(dict.fromkeys([str(first.origin), str(target.origin)]))
            raise UsageError(
                f"There are two targets named {target.name!r}, from {places}. Give each a different name=, "
                f'as in name=f"{target.name}_{{variant}}" in a loop or a factory.'
            )
    return named


def by_own_name(module: ModuleType) -> dict[str, Target]:
    """Namesakes in classes are no error here: pytest tells them apart if it collects the classes."""
    targets = targets_of(module)
    held = {each for _, cls in classes_in(module) for each in members(cls, module, overridden=True)}
    return {each.name: each for each in targets} | by_name(each for each in targets if each not in held)


def untested_strays() -> str | None:
    """What to say of the targets that were declared since the last call, outside any import, and never used."""
    unused = [each for each in registry.strays if not each.used]
    registry.strays.clear()
    if not unused:
        return None
    return (
        f"The target {unused[0].name!r} ({unused[0].origin}) is declared while a test or a fixture runs, so it "
        "is never searched. Declare it at the top level of the file. There it can take fixtures and "
        "@pytest.mark.parametrize values as extra parameters."
    )
