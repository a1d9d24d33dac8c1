"""What the searches of each target add up to. Under xdist they reach the controller as attributes of reports."""

import base64
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from ..campaign.record import ALTERED
from ..model import stored
from ..model.coverage import NO_KERNEL, Coverage, SourceMap
from ..reports import branches
from ..reports.coverage import Total, add_up
from ..reports.text import number_of


def packed(coverage: Coverage) -> str:
    """Only what the count of branches needs, since every report of a test is kept until the session ends."""

    def trimmed(source: SourceMap) -> SourceMap:
        # Another search may reach the rest of what a branch needs.
        near = (b for b in source.branches if not b.needs or any(map(coverage.hits.get, b.needs)))
        return SourceMap(source.digest, source.path, "", tuple(replace(b, turns={}) for b in near), ())

    sources = {digest: trimmed(source) for digest, source in coverage.sources.items()}
    listed = (branch for source in coverage.sources.values() for branch in source.branches)
    named = {feature for branch in listed for feature in (*branch.outcomes.values(), *branch.needs)}
    hits = Counter({feature: cases for feature, cases in coverage.hits.items() if feature in named})
    text = stored.dumps(Coverage(sources, hits, method=coverage.method))
    return base64.b64encode(zlib.compress(text.encode())).decode()


def _unpacked(text: str) -> Coverage:
    return stored.loads(zlib.decompress(base64.b64decode(text)).decode(), Coverage)


def _total(searches: Sequence[dict[str, Any]]) -> Total:
    parts: list[tuple[str, Coverage]] = []
    for own in _by_target(searches).values():
        coverages = [_unpacked(search["coverage"]) for search in own]
        if any(each.method != NO_KERNEL and each.hits for each in coverages):
            coverages = [replace(each, method="") if each.method == NO_KERNEL else each for each in coverages]
        parts += zip((search["folder"] for search in own), coverages, strict=True)
    return add_up(parts)


def _by_target(searches: Sequence[dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    grouped = defaultdict(list)
    for search in searches:
        grouped[search["target"]].append(search)
    return grouped


def _recurring(searches: Sequence[dict[str, Any]]) -> Iterator[str]:
    """A failure that no search could bring back is real if two of them saw it, one on the user's own source."""
    for target, own in _by_target(searches).items():
        seen = [line for search in own for line in search["unconfirmed"]]
        unaltered = {line.partition(" on: ")[0] for line in seen if not line.endswith(ALTERED)}
        for kind, count in Counter(line.partition(" on: ")[0] for line in seen).items():
            if count > 1 and kind in unaltered:
                yield f"FAILED {target}: {count} of its searches saw {kind}, so it is real. Fuzz it for longer."


def failures(searches: Sequence[dict[str, Any]], least: float | None) -> Iterator[str]:
    """Why the session fails, even if each test passed. `least` is the coverage that it must reach."""
    yield from _recurring(searches)
    if least is not None and (
        why := branches.shortfall(_total(searches), "--kerneldiff-min-coverage", least)
    ):
        yield f"FAILED: {why}"


def lines(searches: Sequence[dict[str, Any]], least: float | None) -> Iterator[str]:
    yield from dict.fromkeys(remark for search in searches for remark in search["remarks"])
    for target, own in _by_target(searches).items():
        cases, lifted, checked = (
            sum(search[key] for search in own) for key in ("cases", "lifted", "checked")
        )
        sorts = f", {lifted:,} on lifted builds and {cases - lifted:,} on true ones" * bool(lifted)
        oclgrind = f"{checked:,} more" if checked else f"none: {own[0]['unchecked']}"
        yield f"{target}: {number_of(cases, 'case')}{sorts}; Oclgrind checked {oclgrind}"
        yield f"  {branches.result(_total(own))}"
        yield from dict.fromkeys(f"  {note}" for search in own for note in search["notes"])
        yield from (
            f"  seen once and never again: {line}" for search in own for line in search["unconfirmed"]
        )
    yield from branches.never_taken(_total(searches), "which `kerneldiff fuzz` lists in its report")
    yield from failures(searches, least)
