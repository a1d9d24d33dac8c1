"""Runs trials on one device, and turns whatever a target raises into an outcome."""

import dataclasses
import re

import pyopencl as cl

from ..errors import CANNOT_CHECK, LaunchError, TargetError, Unsupported, Untestable, is_skip
from ..launchers.probes import LauncherProbes
from ..model.trial import Conditions, Outcome, Symptom, Trial
from ..oracles import Case
from ..strategies import UsageError
from ..targets.target import Target
from . import diagnostics, oclgrind
from .device import Device, Driver
from .growth import Growth
from .programs import BuildError, Deferred
from .run import Run, took_buffers_of
from .sub_groups import LOCKSTEP, calls_sub_group_functions


class Runner:
    def __init__(self, driver: Driver):
        self.driver, self._device = driver, Device(driver)
        self._warm: set[Target] = set()
        self._need_whole_buffers: set[Target] = set()
        self._probes: dict[Target, LauncherProbes] = {}
        self._growth = Growth()

    def run(self, target: Target, trial: Trial, conditions: Conditions, case: Case | None = None) -> Outcome:
        case, memory = case or target.operator.case_type(**trial.case), self.driver.memory
        if self.driver.specialised:
            trial, conditions = trial.unaltered, dataclasses.replace(conditions, rough="no")
        memory.whole = target in self._need_whole_buffers
        result, took_buffers = self._attempt(target, trial, conditions, case)
        if memory.sub_buffers and took_buffers and not memory.whole and _refused(result):
            memory.whole = True
            second = self._attempt(target, trial, conditions, case)[0]
            if not _refused(second):
                self._need_whole_buffers.add(target)
                result = second
        if isinstance(result, TargetError):
            raise result
        if trial.mode == "oclgrind" and result.status == "failed":
            refusal = result.symptoms[0]
            why = _first_error(refusal.text) if refusal.kind == "build-error" else refusal.text.split("\n")[0]
            result.status, result.reason, result.symptoms = "unsupported", f"{CANNOT_CHECK}: {why}", []
        result.bloated = self._growth.excessive()
        return result

    def _attempt(
        self, target: Target, trial: Trial, conditions: Conditions, case: Case
    ) -> tuple[Outcome | TargetError, bool]:
        """The result, and whether the target took a buffer to hand to a library."""
        device = self._device
        device._begin(target.folder, trial, conditions)
        if target not in self._warm:
            device._patience += conditions.warm_up
        if self.driver.info.kind == "simulator":
            oclgrind.take_log()  # a case that ended early may have left reports
        outcome = Outcome("judged", runs=0)
        if trial.probes != "none" and target not in self._probes:
            self._probes[target] = LauncherProbes(target)
        probes = None if trial.probes == "none" else self._probes[target]
        try:
            Run(target, trial, case, device, outcome, probes).perform()
            self._warm.add(target)
        except Deferred:
            pass
        except Unsupported as reason:
            outcome.status, outcome.reason = "unsupported", str(reason) or "declined by the target"
            outcome.symptoms, outcome.untestable = [], isinstance(reason, Untestable)
        except (BuildError, LaunchError, cl.Error) as error:
            outcome.status, outcome.symptoms = "failed", [_refusal(error)]
            own_build = outcome.kinds == ["build-error"] and not isinstance(error, BuildError)
            if own_build and (missing := self.driver.programs.missing_feature(str(error))):
                outcome = Outcome("unsupported", reason=missing, runs=0, untestable=True)
        except UsageError:
            raise
        except BaseException as error:
            if not (is_skip(error) or device._deferred_at):
                what = f"The Python of target {target.name!r} raised an exception on this case ({case.describe()})"
                return TargetError.describing(what, error), took_buffers_of(device)
            outcome.status, outcome.untestable = "unsupported", True
            outcome.reason = str(error) or "skipped by the target"
        if device._deferred_at:
            outcome = Outcome("deferred", runs=0)
            del device._variants[device._deferred_at :]
        if device._build_errors and outcome.kinds != ["build-error"]:
            text = str(device._build_errors[0])
            outcome.caught = f"{text.splitlines()[0]}: {_first_error(text)}"
        outcome.work_items = device._work_items
        outcome.trace = device._trace if conditions.traced else None
        outcome.variants = tuple(device._variants)
        outcome.kernels = tuple(dict.fromkeys(device._launches))
        outcome.builds = tuple(program.key for program in device._programs.values())
        outcome.lifted = tuple(name for plan in device._plans.values() if plan for name in plan.names)
        if conditions.detail and outcome.kinds != ["build-error"]:
            lockstep = outcome.symptoms and self.driver.info.is_pocl and self.driver.info.sub_group_sizes
            if lockstep and any(calls_sub_group_functions(each.source) for each in device._programs.values()):
                outcome.notes.append(LOCKSTEP)
            for request, program in device._programs.items():
                outcome.notes.append(f"Built {request.describe()}\n{program.log}".rstrip())
        return outcome, took_buffers_of(device)


def _first_error(text: str) -> str:
    """The line before the log says what was built."""
    return diagnostics.errors_in(text.partition("\n")[2] or text)[0].message


def _refused(result: Outcome | TargetError) -> bool:
    """What a library does when it cannot make a sub-buffer: it raises, reports an error or does nothing."""
    return isinstance(result, TargetError) or result.kinds in (["launch-error"], ["unwritten-output"])


def _refusal(error: Exception) -> Symptom:
    text = str(error)
    if not isinstance(error, BuildError) and "BUILD_PROGRAM" not in text:
        # Error codes are negative. Other numbers are the case's.
        return Symptom(
            "launch-error", text, marks=(re.sub(r"(?<![-\d])\d[\d, ]*", "N", text.split("\n")[0]),)
        )
    errors = getattr(error, "errors", ()) or [(message, "") for message in re.findall(r"error: (.*)", text)]
    marks = dict.fromkeys(f"{re.sub(r'[0-9]+', 'N', message)} | {line}" for message, line in errors)
    if isinstance(error, cl.Error) and (log := diagnostics.log_in(text)) != text.strip():
        options = "".join(re.findall(r"^\(options: (.*)\)$", text, re.M)[:1])
        text = (
            f"The target's own build failed, with options: {options or '(none)'}\n{diagnostics.digest(log)}"
        )
    return Symptom("build-error", text, marks=tuple(marks))
