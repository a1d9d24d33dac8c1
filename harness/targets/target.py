"""The `target` decorator, and what it records."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from ..oracles import Case, Numerics
from ..strategies import Operator, UsageError
from ..strategies.limits import unknown
from ..strategies.operators import BUILT_IN
from ..strategies.sampling import Sampler
from ..strategies.space import Space
from ..strategies.values import SPECIAL_STYLES, STYLES
from .storage import DENSE, Storage

Stored = Storage | Mapping[str, Storage]
Tensors = Stored | Callable[[Any], Stored] | Literal["numpy"] | None


@dataclass(frozen=True, eq=False)
class Target:
    name: str
    function: Callable[..., Any]
    folder: Path
    space: Space
    env: Mapping[str, str]
    numerics: Numerics | Callable[[Any], Numerics]
    tensors: Tensors
    styles: tuple[str, ...]

    def __call__(self, *arguments: Any) -> Any:
        """Call the function, as one target that builds on another does."""
        return self.function(*arguments)

    @property
    def operator(self) -> Operator:
        return self.space.operator

    @cached_property
    def sampler(self) -> Sampler:
        return Sampler(self.space)

    @cached_property
    def arity(self) -> int | None:
        """How many positional arguments the function takes, or None if any number."""
        kinds = [parameter.kind for parameter in inspect.signature(self.function).parameters.values()]
        if inspect.Parameter.VAR_POSITIONAL in kinds:
            return None
        return sum(kind <= inspect.Parameter.POSITIONAL_OR_KEYWORD for kind in kinds)

    def numerics_for(self, case: Case) -> Numerics:
        return self.numerics(case) if callable(self.numerics) else self.numerics

    def storage_for(self, case: Case, names: Sequence[str]) -> dict[str, Storage]:
        stored = self.tensors(case) if callable(self.tensors) else self.tensors
        if not isinstance(stored, Mapping):
            return dict.fromkeys(names, stored if isinstance(stored, Storage) else DENSE)
        for name in stored.keys() - names:
            raise unknown("tensor", name, names)
        return {name: stored.get(name, DENSE) for name in names}


def _styles(values: str | Sequence[str] | None) -> tuple[str, ...]:
    """Names with a sign add to or take from the default styles. Bare names replace them."""
    names = [values] if isinstance(values, str) else list(values or ())
    for name in names:
        if name.lstrip("+-") not in STYLES + SPECIAL_STYLES:
            raise unknown("value style", name, STYLES + SPECIAL_STYLES)
    base = [name for name in names if name[0] not in "+-"] or STYLES
    styles = tuple(
        s for s in STYLES + SPECIAL_STYLES if (s in base or f"+{s}" in names) and f"-{s}" not in names
    )
    if not styles:
        raise UsageError(f"values={values!r} is empty: it allows no style.")
    return styles


def target(
    operator: str | Operator,
    /,
    *,
    name: str | None = None,
    where: Callable[[Any], object] | None = None,
    env: Mapping[str, str] | None = None,
    numerics: Numerics | Callable[[Any], Numerics] | None = None,
    tensors: Tensors = None,
    values: str | Sequence[str] | None = None,
    **limits: object,
) -> Callable[[Callable[..., Any]], Target]:
    """Declare a function `(device, case, *inputs, *outputs)` as an implementation of `operator`.

    Each further keyword limits a case field to a value, a list or a range, or ties it with `same`.
    """
    if not isinstance(operator, Operator):
        if operator not in BUILT_IN:
            raise unknown("operator", operator, BUILT_IN)
        operator = BUILT_IN[operator]
    if not (tensors in (None, "numpy") or callable(tensors) or isinstance(tensors, Storage | Mapping)):
        raise UsageError(
            f"tensors must be 'numpy', a Storage, a dict of them or a function, not {tensors!r}."
        )
    if not (numerics is None or callable(numerics) or isinstance(numerics, Numerics)):
        raise UsageError(f"numerics must be a Numerics or a function of the case, not {numerics!r}.")
    space, styles = Space(operator, limits, where), _styles(values)
    variables = {key: str(value) for key, value in (env or {}).items()}
    declared_in = inspect.stack(0)[1].filename

    def declare(function: Callable[..., Any]) -> Target:
        function = function.function if isinstance(function, Target) else function
        code = getattr(inspect.unwrap(function), "__code__", None)
        folder = Path(code.co_filename if code else declared_in).resolve().parent
        label = name or str(getattr(function, "__name__", "target"))
        return Target(label, function, folder, space, variables, numerics or Numerics(), tensors, styles)

    return declare
