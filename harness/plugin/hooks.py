"""The pytest plugin. Every project with kerneldiff installed loads this module, so it imports nothing of weight."""

import os
import sys
import warnings
from collections.abc import Generator
from typing import Any

import pytest

DEFAULT_CASES = 6000
# The seed under CI, where a run should repeat.
CI_SEED = 0
seed_key = pytest.StashKey[int]()
_searches_key = pytest.StashKey[list[dict[str, Any]]]()
# The runs under way, innermost last, each with its environment from before any fixture ran. Loading reads this.
runs: list[tuple[pytest.Config, dict[str, str]]] = []
# Until it is imported, there can be no target.
_TARGET_MODULE = "kerneldiff.targets.target"
_RUN_NO_TEST = ("collectonly", "setuponly", "showfixtures", "show_fixtures_per_test", "cacheshow")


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
    add("--kerneldiff-corpus", metavar="DIR", help="default: tests/corpus and kerneldiff-out/corpus")
    add("--kerneldiff-no-lifting", action="store_true", help="give each set of defines a build of its own")
    add("--kerneldiff-no-guidance", action="store_true", help="instrument nothing, and replay no corpus")
    add("--kerneldiff-fail-thin", action="store_true", help="fail if few cases were judged, or most declined")
    add(
        "--kerneldiff-min-coverage",
        metavar="PERCENT",
        type=float,
        help="fail if the searches together reach a smaller share of branches",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "kerneldiff: a search of a kerneldiff target")
    if (cases := config.getoption("kerneldiff_cases")) is not None and cases < 1:
        raise pytest.UsageError(f"--kerneldiff-cases must be at least 1, not {cases}.")
    if (least := config.getoption("kerneldiff_min_coverage")) is not None and not 0 <= least <= 100:
        raise pytest.UsageError(f"--kerneldiff-min-coverage must be from 0 to 100, not {least:g}.")
    if (corpus := config.getoption("kerneldiff_corpus")) and not (
        config.invocation_params.dir / corpus
    ).is_dir():
        raise pytest.UsageError(f"--kerneldiff-corpus: there is no folder {corpus}.")
    seed = getattr(config, "workerinput", {}).get("kerneldiff_seed", config.getoption("kerneldiff_seed"))
    if seed is None:
        in_ci = os.environ.get("CI", "").lower() not in ("", "0", "false")
        seed = CI_SEED if in_ci else int.from_bytes(os.urandom(4)) % 10**9
    config.stash[seed_key] = seed
    config.stash[_searches_key] = []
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


def _least_coverage(config: pytest.Config) -> float | None:
    """An xdist worker sees only a part of the searches, and some sessions are meant to run none."""
    idle = any(config.getoption(name, False) for name in _RUN_NO_TEST)
    least: float | None = config.getoption("kerneldiff_min_coverage")
    return None if idle or hasattr(config, "workerinput") else least


@pytest.hookimpl(tryfirst=True)
def pytest_sessionfinish(session: pytest.Session) -> None:
    """Fixtures in workers are torn down before a conftest takes away what they rest on."""
    if executor := sys.modules.get("kerneldiff.workers.executor"):
        executor.close_workers()
    searches, least = session.config.stash[_searches_key], _least_coverage(session.config)
    if not session.exitstatus and (searches or least is not None):
        from .totals import failures

        if any(failures(searches, least)):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.hookimpl(specname="pytest_runtest_call", tryfirst=True)
def pytest_runtest_call_on_other_systems(item: pytest.Item) -> None:
    if item.get_closest_marker("kerneldiff"):
        from ..systems import unsupported

        if problem := unsupported():
            pytest.fail(problem, pytrace=False)


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    if search := getattr(report, "kerneldiff_search", None):
        runs[-1][0].stash[_searches_key].append(search)


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    searches, least = config.stash[_searches_key], _least_coverage(config)
    if searches or least is not None:
        from .totals import lines

        terminalreporter.section("kerneldiff")
        terminalreporter.line("\n".join(lines(searches, least)))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> Any:
    report = yield
    if call.when != "call":
        return report
    if search := getattr(item, "kerneldiff_search", None):
        report.kerneldiff_search = search
    thin, replay = search and search["thin"], sys.modules.get("kerneldiff.findings.replay")
    if replay and report.skipped and call.excinfo and str(call.excinfo.value).startswith(replay.DECLINED):
        thin = str(call.excinfo.value)
    if thin and not report.failed:
        _warn_or_fail(item, report, f"{item.name}: {thin}")
    return report


def _warn_or_fail(item: pytest.Item, report: pytest.TestReport, text: str) -> None:
    if item.config.getoption("kerneldiff_fail_thin"):
        report.outcome, report.longrepr = "failed", text
        vars(report).pop("wasxfail", None)
        return
    # Recorded and not raised, so that `filterwarnings = error` does not decide what the option is there for.
    message = warnings.WarningMessage(UserWarning(text), UserWarning, str(item.path), 0)
    item.ihook.pytest_warning_recorded.call_historic(
        kwargs={"warning_message": message, "when": "runtest", "nodeid": item.nodeid, "location": None}
    )
