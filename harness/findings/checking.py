"""One case with every check, for a test that chooses its own cases."""

import inspect
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import hypothesis
import numpy as np
from numpy.typing import ArrayLike

from ..errors import KernelFailure, Unsupported
from ..model.finding import Reproducer
from ..model.trial import FULL_ALIGNMENT, Conditions, Outcome, Trial
from ..oracles import Case
from ..oracles.fields import shown
from ..search.batch import SMALL_WORK
from ..strategies import UsageError
from ..targets.loading import TargetRef, refs_of, resolve
from ..targets.target import Target
from ..workers import devices
from ..workers.executor import Executor
from . import saved
from .diagnosis import on_oclgrind
from .message import failure_message
from .predicate import ORDINARY_STYLES
from .replay import default_timeout, finding_of

# Oclgrind is an interpreter. A case of this much work takes it some tens of milliseconds.
OCLGRIND_WORK = 1 << 16
# Slow is not hung, so a large case gets this many times the limit.
PATIENCE = 4

_refs: WeakKeyDictionary[Target, list[TargetRef]] = WeakKeyDictionary()
# Of the kernels that rely on alignment. Each misaligned launch would cost them a worker.
_alignments: dict[tuple[TargetRef, str], int] = {}


def check_case(
    target: Target | str,
    case: Case | Mapping[str, Any],
    *,
    values: str | None = None,
    seed: int = 0,
    tensors: Mapping[str, ArrayLike] | None = None,
    device: str | None = None,
    timeout: float | None = None,
    oclgrind: bool = True,
) -> None:
    """Run one case in a worker that later calls reuse, and raise KernelFailure if it fails.

    `target` is a target, or its address as `kerneldiff fuzz` takes it. `case` is a case or a dict of its fields.
    `values` and `seed` are the recipe for the inputs that `tensors` does not give. A case that is declined or cannot
    be judged is rejected inside a Hypothesis test, and raises Unsupported elsewhere.
    """
    __tracebackhide__ = True
    try:
        if not isinstance(case, Case | Mapping):
            raise UsageError(f"check_case takes a case or a dict of its fields, not {shown(case)}.")
        if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
            raise UsageError(f"timeout must be a number of seconds above 0, not {shown(timeout)}.")
        recipe = {"case": case.fields() if isinstance(case, Case) else dict(case), "seed": seed}
        recipe["tensors"] = {
            name: np.asarray(each).tolist() for name, each in (tensors or {}).items()
        } or None
        for ref in _addresses(target):
            executor = Executor(ref, device, timeout or default_timeout()).faithful
            allowed = executor.target.styles
            styles = (
                [values] if values is not None else [s for s in ORDINARY_STYLES if s in allowed] or allowed
            )
            dense = saved.convert(recipe | {"values": styles[0]}).trial(executor.target.space, {})
            spaced = dense.but(values=styles[-1], tensors=dense.tensors, spacing=seed + 1, negative=True)
            _check(executor, [dense, spaced], oclgrind)
    except UsageError as error:
        raise error.with_traceback(None) from None  # the message says it all
    except Unsupported as reason:
        if hypothesis.currently_in_test_context():
            hypothesis.event(f"not judged: {reason}")
            hypothesis.reject()
        raise Unsupported(f"The case was not judged: {reason}.") from None


def _addresses(target: Target | str) -> list[TargetRef]:
    """One for each combination of the target's pytest parameters."""
    if isinstance(target, str):
        refs = resolve(target, Path.cwd())
    elif isinstance(target, Target):
        refs = _refs[target] = _refs.get(target) or refs_of(target)
    else:
        raise UsageError(f"check_case takes a target or its address, not {shown(target)}.")
    frame, sources = inspect.currentframe(), {ref.source for ref in refs}
    while frame := frame and frame.f_back:
        importing = frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") != "__main__"
        if importing and os.path.realpath(frame.f_code.co_filename) in sources:
            raise UsageError(
                "check_case is called as the target's file is imported, and each worker imports that file. "
                "Call it in a test, or under `if __name__ == '__main__':`."
            )
    return refs


def _runs(executor: Executor, trials: list[Trial], oclgrind: bool) -> Iterator[tuple[Trial, Outcome]]:
    target, key = executor.target, (executor.ref, executor.info.label)
    work = target.operator.case_type(**trials[0].case).work()
    conditions = Conditions(executor.timeout * (1 if work <= SMALL_WORK else PATIENCE), detail=True)
    for placed in (placed for trial in trials for placed in executor.placements(trial)):
        placed = placed.but(align=_alignments.get(key, 1)) if placed.misaligned else placed
        yield placed, (outcome := executor.observe(placed, conditions))
        if placed.misaligned and outcome.status == "failed":
            _alignments[key] = 16 if placed.align < 16 else FULL_ALIGNMENT
    checkable = work <= OCLGRIND_WORK and executor.info.kind != "simulator" and target.tensors != "numpy"
    if oclgrind and checkable and devices.checker():
        yield (checked := trials[-1].but(mode="oclgrind")), executor.run(checked, conditions)


def _check(executor: Executor, trials: list[Trial], oclgrind: bool) -> None:
    __tracebackhide__ = True
    judged, reason = False, ""
    for trial, outcome in _runs(executor, trials, oclgrind):
        if outcome.symptoms:
            finding = finding_of(executor, Reproducer(trial), outcome)
            finding.symptoms += on_oclgrind(executor, trial, finding.kind, finding.notes) if oclgrind else []
            if trial.spacing and executor.target.tensors not in (None, "numpy"):
                finding.notes.append("The tensors had pitches and offsets, where the target allows any.")
            raise KernelFailure(failure_message(executor.ref.name, finding))
        judged |= outcome.status == "judged" and trial.mode == "plain" and not trial.misaligned
        reason = reason or outcome.reason
        if outcome.status == "unsupported" and not judged:
            break
    if not judged:
        raise Unsupported(reason)
