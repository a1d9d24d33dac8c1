"""Cases that keep a derived size while its parts change: the number of windows on an axis, or a product of sizes."""

from collections.abc import Iterator, Mapping

from ..oracles.case import Case
from ..oracles.fields import Fields
from ..oracles.roles import Slide
from ..strategies.space import Space
from .descent import divisors

# Any two sizes are traded if their product is this large. Ordinary minima stay below, and cost few more runs.
LEAST_TRADED = 32
# From this product on, an axis may move into the last one: many kernels see only a count of elements.
LEAST_GATHERED = 4
# A size that must be a multiple of something is taken to need no more than this.
LARGEST_BLOCK = 64


def total(space: Space, case: Fields) -> int:
    """The elements of the tensors. An operator's own count may include padding, which takes no room."""
    return Case.elements(space.case_type(**case))


def _overlap(slide: Slide, case: Fields) -> tuple[int, int]:
    """The length that one window needs, and what each further one adds."""
    window, stride, dilation = (case[name] if name else 1 for name in slide.names[1:4])
    return (window - 1) * dilation + 1 - sum(case[name] for name in slide.names[4:] if name), stride


def windows(space: Space, case: Fields) -> dict[str, int]:
    """How many windows fit on each axis that has any."""
    overlaps = {slide.length: _overlap(slide, case) for slide in space.roles.slides if slide.fits}
    return {name: max((case[name] - first) // step + 1, 1) for name, (first, step) in overlaps.items()}


def following(space: Space, case: Fields, changes: Fields, counts: Mapping[str, int] = {}) -> Fields | None:
    """The nearest case with the changes, whose other lengths give as many windows as before, or as `counts` says."""
    moved = {space.roles.partners.get(name) for name in changes} | counts.keys()
    moved = (moved - changes.keys()).intersection(space.free)
    slides = [slide for slide in space.roles.slides if slide.fits and slide.length in moved]
    if not slides:
        return space.near(case, changes)
    # A smaller window may take some of the padding with it.
    shortest = {slide.length: space.domains[slide.length].floor for slide in slides}
    parts, wanted = space.near(case, changes | shortest) or case | changes, {**windows(space, case), **counts}
    overlaps = {slide.length: _overlap(slide, parts) for slide in slides}
    lengths = {name: max(first + (wanted[name] - 1) * step, 1) for name, (first, step) in overlaps.items()}
    return space.near(case, changes | lengths)


def followed(space: Space, case: Fields, changes: Fields, counts: Mapping[str, int] = {}) -> Fields | None:
    """As `following`, but None if the changes cannot be made."""
    if not all(space.allows(name, value) for name, value in changes.items()):
        return None
    fields = following(space, case, changes, counts)
    return fields if fields and changes.items() <= fields.items() else None


def factors(space: Space, case: Fields, name: str) -> list[str]:
    """The sizes that may share a product with this one, likeliest first."""
    roles = space.roles
    apart = {name, roles.partners.get(name), *(n for n, length in roles.partners.items() if length == name)}
    others = [n for n in space.free[::-1] if n in roles.sizes and n not in apart and case[n] > 0]
    if roles.partners.get(name) is None:
        # Such as the reach of a stride: the window's own size is bound to the length.
        others += [n for n in space.free if n in roles.strides and n in apart and n != name]
    elif name in roles.strides and roles.partners[name] in space.free:
        others.append(roles.partners[name])
    return sorted(others, key=lambda n: (name, n) not in roles.mirror and (n, name) not in roles.mirror)


def pairs(space: Space, case: Fields) -> Iterator[tuple[str, str]]:
    """A size to lower, and one to make up for it."""
    for name in space.free:
        if name in space.roles.sizes and case[name] > max(space.domains[name].floor, 1):
            for other in factors(space, case, name):
                gathers = name in space.roles.axes and other == space.free[-1]
                if case[name] * case[other] >= (LEAST_GATHERED if gathers else LEAST_TRADED):
                    yield name, other


def trades(space: Space, case: Fields, name: str, other: str) -> Iterator[Fields]:
    """Cases with the same product of the two, or just more, lowest `name` first. A length may count by its windows."""
    counts = windows(space, case)
    if not case[other]:
        return
    counted = {n: counts[n] for n in (name, other) if n in counts}
    shortest = (space.near(case, {name: space.domains[name].floor}) or case)[name] if name in counts else 1
    top = (space.domain(case, other).values or (case[other],))[-1]
    for lower, higher in _splits(case[name], case[other], max(shortest, space.domains[name].floor), top):
        if fields := followed(space, case, {name: lower, other: higher}):
            yield fields
    if any(count != case[n] for n, count in counted.items()):
        own = case | counted
        for split in _splits(own[name], own[other], 1, top):
            sizes = dict(zip((name, other), split, strict=True))
            changes = {n: size for n, size in sizes.items() if n not in counted}
            if fields := followed(space, case, changes, {n: sizes[n] for n in counted}):
                yield fields


def _splits(own: int, other: int, least: int, top: int) -> Iterator[tuple[int, int]]:
    """A size of 1 is no part of the product so far, so it gets one chance: to take all."""
    product, block = own * other, min(other & -other, LARGEST_BLOCK)
    least = max(least, -(-product // top), 1)
    lower = {least, *divisors(product, least, own, 1)}
    if other > 1:
        lower |= {least + 1, least + 2, own // 2, min(own & -own, LARGEST_BLOCK)}
        lower |= {*divisors(product, least, own, 5), *divisors(product, own // 2, own, 1)}
    for size in sorted(size for size in lower if least <= size < own):
        higher = -(-product // size)
        yield from ((size, each) for each in dict.fromkeys((higher, -(-higher // block) * block)))
