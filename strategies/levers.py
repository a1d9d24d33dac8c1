"""Changes one field of a case that any strategy made, by changing one of the choices behind it.

Every case that comes out is one that the strategy made, so none lies outside it. A choice that moves a field is a
lever of that field. It is literal if the field simply takes its value.
"""

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hypothesis.strategies import SearchStrategy

from ..oracles.fields import Fields
from .choices import Choice, Tape, replay

# The choices of a case that are looked at, and the levers of a field that are pulled.
MOST_CHOICES, MOST_LEVERS = 96, 3
# A lever is tried at every place this near to its lowest and to its own, and at rungs that lie ever further apart.
NEAR = 36
# From a rung whose place a filter refuses, this many further places are tried.
FURTHER = 16
MOST_PULLS = 48
REMEMBERED = 1 << 13


@dataclass(frozen=True)
class Made:
    """`refused` tells that a filter threw away some of the choices that were offered."""

    fields: Fields
    choices: Sequence[Choice]
    refused: bool

    @functools.cached_property
    def tape(self) -> Tape:
        return tuple(choice.value for choice in self.choices)


@dataclass(frozen=True)
class Lever:
    drags: int  # the fewest other fields that move too
    guessed: bool  # filters refused every glance at it
    at: int
    literal: bool


def _differing(one: Fields, other: Fields) -> list[str]:
    return [name for name, value in one.items() if value != other[name]]


def _glances(choice: Choice) -> list[Any]:
    own, low, high = choice.value, choice.low, choice.high
    places: tuple[Any, ...]
    if type(own) is int:
        places = (own + 1, own - 1, choice.simplest, min(high, abs(own) * 2 + 1000))
    elif type(own) is float:
        places = (float(int(own)), own / 2, own * 2, own + 1, choice.simplest, low, high)
    else:
        return [other for other in choice.first_values if other != own]
    return [place for place in dict.fromkeys(places) if low <= place <= high and place != own]


class Levers:
    """`read` gives the fields that a value of the strategy decides, or None if it is no case."""

    def __init__(self, strategy: SearchStrategy[Any], read: Callable[[Any], Fields | None]):
        self._strategy, self._read = strategy, read
        self._tapes: dict[str, Tape] = {}
        self._older: dict[str, Tape] = {}
        # For a field and a wanted value, the lever and the place that came nearest to it last time.
        self._hints: dict[tuple[str, Any], tuple[int, Any]] = {}
        self._play = functools.lru_cache(REMEMBERED)(self._replay)
        self._pulls = functools.lru_cache(256)(self._pull_through)

    def _replay(self, tape: Tape, types: tuple[type, ...]) -> Made | None:
        played = replay(self._strategy, tape)
        fields = self._read(played.value) if played else None
        return Made(fields, played.choices, played.refused) if played and fields is not None else None

    def play(self, tape: Tape) -> Made | None:
        return self._play(tape, tuple(map(type, tape)))

    def remember(self, fields: Fields, tape: Tape) -> None:
        if len(self._tapes) > REMEMBERED:
            self._older, self._tapes = self._tapes, {}
        self._tapes[repr(fields)] = tape

    def recalled(self, fields: Fields) -> Tape | None:
        return self._tapes.get(key := repr(fields), self._older.get(key))

    def _pulled(self, tape: Tape, at: int, place: Any) -> Made | None:
        made = self.play((*tape[:at], place, *tape[at + 1 :]))
        return None if made is None or made.refused else made

    def _pull_through(self, tape: Tape, at: int, choice: Choice) -> dict[Any, Made]:
        """What a lever gives over the whole of its travel."""
        own, low, high = choice.value, choice.low, choice.high
        if type(own) is not int:
            return {place: made for place in _glances(choice) if (made := self._pulled(tape, at, place))}
        starts = (choice.simplest, own)
        near = {start + step for start in starts for step in range(-NEAR, NEAR + 1)}
        distances = [48, 96, *(1 << shift for shift in range(6, (high - low).bit_length()))]
        rungs = {start + side * far for start in starts for far in distances for side in (1, -1)}
        pulls = {}
        for start in sorted({low, high, *near, *rungs}):
            for place in range(start, min(start + (1 if start in near else FURTHER), high + 1)):
                if place >= low and (made := self._pulled(tape, at, place)):
                    pulls[place] = made
                    break
        return pulls

    def _levers(self, made: Made, name: str) -> list[Lever]:
        levers = []
        for at, choice in enumerate(made.choices[:MOST_CHOICES]):
            glances = {place: self._pulled(made.tape, at, place) for place in _glances(choice)}
            changes = [_differing(made.fields, other.fields) for other in glances.values() if other]
            if moving := [len(changed) - 1 for changed in changes if name in changed]:
                literal = all(
                    other and type(other.fields[name]) is type(place) and other.fields[name] == place
                    for place, other in glances.items()
                )
                levers.append(Lever(min(moving), False, at, literal and made.fields[name] == choice.value))
            elif None in glances.values() and not any(changes):
                levers.append(Lever(0, True, at, False))
        levers.sort(key=lambda lever: (lever.guessed, lever.drags))
        if levers and not levers[0].guessed:
            # A lever that drags more fields along belongs to one of those.
            levers = [lever for lever in levers if lever.drags <= levers[0].drags and not lever.guessed]
        return levers[:MOST_LEVERS]

    def _reach(self, made: Made, name: str) -> Iterator[tuple[int, Any, Made]]:
        for lever in self._levers(made, name):
            for place, other in self._pulls(made.tape, lever.at, made.choices[lever.at]).items():
                yield lever.at, place, other

    def values(self, made: Made, name: str) -> Sequence[Any] | None:
        """Values that one pull gives the field, its own included. None stands for any float in some range."""
        levers = self._levers(made, name)
        choices = [made.choices[lever.at] for lever in levers]
        if type(made.fields[name]) is float and any(type(choice.value) is float for choice in choices):
            return None
        if len(levers) == 1 and levers[0].literal and type(choices[0].value) is int:
            return range(choices[0].low, choices[0].high + 1)
        others = []
        for at, place, other in self._reach(made, name):
            others.append(other.fields[name])
            self._hints.setdefault((name, others[-1]), (at, place))
        first = not choices or choices[0].value == choices[0].simplest
        return list(dict.fromkeys([made.fields[name]] * first + others + [made.fields[name]]))

    def _toward(self, made: Made, name: str, goal: Any, *, quick: bool) -> Made:
        """The case with the field at `goal`, or as near to it as the strategy goes."""

        def distance(other: Made) -> tuple[float, int]:
            value = other.fields[name]
            numbers = type(value) in (int, float) and type(goal) in (int, float)
            gap = abs(value - goal) if numbers else float("inf") if value != goal else 0
            return gap, len(_differing(made.fields, other.fields))

        own, hint = made.fields[name], self._hints.get((name, goal))
        literal = [
            (at, goal) for at, c in enumerate(made.choices) if c.value == own and type(goal) is type(own)
        ]
        tried = (self._pulled(made.tape, at, place) for at, place in ([hint] if hint else []) + literal)
        best = made
        for other in filter(None, tried):
            if distance(other) == (0, 1):
                return other
            best = min(best, other, key=distance)
        if (hint and quick) or not distance(best)[0]:
            return best
        best, last = made, (0, made.tape[0] if made.tape else None)
        for _ in range(MOST_PULLS):
            nearest = min(self._reach(best, name), key=lambda pull: distance(pull[2]), default=None)
            if nearest is None or distance(nearest[2])[0] >= distance(best)[0]:
                break
            last, best = nearest[:2], nearest[2]
            if not distance(best)[0]:
                break
        if len(self._hints) > REMEMBERED:
            self._hints = {}
        self._hints[name, goal] = last if best is not made else (len(made.tape), None)
        return best

    def steer(self, made: Made, changes: Mapping[str, Any], *, quick: bool = False) -> Made:
        """The case that comes nearest to the changes. Unless `quick`, the fields that they drag are put back."""
        start = made.fields
        # A field may be able to move only after another has.
        for name, goal in itertools.chain(changes.items(), changes.items() if len(changes) > 1 else ()):
            if made.fields[name] != goal:
                made = self._toward(made, name, goal, quick=quick)
        for name in () if quick else _differing(start, made.fields):
            if name not in changes and made.fields[name] != start[name]:
                back = self._toward(made, name, start[name], quick=False)
                made = back if all(back.fields[n] == made.fields[n] for n in changes) else made
        self.remember(made.fields, made.tape)
        return made
