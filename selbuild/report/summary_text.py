"""The inspect report for the terminal."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, Group, RenderResult
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from selbuild.analyse.summary import Summary
from selbuild.report.summary_layout import IMPLIED, USED, Cell, Layout, Section, layout, more_rows
from selbuild.report.terminal import heading, plain, table

_ROWS, _NAMES, _BAR_WIDTH = 25, 3, 8
_BAR = "━"
_ASCII = str.maketrans({USED: "x", IMPLIED: "o", "·": ".", _BAR: "="})
_MARK_STYLES = {USED: "green", IMPLIED: "yellow", "R": "green", "T": "magenta", "*": "yellow"}
_STYLES = {"name": "bold", "faint": "dim"}


def summary_text(summary: Summary, everything: bool = False) -> _Report:
    return _Report(layout(summary, None, 10**9) if everything else layout(summary, _ROWS, _NAMES))


@dataclass(frozen=True)
class _Report:
    layout: Layout

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        glyphs = _ASCII if options.ascii_only else {}
        figures = Table.grid(padding=(0, 2))
        figures.add_column(style="dim", no_wrap=True)
        figures.add_column(overflow="fold")
        for label, value in self.layout.figures:
            figures.add_row(label, plain(value))
        yield Panel(
            Group(plain(self.layout.headline, "bold"), Text(), figures),
            title=Text("selbuild", "bold cyan"),
            title_align="left",
            border_style="cyan",
            width=min(options.max_width, 100),
        )
        for section in self.layout.sections:
            title = heading(section.title, section.remark.translate(glyphs))
            if section.kind == "alert":
                title.stylize("yellow")
            yield title
            parts = _fitted(section, options.max_width) if section.kind == "grid" else [section]
            for index, part in enumerate(parts):
                if index:
                    yield Text()
                yield _table(part, glyphs, options.max_width)
            if section.hidden_rows:
                yield plain(more_rows(section), "dim italic")


def _table(section: Section, glyphs: dict[int, str], width: int) -> Table:
    result = table(*section.header)
    for column, cells in zip(result.columns, zip(*section.rows, strict=True), strict=True):
        if cells[0].kind == "mark" and section.kind == "grid":
            column.justify = "center"
        elif cells[0].kind in ("mark", "number"):
            column.no_wrap = True
        elif cells[0].kind == "name":
            # A name stays on one line where it can, so that grep finds it.
            longest = max(cell_len(plain(cell.text).plain) for cell in cells)
            column.no_wrap = longest <= width * 0.6
    digits = max(len(cell.text) * (cell.kind == "number") for row in section.rows for cell in row)
    for row in section.rows:
        result.add_row(*(_cell(cell, glyphs, digits) for cell in row))
    return result


def _cell(cell: Cell, glyphs: dict[int, str], digits: int) -> Text:
    if cell.kind == "mark":
        marks = cell.text or "·"
        return Text.assemble(*((m.translate(glyphs), _MARK_STYLES.get(m, "dim")) for m in marks))
    if cell.share is not None:
        bar = _BAR.translate(glyphs) * max(round(cell.share * _BAR_WIDTH), cell.share > 0)
        return Text.assemble(cell.text.rjust(digits), " ", (bar, "cyan"))
    return plain(cell.text, _STYLES.get(cell.kind, ""))


def _fitted(grid: Section, width: int) -> Iterator[Section]:
    """A grid too wide for the terminal as several, each with the rows that have a mark in it."""
    remaining = [i for i in range(1, len(grid.header)) if any(row[i].text for row in grid.rows)]
    while remaining:
        count = len(remaining)
        while count > 1 and _width(_columns(grid, remaining[:count])) > width:
            count -= 1
        yield _columns(grid, remaining[:count])
        remaining = remaining[count:]


def _columns(grid: Section, indices: Sequence[int]) -> Section:
    rows = [row for row in grid.rows if any(row[index].text for index in indices)]
    return replace(
        grid,
        header=[grid.header[index] for index in (0, *indices)],
        rows=[[row[index] for index in (0, *indices)] for row in rows],
    )


def _width(grid: Section) -> int:
    names = max(cell_len(row[0].text) for row in grid.rows)
    return min(names, 48) + sum(len(title) + 2 for title in grid.header[1:])
