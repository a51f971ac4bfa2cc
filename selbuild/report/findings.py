"""Findings as sections and as JSON: what check, diff and diagnose share."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from selbuild.model.finding import Finding
from selbuild.report.document import Cell, Document, Section, by_columns, code, names_cell


def by_code(findings: Sequence[Finding]) -> Iterator[tuple[list[Finding], str | None]]:
    """The findings of each code, and their fix if they share one."""
    for _, group in groupby(findings, lambda finding: (finding.severity, finding.code)):
        section = list(group)
        fixes = {finding.fix for finding in section}
        yield section, fixes.pop() if len(fixes) == 1 else None


def all_sections(document: Document) -> Iterator[Section]:
    """Its sections, and then a table of the findings of each code."""
    yield from document.sections
    for findings, shared_fix in by_code(document.findings):
        columns = {
            "problem": [
                code(f.message, f.subject) if f.subject else Cell(f.message) for f in findings
            ],
            "models": [names_cell(f.models, 4) for f in findings],
            "builds": [names_cell(f.builds, 4) for f in findings if document.names_builds],
            "place": [Cell(str(f.locations[0]), "name") for f in findings],
            "fix": [Cell(f.fix) for f in findings if shared_fix is None],
        }
        first = findings[0]
        title = f"{first.title} ({len(findings):,})"
        yield replace(
            by_columns(title, f"{first.severity} {first.code}", columns),
            kind="error" if first.severity == "error" else "alert",
            footnote=f"Fix: {shared_fix}" if shared_fix else "",
        )


def finding_json(finding: Finding) -> dict[str, object]:
    return {
        "severity": finding.severity,
        "code": finding.code,
        "subject": finding.subject,
        "message": finding.message,
        "fix": finding.fix,
        "models": finding.models,
        "builds": finding.builds,
        "locations": [
            {"path": place.path, "line": place.line or None, "column": place.column or None}
            for place in finding.locations
        ],
    }
