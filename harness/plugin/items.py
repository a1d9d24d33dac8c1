"""A target as pytest items: several independent searches, so that xdist can balance them."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pytest

from ..campaign.loop import fuzz
from ..campaign.pools import Inline
from ..campaign.reporting import Reporter
from ..campaign.settings import FuzzTarget, Settings
from ..campaign.store import Store
from ..campaign.thinness import FEW_CASES
from ..errors import KernelFailure, Untestable
from ..findings.message import failure_message
from ..findings.regression import project_root
from ..reports.text import coverage
from ..search.batch import STOPPED_BY_KNOWN
from ..strategies import UsageError
from ..targets.catalogue import ExpectedFailure
from ..targets.collection import Holder, Variant
from ..targets.loading import TargetRef
from ..targets.outer_run import OuterRun
from ..workers import devices
from ..workers.executor import DEFAULT_TIMEOUT, Executor, close_workers
from ..workers.worker import TeardownWarning
from .hooks import DEFAULT_CASES, runs, seed_key
from .totals import packed

SHARDS = 4
# The default number of cases is given up after this long, as on a slow device or with a build for each case.
DEFAULT_SECONDS = 40.0


def items_for(collector: Holder, variants: Sequence[Variant]) -> list[pytest.Item | pytest.Collector]:
    nodes: list[pytest.Item | pytest.Collector] = []
    for variant in variants:
        test, ref = variant.test, TargetRef(*OuterRun.of(*runs[-1]).enter(variant))
        searches = [
            Search.from_parent(collector, name=f"{test.name}[{shard}]", ref=ref, shard=shard, test=test)
            for shard in range(SHARDS)
        ]
        if "[" in test.name and any(each.endswith(f"::{test.name}") for each in collector.config.args):
            nodes.append(Shards.from_parent(collector, name=test.name, searches=searches))
        else:
            nodes += searches
    return nodes


def _corpora(config: pytest.Config) -> list[Path]:
    here, root = config.invocation_params.dir, project_root(config.rootpath)
    if given := config.getoption("kerneldiff_corpus"):
        return [here / given]
    return list(
        dict.fromkeys([root / "tests/corpus", *(each / "kerneldiff-out/corpus" for each in (here, root))])
    )


class Shards(pytest.Collector):
    """Answers to `FILE::pool[2.0]`, which pytest does not take for a prefix of `pool[2.0][0]`."""

    def __init__(self, *, searches: Sequence[pytest.Item], **options: Any):
        super().__init__(**options)
        self._searches = searches

    def collect(self) -> Sequence[pytest.Item]:
        return self._searches


class Search(pytest.Item):
    """It asks for no fixture: they are set up in the worker, where the launcher runs."""

    def __init__(self, *, ref: TargetRef, shard: int, test: pytest.Function, **options: Any):
        super().__init__(**options)
        # So that `pytest FILE::NAME` selects every shard.
        self.originalname, self._ref, self._shard = test.originalname, ref, shard
        self.kerneldiff_search: dict[str, Any] = {}
        self.own_markers += test.own_markers
        self.keywords.update({mark.name: mark for mark in test.own_markers})
        # What conditions in strings, and the hooks of a conftest, expect of a test.
        self.obj = self.function = test.obj
        self.module, self.cls, self.fixturenames = test.module, test.cls, test.fixturenames
        if hasattr(test, "callspec"):
            self.callspec = test.callspec

    def setup(self) -> None:
        """Start the worker now, so that a fixture's skip or error is this phase's, as in any test."""
        if not self._ref.invocation or self.config.getoption("setuponly", False):
            return
        executor = Executor(self._ref)
        try:
            devices.choose()
        except UsageError:
            return  # the search reports it
        try:
            xfail = executor.worker().call("xfail")
        except ExpectedFailure as reason:
            pytest.xfail(str(reason).removeprefix("xfail: "))
        except Untestable as reason:
            pytest.skip(str(reason))
        except UsageError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        if xfail is not None and not self.get_closest_marker("xfail"):
            self.add_marker(pytest.mark.xfail(reason=xfail))

    def kerneldiff_release(self, following: pytest.Item | None) -> None:
        """Tear the fixtures down after the target's last search, before another test needs what they hold."""
        if self._ref.invocation and not (isinstance(following, Search) and following._ref == self._ref):
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", TeardownWarning)
                close_workers()
            for each in caught:
                if each.category is TeardownWarning:
                    pytest.fail(str(each.message), pytrace=False)

    def _settings(self) -> Settings:
        option, here = self.config.getoption, self.config.invocation_params.dir
        seconds, cases, folder = (option(f"kerneldiff_{name}") for name in ("for", "cases", "regressions"))
        if not seconds and not cases:
            seconds, cases = DEFAULT_SECONDS, DEFAULT_CASES
        return Settings(
            seconds=(seconds or float("inf")) / SHARDS,
            cases=cases and -(-cases // SHARDS),
            seed=self.config.stash[seed_key],
            stream=self._shard,
            streams=SHARDS,
            lifting=not option("kerneldiff_no_lifting"),
            guided=not option("kerneldiff_no_guidance"),
            corpora=_corpora(self.config),
            regressions=(
                here / folder if folder else project_root(self.config.rootpath) / "tests" / "regressions"
            ).resolve(),
            timeout=option("kerneldiff_timeout") or DEFAULT_TIMEOUT,
            findings_a_target=1,
            adopt_all=True,
            quick=False,
            few_cases=FEW_CASES // SHARDS,
        )

    def runtest(self) -> None:
        settings, store, reporter = self._settings(), Store(), Reporter()
        try:
            fuzz([FuzzTarget(self._ref)], settings, store, Inline(), reporter)
        finally:
            store.close()
        (record,) = store.state.records
        self.kerneldiff_search = {
            "target": self.nodeid.rpartition("[")[0],
            "remarks": [*reporter.remarks, f"Seed: --kerneldiff-seed={settings.seed}"],
            "cases": record.cases_in_last_run,
            "lifted": record.tally.lifted_cases,
            "checked": record.checked_in_last_run,
            "unchecked": record.unchecked,
            "notes": record.notes,
            "unconfirmed": record.unconfirmed,
            "thin": record.thin and f"a thin pass: {record.thin}",
            "folder": record.folder,
            "coverage": packed(record.coverage),
        }
        self.user_properties.append(("kerneldiff_cases", record.tally.cases))
        self.add_report_section("call", "kerneldiff", "\n".join(coverage(record.tally)))
        if record.failing:
            messages = [failure_message(record.name, finding) for finding in record.failing]
            raise KernelFailure(
                "\n\n".join([*messages, f"Repeat this run with --kerneldiff-seed={settings.seed}"])
            )
        if record.error:
            raise UsageError(f"{record.error}\nRepeat this run with --kerneldiff-seed={settings.seed}")
        if record.skipped == STOPPED_BY_KNOWN:
            pytest.xfail("a known finding stops every case")
        if record.skipped in record.untestable:
            pytest.skip(record.excuse)
        if record.skipped:
            raise UsageError(f"{record.name} judged no case: {record.skipped}.")

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, KernelFailure | UsageError):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
