"""The `target` decorator, and what it records."""

import dataclasses
import inspect
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from hypothesis.strategies import SearchStrategy

from ..oracles import Case, Numerics
from ..oracles.case import rules_of
from ..oracles.fields import Fields
from ..strategies import Operator, UsageError
from ..strategies.bundled import BUILT_IN
from ..strategies.knobs import parse_knobs
from ..strategies.limits import unknown
from ..strategies.operators import sampler_of, space_of
from ..strategies.sampling import Sampler
from ..strategies.space import Space
from ..strategies.steering import SteeredSampler
from ..strategies.values import EVERY_STYLE, STYLES
from . import registry
from .examples import Example, checked, listed
from .storage import DENSE, Storage

Stored = Storage | Mapping[str, Storage]
Tensors = Stored | Callable[[Any], Stored] | Literal["numpy"] | None
_ABSENT: Any = object()


@dataclass(eq=False)
class Target:
    """Not frozen, because a pytest mark above the decorator sets `pytestmark`."""

    name: str
    function: Callable[..., Any]
    folder: Path
    operator: Operator
    space: Space
    env: Mapping[str, str]
    numerics: Numerics | Callable[[Any], Numerics]
    tensors: Tensors
    styles: tuple[str, ...]
    origin: registry.Origin
    pytestmark: list[Any] = field(default_factory=list)
    given_examples: tuple[Example, ...] = ()
    _called: bool = False

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        """Call the function, as one target that builds on another does."""
        self._called = True
        return self.function(*arguments, **keywords)

    @property
    def __name__(self) -> str:
        """A pytest mark applies itself only to what has a name, and is no lambda."""
        return self.name.strip("<>")

    @property
    def marks(self) -> list[Any]:
        """The pytest marks below the decorator, and those above it."""
        below = getattr(self.function, "pytestmark", [])
        return [*(below if isinstance(below, list) else [below]), *self.pytestmark]

    @property
    def used(self) -> bool:
        """Whether anything has called it, or looked into its cases."""
        return self._called or "domains" in vars(self.space)

    @cached_property
    def examples(self) -> tuple[Fields, ...]:
        """The cases of `examples=`, complete and checked."""
        return checked(self.name, self.space, self.given_examples) if self.given_examples else ()

    @cached_property
    def sampler(self) -> Sampler | SteeredSampler:
        return sampler_of(self.operator, self.space)

    @property
    def cases(self) -> SearchStrategy[Any]:
        """A Hypothesis strategy for the cases within its limits, knobs included."""
        return self.sampler.strategy()

    def numerics_for(self, case: Case) -> Numerics:
        return self.numerics(case) if callable(self.numerics) else self.numerics

    def storage_for(self, case: Case, names: Sequence[str]) -> dict[str, Storage]:
        if self.tensors is None:
            return dict.fromkeys(names, DENSE)
        stored = self.tensors(case) if callable(self.tensors) else self.tensors
        if not isinstance(stored, Mapping):
            return dict.fromkeys(names, stored if isinstance(stored, Storage) else DENSE)
        for name in stored.keys() - names:
            raise unknown("tensor", name, names)
        return {name: stored.get(name, DENSE) for name in names}


def _styles(operator: Operator, values: str | Sequence[str] | None) -> tuple[str, ...]:
    """Names with a sign add to or take from the default styles. Bare names replace them."""
    names = [values] if isinstance(values, str) else list(values or ())
    for name in names:
        if name.lstrip("+-") not in EVERY_STYLE:
            raise unknown("value style", name, EVERY_STYLE)
    base = [name for name in names if name[0] not in "+-"] or (*STYLES, *operator.styles)
    styles = tuple(s for s in EVERY_STYLE if (s in base or f"+{s}" in names) and f"-{s}" not in names)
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
    knobs: Mapping[str, Any] | None = _ABSENT,
    examples: Iterable[Example] | None = _ABSENT,
    **limits: object,
) -> Callable[[Callable[..., Any]], Target]:
    """Declare a function `(device, case, *inputs, *outputs)` as an implementation of `operator`.

    Each further keyword limits a case field to a value, a list or a range, or ties it with `same`.
    `knobs` lists the values of each tuning parameter, simplest first. A knob is read as `case.NAME`.
    `examples` lists cases, as dicts of fields, that always run and that seed the search.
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
    if "knobs" in rules_of(operator.case_type) and knobs is not _ABSENT:
        limits["knobs"], knobs = knobs, None
    if "examples" in rules_of(operator.case_type) and examples is not _ABSENT:
        limits["examples"], examples = examples, None
    for option in limits.keys() & vars(Numerics()).keys() - rules_of(operator.case_type).keys():
        raise UsageError(f"Unknown field {option!r}. Declare it as numerics=kd.Numerics({option}=...).")
    given = () if examples is _ABSENT or examples is None else listed(examples)
    tuned = parse_knobs(operator.case_type, {} if knobs is _ABSENT or knobs is None else knobs)
    space, styles = space_of(operator, limits, where, tuned), _styles(operator, values)
    own = dataclasses.replace(operator, case_type=space.case_type) if tuned else operator
    variables = {key: str(value) for key, value in (env or {}).items()}
    caller, tick = sys._getframe(1), next(registry.clock)
    declared_in, line = caller.f_code.co_filename, caller.f_lineno

    def declare(function: Callable[..., Any]) -> Target:
        function = function.__func__ if isinstance(function, staticmethod | classmethod) else function
        base = function if isinstance(function, Target) else None
        function = base.function if base else function
        code = getattr(inspect.unwrap(function), "__code__", None)
        folder = Path(code.co_filename if code else declared_in).resolve().parent
        label = name or str(getattr(function, "__name__", "target"))
        origin = registry.origin(declared_in, line, tick, base)
        made = Target(
            label, function, folder, own, space, variables, numerics or Numerics(), tensors, styles, origin
        )
        made.pytestmark = list(base.pytestmark) if base else []
        made.given_examples = given
        # where= may use a name that its file defines further down. The check then waits for the first use.
        with suppress(NameError):
            _ = made.examples
        registry.note(made)
        return made

    return declare
