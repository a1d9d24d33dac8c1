"""Hypothesis's choice sequences: supplying them, replaying them and shrinking from one.

Every use of Hypothesis's internals is in this module.
"""

import base64
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from random import Random
from typing import Any, TypeVar

from hypothesis import HealthCheck, Phase, Verbosity, errors, find, given, seed, settings
from hypothesis.control import BuildContext
from hypothesis.database import choices_from_bytes, choices_to_bytes
from hypothesis.internal.conjecture.choice import ChoiceNode, choice_from_index, choice_permitted
from hypothesis.internal.conjecture.data import ConjectureData
from hypothesis.internal.conjecture.providers import PrimitiveProvider
from hypothesis.strategies import SearchStrategy

T = TypeVar("T")
Data = ConjectureData
Tape = tuple[Any, ...]
_TYPES = {"boolean": bool, "integer": int, "float": float, "string": str, "bytes": bytes}


class Supply(PrimitiveProvider):
    """A back end whose next choice is `offer()`. One that does not fit becomes the nearest, or the simplest."""

    def __init__(self, offer: Callable[[], Any]):
        super().__init__(None)
        self.offer = offer

    def _next(self, kind: Any, constraints: Any) -> Any:
        value = self.offer()
        if type(value) is _TYPES[kind]:
            if kind in ("integer", "float"):
                low, high = constraints["min_value"], constraints["max_value"]
                value = low if low is not None and value < low else value
                value = high if high is not None and value > high else value
            if choice_permitted(value, constraints):
                return value
        return choice_from_index(0, kind, constraints)

    def draw_boolean(self, *_: Any, **constraints: Any) -> Any:
        return self._next("boolean", constraints)

    def draw_integer(self, *_: Any, **constraints: Any) -> Any:
        return self._next("integer", constraints)

    def draw_float(self, *_: Any, **constraints: Any) -> Any:
        return self._next("float", constraints)

    def draw_string(self, *_: Any, **constraints: Any) -> Any:
        return self._next("string", constraints)

    def draw_bytes(self, *_: Any, **constraints: Any) -> Any:
        return self._next("bytes", constraints)


def _playing(tape: Tape) -> Supply:
    choices = iter(tape)
    return Supply(lambda: next(choices, None))


@contextmanager
def supplied(data: Data, supply: Supply) -> Iterator[None]:
    """The supply stands in for chance alone: what Hypothesis replays or shrinks, and an outer supply, come first."""
    own = data.provider
    data.provider = own if isinstance(own, Supply) else supply
    try:
        yield
    finally:
        data.provider = own


class Drawing(SearchStrategy[T]):
    """A strategy that is a function of Hypothesis's data."""

    def __init__(self, draw: Callable[[Data], T], name: str = "cases()"):
        super().__init__()
        self._draw, self._name = draw, name

    def do_draw(self, data: Data) -> T:
        return self._draw(data)

    def __repr__(self) -> str:
        return self._name


def draw_seed(data: Data) -> int:
    """Hypothesis picks a first choice that it has not tried, and leaves the rest to the back end."""
    return int.from_bytes(data.draw_bytes(8, 8))


def taped(strategy: SearchStrategy[T], start: Tape | None = None) -> SearchStrategy[tuple[T, Tape]]:
    """The strategy's values, each with the choices that make it. With `start`, it makes those, and shrinks."""

    def draw(data: Data) -> tuple[T, Tape]:
        if start is None:
            first, value = len(data.nodes), data.draw(strategy)
        else:
            draw_seed(data)
            with supplied(data, _playing(start)):
                first, value = len(data.nodes), data.draw(strategy)
        return value, tuple(node.value for node in data.nodes[first:] if not node.was_forced)

    return Drawing(draw)


@dataclass(frozen=True)
class Choice:
    """One choice that a strategy made. A number lay from `low` to `high`."""

    value: Any
    low: Any
    high: Any
    first_values: tuple[Any, ...]

    @property
    def simplest(self) -> Any:
        return self.first_values[0]


def _choice(node: ChoiceNode) -> Choice:
    constraints: Any = node.constraints
    low, high = constraints.get("min_value"), constraints.get("max_value")
    first = [choice_from_index(0, node.type, constraints)]
    if node.type == "integer":
        low, high = -(2**62) if low is None else low, 2**62 if high is None else high
    elif node.type != "float" and not node.trivial:
        first.append(node.value)
    elif node.type == "boolean" and choice_permitted(True, constraints):
        first.append(True)
    return Choice(node.value, low, high, tuple(first))


@dataclass(frozen=True)
class Replay:
    """If a filter `refused` some of the choices, they are left out."""

    value: Any
    choices: Sequence[Choice]
    refused: bool


def replay(strategy: SearchStrategy[Any], tape: Tape) -> Replay | None:
    """What the strategy makes of these choices, and of the simplest ones after them. None if it makes nothing."""
    data = Data(random=Random(0), provider=_playing(tape))
    try:
        with BuildContext(data, wrapped_test=replay):
            value = data.draw(strategy)
    # If the strategy itself is at fault, the search meets that and reports it.
    except (errors.StopTest, Exception):
        return None
    data.freeze()
    spans = [span for span in data.spans if span.discarded] if data.has_discards else []
    dropped = {place for span in spans for place in range(span.start, span.end)}
    kept = [_choice(node) for at, node in enumerate(data.nodes) if not node.was_forced and at not in dropped]
    return Replay(value, kept, bool(dropped))


def encode(tape: Tape) -> str:
    return base64.b64encode(choices_to_bytes(tape)).decode()


def decode(text: str) -> Tape:
    return tuple(choices_from_bytes(base64.b64decode(text)) or ())


def quiet_settings(examples: int, *phases: Phase) -> settings:
    """The same whichever profile is loaded."""
    return settings(
        max_examples=examples,
        phases=phases,
        database=None,
        deadline=None,
        derandomize=False,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )


def draw_batch(strategy: SearchStrategy[T], count: int, batch_seed: int) -> list[T]:
    drawn: list[T] = []

    @seed(batch_seed)
    @quiet_settings(count, Phase.generate)
    @given(strategy)
    def collect(example: T) -> None:
        drawn.append(example)

    collect()
    return drawn


def simplest(strategy: SearchStrategy[T]) -> T | None:
    with suppress(errors.NoSuchExample, errors.Unsatisfiable):
        options = quiet_settings(200, Phase.generate, Phase.shrink)
        return find(strategy, lambda value: True, settings=options, random=Random(0))
    return None


def shrink(strategy: SearchStrategy[T], fails: Callable[[T], bool]) -> None:
    """Let Hypothesis shrink the first value that fails, of the few that the strategy gives first."""
    with suppress(errors.NoSuchExample, errors.Unsatisfiable, errors.Flaky):
        find(strategy, fails, settings=quiet_settings(10, Phase.generate, Phase.shrink), random=Random(0))
