"""A target as pytest items: several independent searches, so that xdist can balance them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pytest

from ..campaign.campaign import Campaign, Listener
from ..campaign.pools import Inline
from ..campaign.settings import Entrant, Settings
from ..campaign.store import Store
from ..errors import KernelFailure
from ..findings.regression import project_root
from ..reports.text import coverage, failure_message
from ..search.order import STOPPED_BY_KNOWN
from ..strategies import UsageError
from ..targets.loading import TargetRef
from ..workers.lab import DEFAULT_TIMEOUT
from .hooks import DEFAULT_CASES, seed_key

SHARDS = 4
# The default number of cases is given up after this long, as on a slow device or with a build for each case.
DEFAULT_SECONDS = 40.0


def items_for(module: pytest.Module, attribute: str) -> list[pytest.Item]:
    target = getattr(module.obj, attribute)
    if next(name for name, value in vars(module.obj).items() if value is target) != attribute:
        return []
    ref = TargetRef(str(module.path.resolve()), target.name)
    marks = getattr(target.function, "pytestmark", ())
    return [
        Search.from_parent(module, name=f"{target.name}[{shard}]", ref=ref, shard=shard, marks=marks)
        for shard in range(SHARDS)
    ]


class Remarks(Listener):
    def __init__(self) -> None:
        self.lines: list[str] = []

    def remark(self, text: str) -> None:
        self.lines.append(text)


class Search(pytest.Item):
    def __init__(self, *, ref: TargetRef, shard: int, marks: Sequence[pytest.Mark], **options: Any):
        super().__init__(**options)
        # So that `pytest FILE::NAME` selects every shard.
        self.originalname, self._ref, self._shard = ref.name, ref, shard
        self.kerneldiff_remarks: list[str] = []
        self.add_marker("kerneldiff")
        for mark in marks:
            self.add_marker(getattr(pytest.mark, mark.name).with_args(*mark.args, **mark.kwargs))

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
            regressions=(
                here / folder if folder else project_root(self.config.rootpath) / "tests" / "regressions"
            ).resolve(),
            timeout=option("kerneldiff_timeout") or DEFAULT_TIMEOUT,
            findings_a_target=1,
            adopt_all=True,
        )

    def runtest(self) -> None:
        settings, store, remarks = self._settings(), Store(), Remarks()
        try:
            Campaign([Entrant(self._ref)], settings, store, remarks).run(Inline())
        finally:
            store.close()
        (record,) = store.state.records
        doubts = [f"{record.name}: seen once and never again: {line}" for line in record.unconfirmed]
        self.kerneldiff_remarks = [*remarks.lines, f"Seed: --kerneldiff-seed={settings.seed}", *doubts]
        self.user_properties.append(("kerneldiff_cases", record.tally.cases))
        self.add_report_section("call", "kerneldiff", "\n".join([*record.notes, *coverage(record.tally)]))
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
            pytest.skip(f"could not test here: {record.skipped}")
        if record.skipped:
            raise UsageError(f"{record.name} judged no case: {record.skipped}.")

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, KernelFailure | UsageError):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
