"""Which operating systems kerneldiff runs on. The pytest plugin loads this module, so it imports nothing of weight."""

import sys
from typing import Any, NoReturn

_NAMES = {"darwin": "macOS", "win32": "Windows"}


def unsupported() -> str | None:
    """Why kernels cannot be tested on this system. Workers and guard pages need Linux's system calls."""
    if (system := sys.platform) == "linux":
        return None
    return (
        f"kerneldiff runs only on Linux, and this is {_NAMES.get(system, system)}: "
        "use a Linux machine, a container or WSL."
    )


def _refuse(*arguments: object, **options: object) -> NoReturn:
    from .strategies import UsageError

    __tracebackhide__ = True
    raise UsageError(unsupported())


# Public names whose modules may not load elsewhere. A file of targets must still import, to be skipped or refused.
STAND_INS: dict[str, Any] = {"check": _refuse, "check_case": _refuse, "Device": Any, "Tensor": Any}
