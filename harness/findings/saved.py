"""The data of regression files and JSON case files. docs/formats.md describes both.

A file leaves out what is at a default, so no default in this module may ever change.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from ..model.finding import Reproducer
from ..model.regions import Region
from ..model.signature import Signature
from ..model.trial import KINDS, Mode, Trial
from ..oracles.fields import shown
from ..strategies import UsageError
from ..strategies.limits import unknown
from ..strategies.space import Space
from ..strategies.values import EVERY_STYLE
from ..targets.loading import TargetRef, resolve
from .reading import MAX_BEFORE
from .reading import read as read

FORMAT = 4
MOST_REPEATS = 100_000

_WINDOW = dict(  # noqa: C408
    layout="NHWC", dtype="f32", batch=1, height=1, width=1, channels=1, kernel_h=1, kernel_w=1, stride_h=1,
    stride_w=1, pad_top=0, pad_bottom=0, pad_left=0, pad_right=0, dilation_h=1, dilation_w=1, src_scale=1.0,
    src_zero_point=0, dst_scale=1.0, dst_zero_point=0,
)  # fmt: skip
# What a file's "defaults" can name. A field that an operator gains later is not added here, and so is always written.
DEFAULTS: dict[str, dict[str, Any]] = {
    "conv2d": dict(
        _WINDOW, out_channels=1, groups=1, bias=False, activation=None, activation_min=-1.0, activation_max=6.0,
        activation_slope=0.125, per_channel=False, weight_scale=1.0, weight_zero_point=0,
    ),
    "pool2d": dict(
        _WINDOW, mode="max", ceil_mode=False, exclude_padding=False, indices=False, last_window="drop",
        divisor="padded", l2_norm="mean", nan="propagate", index_base="plane", ties="any",
    ),
}  # fmt: skip

RECIPE = ("values", "seed", "spacing", "edge", "align", "negative", "mode")
Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
if TYPE_CHECKING:
    Style = str
    Kind = str
else:
    Style, Kind = Literal[EVERY_STYLE], Literal[KINDS]


class Launch(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    case: dict[str, Any] | None = None
    knobs: dict[str, Any] = msgspec.field(default_factory=dict)
    values: Style = "integers"
    seed: Count = 0
    spacing: Count = 0
    edge: Literal["start", "end"] = "start"
    align: Literal[1, 2, 4, 8, 16, 32, 64, 128] = 128
    negative: bool = False
    mode: Mode = "plain"
    tensors: dict[str, Any] | None = None

    def trial(self, space: Space, defaults: Mapping[str, Any]) -> Trial:
        for name, values in (self.tensors or {}).items():
            _check_numbers(name, values)
        rest = {name: getattr(self, name) for name in (*RECIPE, "tensors")}
        return Trial(space.parse({**defaults, **(self.case or {}), **self.knobs}), **rest)


class Earlier(Launch):
    changes: dict[str, Any] | None = None
    times: Count = 1


class Covers(Struct, forbid_unknown_fields=True):
    kinds: list[Kind] = msgspec.field(default_factory=list)
    regions: list[Region] = msgspec.field(default_factory=list)
    signature: Signature | None = None

    def __post_init__(self) -> None:
        for region in self.regions:
            if any(len(every) < 2 or every[0] < 1 for every in region.passes_every.values()):
                raise ValueError(
                    "Each entry of 'passes_every' must be a period of at least 1, and remainders"
                )
            for values in region.passes.values():
                values[:] = map(_hashable, values)
        signature = self.signature or Signature()
        if not all(re.fullmatch(r"[^:]*(: -?\d+(\.\d+)?(e[+-]\d+)?)?", form) for form in signature.forms):
            raise ValueError("Each of the signature's forms must be a name, with or without ': NUMBER'")
        if any(len(reach) < 3 for reach in signature.reach.values()):
            raise ValueError("Each entry of 'reach' must have three numbers")


class File(Launch):
    format: Count = FORMAT
    target: str | None = None
    kind: Kind | None = None
    defaults: str | dict[str, Any] = msgspec.field(default_factory=dict)
    before: Annotated[list[Earlier], Meta(max_length=MAX_BEFORE)] = msgspec.field(default_factory=list)
    repeats: Annotated[int, Meta(ge=1, le=MOST_REPEATS)] = 1
    covers: Covers = msgspec.field(default_factory=Covers)


@dataclass(frozen=True)
class Saved:
    ref: TargetRef
    reproducer: Reproducer
    kind: str
    kinds: list[str]
    regions: list[Region]
    signature: Signature | None


def _hashable(value: Any) -> Any:
    """A knob's tuple is stored as a list."""
    return tuple(map(_hashable, value)) if isinstance(value, list) else value


def _check_numbers(name: str, values: Any) -> None:
    """NumPy would take a null for NaN."""
    waiting = list(values.values()) if isinstance(values, dict) else [values]
    while waiting:
        if isinstance(value := waiting.pop(), list):
            waiting += value
        elif type(value) not in (int, float) and value not in ("nan", "inf", "-inf"):
            raise UsageError(
                f"The values of {name!r} must be numbers, 'nan', 'inf' or '-inf', not {shown(value)}."
            )


def convert(data: Mapping[str, Any]) -> File:
    try:
        file = msgspec.convert(data, File)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$.")
        if key := re.fullmatch("Object contains unknown field `(.*)`", problem, re.S):
            holder = Covers if "covers" in place else Earlier if place else File
            raise unknown("key", key[1], holder.__struct_fields__) from None
        if (value := re.fullmatch("Invalid enum value '(.*)'", problem, re.S)) and "values" in place:
            raise unknown("value style", value[1], EVERY_STYLE) from None
        problem = problem[:300].replace("`int`", "a whole number").replace("`", "")
        raise UsageError(f"'{place.rstrip('`')}': {problem}." if place else f"{problem}.") from None
    # msgspec passes over a dataclass's unknown keys, and a misspelt one would widen what the finding covers.
    covers = data.get("covers", {})
    parts = zip(
        [*covers.get("regions", ()), covers.get("signature")],
        [*file.covers.regions, file.covers.signature],
        strict=True,
    )
    for given, part in parts:
        for name in given.keys() - vars(part).keys() if part else ():
            raise unknown("key", name, vars(part))
    return file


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
    file = convert(data)
    if not (ref or file.target):
        raise UsageError("It has no 'target'.")
    if file.case is None or any(each.case is None and each.changes is None for each in file.before):
        raise UsageError("It has no 'case'." if file.case is None else "An entry of 'before' has no 'case'.")
    if sum(each.times for each in file.before) > MAX_BEFORE:
        raise UsageError(f"'before' holds more than the limit of {MAX_BEFORE:,} launches.")
    if isinstance(file.defaults, str) and file.defaults not in DEFAULTS:
        raise unknown("defaults", file.defaults, DEFAULTS)
    defaults = DEFAULTS[file.defaults] if isinstance(file.defaults, str) else file.defaults
    ref = ref or one_target(file.target or "", folder)
    space, before = ref.load().space, []
    trial = file.trial(space, defaults)
    for each in file.before:
        base = trial.case | (each.changes or {}) if each.case is None else defaults
        before += [each.trial(space, base)] * each.times
    reproducer, covers = Reproducer(trial, tuple(before), file.repeats), file.covers
    return Saved(ref, reproducer, file.kind or "", covers.kinds, covers.regions, covers.signature)


def one_target(text: str, folder: Path) -> TargetRef:
    refs = resolve(text, folder)
    if len(refs) > 1:
        raise UsageError(f"{text} has several targets. Name one, as in {text}::{refs[0].name}.")
    return refs[0]
