"""What a campaign knows: its runs, and for each target the coverage and the findings."""

from dataclasses import dataclass, field

from ..findings.finding import Finding, Sighting
from ..search.tally import Tally


@dataclass
class Run:
    started: str
    seed: int
    seconds: float = 0.0
    devices: list[str] = field(default_factory=list)


@dataclass
class Record:
    """`pending` holds failures that have not been shrunk yet, each with the device text that it was seen on.

    `relative` is the target's address from the campaign's folder. `last_run` is the latest run that had it.
    """

    name: str
    source: str
    relative: str
    defect: str = ""
    named: bool = False
    last_run: int = 0
    cases_in_last_run: int = 0
    skipped: str | None = None
    error: str | None = None
    notes: list[str] = field(default_factory=list)
    unconfirmed: list[str] = field(default_factory=list)
    pending: list[tuple[str | None, Sighting]] = field(default_factory=list)
    findings: dict[str, Finding] = field(default_factory=dict)
    tally: Tally = field(default_factory=Tally)

    @property
    def failing(self) -> list[Finding]:
        return [finding for finding in self.findings.values() if finding.status == "failing"]

    @property
    def tested(self) -> bool:
        return bool(
            self.cases_in_last_run or self.pending or any(f.status != "fixed" for f in self.findings.values())
        )

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


@dataclass
class State:
    runs: list[Run] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)

    @property
    def current(self) -> list[Record]:
        return [record for record in self.records if record.last_run == len(self.runs)]

    @property
    def seconds(self) -> float:
        return sum(run.seconds for run in self.runs)

    def problems(self) -> list[str]:
        """Why the latest run could not test."""
        errors = list(dict.fromkeys(record.error for record in self.current if record.error))
        idle = [record for record in self.current if not record.tested and not record.error]
        if not any(record.tested or record.error for record in self.current):
            return [f"{record.name} judged no case: {record.skipped}." for record in idle]
        return errors + [
            f"{record.name} judged no case: {record.skipped}." for record in idle if record.named
        ]

    def exit_status(self) -> int:
        if self.problems():
            return 2
        return int(any(record.failing or record.pending for record in self.current))
