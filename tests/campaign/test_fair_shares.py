"""How a campaign divides its time, on a simulated clock and with no device."""

from collections import Counter
from concurrent.futures import Future

import pytest

from kerneldiff.campaign.loop import fuzz
from kerneldiff.campaign.pools import Pool
from kerneldiff.campaign.reporting import Reporter
from kerneldiff.campaign.settings import FuzzTarget, Settings
from kerneldiff.campaign.store import Store
from kerneldiff.model.info import DeviceInfo
from kerneldiff.search.batch import BatchResult
from kerneldiff.targets.loading import TargetRef
from kerneldiff.workers.executor import Executor

SECONDS_A_BATCH = {"quick": 0.25, "slow": 2.0, "novel": 1.0}


class SimulatedPool(Pool):
    """Only the target "novel" keeps reaching new builds."""

    def __init__(self):
        self.spent = Counter()

    def now(self):
        return self.spent.total()

    def submit(self, slot, task, executor, *arguments):
        future, name = Future(), executor.ref.name
        if task is Executor.search:
            self.spent[name] += SECONDS_A_BATCH[name]
            result = BatchResult(arguments[0].feedback)
            result.tally.cases = result.tally.builds[str(self.spent[name] * (name == "novel"))] = 1
            future.set_result(result)
        else:
            future.set_result((DeviceInfo("platform", "device", "1", "gpu"), [], False))
        return future


def test_time_is_shared_equally_except_that_new_builds_earn_more(project):
    pool, store = SimulatedPool(), Store()
    targets = [FuzzTarget(TargetRef(str(project.target(name=name)), name)) for name in SECONDS_A_BATCH]
    fuzz(targets, Settings(seconds=1000, seed=1, regressions=project.root), store, pool, Reporter())
    store.close()
    assert pool.spent.total() == pytest.approx(1000, abs=2)
    assert pool.spent["quick"] == pytest.approx(pool.spent["slow"], rel=0.05)
    assert 2 < pool.spent["novel"] / pool.spent["slow"] < 4
