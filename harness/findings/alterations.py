"""Tells which of the search's changes to a build brought about a failure that the user's own build lacks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from ..lifting.blame import culprits
from ..model.finding import Reproducer
from ..model.trial import Conditions, Trial
from ..workers.executor import Executor


@dataclass(frozen=True)
class Dismissed:
    """No new fault after all. "our settings" is a failure that the user's own build does not have.

    "probes" is one that only instrumented code has, and "lifting" one that needs the `culprits` to be lifted.
    An "unconfirmed" one may need any of its `culprits`. A "steep" one is slow, with a time that grows faster than its size.
    """

    why: Literal[
        "needs alignment", "slow", "steep", "known", "our settings", "probes", "lifting", "unconfirmed"
    ]
    culprits: tuple[str, ...] = ()


def lifted_in(executor: Executor, trial: Trial) -> tuple[str, ...]:
    """The names. A launch may cost the worker, and then there would be no outcome to tell them."""
    outcome = executor.run(trial, Conditions(executor.timeout, launches=False)) if trial.lifting else None
    return tuple(dict.fromkeys(outcome.lifted if outcome else ()))


def to_blame(
    executor: Executor, failing: Reproducer, fails: Callable[[Reproducer], bool]
) -> Dismissed | None:
    """None if it fails with neither probes nor lifting too, or if it had neither."""
    trial = failing.trial
    names = lifted_in(executor, trial)
    if not (names or failing.probed) or fails(failing.unaltered):
        return None
    bare = failing.but(probes="none")
    if not names or (failing.probed and not fails(bare)):
        return Dismissed("probes")

    def sound(lifted: Sequence[str]) -> bool:
        return not fails(bare.but(held=(*trial.held, *(name for name in names if name not in lifted))))

    return Dismissed("lifting", tuple(culprits(names, sound)))
