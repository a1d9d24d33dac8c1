"""Runs a saved case again."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..errors import KernelFailure, Untestable
from ..reports.text import failure_message
from ..runtime.trial import Outcome
from ..strategies import UsageError
from ..workers.lab import DEFAULT_TIMEOUT, Lab
from . import saved
from .finding import Finding, Reproducer

# The pytest plugin puts its --kerneldiff-timeout here.
TIMEOUT_VARIABLE = "KERNELDIFF_TIMEOUT"


def replay(lab: Lab, reproducer: Reproducer) -> Finding | Outcome:
    """A finding if the case fails. Otherwise the outcome, whose status says whether it was judged."""
    outcome = lab.examine(reproducer.trial, reproducer.before, reproducer.repeats)
    if not outcome.symptoms:
        return outcome
    described = lab.target.operator.case_type(**reproducer.trial.case).describe()
    kinds = outcome.kinds
    return Finding(kinds[0], kinds, reproducer, described, lab.info.label, outcome.symptoms, outcome.notes)


def check(regression: Mapping[str, Any], file: str | os.PathLike[str]) -> None:
    """Run a regression's case, and raise KernelFailure if it fails. Paths in it are relative to `file`."""
    import pytest

    __tracebackhide__ = True
    timeout = float(os.environ.get(TIMEOUT_VARIABLE) or DEFAULT_TIMEOUT)
    try:
        case = saved.parse(regression, Path(file))
        result = replay(lab := Lab(case.ref, timeout=timeout), case.reproducer)
        xfail = lab.worker().call("xfail") if isinstance(result, Finding) and case.ref.invocation else None
    except Untestable as reason:
        pytest.skip(str(reason))
    except UsageError as error:
        raise error.with_traceback(None) from None  # the message says it all
    if isinstance(result, Finding):
        if xfail is not None:
            pytest.xfail(xfail)
        result.regression = os.fspath(file)
        raise KernelFailure(failure_message(case.ref.name, result))
    if result.status != "judged":
        pytest.skip(f"the case was not judged: {result.reason}")
