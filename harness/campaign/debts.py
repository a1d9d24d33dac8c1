"""What Oclgrind owes one target on one device: a number of cases for each kernel and each build."""

from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass

from ..search.feedback import CorpusEntry

KERNEL_CASES = 32
BUILD_CASES = 2
# A kernel with every shape compiled in has no end of builds. Those past this many share Oclgrind's spare time.
MOST_BUILDS_A_KERNEL = 24
# A debt is taken up again after each finding that it meets, up to this often.
MOST_TRIES = 4


@dataclass
class Debt:
    kernels: tuple[str, ...]
    cases: int
    # Without one, it is owed to all builds of the kernels.
    path: CorpusEntry | None = None
    tries: int = 0


class Debts:
    def __init__(self) -> None:
        self._owed: deque[Debt] = deque()
        self._builds: Counter[tuple[str, ...]] = Counter()
        self._paths: dict[tuple[str, ...], CorpusEntry] = {}

    def __bool__(self) -> bool:
        return bool(self._owed)

    def incur(self, paths: Iterable[CorpusEntry]) -> None:
        for path in paths:
            key = (*path.builds, *path.kernels)
            if key not in self._paths and self._builds[path.kernels] >= MOST_BUILDS_A_KERNEL:
                continue
            if not self._builds[path.kernels]:
                self._owed.append(Debt(path.kernels, KERNEL_CASES))
            if key not in self._paths:
                self._owed.append(Debt(path.kernels, BUILD_CASES, path))
                self._builds[path.kernels] += 1
            self._paths[key] = path

    def take(self) -> tuple[Debt, list[CorpusEntry]]:
        debt = self._owed.popleft()
        debt.tries += 1
        paths = [path for path in self._paths.values() if path.kernels == debt.kernels]
        return debt, [path for path in paths if debt.path is None or path.builds == debt.path.builds]

    def renew(self, debt: Debt, paid: int) -> None:
        debt.cases -= paid
        if debt.cases > 0 and debt.tries < MOST_TRIES:
            self._owed.append(debt)

    def cancel(self) -> None:
        self._owed.clear()
