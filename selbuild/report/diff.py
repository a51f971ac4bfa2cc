"""The diff report."""

from collections import Counter

from selbuild.analyse.diff import Change, DiffReport
from selbuild.diagnostics import counted, listed
from selbuild.report.check import blamed, reservation
from selbuild.report.document import (
    Cell,
    Document,
    Section,
    finding_json,
    names_cell,
    table,
    verdict,
)

_KINDS = {
    "unrestricted": "Kept whole",
    "operator": "Operators",
    "kernel": "Kernels",
    "class": "Custom classes",
    "feature": "Build features",
    "library": "Kernel libraries",
    "backend": "Backends",
    "node": "Delegated nodes",
}
_SIGNS = {"added": "+", "removed": "-", "changed": "~"}


def diff_document(report: DiffReport) -> Document:
    data = {
        "breaking": report.is_breaking,
        "target": report.target,
        "old": report.old,
        "new": report.new,
        "unjudged": report.unjudged,
        "changes": report.changes,
        "findings": [finding_json(finding) for finding in report.findings],
    }
    names = [report.old, report.new, *blamed(report.findings)]
    sections = [
        _section(title, [change for change in report.changes if change.kind == kind])
        for kind, title in _KINDS.items()
    ]
    headline = verdict(_verdict(report), not report.is_breaking, names)
    return Document("diff", headline, data, sections=sections, findings=report.findings)


def _verdict(report: DiffReport) -> str:
    if report.is_breaking:
        models = blamed(report.findings)
        if models == [report.old]:
            return f"Breaking: {report.new} does not run all that {report.old} does"
        count = counted(len(models), "model")
        return f"Breaking: {count} that {report.old} serves would fail: {listed(models, 6)}"
    rest = reservation(report.unjudged)
    if not report.changes:
        return f"No change: {report.new} selects what {report.old} does{rest}"
    return f"Safe: {report.new} runs every model that {report.old} serves{rest}"


def _section(title: str, changes: list[Change]) -> Section:
    changes.sort(key=lambda change: list(_SIGNS).index(change.status))
    counts = Counter(change.status for change in changes)
    tally = ", ".join(f"{count:,} {status}" for status, count in counts.items())
    return table(title, tally, map(_row, changes))


def _row(change: Change) -> dict[str, Cell]:
    name = Cell(f"{_SIGNS[change.status]} {change.name}", "name")
    details, models = change.gained or change.lost, change.models
    if change.status == "changed":
        details = (*(f"+{t}" for t in change.gained), *(f"-{t}" for t in change.lost))
        models = ()  # Not all the users of an operator have a part in its change.
    return {"name": name, "details": Cell(", ".join(details)), "models": names_cell(models, 2)}
