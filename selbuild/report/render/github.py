"""GitHub's workflow commands, one a line: a summary, and then each finding."""

import os
from collections import Counter

from selbuild.diagnostics import Location, listed, printable
from selbuild.report.document import Document, by_code

# Annotations of one severity, in one step.
_SHOWN = 10
_SUMMARY_ROWS = 40
_IN_PROPERTY = str.maketrans({":": "%3A", ",": "%2C"})


def render(document: Document) -> str:
    """GitHub shows ten annotations of each severity, so the summary is a notice, and has all."""
    findings, summary = document.findings, [document.headline.text]
    for grid in (section for section in document.sections if section.kind == "grid"):
        rows = ([cell.text for cell in row] for row in grid.rows[:_SUMMARY_ROWS])
        summary += (" | ".join(row) for row in (grid.header, *rows))
        if hidden := grid.rows[_SUMMARY_ROWS:]:
            summary.append(f"and {len(hidden):,} more")
    for section, _ in by_code(findings):
        subjects = dict.fromkeys(finding.subject or finding.message for finding in section)
        title = section[0].title
        summary.append(f"{title} ({len(section):,}): {listed(subjects, _SUMMARY_ROWS)}")
    if max(Counter(finding.severity for finding in findings).values(), default=0) > _SHOWN:
        summary.append(f"GitHub shows the first {_SHOWN} annotations; this step's log has all.")
    lines = [f"::notice title=selbuild::{'%0A'.join(map(_data, summary))}\n"]
    for finding in findings:
        properties = {**_place(finding.locations[0]), "title": f"selbuild {finding.code}"}
        written = ",".join(f"{k}={_data(v).translate(_IN_PROPERTY)}" for k, v in properties.items())
        models = [f"models: {listed(finding.models, 20)}"] if finding.models else []
        builds = [f"builds: {listed(finding.builds, 20)}"] if finding.builds else []
        body = "%0A".join(map(_data, [finding.message, *models, *builds, f"fix: {finding.fix}"]))
        lines.append(f"::{finding.severity} {written}::{body}\n")
    return "".join(lines)


def _place(location: Location) -> dict[str, str]:
    if location.path.startswith("<"):  # Standard input, or a selector that was made in code.
        return {}
    numbers = {"line": location.line, "col": location.column}
    path = os.path.normpath(location.path).replace(os.sep, "/")
    return {"file": path} | {key: str(number) for key, number in numbers.items() if number}


def _data(text: str) -> str:
    return printable(text).replace("%", "%25")
