"""Findings and coverage for a terminal."""

from collections.abc import Iterable

from ..campaign.record import Record
from ..search.tally import Tally


def number_of(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def checked(record: Record) -> str:
    """What Oclgrind did in the record's latest run."""
    count = record.checked_in_last_run
    if count or not record.unchecked:
        return f"Oclgrind checked {number_of(count, 'further case')}"
    return f"Oclgrind checked no further case: {record.unchecked}"


def lifted(record: Record) -> list[str]:
    """Both sorts of case and of build, if any was lifted, and the defines that were not."""
    tally = record.tally
    sorts = {
        "lifted": (tally.lifted_cases, tally.lifted_builds),
        "true": (tally.cases - tally.lifted_cases, len(tally.builds) - tally.lifted_builds),
    }
    parts = [f"{number_of(n, 'case')} on {number_of(m, f'{sort} build')}" for sort, (n, m) in sorts.items()]
    kept = f"Kept constant, so each value needs a build: {', '.join(record.constants)}"
    return [", and ".join(parts)] * bool(tally.lifted_cases) + [kept] * bool(record.constants)


def never_varied(tally: Tally) -> dict[str, object]:
    return {name: values[0] for name, values in tally.values.items() if len(values) == 1}


def _listed(counts: Iterable[tuple[str, int]]) -> str:
    return ", ".join(f"{label} {count:,}" for label, count in counts)


def coverage(tally: Tally) -> list[str]:
    """What ran, and what did not."""
    parts = {
        "kernels": _listed(tally.kernels.most_common()),
        "classes": _listed((label, count) for label, count in tally.classes.items() if count),
        "never ran": ", ".join(label for label, count in tally.classes.items() if not count),
        "never varied": ", ".join(name for name in never_varied(tally) if name in tally.applied),
        "not judged": "; ".join(f"{reason} ({count:,})" for reason, count in tally.not_judged.most_common()),
    }
    return [f"{title}: {text}" for title, text in parts.items() if text]
