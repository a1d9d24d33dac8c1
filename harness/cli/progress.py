"""What a running campaign shows: a live line on a terminal, and plain lines anywhere else."""

import datetime
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from ..campaign.budget import Budget
from ..campaign.record import Record, State
from ..campaign.reporting import Reporter
from ..findings.message import failure_message
from ..model.finding import Finding

# Plain lines come this often at first, and then ever more seldom, so that a night's log stays short.
FIRST_INTERVAL, LONGEST_INTERVAL = 5.0, 300.0


def status_line(state: State, budget: Budget) -> str:
    records = state.current
    cases, failing = sum(r.cases_in_last_run for r in records), sum(len(r.failing) for r in records)
    remaining = max(budget.remaining, 0)
    left = (
        f", {datetime.timedelta(seconds=round(remaining))} left"
        if remaining < math.inf
        else ", no time limit"
    )
    shrinking = ", shrinking" * any(record.pending for record in records)
    rate = cases / max(budget.elapsed, 1e-9)
    return f"{cases:,} cases, {rate:,.0f} a second, {failing} finding{'s' * (failing != 1)}{left}{shrinking}"


class Lines(Reporter):
    def __init__(self, *, brief: bool):
        super().__init__()
        self._brief, self._next = brief, FIRST_INTERVAL

    def show(self, text: str) -> None:
        click.echo(text)

    def found(self, record: Record, finding: Finding) -> None:
        brief = f"Found {record.name}: {finding.kind}"
        self.show(brief if self._brief else f"\n{failure_message(record.name, finding, record.defect)}\n")

    def tick(self, state: State, budget: Budget) -> None:
        if budget.elapsed > self._next:
            self._next = budget.elapsed + min(max(FIRST_INTERVAL, budget.elapsed / 5), LONGEST_INTERVAL)
            self.show(status_line(state, budget))


class Terminal(Lines):
    def __init__(self, *, brief: bool):
        from rich.console import Console

        super().__init__(brief=brief)
        self._console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
        self.status = self._console.status("Starting")

    def show(self, text: str) -> None:
        self._console.print(text)

    def tick(self, state: State, budget: Budget) -> None:
        self.status.update(status_line(state, budget))


@contextmanager
def progress(*, brief: bool) -> Iterator[Reporter]:
    if sys.stdout.isatty():
        terminal = Terminal(brief=brief)
        with terminal.status:
            yield terminal
    else:
        yield Lines(brief=brief)
