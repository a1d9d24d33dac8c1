"""Cases and lengths as Hypothesis strategies.

Each field is one choice, whose lower values are simpler, so Hypothesis shrinks the fields themselves. Which values
are worth trying is another matter. A seed comes first, and what is proposed from it supplies the fresh choices.
"""

import functools
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping
from typing import Any

from hypothesis import reject
from hypothesis.strategies import SearchStrategy

from ..oracles.case import Case
from . import lengths
from .assembly import Assembler
from .choices import Data, Drawing, Supply, draw_seed, supplied
from .limits import Domain, UsageError

# Hypothesis exchanges the spans that share a label, if that makes their choices simpler.
_MIRRORED = 0x6D6972726F72


def drawing(
    assembler: Assembler,
    problem: Callable[[Case], object],
    propose: Callable[[int], Mapping[str, Any]],
    *,
    shrinks: bool = True,
) -> Drawing[Case]:
    roles = assembler.roles
    sides = {name: roles.partners.get(name, name) for pair in roles.mirror * shrinks for name in pair}

    def draw(data: Data) -> Case:
        side: str | None = None

        def enter(other: str | None) -> None:
            nonlocal side
            if side and other != side:
                data.stop_span()
            if other and other != side:
                data.start_span(_MIRRORED)
            side = other

        # Nothing is proposed while Hypothesis replays.
        proposal, supply = functools.cache(functools.partial(propose, draw_seed(data))), Supply(int)

        def choose(name: str, domain: Domain, low: Any, high: Any, block: int) -> Any:
            enter(sides.get(name))
            values, rule = domain.values, assembler.rules[name]
            if values is None:
                if type(domain.floor) is not float:
                    return domain.floor
                least = max(bound for bound in (low, rule.minimum, -sys.float_info.max) if bound is not None)
                most = min(bound for bound in (high, rule.maximum, sys.float_info.max) if bound is not None)
                if least > most:
                    reject()
                supply.offer = lambda: proposal()[name] != domain.floor
                unusual = data.draw_boolean()
                supply.offer = lambda: float(proposal()[name])
                number = data.draw_float(float(least), float(most), allow_nan=False)
                return number if unusual else domain.nearest(domain.floor, low, high)
            first = bisect_left(values, low) if domain.ordered and low is not None else 0
            last = (bisect_right(values, high) if domain.ordered and high is not None else len(values)) - 1
            if first > last:
                reject()
            supply.offer = lambda: domain.place(proposal()[name])
            place = data.draw_integer(first, last, shrink_towards=domain.place(domain.floor))
            return domain.nearest(values[place], low, high, block)

        with supplied(data, supply):
            case = assembler.assemble(choose)
        enter(None)
        if case is None or problem(case):
            reject()
        return case

    return Drawing(draw, f"cases({assembler.case_type.__name__})")


def sizes(*, minimum: int = 1, maximum: int = lengths.LONGEST) -> SearchStrategy[int]:
    """Axis lengths: mostly small, and sometimes a mid size, a block size give or take one, or past 16 bits."""
    if minimum > maximum:
        raise UsageError(f"sizes(minimum={minimum}, maximum={maximum}) is empty: it allows no value.")

    def propose(seed: int) -> int:
        rng = lengths.QuickRandom(seed)
        small = minimum + rng.randrange(min(16, maximum - minimum + 1))
        return small if rng.randrange(6) else lengths.stretched(rng)

    def draw(data: Data) -> int:
        with supplied(data, Supply(functools.partial(propose, draw_seed(data)))):
            return data.draw_integer(minimum, maximum, shrink_towards=minimum)

    return Drawing(draw, f"sizes(minimum={minimum}, maximum={maximum})")
