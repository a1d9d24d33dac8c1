"""What the searches of each target add up to. Under xdist they reach the controller as attributes of reports."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any


def _by_target(searches: Sequence[dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    grouped = defaultdict(list)
    for search in searches:
        grouped[search["target"]].append(search)
    return grouped


def recurring(searches: Sequence[dict[str, Any]]) -> Iterator[str]:
    """A failure that no search could bring back is real if two of them saw it."""
    for target, own in _by_target(searches).items():
        kinds = Counter(line.partition(" on: ")[0] for search in own for line in search["unconfirmed"])
        for kind, count in kinds.items():
            if count > 1:
                yield f"FAILED {target}: {count} of its searches saw {kind}, so it is real. Fuzz it for longer."


def lines(searches: Sequence[dict[str, Any]]) -> Iterator[str]:
    yield from dict.fromkeys(remark for search in searches for remark in search["remarks"])
    for target, own in _by_target(searches).items():
        cases, checked = (sum(search[key] for search in own) for key in ("cases", "checked"))
        oclgrind = f"{checked:,} more" if checked else f"none: {own[0]['unchecked']}"
        yield f"{target}: {cases:,} cases; Oclgrind checked {oclgrind}"
        yield from dict.fromkeys(f"  {note}" for search in own for note in search["notes"])
        yield from (
            f"  seen once and never again: {line}" for search in own for line in search["unconfirmed"]
        )
    yield from recurring(searches)
