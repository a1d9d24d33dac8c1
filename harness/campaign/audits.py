"""The cases that Oclgrind has yet to check for one job: a quota for each kernel and each build."""

from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass

from ..errors import CANNOT_CHECK
from ..search.batch import BatchResult
from ..search.feedback import CorpusEntry
from .record import Record

KERNEL_CASES = 32
BUILD_CASES = 2
# A kernel with every shape compiled in has no end of builds. Those past this many share Oclgrind's spare time.
MOST_BUILDS_A_KERNEL = 24
# A quota is taken up again after each finding that it meets, up to this often.
MOST_TRIES = 4
# What an audit is taken to cost, until some have been timed.
FIRST_SECONDS = 1.0


@dataclass
class Quota:
    kernels: tuple[str, ...]
    cases: int
    # Without one, it is for all builds of the kernels.
    path: CorpusEntry | None = None
    tries: int = 0


class Audits:
    def __init__(self) -> None:
        self._queue: deque[Quota] = deque()
        self._builds: Counter[tuple[str, ...]] = Counter()
        self._paths: dict[tuple[str, ...], CorpusEntry] = {}
        self._running: dict[int, Quota] = {}
        self._spent = FIRST_SECONDS
        self.started = 0

    def __bool__(self) -> bool:
        return bool(self._queue)

    @property
    def seconds(self) -> float:
        """An estimate, for all that are queued."""
        return len(self._queue) * self._spent / (self.started + 1)

    def add(self, paths: Iterable[CorpusEntry]) -> None:
        for path in paths:
            key = (*path.builds, *path.kernels)
            if key not in self._paths and self._builds[path.kernels] >= MOST_BUILDS_A_KERNEL:
                continue
            if not self._builds[path.kernels]:
                self._queue.append(Quota(path.kernels, KERNEL_CASES))
            if key not in self._paths:
                self._queue.append(Quota(path.kernels, BUILD_CASES, path))
                self._builds[path.kernels] += 1
            self._paths[key] = path

    def start(self, seed: int) -> tuple[Quota, list[CorpusEntry]]:
        """The next quota and its paths, for the batch with this seed."""
        quota = self._running[seed] = self._queue.popleft()
        quota.tries += 1
        self.started += 1
        paths = [path for path in self._paths.values() if path.kernels == quota.kernels]
        return quota, [path for path in paths if quota.path is None or path.builds == quota.path.builds]

    def finish(self, seed: int, result: BatchResult, seconds: float, record: Record) -> None:
        quota, checked = self._running.pop(seed), result.tally.checked_on_oclgrind
        limit = {"hang", "crash"}.intersection(result.kinds)
        self._spent += seconds
        if result.failure and not limit:
            quota.cases -= checked
            if quota.cases > 0 and quota.tries < MOST_TRIES:
                self._queue.append(quota)
        elif (
            checked < quota.cases and (limit or not checked) and not (quota.path and quota.path.builds == ())
        ):
            reasons = [f"{CANNOT_CHECK}: {kind}" for kind in limit]
            reasons += [why for why, _ in result.missed.most_common()]
            why = next(iter(reasons), "its cases are too large for an interpreter")
            record.unchecked = record.unchecked or why
            if quota.path is None or not reasons:
                what = f"{'a build of ' * bool(quota.path)}{' and '.join(quota.kernels) or 'the target'}"
                record.note(f"Oclgrind did not finish checking {what}: {why}.")

    def cancel(self) -> None:
        self._queue.clear()
