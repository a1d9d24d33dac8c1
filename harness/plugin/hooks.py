"""The pytest plugin. Every project with kerneldiff installed loads this module, so it imports nothing of weight."""

import os
import sys
from collections.abc import Iterator
from typing import Any

import pytest

DEFAULT_CASES = 6000
# The seed under CI, where a run should repeat.
CI_SEED = 0
seed_key = pytest.StashKey[int]()


def _duration(text: str) -> float:
    import argparse

    from ..durations import parse_duration

    try:
        return parse_duration(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("kerneldiff").addoption
    add("--kerneldiff-device", metavar="TEXT", help="text in the device's or platform's name or version")
    add("--kerneldiff-cases", metavar="N", type=int, help=f"cases for each target (default {DEFAULT_CASES})")
    add(
        "--kerneldiff-for",
        metavar="TIME",
        type=_duration,
        help="time for each target, in place of a number of cases",
    )
    add("--kerneldiff-seed", metavar="N", type=int, help="default: fixed if CI is set, otherwise fresh")
    add("--kerneldiff-timeout", metavar="TIME", type=_duration, help="the limit for one launch (default 10s)")
    add("--kerneldiff-regressions", metavar="DIR", help="default: tests/regressions in the project")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "kerneldiff: a search of a kerneldiff target")
    if (cases := config.getoption("kerneldiff_cases")) is not None and cases < 1:
        raise pytest.UsageError(f"--kerneldiff-cases must be at least 1, not {cases}.")
    seed = getattr(config, "workerinput", {}).get("kerneldiff_seed", config.getoption("kerneldiff_seed"))
    if seed is None:
        in_ci = os.environ.get("CI", "").lower() not in ("", "0", "false")
        seed = CI_SEED if in_ci else int.from_bytes(os.urandom(4)) % 10**9
    config.stash[seed_key] = seed
    # Regression files are plain tests, which the options reach through the environment.
    patch = pytest.MonkeyPatch()
    config.add_cleanup(patch.undo)
    for option in ("device", "timeout"):
        if value := config.getoption(f"kerneldiff_{option}"):
            patch.setenv(f"KERNELDIFF_{option.upper()}", str(value))


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    node.workerinput["kerneldiff_seed"] = node.config.stash[seed_key]


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(
    collector: pytest.Collector, name: str, obj: object
) -> list[pytest.Item] | None:
    module = sys.modules.get("kerneldiff.targets.target")
    if module is None or not isinstance(collector, pytest.Module):
        return None
    # A mark takes a target for one of its arguments, which would leave the target untested in silence.
    if type(obj) is pytest.MarkDecorator and any(type(each) is module.Target for each in obj.args):
        raise collector.CollectError(f"Put @pytest.mark.{obj.name} below @kd.target on {name}, not above it.")
    if type(obj) is not module.Target:
        return None
    from .items import items_for

    return items_for(collector, name)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    if item.get_closest_marker("kerneldiff"):
        from ..systems import unsupported

        if problem := unsupported():
            pytest.fail(problem, pytrace=False)


def pytest_terminal_summary(terminalreporter: Any) -> None:
    def remarks() -> Iterator[str]:
        for outcome in ("passed", "failed", "skipped"):
            for report in terminalreporter.stats.get(outcome, ()):
                yield from getattr(report, "kerneldiff_remarks", ())

    if lines := list(dict.fromkeys(remarks())):
        terminalreporter.section("kerneldiff")
        terminalreporter.line("\n".join(lines))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Any:
    report = yield
    if remarks := getattr(item, "kerneldiff_remarks", None):
        report.kerneldiff_remarks = remarks
    return report
