"""What a campaign knows: its runs, and for each target the coverage and the findings."""

from dataclasses import dataclass, field

from ..model.coverage import Coverage
from ..model.finding import Finding, Sighting
from ..search.batch import STOPPED_BY_KNOWN, BatchResult
from ..search.tally import MOST_LABELS, Tally
from .thinness import thinness

# The share of a batch's cases with unspecified elements that is worth a note.
UNSPECIFIED_SHARE = 0.05
_CAUGHT = "The launcher caught a build error and went on."
# Ends the line of an unconfirmed failure that only changed builds have shown.
ALTERED = WITH_PROBES, LIFTED = " (with probes)", " (on a lifted build)"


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
    `knobs` names the fields of its cases that are knobs.

    Of that run: `missed` counts the cases that proved nothing, by reason, and `untestable` lists the reasons that
    lie with the device or the installation. `unchecked` says why Oclgrind ran no case, and `thin` why a pass says little.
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
    missed: dict[str, int] = field(default_factory=dict)
    untestable: list[str] = field(default_factory=list)
    checked_in_last_run: int = 0
    unchecked: str | None = None
    thin: str | None = None
    knobs: list[str] = field(default_factory=list)
    coverage: Coverage = field(default_factory=Coverage)
    # The target's folder, from which the paths of its coverage start.
    folder: str = ""
    # For each of `FuzzTarget.examples`: "passed", "failed", "not run", or why it was not judged.
    examples: list[str] = field(default_factory=list)
    # The defines whose numbers varied in the latest run, and could not be lifted.
    constants: list[str] = field(default_factory=list)

    def begin(self, run: int) -> None:
        self.last_run, self.cases_in_last_run, self.checked_in_last_run = run, 0, 0
        self.skipped = self.error = self.unchecked = self.thin = None
        self.notes, self.missed, self.untestable = [], {}, []
        self.coverage = Coverage()
        self.examples, self.constants = [], []

    def add(self, result: BatchResult) -> int:
        """Count a batch. Gives the number of builds, kernels and classes that are new."""
        self.cases_in_last_run += result.tally.cases
        self.checked_in_last_run += result.tally.checked_on_oclgrind
        for reason, count in (+result.missed).items():
            label = reason if reason in self.missed or len(self.missed) < MOST_LABELS else "others"
            self.missed[label] = self.missed.get(label, 0) + count
        self.untestable = sorted({*self.untestable, *result.untestable}.intersection(self.missed))
        if result.caught and not self._caught:
            self.note(f"{_CAUGHT} {result.caught}")
        if result.unspecified > max(UNSPECIFIED_SHARE * result.tally.cases, 2):
            self.note(
                "In many cases some elements were unspecified, so any value passed there. "
                "A reference leaves them so where it may overflow or divide by zero."
            )
        for caveat in sorted(result.caveats):
            self.note(caveat)
        if result.bloated:
            self.note("A worker was replaced because its memory kept growing: the target may leak.")
        return self.tally.add(result.tally)

    def cover(self, result: BatchResult, elapsed: float) -> None:
        """Count what a batch reached of the user's files. Its other features only steer the search."""
        coverage = self.coverage
        coverage.sources |= result.sources
        for feature, count in result.hits.items():
            if feature.startswith(tuple(coverage.sources)):
                coverage.history += [(round(elapsed, 2), feature)] * (feature not in coverage.hits)
                coverage.hits[feature] += count
        for gap in sorted(result.gaps):
            self.note(gap)

    def cannot_test(self, reason: str) -> None:
        self.skipped, self.untestable = reason, [reason]

    def conclude(self, few: int) -> None:
        """Say what the run is worth. Fewer than `few` cases make a thin pass."""
        if self.checked_in_last_run:
            self.unchecked = None
        elif not self.unchecked:
            self.unchecked = "no case ran" if not self.tested else "the search ended before its turn"
        if not self.tested and not self.skipped:
            first = sorted(
                self.missed,
                key=lambda why: (why not in (STOPPED_BY_KNOWN, *self.untestable), -self.missed[why]),
            )
            reasons = [*first, *(why for why, _ in self.tally.not_judged.most_common(1))]
            self.skipped = self.error or next(iter(reasons), "the run ended before its turn")
        if not (self.failing or self.pending or self.error or self.skipped in self.untestable):
            untested = (
                "the launcher caught a build error, so a kernel was not tested" if self._caught else None
            )
            self.thin = thinness(self.cases_in_last_run, self.missed, few) or untested

    @property
    def _caught(self) -> bool:
        return any(note.startswith(_CAUGHT) for note in self.notes)

    @property
    def failing(self) -> list[Finding]:
        return [finding for finding in self.findings.values() if finding.status == "failing"]

    @property
    def tested(self) -> bool:
        return bool(self.cases_in_last_run or self.pending or self.failing)

    @property
    def excuse(self) -> str:
        """Why it judged no case."""
        return f"{'could not test here: ' * (self.skipped in self.untestable)}{self.skipped}"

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
        if any(record.tested or record.error for record in self.current):
            idle = [record for record in idle if record.named or record.skipped == STOPPED_BY_KNOWN]
        return errors + [f"{record.name} judged no case: {record.excuse}." for record in idle]

    def exit_status(self) -> int:
        if self.problems():
            return 2
        return int(any(record.failing or record.pending for record in self.current))
