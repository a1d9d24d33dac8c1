"""What loading a file gives: its targets, each with the way in which a worker sets it up."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass

from ..errors import Untestable
from .target import Target


class ExpectedFailure(Untestable):
    """An xfail keeps the target from running at all."""


@dataclass(frozen=True)
class Invocation:
    """How to run pytest on a file: in `folder`, with `arguments`.

    Within a user's pytest run, `environ` is its environment and `fixtures` are those that it saw for the target.
    """

    file: str
    folder: str
    arguments: tuple[str, ...]
    environ: Mapping[str, str] | None = None
    fixtures: tuple[str, ...] = ()
    scratch: str | None = None


@dataclass(frozen=True)
class Entry:
    """Without an `invocation`, a worker only imports the file."""

    target: Target
    invocation: Invocation | None = None

    @classmethod
    def named(cls, name: str, target: Target, invocation: Invocation | None) -> "Entry":
        return cls(target if name == target.name else dataclasses.replace(target, name=name), invocation)
