"""Writes a campaign's reports beside its state."""

from importlib import resources
from pathlib import Path

import jinja2

from ..campaign.record import State
from ..files import write_whole
from ..findings import message
from ..strategies import UsageError
from . import junit, summary, text


def _page(state: State) -> str:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters["number"] = "{:,}".format
    template = environment.from_string(
        resources.files(__package__).joinpath("report.html.jinja").read_text("utf-8")
    )
    records = summary.in_order(state)
    findings = [(record, finding) for record in records for finding in record.findings.values()]
    findings.sort(key=lambda pair: ("failing", "known", "fixed").index(pair[1].status))
    return template.render(state=state, records=records, findings=findings, text=text, message=message)


def write_reports(state: State, folder: Path) -> None:
    for name, render in (
        ("summary.json", summary.render),
        ("junit.xml", junit.render),
        ("report.html", _page),
    ):
        try:
            write_whole(folder / name, render(state).encode(errors="backslashreplace"))
        except OSError as error:
            raise UsageError(f"Cannot write {folder / name}: {error.strerror}.") from None
