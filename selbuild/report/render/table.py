"""A section for the terminal.

Tables are measured and wrapped here, because rich's fold or cut a word that is wider than its
column. A name that is split cannot be copied, nor found with grep.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.text import Text

from selbuild.report.document import IMPLIED, USED, Cell, Section
from selbuild.report.render.paragraph import Paragraph, longest_word, plain, unbroken, wrapped

_BAR, _RULE, _BAR_WIDTH = "━", "─", 8
_GAP = 2
# Prose in a narrower column is a word a line.
_NARROWEST_PROSE = 16
_ASCII = str.maketrans({USED: "x", IMPLIED: "o", "·": ".", _BAR: "=", _RULE: "-"})
_MARK_STYLES = {USED: "green", IMPLIED: "yellow", "R": "green", "T": "magenta", "*": "yellow"}
_STYLES = {"name": "bold", "faint": "dim", "good": "green", "bad": "bold red"}
_TITLES = {"alert": "bold yellow", "error": "bold red"}


@dataclass(frozen=True)
class TextSection:
    section: Section

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        section, width = self.section, options.max_width
        glyphs = _ASCII if options.ascii_only else {}
        if section.title:
            title = plain(section.title, _TITLES.get(section.kind, "bold cyan"))
            remark = plain(section.remark and f"  {section.remark.translate(glyphs)}", "dim")
            yield Paragraph("", Text.assemble(title, remark), 2)
        parts = _fitted(section, width) if section.kind == "grid" else [section]
        for index, part in enumerate(parts):
            if index:
                yield Text()
            yield from _table(part, glyphs, width)
        if section.footnote:
            yield Paragraph("", plain(section.footnote, "dim italic"), 2)


def _table(section: Section, glyphs: dict[int, str], width: int) -> Iterator[RenderableType]:
    columns = [
        _Column(title, cells, glyphs, section.kind == "grid")
        for title, cells in zip(
            section.header or [""], zip(*section.rows, strict=True), strict=False
        )
    ]
    room = width - _GAP * (len(columns) - 1)
    if section.kind != "grid" and sum(column.wants for column in columns) > room:
        columns[0].narrow(min(room // 2, room - sum(column.needs for column in columns[1:])))
    widths = _widths(columns, room)
    if widths is None or not section.header:
        yield from _records(columns)
        return
    stacks = [column.lines(room) for column, room in zip(columns, widths, strict=True)]
    for number, (first, *others) in enumerate(zip(*stacks, strict=True)):
        if first[0].cell_len > widths[0]:
            yield unbroken(first.pop(0))
        for pieces in zip_longest(first, *others):
            padded = (piece or Text(" " * room) for piece, room in zip(pieces, widths, strict=True))
            line = Text(" " * _GAP).join(padded)
            line.rstrip()
            yield from [unbroken(line)] if line else ()
        if not number:
            yield Text((_RULE * (sum(widths) + _GAP * (len(widths) - 1))).translate(glyphs), "dim")


class _Column:
    def __init__(
        self, title: str, cells: Sequence[Cell], glyphs: dict[int, str], is_grid: bool
    ) -> None:
        self.title, self.cells = title, cells
        digits = max(len(cell.text) for cell in cells)
        self.texts = [_text(cell, glyphs, digits) for cell in cells]
        title_width = plain(title).cell_len
        self.wants = max(title_width, *(text.cell_len for text in self.texts))
        words = (
            longest_word(text, cell.names) if _is_prose(cell) else text.cell_len
            for cell, text in zip(cells, self.texts, strict=True)
        )
        self.needs = max(title_width, min(self.wants, _NARROWEST_PROSE), *words)
        # The part of the spare room that goes to the left of a text.
        kind, has_bars = cells[0].kind, any(cell.share is not None for cell in cells)
        self._lean = 0.5 if is_grid and kind == "mark" else kind == "number" and not has_bars

    def narrow(self, most: int) -> None:
        """A few longer names get a line of their own, and leave room for the other columns."""
        fitting = [text.cell_len for text in self.texts if text.cell_len <= most]
        if not _is_prose(self.cells[0]) and len(fitting) * 2 >= len(self.texts):
            self.needs = self.wants = max(len(self.title), *fitting)

    def lines(self, width: int) -> Iterator[list[Text]]:
        """The lines of the title, and then of each cell."""
        yield [self._padded(plain(self.title, "dim"), width)]
        for cell, text in zip(self.cells, self.texts, strict=True):
            lines = wrapped(text, width, width, cell.names) if _is_prose(cell) else [text]
            yield [self._padded(line, width) for line in lines]

    def _padded(self, text: Text, width: int) -> Text:
        spare = width - text.cell_len
        left = int(spare * self._lean)
        return Text.assemble(" " * left, text, " " * (spare - left))


def _widths(columns: Sequence[_Column], room: int) -> list[int] | None:
    """The room is shared evenly among the columns that can use it. None if it is too little."""
    widths = [column.needs for column in columns]
    if sum(widths) > room:
        return None
    for _ in range(room - sum(widths)):
        if not (short := [i for i, column in enumerate(columns) if widths[i] < column.wants]):
            break
        widths[min(short, key=widths.__getitem__)] += 1
    return widths


def _records(columns: Sequence[_Column]) -> Iterator[RenderableType]:
    """Each row as a paragraph, for a window that has no room for the table."""
    first, *others = columns
    for number, cell in enumerate(first.cells):
        if cell.text:
            whole = cell.names if _is_prose(cell) else [cell.text]
            yield Paragraph("", first.texts[number], 4, whole)
        for column in others:
            if (other := column.cells[number]).text:
                label = plain(f"  {column.title}: " if column.title else "  ", "dim")
                names = other.names if _is_prose(other) else [other.text]
                yield Paragraph("", Text.assemble(label, column.texts[number]), 4, names)


def _is_prose(cell: Cell) -> bool:
    return cell.kind in ("text", "code", "faint")


def _text(cell: Cell, glyphs: dict[int, str], digits: int) -> Text:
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
    if any(_width(_columns(grid, [index])) > width for index in remaining):
        yield grid
        return
    while remaining:
        count = len(remaining)
        while _width(_columns(grid, remaining[:count])) > width:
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
    columns = zip(grid.header, zip(*grid.rows, strict=True), strict=True)
    widths = [
        max(plain(t).cell_len for t in {title, *(c.text for c in cells)})
        for title, cells in columns
    ]
    return sum(widths) + _GAP * (len(widths) - 1)
