"""The inspect report for a pull request."""

from __future__ import annotations

from selbuild.analyse.summary import Summary
from selbuild.report.formats import markdown_code, markdown_table, markdown_text
from selbuild.report.summary_layout import Cell, Section, layout, more_rows

_ROWS, _NAMES = 60, 4
# A longer table is folded away, so that the summary stays in view.
_OPEN_ROWS = 12


def summary_markdown(summary: Summary, everything: bool = False) -> str:
    report = layout(summary, None, 10**9) if everything else layout(summary, _ROWS, _NAMES)
    figures = "".join(f"- **{label}:** {markdown_text(value)}\n" for label, value in report.figures)
    return "\n".join([f"## {report.headline}\n", figures, *map(_section, report.sections)])


def _section(section: Section) -> str:
    body = markdown_table(section.header, ([_cell(cell) for cell in row] for row in section.rows))
    if section.hidden_rows:
        body += f"\n{more_rows(section)}\n"
    if len(section.rows) > _OPEN_ROWS and section.kind != "alert":
        body = f"<details><summary>{len(section.rows):,} rows</summary>\n\n{body}\n</details>\n"
    remark = f"{markdown_text(section.remark)}\n\n" if section.remark else ""
    return f"### {markdown_text(section.title)}\n\n{remark}{body}"


def _cell(cell: Cell) -> str:
    return markdown_code(cell.text) if cell.kind == "name" else markdown_text(cell.text)
