"""A layout for a pull request."""

from __future__ import annotations

from collections.abc import Sequence

from selbuild.report.formats import markdown_code, markdown_table, markdown_text
from selbuild.report.sections import Cell, Layout, Section

# A longer table is folded away, so that the summary stays in view.
_OPEN_ROWS = 12


def markdown_layout(layout: Layout) -> str:
    figures = "".join(f"- **{label}:** {markdown_text(value)}\n" for label, value in layout.figures)
    headline = f"## {markdown_text(layout.headline)}\n"
    return "\n".join([headline, figures, *map(markdown_section, layout.sections)])


def markdown_section(section: Section) -> str:
    body = markdown_rows(section.header, section.rows)
    if section.footnote:
        body += f"\n{markdown_text(section.footnote)}\n"
    if len(section.rows) > _OPEN_ROWS and section.kind != "alert":
        body = f"<details><summary>{len(section.rows):,} rows</summary>\n\n{body}\n</details>\n"
    remark = f"{markdown_text(section.remark)}\n\n" if section.remark else ""
    return f"### {markdown_text(section.title)}\n\n{remark}{body}"


def markdown_rows(header: Sequence[str], rows: Sequence[Sequence[Cell]]) -> str:
    titles = [markdown_text(title) for title in header]
    return markdown_table(titles, ([_cell(cell) for cell in row] for row in rows))


def _cell(cell: Cell) -> str:
    is_code = cell.kind == "name" and cell.text
    return markdown_code(cell.text) if is_code else markdown_text(cell.text)
