"""Reads regression files and JSON case files. docs/formats.md describes both."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..model.finding import Reproducer
from ..model.regions import Region
from ..model.signature import Signature
from ..model.trial import FULL_ALIGNMENT, KINDS, Trial
from ..oracles.case import shown
from ..strategies import UsageError
from ..strategies.limits import unknown
from ..strategies.space import Space
from ..strategies.values import SPECIAL_STYLES, STYLES
from ..targets.loading import TargetRef, resolve
from .reading import MAX_BEFORE
from .reading import read as read

FORMAT = 2
MOST_REPEATS = 100_000
_TRIAL_KEYS: dict[str, type] = {
    "case": dict,
    "values": str,
    "seed": int,
    "spacing": int,
    "edge": str,
    "align": int,
    "negative": bool,
    "mode": str,
    "tensors": dict,
}
_KEYS = _TRIAL_KEYS | {
    "format": int,
    "target": str,
    "kind": str,
    "before": list,
    "repeats": int,
    "covers": dict,
}
_CHOICES: dict[str, tuple[Any, ...]] = {
    "values": STYLES + SPECIAL_STYLES,
    "edge": ("start", "end"),
    "align": tuple(2**power for power in range(FULL_ALIGNMENT.bit_length())),
    "mode": ("plain", "oclgrind", "specialised"),
    "kind": KINDS,
}


@dataclass(frozen=True)
class Saved:
    ref: TargetRef
    reproducer: Reproducer
    kind: str
    kinds: list[str]
    regions: list[Region]
    signature: Signature | None


def _check(data: Any, keys: Mapping[str, type], needed: tuple[str, ...]) -> None:
    if not isinstance(data, Mapping):
        raise UsageError(f"{shown(data)} is not an object.")
    for key, value in data.items():
        if key not in keys:
            raise unknown("key", key, keys)
        if type(value) is not keys[key] or (keys[key] is int and value not in range(2**63)):
            raise UsageError(
                f"{key!r} must be a {'whole number' if keys[key] is int else keys[key].__name__}."
            )
        if key in _CHOICES and value not in _CHOICES[key]:
            raise unknown(f"{key}:", value, map(str, _CHOICES[key]))
    for key in needed:
        if key not in data:
            raise UsageError(f"It has no {key!r}.")


def _check_numbers(name: str, values: Any) -> None:
    """NumPy would take a null for NaN."""
    waiting = [values]
    while waiting:
        if isinstance(value := waiting.pop(), list):
            waiting += value
        elif type(value) not in (int, float) and value not in ("nan", "inf", "-inf"):
            raise UsageError(
                f"The values of {name!r} must be numbers, 'nan', 'inf' or '-inf', not {shown(value)}."
            )


def parse(data: Mapping[str, Any], path: Path, target: TargetRef | None = None) -> Saved:
    """`target` overrides the one that the data names."""
    try:
        return _parse(data, path.resolve().parent, target)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def _parse(data: Mapping[str, Any], folder: Path, ref: TargetRef | None) -> Saved:
    if type(version := data.get("format", FORMAT)) is int and version > FORMAT:
        raise UsageError(
            f"It has format {shown(version)}, and this release reads {FORMAT}. Upgrade kerneldiff."
        )
    _check(data, _KEYS, ("case",) if ref else ("target", "case"))
    ref = ref or one_target(data["target"], folder)
    space = ref.load().space
    trial = _trial(data, space)
    before = _history(data.get("before", ()), trial, space)
    if not 1 <= (repeats := data.get("repeats", 1)) <= MOST_REPEATS:
        raise UsageError(f"'repeats' must lie in 1..{MOST_REPEATS}.")
    covers = data.get("covers", {})
    _check(covers, {"kinds": list, "regions": list, "signature": dict}, ())
    for kind in covers.get("kinds", ()):
        _check({"kind": kind}, _KEYS, ())
    regions = [_region(each) for each in covers.get("regions", ())]
    signature = _signature(covers["signature"]) if "signature" in covers else None
    reproducer = Reproducer(trial, tuple(before), repeats)
    return Saved(ref, reproducer, data.get("kind", ""), covers.get("kinds", []), regions, signature)


def _trial(data: Mapping[str, Any], space: Space) -> Trial:
    for name, values in data.get("tensors", {}).items():
        _check_numbers(name, values)
    trial = Trial(**{key: data[key] for key in _TRIAL_KEYS if key in data})
    return trial.but(case=space.parse(trial.case), tensors=trial.tensors)


def _history(entries: Sequence[Any], last: Trial, space: Space) -> list[Trial]:
    too_many = UsageError(f"'before' holds more than the limit of {MAX_BEFORE:,} launches.")
    if len(entries) > MAX_BEFORE:
        raise too_many
    history: list[Trial] = []
    for entry in entries:
        relative = isinstance(entry, Mapping) and "changes" in entry
        _check(entry, _TRIAL_KEYS | {"changes": dict, "times": int}, () if relative else ("case",))
        if len(history) + entry.get("times", 1) > MAX_BEFORE:
            raise too_many
        whole = {"case": last.case | entry["changes"], **entry} if relative else entry
        history += [_trial(whole, space)] * entry.get("times", 1)
    return history


def _lists_of(kind: type, entries: Any, what: str, least: int = 0) -> None:
    for entry in entries:
        if type(entry) is not list or len(entry) < least or not all(type(value) is kind for value in entry):
            raise UsageError(f"{what!r} must hold lists of {'whole numbers' if kind is int else 'strings'}.")


def _signature(data: Any) -> Signature:
    _check(data, {key: type(blank) for key, blank in vars(Signature()).items()}, ())
    signature = Signature(**data)
    _lists_of(str, [signature.forms, *signature.marks.values()], "signature")
    if not all(re.fullmatch(r"[^:]*(: -?\d+(\.\d+)?(e[+-]\d+)?)?", form) for form in signature.forms):
        raise UsageError("Each of the signature's forms must be a name, with or without ': NUMBER'.")
    _lists_of(int, signature.reach.values(), "reach", 3)
    return signature


def _region(data: Any) -> Region:
    _check(data, {key: type(blank) for key, blank in vars(Region()).items()}, ())
    for key, kind in (("at_least", int), ("at_most", int), ("passes", list)):
        if not all(type(value) is kind for value in data.get(key, {}).values()):
            raise UsageError(f"Each entry of {key!r} must be a {'whole number' if kind is int else 'list'}.")
    _lists_of(int, data.get("passes_every", {}).values(), "passes_every", 2)
    if any(every[0] < 1 for every in data.get("passes_every", {}).values()):
        raise UsageError("Each period in 'passes_every' must be at least 1.")
    return Region(**data)


def one_target(text: str, folder: Path) -> TargetRef:
    refs = resolve(text, folder)
    if len(refs) > 1:
        raise UsageError(f"{text} has several targets. Name one, as in {text}::{refs[0].name}.")
    return refs[0]
