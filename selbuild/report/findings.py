"""Findings as Markdown, JSON and GitHub annotations: what check, diff and diagnose share."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from selbuild.diagnostics import Location, counted, listed, printable
from selbuild.model.finding import Finding
from selbuild.report.formats import markdown_code, markdown_table, markdown_text

# GitHub refuses a comment of more than 65,536 characters, and a job may post two reports in one.
MARKDOWN_ROOM = 14_000
# Annotations of one severity, in one step.
_SHOWN = 10
_SUMMARY_ROWS = 40

TITLES = {
    "backend-failed": "A backend failed",
    "backend-missing": "Backends that are not linked",
    "bad-model": "The runtime cannot use the model",
    "class-missing": "Missing custom classes",
    "denied-dtype": "Denied dtypes",
    "denied-operator": "Denied operators",
    "dtype-missing": "Missing dtypes",
    "duplicate-kernel": "Registered twice",
    "error-code": "Error codes",
    "feature-missing": "Missing build features",
    "kernel-failed": "A kernel failed",
    "kernel-missing": "Missing specialised kernels",
    "library-missing": "Kernel libraries that are not linked",
    "lost-at-link": "Lost at the link",
    "no-fitting-kernel": "No kernel fits",
    "no-kernel": "Operators with no kernel",
    "node-missing": "Nodes dropped from XNNPACK",
    "not-for-training": "Not selected for training",
    "not-in-binary": "Not in the binary",
    "not-linked": "Not linked",
    "not-registered": "Linked, but not registered",
    "not-root": "Not selected as roots",
    "operator-missing": "Missing operators",
    "other-runtime": "From the other runtime",
    "over-budget": "Over budget",
    "registry-full": "Full registry",
    "registry-too-small": "Registry too small",
    "several-kernels": "Refused by the code generator",
    "stale-binary": "The binary was built from another selection",
    "unknown-failure": "Lines that report a failure",
    "unknown-operator": "Unknown names",
    "unrestricted": "Inputs that restrict less than the build",
}


def by_code(findings: Sequence[Finding]) -> Iterator[tuple[list[Finding], str | None]]:
    """The findings of each code, and their fix if they share one."""
    for _, group in groupby(findings, lambda finding: (finding.severity, finding.code)):
        section = list(group)
        fixes = {finding.fix for finding in section}
        yield section, fixes.pop() if len(fixes) == 1 else None


def findings_markdown(findings: Sequence[Finding], *, with_builds: bool = False) -> str:
    sections = list(by_code(findings))
    parts = []
    for section, shared_fix in sections:
        header = [
            "Problem",
            "Models",
            *(["Builds"] if with_builds else []),
            "Place",
            *([] if shared_fix else ["Fix"]),
        ]
        rows = (
            [
                _markdown_message(finding),
                markdown_text(listed(finding.models)),
                *([markdown_text(listed(finding.builds))] if with_builds else []),
                markdown_code(str(finding.locations[0])),
                *([] if shared_fix else [markdown_text(finding.fix)]),
            ]
            for finding in section
        )
        first = section[0]
        parts.append(
            f"#### {TITLES[first.code]} ({len(section):,}, {first.severity} `{first.code}`)\n\n"
            + fitted_table(header, rows, len(section), MARKDOWN_ROOM // len(sections))
            + (f"\n**Fix:** {markdown_text(shared_fix)}\n" if shared_fix else "")
        )
    return "".join(f"\n{part}" for part in parts)


def _markdown_message(finding: Finding) -> str:
    if finding.subject and finding.message.startswith(finding.subject):
        rest = finding.message.removeprefix(finding.subject)
        return markdown_code(finding.subject) + markdown_text(rest)
    return markdown_text(finding.message)


def fitted_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], count: int, room: int
) -> str:
    """A table of as many of the `count` rows as fit in about `room` characters."""
    shown: list[Sequence[str]] = []
    for row in rows:
        room -= sum(len(cell) + 3 for cell in row)
        if room < 0 and shown:
            break
        shown.append(row)
    rest = count - len(shown)
    more = f"\nAnd {rest:,} more; the text and JSON reports list all.\n" if rest else ""
    return markdown_table(header, shown) + more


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


def github_annotations(
    findings: Sequence[Finding], verdict: str, table: Sequence[Sequence[str]] = ()
) -> str:
    """GitHub's workflow commands, one a line: a summary, and then each finding.

    GitHub shows ten annotations of each severity, so the summary is a notice, and covers them all.
    """
    summary = [verdict, *(" | ".join(row) for row in table[: _SUMMARY_ROWS + 1])]
    if (more := len(table) - _SUMMARY_ROWS - 1) > 0:
        summary.append(f"and {counted(more, 'more model')}")
    for section, _ in by_code(findings):
        subjects = dict.fromkeys(finding.subject or finding.message for finding in section)
        title = TITLES[section[0].code]
        summary.append(f"{title} ({len(section):,}): {listed(subjects, _SUMMARY_ROWS)}")
    if max(Counter(finding.severity for finding in findings).values(), default=0) > _SHOWN:
        summary.append(f"GitHub shows the first {_SHOWN} annotations; this step's log has all.")
    lines = [f"::notice title=selbuild::{'%0A'.join(map(_data, summary))}\n"]
    for finding in findings:
        properties = {**_place(finding.locations[0]), "title": f"selbuild {finding.code}"}
        written = ",".join(f"{key}={_property(value)}" for key, value in properties.items())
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


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")
