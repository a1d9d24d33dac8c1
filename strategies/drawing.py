"""Seeded batches from a Hypothesis strategy, the same whichever settings profile is loaded."""

from typing import TypeVar

from hypothesis import HealthCheck, Phase, Verbosity, given, seed, settings
from hypothesis.strategies import SearchStrategy

T = TypeVar("T")


def quiet_settings(examples: int, *phases: Phase) -> settings:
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
