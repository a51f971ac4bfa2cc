"""The reports of check and diff as Markdown that fits in a comment."""

from __future__ import annotations

from selbuild.analyse.check import CheckReport
from selbuild.analyse.diff import DiffReport
from selbuild.diagnostics import listed
from selbuild.report import verdicts
from selbuild.report.findings import MARKDOWN_ROOM, findings_markdown, fitted_table
from selbuild.report.formats import markdown_code, markdown_text


def opening(command: str, verdict: str) -> str:
    return f"### selbuild {command}\n\n**{markdown_text(verdict)}**\n"


def check_markdown(report: CheckReport) -> str:
    scope = "".join(f"- {name}: {markdown_text(t)}\n" for name, t in verdicts.check_scope(report))
    start = opening("check", verdicts.check_verdict(report))
    grid = [list(map(markdown_text, row)) for row in verdicts.check_table(report)]
    table = "\n" + fitted_table(grid[0], grid[1:], len(grid) - 1, MARKDOWN_ROOM) if grid else ""
    return f"{start}\n{scope}{table}{findings_markdown(report.findings, with_builds=bool(grid))}"


def diff_markdown(report: DiffReport) -> str:
    text = opening("diff", verdicts.diff_verdict(report)) + findings_markdown(report.findings)
    groups = verdicts.change_groups(report)
    for title, tally, changes in groups:
        rows = (
            [
                change.status,
                markdown_code(change.name),
                markdown_text(verdicts.change_details(change)),
                markdown_text(listed(change.models)),
            ]
            for change in changes
        )
        header = ["Change", "Name", "Details", "Models"]
        table = fitted_table(header, rows, len(changes), MARKDOWN_ROOM // len(groups))
        text += f"\n#### {title}: {tally}\n\n{table}"
    return text
