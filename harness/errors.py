"""Exceptions that cross module and process boundaries."""

import sys
import traceback
from pathlib import Path

from .strategies import UsageError

NO_HALF = "no f16 arithmetic on this device"
CANNOT_CHECK = "Oclgrind cannot run it"


class Unsupported(Exception):
    """Raise this in a target to decline a case. Declined cases are counted, by reason."""


class Untestable(Unsupported):
    """The case cannot be tested here: the device lacks what it needs, or the target skipped it through pytest."""


def is_skip(error: BaseException) -> bool:
    """Whether a target skipped as a test does: pytest's `skip`, `importorskip` and `xfail`, or unittest's."""
    pytest, unittest = sys.modules.get("pytest"), sys.modules.get("unittest")
    skips = (pytest.skip.Exception, pytest.xfail.Exception) if pytest else ()
    return isinstance(error, (*skips, unittest.SkipTest) if unittest else skips)


class LaunchError(Exception):
    """Raise this in a target when a library refuses a valid case. It becomes a `launch-error` finding."""


class KernelFailure(AssertionError):
    """A kernel failed a case."""


class TargetError(UsageError):
    """The target's own Python raised an exception."""

    @classmethod
    def describing(cls, what: str, error: BaseException) -> "TargetError":
        summary = traceback.TracebackException.from_exception(error)
        ours = (str(Path(__file__).parent), "<frozen importlib")
        while summary.stack and summary.stack[0].filename.startswith(ours):
            del summary.stack[0]
        return cls(f"{what}:\n{''.join(summary.format()).rstrip()}")


class Stopped(Exception):
    """The run was asked to stop."""
