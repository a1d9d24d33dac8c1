"""Makes the instrumented copies of a set of files, and numbers their cells."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..model.coverage import Line, SourceMap
from .layout import ADDRESS, ARMS_A_CELL, Layout, Site
from .macros import CONSTANT, UNTOUCHED, Macros, closure, edges_of, keys_in
from .sites import Probe, Sites
from .statements import sites_of
from .tokens import numbers_in
from .units import Macro, Unit

_PROBES = Path(__file__).with_name("probes.h")
_EVALUATED = ("if", "elif", "pragma", "include", "line")


@dataclass(frozen=True)
class Rewrite:
    """`texts` are by the files' digests. `header` goes before all else, and `trailer` after it."""

    texts: dict[str, str]
    header: str
    trailer: str
    layout: Layout
    digest: str


def rewrite(files: Mapping[str, Unit], more: Sequence[Macro] = (), *, timid: bool = False) -> Rewrite:
    """`files` are by the path to show. `more` are macros that the build defines elsewhere."""
    units = {unit.digest: (path, unit) for path, unit in files.items()}
    macros = Macros([unit for _, unit in units.values()], more)
    found = {digest: sites_of(unit, macros, timid=timid) for digest, (_, unit) in units.items()}
    edges = edges_of([*macros.links, *(each for sites in found.values() for each in sites.links)])
    for directive in (each for _, unit in units.values() for each in unit.directives):
        if directive.name in _EVALUATED:
            edges[CONSTANT] |= keys_in(directive.expanded, None)
    constant = macros.pasted | closure([CONSTANT, UNTOUCHED], edges)
    probes = [p for sites in found.values() for p in sites.probes if constant.isdisjoint(p.owners)]

    arms = [feature for _, unit in units.values() for _, feature, _ in unit.marks if feature]
    arm_cells = -(-len(arms) // ARMS_A_CELL)
    numbers: dict[Probe, int] = {}
    flags: list[tuple[str, ...]] = []
    for probe in probes:
        if not probe.holds_value:
            numbers[probe] = arm_cells + len(flags)
            flags += map(tuple, probe.flags)
    values = [probe for probe in probes if probe.holds_value]
    numbers |= {probe: arm_cells + len(flags) + index for index, probe in enumerate(values)}

    observable = {feature for cell in flags for feature in cell} | set(arms)
    maps = {unit.included: _map(path, unit, found[key], observable) for key, (path, unit) in units.items()}
    comparisons: list[Site] = []
    for each in (each for sites in found.values() for each in sites.comparisons):
        sides = each.left, each.right
        if all(isinstance(side, int) or side in numbers for side in sides):
            left, right = ((-1, side) if isinstance(side, int) else (numbers[side], 0) for side in sides)
            comparisons.append(Site(each.site, each.operator, *left, *right, each.numbers))
    layout = Layout(arms, flags, len(values), comparisons, maps)

    marked = {feature: number for number, feature in enumerate(arms)}
    texts = {key: _edited(unit, found[key], numbers, marked) for key, (_, unit) in units.items()}
    header = f"#define KERNELDIFF_ADDRESS {ADDRESS:#x}UL\n{_PROBES.read_text()}"
    trailer = _trailer(len(arms))
    digest = hashlib.sha256(ascii((texts, header, trailer)).encode()).hexdigest()
    return Rewrite(texts, header, trailer, layout, digest)


def _map(path: str, unit: Unit, sites: Sites, observable: set[str]) -> SourceMap:
    branches = [b for b in (*unit.branches, *sites.branches) if observable.issuperset(b.outcomes.values())]
    lines = (
        Line(number, tuple(filter(observable.__contains__, guards)), needs)
        for number, (guards, needs) in sorted(sites.lines.items())
    )
    streams = (unit.code, *(m.body for m in unit.macros), *(d.rest for d in unit.directives))
    return SourceMap(
        unit.digest,
        path,
        unit.shown,
        tuple(sorted(branches, key=lambda branch: branch.line)),
        tuple(line for line in lines if line.guards),
        tuple(sorted({number for stream in streams for number in numbers_in(stream.words)})),
    )


def _edited(unit: Unit, sites: Sites, numbers: Mapping[Probe, int], marked: Mapping[str, int]) -> str:
    """At one position, the inner wrapper closes first and the outer one opens first."""
    edits: list[tuple[int, int, str]] = []
    for order, probe in enumerate(sites.probes, 1):
        if probe in numbers:
            edits += [(at, order, text.replace("@", str(numbers[probe]))) for at, text in probe.opens]
            edits += [(at, -order, text) for at, text in probe.closes]
    for order, (at, feature, directive) in enumerate(unit.marks, -len(unit.marks) - len(sites.probes)):
        mark = f"#define KERNELDIFF_ARM_{marked[feature]}\n" if feature else ""
        edits.append((at, order, f"{directive}{mark}#line {unit.line(at)}\n"))
    source, parts, done = unit.text + "\n", list[str](), 0
    for at, _, text in sorted(edits):
        parts += source[done:at], text
        done = at
    return "".join(parts) + source[done:]


def _trailer(arms: int) -> str:
    lines = ["__attribute__((always_inline)) void kerneldiff_arms(void) {"]
    for cell, first in enumerate(range(0, arms, ARMS_A_CELL)):
        lines.append(f"KERNELDIFF_CELL({cell}) = 0")
        for number in range(first, min(first + ARMS_A_CELL, arms)):
            lines += f"#ifdef KERNELDIFF_ARM_{number}", f"| 1L << {number - first}", "#endif"
        lines.append(";")
    return "\n".join([*lines, "}\n"])
