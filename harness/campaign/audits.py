"""What Oclgrind has yet to check for one job: a quota for each kernel and build, and each branch's smallest case."""

import dataclasses
from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass

from ..errors import CANNOT_CHECK
from ..search.batch import AUDITED_WORK, SMALL_WORK, Batch, BatchResult, Seed
from ..search.builds import Build
from ..search.corpus import Corpus
from .record import Record
from .seeds import Seeds

KERNEL_CASES = 32
BUILD_CASES = 2
# A kernel with every shape compiled in has no end of builds. Those past this many share Oclgrind's spare time.
MOST_BUILDS_A_KERNEL = 24
# A quota is taken up again after each finding that it meets, up to this often.
MOST_TRIES = 4
# What an audit is taken to cost, until some have been timed.
FIRST_SECONDS = 1.0
SEEDS_A_BATCH = 40


@dataclass
class Quota:
    kernels: tuple[str, ...]
    cases: int
    # Without one, it is for all builds of the kernels.
    path: Build | None = None
    tries: int = 0


class Audits:
    def __init__(self) -> None:
        self._queue: deque[Quota] = deque()
        self._builds: Counter[tuple[str, ...]] = Counter()
        self._paths: dict[tuple[str, ...], Build] = {}
        self._running: dict[int, Quota] = {}
        self._spent = FIRST_SECONDS
        self._started = 0
        self._seeds = Seeds(SEEDS_A_BATCH)
        self._branches: set[str] = set()
        self._cases: set[str] = set()
        # The branches whose smallest known case is too large for an interpreter.
        self.too_large: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._queue or self._seeds)

    @property
    def seconds(self) -> float:
        """An estimate, for all that are queued."""
        return (len(self._queue) + len(self._seeds) / SEEDS_A_BATCH) * self._spent / (self._started + 1)

    def add(self, paths: Iterable[Build], corpora: Iterable[Corpus]) -> None:
        for path in paths:
            key = (*path.keys, *path.kernels)
            if key not in self._paths and self._builds[path.kernels] >= MOST_BUILDS_A_KERNEL:
                continue
            if not self._builds[path.kernels]:
                self._queue.append(Quota(path.kernels, KERNEL_CASES))
            if key not in self._paths:
                self._queue.append(Quota(path.kernels, BUILD_CASES, path))
                self._builds[path.kernels] += 1
            self._paths[key] = path
        for feature, entry in (each for corpus in corpora for each in corpus.branches()):
            # Until it is studied, a large case may be far from the smallest.
            if feature in self._branches or (entry.work > SMALL_WORK and entry.pins is None):
                continue
            if entry.work > AUDITED_WORK:
                self.too_large.add(feature)
                continue
            self._branches.add(feature)
            self.too_large.discard(feature)
            if (case := repr(entry.trial.case)) not in self._cases:
                self._cases.add(case)
                self._seeds.add([Seed(entry.trial)])

    def start(self, batch: Batch) -> Batch:
        """The batch, filled with the next quota or with the next cases."""
        self._started += 1
        if not self._queue:
            return self._seeds.fill(batch)
        quota = self._running[batch.seed] = self._queue.popleft()
        quota.tries += 1
        paths = [path for path in self._paths.values() if path.kernels == quota.kernels]
        paths = [path for path in paths if quota.path is None or path.keys == quota.path.keys]
        return dataclasses.replace(batch, cases=quota.cases, paths=paths, stretch=quota.path is None)

    def finish(self, batch: Batch, result: BatchResult, seconds: float, record: Record) -> bool:
        """False if the batch was no audit."""
        if not (batch.paths or self._seeds.settle(batch, result)):
            return False
        self._spent += seconds
        if batch.paths:
            self._settle(self._running.pop(batch.seed), result, record)
        return True

    def _settle(self, quota: Quota, result: BatchResult, record: Record) -> None:
        checked = result.tally.checked_on_oclgrind
        limit = {"hang", "crash"}.intersection(result.kinds)
        if result.failure and not limit:
            quota.cases -= checked
            if quota.cases > 0 and quota.tries < MOST_TRIES:
                self._queue.append(quota)
        elif checked < quota.cases and (limit or not checked) and not (quota.path and quota.path.keys == ()):
            reasons = [f"{CANNOT_CHECK}: {'it takes too long' if k == 'hang' else k}" for k in limit]
            reasons += [why for why, _ in result.missed.most_common()]
            why = next(iter(reasons), "its cases are too large for an interpreter")
            record.unchecked = record.unchecked or why
            if quota.path is None or not reasons:
                what = f"{'a build of ' * bool(quota.path)}{' and '.join(quota.kernels) or 'the target'}"
                record.note(f"Oclgrind did not finish checking {what}: {why}.")

    def cancel(self) -> None:
        self._queue.clear()
        self._seeds = Seeds(SEEDS_A_BATCH)
