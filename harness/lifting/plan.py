"""Decides which of a case's defines are lifted, and so which cases share a build."""

import functools
import hashlib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from ..model.trial import LIFTED_KEY
from ..probes.prediction import Prediction, Predictor
from .constants import Reach, Uses
from .numbers import Define

# The numbers of one build. Defines past them stay constants.
MOST_SLOTS = 1 << 14
REMEMBERED_HEADS, REMEMBERED_PATHS = 64, 1024

Pairs = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Plan:
    """How one case runs on a lifted build. All cases with its `key` can run on the same.

    names: the macros that are lifted. values: the bits of their numbers, by slot.
    variant: what tells the build from others of the source: its constants and its arms.
    """

    key: str
    names: tuple[str, ...]
    values: tuple[int, ...]
    variant: Pairs
    defines: Sequence[Define]
    reach: Reach
    predictor: Predictor

    def spelt(self, names: Sequence[str]) -> Pairs:
        """The defines, with these lifted."""
        slots = itertools.count()
        return tuple(
            (each.name, each.lifted(slots) if each.macro in names else each.value) for each in self.defines
        )


class Planner:
    """For one set of files. Unless it is `certain`, the compiler may read others."""

    def __init__(self, predictor: Predictor, *, certain: bool):
        self.predictor, self._certain = predictor, certain
        self._uses = functools.cache(lambda: Uses.in_files(predictor))
        self._reach = functools.lru_cache(REMEMBERED_HEADS)(self._read_head)
        self._liftable = functools.lru_cache(REMEMBERED_PATHS)(self._find_liftable)

    def plan(
        self,
        defines: Sequence[Define],
        prelude: str,
        prediction: Prediction,
        held: frozenset[str],
        rest: object,
    ) -> Plan | None:
        """None if lifting would gain nothing. The `held` names stay constants, and the `rest` decides the build too."""
        shapes = tuple([(each.name, each.shape) for each in defines])
        known = self._certain and prediction.whole
        arms, undecided = tuple(prediction.arms), frozenset(prediction.undecided) if known else None
        liftable, idle = self._liftable(shapes, prelude, arms, frozenset(prediction.unsure), undecided)
        lifted, values = list[Define](), list[int]()
        for each in defines:
            fits = 0 < len(each.numbers) <= MOST_SLOTS - len(values)
            if fits and each.macro in liftable and each.macro not in held:
                lifted.append(each)
                values += [number.bits for number in each.numbers]
        # A flag only chooses arms, and so gives each build a single case.
        if all(each.value in ("0", "1") and each.macro in idle for each in lifted):
            return None
        names = tuple([each.macro for each in lifted])
        constants = tuple([(each.name, each.value) for each in defines if each.macro not in names])
        key, variant = _identity(shapes, constants, prelude, arms, rest)
        return Plan(
            key, names, tuple(values), variant, defines, self._reach(shapes, prelude)[0], self.predictor
        )

    def _read_head(self, shapes: Pairs, prelude: str) -> tuple[Reach, frozenset[str]]:
        """With the defines that no code has."""
        text = "".join(f"#define {name} {' '.join(shape.split())}\n" for name, shape in shapes) + prelude
        reach = Reach(self._uses(), Uses.in_head(text))
        return reach, frozenset(name.partition("(")[0] for name, _ in shapes) - reach.in_code()

    def _find_liftable(
        self,
        shapes: Pairs,
        prelude: str,
        arms: tuple[str, ...],
        unsure: frozenset[str],
        undecided: frozenset[str] | None,
    ) -> tuple[frozenset[str], frozenset[str]]:
        reach, idle = self._reach(shapes, prelude)
        names = frozenset(name.partition("(")[0] for name, _ in shapes)
        # Where we cannot tell a condition's arm, only cases that give it the same numbers are sure to take the same.
        return names - reach.deciding(undecided) - reach.constants(frozenset(arms), unsure), idle


@functools.lru_cache(REMEMBERED_PATHS)
def _identity(
    shapes: Pairs, constants: Pairs, prelude: str, arms: tuple[str, ...], rest: object
) -> tuple[str, Pairs]:
    digest = hashlib.sha256(ascii((shapes, constants, prelude, arms, rest)).encode()).hexdigest()
    return LIFTED_KEY + digest[:12], (*constants, *((arm, "") for arm in dict.fromkeys(arms)))
