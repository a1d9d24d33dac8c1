"""The pytest plugin. Every project with kerneldiff installed loads this module, so it imports nothing of weight."""

import os
import sys
from collections.abc import Generator, Iterator
from typing import Any

import pytest

DEFAULT_CASES = 6000
# The seed under CI, where a run should repeat.
CI_SEED = 0
seed_key = pytest.StashKey[int]()
# The runs under way, innermost last, each with its environment from before any fixture ran. Loading reads this.
runs: list[tuple[pytest.Config, dict[str, str]]] = []
# Until it is imported, there can be no target.
_TARGET_MODULE = "kerneldiff.targets.target"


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
    runs.append(run := (config, dict(os.environ)))
    config.add_cleanup(lambda: runs.remove(run))
    # Regression files are plain tests, which the options reach through the environment.
    patch = pytest.MonkeyPatch()
    config.add_cleanup(patch.undo)
    for option in ("device", "timeout"):
        if value := config.getoption(f"kerneldiff_{option}"):
            patch.setenv(f"KERNELDIFF_{option.upper()}", str(value))


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    node.workerinput["kerneldiff_seed"] = node.config.stash[seed_key]


def _with_targets(collector: pytest.Module | pytest.Class) -> None:
    """No hook follows a collector's last name, and a target may have no name at all."""
    collect = collector.collect

    def collect_with_targets() -> list[pytest.Item | pytest.Collector]:
        nodes = list(collect())
        if _TARGET_MODULE not in sys.modules or not getattr(collector.obj, "__test__", True):
            return nodes
        from ..targets.collection import variants_of

        if not (variants := variants_of(collector)):
            return nodes
        from .items import items_for

        return [*nodes, *items_for(collector, variants)]

    vars(collector)["collect"] = collect_with_targets


@pytest.hookimpl(wrapper=True)
def pytest_pycollect_makemodule() -> Generator[None, pytest.Module, pytest.Module]:
    module = yield
    _with_targets(module)
    return module


@pytest.hookimpl(wrapper=True)
def pytest_pycollect_makeitem() -> Generator[None, object, object]:
    made = yield
    if type(made) is pytest.Class:
        _with_targets(made)
    return made


@pytest.hookimpl(specname="pytest_pycollect_makeitem", tryfirst=True)
def pytest_pycollect_makeitem_of_no_target(obj: object) -> list[pytest.Item] | None:
    """A target named test_... is no test function."""
    module = sys.modules.get(_TARGET_MODULE)
    held = getattr(obj, "__func__", None) if type(obj) in (staticmethod, classmethod) else obj
    return [] if module and type(held) is module.Target else None


def pytest_collection_finish() -> None:
    environ = runs[-1][1]
    environ.clear()
    environ.update(os.environ)
    if registry := sys.modules.get("kerneldiff.targets.registry"):
        registry.strays.clear()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call() -> Generator[None, None, None]:
    try:
        yield
    finally:
        stray = None
        if _TARGET_MODULE in sys.modules:
            from ..targets.declared import untested_strays

            stray = untested_strays()
    if stray:
        pytest.fail(stray, pytrace=False)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item: pytest.Item, nextitem: pytest.Item | None) -> Generator[None, None, None]:
    try:
        yield
    finally:
        if release := getattr(item, "kerneldiff_release", None):
            release(nextitem)


@pytest.hookimpl(tryfirst=True)
def pytest_sessionfinish() -> None:
    """Fixtures in workers are torn down before a conftest takes away what they rest on."""
    if lab := sys.modules.get("kerneldiff.workers.lab"):
        lab.close_workers()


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
