"""What the declarations of a case type's fields add up to. Search, shrinking and explanation know only this."""

import dataclasses
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from .caching import cached
from .errors import UsageError
from .fields import FieldRule, Role

# In the order in which shrinking lowers them.
PARTS: tuple[Role, ...] = ("dilation", "window", "stride", "pad")

# In a case type that declares no axis, these names bring their usual parts.
_USUAL_AXES = {"height": ("h", "top", "bottom"), "width": ("w", "left", "right")}
_USUAL_PARTS: dict[str, tuple[Role, str]] = {
    name: (role, length)
    for length, (letter, *sides) in _USUAL_AXES.items()
    for role, names in zip(
        PARTS,
        ([f"dilation_{letter}"], [f"kernel_{letter}"], [f"stride_{letter}"], [f"pad_{s}" for s in sides]),
        strict=True,
    )
    for name in names
}


@dataclass(frozen=True)
class Slide:
    """The names of an axis and of what slides along it. A lone pad is both `before` and `after`."""

    length: str
    window: str | None
    stride: str | None
    dilation: str | None
    before: str | None
    after: str | None
    touches: bool
    fits: bool

    @cached
    def names(self) -> tuple[str | None, ...]:
        return self.length, self.window, self.stride, self.dilation, self.before, self.after


def _by_names(rules: Mapping[str, FieldRule], integers: Collection[str]) -> dict[str, FieldRule]:
    """Every integer is an axis, unless its name says otherwise."""
    parts = {n: _USUAL_PARTS[n] for n in _USUAL_PARTS if n in integers and _USUAL_PARTS[n][1] in integers}
    named = {n: dataclasses.replace(rules[n], role=role, along=along) for n, (role, along) in parts.items()}
    mirrors = {"height": "width"} if "width" in integers else {}
    axes = (name for name in rules if name in integers and name not in parts)
    return {n: dataclasses.replace(rules[n], role="axis", mirror=mirrors.get(n)) for n in axes} | named


def _slide(length: str, rules: Mapping[str, FieldRule]) -> Slide:
    parts = [[n for n, rule in rules.items() if (rule.along, rule.role) == (length, role)] for role in PARTS]
    for role, names in zip(PARTS, parts, strict=True):
        if len(names) > 1 + (role == "pad"):
            raise UsageError(f"The axis {length} has too many fields for its {role}: {', '.join(names)}.")
    dilation, window, stride, before = (names[0] if names else None for names in parts)
    after = parts[-1][-1] if before else None
    rule = rules[window] if window else FieldRule(None)
    return Slide(length, window, stride, dilation, before, after, rule.touches, rule.fits)


def check_declarations(rules: Mapping[str, FieldRule]) -> None:
    axes = [name for name, rule in rules.items() if rule.role == "axis"]
    for name, rule in rules.items():
        for other in (rule.along, rule.mirror):
            if other is not None and (other not in axes or other == name):
                others = ", ".join(axis for axis in axes if axis != name) or "none"
                raise UsageError(
                    f"{name} refers to {other!r}, which is no other axis. The others are: {others}."
                )
        if isinstance(rule.block, str):
            counter = rules.get(rule.block)
            if (
                not counter
                or rule.block == name
                or type(counter.default) is not int
                or counter.problem(0) is None
            ):
                raise UsageError(
                    f"The block of {name}, {rule.block!r}, is no other field of positive integers."
                )


class Roles:
    """`integers` are the fields that hold any of a run of whole numbers.

    axes: the lengths of tensors' axes. `plane` has those that carry a window or a pad, or have a mirror.
    sizes: the fields that make a case large, in the order in which shrinking lowers them.
    partners: for a field that takes room along an axis, that axis.
    divides: for a field that counts groups, the axes that are multiples of it.
    bounded: the rules of the fields that have a within= or a block.
    mirror: pairs of fields that can all be exchanged. `symmetries` has this exchange, and that of the pads.
    """

    def __init__(self, rules: Mapping[str, FieldRule], integers: Collection[str]):
        self.declared = any(rule.role for rule in rules.values())
        self.bounded = {name: rule for name, rule in rules.items() if rule.within or rule.block != 1}
        rules = rules if self.declared else _by_names(rules, integers)
        self.axes = [name for name, rule in rules.items() if rule.role == "axis"]
        self.partners = {n: r.along for part in PARTS for n, r in rules.items() if r.role == part and r.along}
        self.windows, self.strides, self.pads = (
            [name for name in self.partners if rules[name].role == role] for role in PARTS[1:]
        )
        slides = {name: _slide(name, rules) for name in self.axes}
        self.slides = [slide for slide in slides.values() if any(slide.names[1:])]
        self.divides: dict[str, list[str]] = {}
        self.mirror: list[tuple[str, str]] = []
        for name in self.axes:
            if isinstance(block := rules[name].block, str):
                self.divides.setdefault(block, []).append(name)
            if (other := rules[name].mirror) and (other, name) not in self.mirror:
                pairs = zip(slides[name].names, slides[other].names, strict=True)
                self.mirror += dict.fromkeys((a, b) for a, b in pairs if a and b)
        flip = [(s.before, s.after) for s in self.slides if s.before and s.after and s.before != s.after]
        self.symmetries = [pairs for pairs in (self.mirror, flip) if pairs]
        planar = {*self.partners.values(), *(name for pair in self.mirror for name in pair)}
        self.plane = [name for name in self.axes if name in planar]
        self.sizes = list(
            dict.fromkeys([*self.divides, *self.partners, *sorted(self.axes, key=planar.__contains__)])
        )
