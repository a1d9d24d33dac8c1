"""summary.json, for programs. docs/formats.md describes it."""

import json
from typing import Any

from ..campaign.record import Record, State
from ..findings.message import failure_message
from ..model.finding import Finding
from ..model.trial import Trial
from .coverage import Total, total_of
from .text import never_varied

FORMAT = 1


def _case(record: Record, trial: Trial) -> dict[str, Any]:
    return {
        "case": {name: value for name, value in trial.case.items() if name not in record.knobs},
        "knobs": {name: value for name, value in trial.case.items() if name in record.knobs},
    }


def _finding(record: Record, finding: Finding) -> dict[str, Any]:
    return {
        "id": finding.id,
        "kind": finding.kind,
        "kinds": finding.kinds,
        "status": finding.status,
        "found_after_s": round(finding.found_after_s, 3),
        "shrink_s": round(finding.shrink_seconds, 3),
        "explain_s": round(finding.explain_seconds, 3),
        "shrunk": finding.shrunk,
        "rate": finding.rate,
        "seed": finding.seed,
        **_case(record, finding.reproducer.trial),
        "values": finding.reproducer.trial.values,
        "explanation": finding.explanation,
        "devices": finding.devices,
        "regression": finding.regression,
        "message": failure_message(record.name, finding, record.defect),
    }


def _coverage(total: Total) -> dict[str, Any]:
    return {
        "branches": total.branches,
        "reached": total.reached,
        "method": total.method,
        "never_taken": [
            {
                "file": each.path,
                "line": each.branch.line,
                "kind": each.branch.kind,
                "text": each.branch.text,
                "outcome": each.outcome,
                "evaluated": each.evaluated,
            }
            for each in total.untaken()
        ],
    }


def _target(record: Record, state: State) -> dict[str, Any]:
    tally, current = record.tally, record.last_run == len(state.runs)
    return {
        "name": record.name,
        "in_last_run": current,
        "cases": tally.cases,
        "cases_in_last_run": record.cases_in_last_run * current,
        "distinct_cases": tally.distinct,
        "lifted_cases": tally.lifted_cases,
        "true_cases": tally.cases - tally.lifted_cases,
        "builds": len(tally.builds),
        "lifted_builds": tally.lifted_builds,
        "true_builds": len(tally.builds) - tally.lifted_builds,
        "kept_constant": record.constants,
        "skipped": record.skipped,
        "error": record.error,
        "findings": [_finding(record, finding) for finding in record.findings.values()],
        "pending": [{"kind": seen.kinds[0], **_case(record, seen.trial)} for _, seen in record.pending],
        "unconfirmed": record.unconfirmed,
        "notes": record.notes,
        "closest_to_bound": tally.closeness,
        "checked_on_oclgrind": tally.checked_on_oclgrind,
        "not_checked_on_oclgrind": record.unchecked,
        "thin": record.thin,
        "kernel_hits": tally.kernels,
        "build_hits": tally.builds,
        "classes": tally.classes,
        "never_ran": [label for label, count in tally.classes.items() if not count],
        "never_varied": never_varied(tally),
        "not_judged": tally.not_judged,
        "coverage": _coverage(total_of([record])),
    }


def in_order(state: State) -> list[Record]:
    """The latest run's targets first."""
    return sorted(state.records, key=lambda record: -record.last_run)


def render(state: State) -> str:
    run = state.runs[-1]
    summary = {
        "format": FORMAT,
        "device": "; ".join(run.devices),
        "devices": run.devices,
        "seconds": round(state.seconds, 3),
        "seed": run.seed,
        "runs": [vars(each) for each in state.runs],
        "coverage": _coverage(total_of(state.current)),
        "targets": [_target(record, state) for record in in_order(state)],
    }
    return json.dumps(summary, indent=1) + "\n"
