"""Runs pytest quietly inside this process, on the targets of one file."""

import importlib
import importlib.metadata
import os
import pkgutil
import sys
import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from functools import partial
from io import StringIO
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

from ..errors import KernelFailure, TargetError, Untestable
from ..strategies import UsageError
from . import collection, declared, project, registry
from .catalogue import Entry, ExpectedFailure, Invocation
from .collection import Variant
from .importing import import_root
from .options import plugins_for
from .target import Target

# pytest's own plugins that write files, stop for input, install handlers or turn warnings into errors.
_UNWANTED = {
    "debugging", "faulthandler", "junitxml", "lfplugin", "nfplugin", "pastebin", "setuponly", "setupplan",
    "stepwise", "threadexception", "unraisableexception", "warnings",
}  # fmt: skip
# The plugins that are left out would have registered their marks.
_LENIENT = ("-o", "strict_markers=false", "-o", "strict_config=false")
# Set after parsing, since the plugin that offers an option may be disabled.
_OVERRIDES = {
    **dict.fromkeys(("cacheclear", "doctestmodules", "lf", "pyargs", "setuponly", "setupplan"), False),
    **dict.fromkeys(("strict_config", "strict_markers", "usepdb"), False),
    "color": "no",
    "log_file": os.devnull,
    "tbstyle": "short",
}
_DEPENDENCIES = ("kerneldiff.", "platformdirs.", "xdist.")


class _Run:
    """The plugin that steers the run. It keeps the first problem, since pytest would only print it."""

    def __init__(self, invocation: Invocation, work: Callable[["_Run"], None]):
        self.invocation, self._work = invocation, work
        self.variants: dict[str, Variant] = {}
        self.removed: dict[str, Any] = {}
        self.problem: BaseException | None = None

    def perform(self) -> None:
        file = Path(self.invocation.file)
        # As for a plain file, whatever the import mode: a launcher may import its neighbours.
        sys.path.insert(0, str(import_root(file)))
        os.chdir(self.invocation.folder)
        with tempfile.TemporaryDirectory(prefix="kerneldiff-", dir=self.invocation.scratch) as scratch:
            # pytest empties its base folder, so it must not be the outer run's.
            ours = ["--assert=plain", f"--basetemp={scratch}/pytest", *_LENIENT]
            try:
                status = pytest.main([*self.invocation.arguments, os.path.relpath(file), *ours], [self])
            except (Exception, SystemExit, pytest.skip.Exception, pytest.fail.Exception) as error:
                self._failed(error)
            else:
                if status not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
                    self._note(UsageError(f"pytest could not load {file}: it ended with status {status}."))
        if self.problem:
            raise self.problem

    def _note(self, problem: BaseException) -> None:
        self.problem = self.problem or problem

    def _failed(self, error: BaseException) -> None:
        what = f"pytest could not load {self.invocation.file}"
        if isinstance(error, pytest.skip.Exception):
            self._note(Untestable(error.msg))
        elif isinstance(error, pytest.UsageError | pytest.exit.Exception):
            self._note(UsageError(f"{what}: {str(error).rpartition('error: ')[2].strip()}"))
        elif isinstance(error, KeyboardInterrupt | EOFError | ConnectionError):
            self._note(error)
        else:
            self._note(TargetError.describing(what, getattr(error, "cause", error)))

    @contextmanager
    def _watching(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._failed(error)
            raise

    def pytest_plugin_registered(self, plugin: object, manager: pytest.PytestPluginManager) -> None:
        # They register first, so that their options still parse and their fixtures can still be had.
        package = plugin.__name__.partition(".")[0] if isinstance(plugin, ModuleType) else ""
        name = manager.get_name(plugin)
        if name and name not in self.removed and (name in _UNWANTED or package in project.RUN_PLUGINS):
            self.removed[name] = plugin
            # A package that is on the path twice would otherwise add its options again.
            manager.set_blocked(name)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Generator[None, object, object]:
        # What a launcher prints belongs in its finding.
        early_config.known_args_namespace.capture = "no"
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_cmdline_parse(self) -> Generator[None, pytest.Config, pytest.Config]:
        with self._watching():
            config = yield
        vars(config.option).update(_OVERRIDES)
        return config

    @pytest.hookimpl(wrapper=True)
    def pytest_cmdline_main(self) -> Generator[None, object, object]:
        with self._watching():
            return (yield)

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        # From the import of its plugin until this call, Hypothesis warns of every strategy that is used.
        if plugin := self.removed.get("hypothesispytest"):
            plugin.pytest_sessionstart(session)

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> bool:
        self._failed(excinfo.value)
        return True

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._failed(excinfo.value)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> bool:
        self.config = session.config
        session.config.addinivalue_line("markers", "kerneldiff: a search of a kerneldiff target")
        session.perform_collect([os.path.relpath(self.invocation.file, self.invocation.folder)])
        return True

    def _targets(self, collector: collection.Holder) -> Iterable[pytest.Item]:
        variants = collection.variants_of(collector)
        self.variants |= {variant.name: variant for variant in variants}
        return [variant.test for variant in variants]

    @pytest.hookimpl(wrapper=True)
    def pytest_pycollect_makemodule(self) -> Generator[None, pytest.Module, pytest.Module]:
        module = yield
        collection.extend(module, self._targets)
        return module

    @pytest.hookimpl(specname="pytest_pycollect_makeitem", tryfirst=True)
    def pytest_pycollect_makeitem_of_targets_only(self, obj: object) -> list[pytest.Item] | None:
        return None if issubclass(type(obj), type) or collection.is_stand_in(obj) else []

    @pytest.hookimpl(wrapper=True)
    def pytest_pycollect_makeitem(self) -> Generator[None, object, object]:
        made = yield
        if type(made) is pytest.Class:
            collection.extend(made, self._targets)
        return made

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(report.longrepr, tuple):
            self._note(Untestable(report.longrepr[2].removeprefix("Skipped: ")))
        elif report.failed:
            self._note(TargetError(f"{self.invocation.file} could not be collected:\n{report.longreprtext}"))
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self) -> bool:
        try:
            if not self.problem:
                self._work(self)
        except (UsageError, Untestable) as problem:
            self._note(problem)
        return True

    def phase(self, variant: Variant, when: Any, action: Callable[[], None]) -> None:
        """The report is made, since teardowns consult it, but not logged: no plugin has a result to write."""
        call = pytest.CallInfo.from_call(action, when, reraise=(pytest.exit.Exception, KeyboardInterrupt))
        report = variant.test.ihook.pytest_runtest_makereport(item=variant.test, call=call)
        error = call.excinfo and call.excinfo.value
        if isinstance(error, pytest.xfail.Exception):
            self._note(ExpectedFailure(f"xfail: {error.msg}"))
        elif isinstance(error, pytest.skip.Exception):
            self._note(Untestable(error.msg))
        elif isinstance(error, UsageError | EOFError | ConnectionError) and when == "call":
            self._note(error)
        elif error:
            self._note(TargetError(f"The {when} of target {variant.name!r} failed:\n{report.longreprtext}"))


def _xfail_reason(test: pytest.Function) -> str | None:
    """pytest is asked what it would make of a finding, which settles conditions, `raises` and --runxfail."""
    if not test.get_closest_marker("xfail"):
        return None

    def fail() -> None:
        raise KernelFailure

    report = test.ihook.pytest_runtest_makereport(item=test, call=pytest.CallInfo.from_call(fail, "call"))
    return getattr(report, "wasxfail", None)


def import_ahead() -> None:
    """Import the plugins that every run loads: pytest's own, and those of kerneldiff's dependencies."""
    own = [f"_pytest.{module.name}" for module in pkgutil.iter_modules(sys.modules["_pytest"].__path__)]
    points = importlib.metadata.entry_points(group="pytest11")
    for name in own + [point.module for point in points if point.module.startswith(_DEPENDENCIES)]:
        with suppress(ImportError):
            importlib.import_module(name)


def host(invocation: Invocation, name: str, serve: Callable[[Target, str | None], None]) -> None:
    """Set the target up, call `serve` with it and the reason of any xfail, and tear it down."""

    def work(run: _Run) -> None:
        if name not in run.variants:
            raise UsageError(
                f"A worker found no target {name!r} in {invocation.file}. There are: {', '.join(run.variants)}. "
                "Names and parameter ids must be the same in every process."
            )
        variant = run.variants[name]
        test, plugins = variant.test, run.config.pluginmanager
        if missing := [each for each in invocation.fixtures if each not in test.fixturenames]:
            raise UsageError(
                f"A worker cannot find the fixture {missing[0]!r} of target {name!r}. "
                "Define it in a conftest.py, or in a plugin that -p can load."
            )
        if "caplog" not in test.fixturenames:
            # It would keep every record of a long search, and keep them out of a finding's output.
            plugins.unregister(name="logging-plugin")
        if test.get_closest_marker("filterwarnings") and "warnings" in run.removed:
            plugins.unblock("warnings")
            plugins.register(run.removed["warnings"], "warnings")

        def call() -> None:
            if stray := declared.untested_strays():
                raise UsageError(stray)
            serve(variant.bound(), _xfail_reason(test))

        class Protocol:
            @pytest.hookimpl(tryfirst=True)
            def pytest_runtest_protocol(self) -> bool:
                run.phase(variant, "setup", partial(test.ihook.pytest_runtest_setup, item=test))
                if not run.problem:
                    run.phase(variant, "call", partial(test.ihook.pytest_runtest_call, item=test))
                run.phase(
                    variant, "teardown", partial(test.ihook.pytest_runtest_teardown, item=test, nextitem=None)
                )
                return True

            @pytest.hookimpl(tryfirst=True)
            def pytest_pyfunc_call(self) -> bool:
                call()
                return True

        registry.strays.clear()
        plugins.register(Protocol())
        run.config.hook.pytest_runtest_protocol(item=test, nextitem=None)

    _Run(invocation, work).perform()


@contextmanager
def _apart(file: Path) -> Iterator[None]:
    """Keeps a conftest's effects from this process, and from other files. Only its additions to sys.path stay."""
    tops = {"conftest"}
    for each in (file, *project.project_of(file).conftests):
        top = import_root(each) / each.relative_to(import_root(each)).parts[0]
        known = getattr(sys.modules.get(top.stem), "__file__", None)
        # pytest refuses a file whose module name is taken, as by another folder's targets.py.
        if known and not Path(known).resolve().is_relative_to(top):
            tops.add(top.stem)
    aside = {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in tops}
    environ, folder = dict(os.environ), os.getcwd()
    try:
        with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
            yield
    finally:
        os.chdir(folder)
        for name in os.environ.keys() - environ.keys():
            del os.environ[name]
        os.environ.update(environ)
        sys.modules.update(aside)


def collect(invocation: Invocation) -> dict[str, Entry]:
    """The file's targets by name. No fixture runs."""
    entries: dict[str, Entry] = {}
    path = list(sys.path)

    def work(run: _Run) -> None:
        added = [entry for entry in sys.path if sys.path.count(entry) > path.count(entry)]
        project.path_additions[Path(invocation.file)] = added
        path[:] = sys.path
        plugins = plugins_for(run.config, Path(invocation.file))
        for name, variant in run.variants.items():
            entries[name] = Entry.named(
                name, variant.target, invocation if plugins or variant.has_habits else None
            )

    try:
        with _apart(Path(invocation.file)):
            _Run(invocation, work).perform()
    finally:
        sys.path[:] = dict.fromkeys(path)
    return entries
