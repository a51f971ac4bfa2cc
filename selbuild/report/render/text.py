"""Text for a terminal of any width. A word too long for the window runs past its edge.

Words are measured and wrapped here, because rich folds or cuts one that is wider than its column.
A name that is split cannot be copied, nor found with grep.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.panel import Panel
from rich.text import Text

from selbuild.diagnostics import listed, printable
from selbuild.model.finding import Finding
from selbuild.report.document import IMPLIED, USED, Cell, Document, Section, by_code, word_spans

_BAR, _RULE, _BAR_WIDTH = "━", "─", 8
_GAP = 2
# Prose in a narrower column is a word a line.
_NARROWEST_PROSE = 16
_ASCII = str.maketrans({USED: "x", IMPLIED: "o", "·": ".", _BAR: "=", _RULE: "-"})
_MARK_STYLES = {USED: "green", IMPLIED: "yellow", "R": "green", "T": "magenta", "*": "yellow"}
_STYLES = {"name": "bold", "faint": "dim", "good": "green", "bad": "bold red"}
_TITLES = {"alert": "bold yellow", "error": "bold red"}

_WIDEST_PANEL, _PANEL_EDGES = 100, 4
_COLOURS = {"error": "red", "warning": "yellow", "good": "green", "bad": "red"}


def plain(text: str, style: str = "") -> Text:
    """Users' text, with no markup, emoji code or control character acted on."""
    return Text(printable(text), style)


@dataclass(frozen=True)
class Paragraph:
    """`prefix` starts the first line; the other lines are indented by `indent`, or as far."""

    prefix: str | Text
    text: Text
    indent: int = 0
    # The names in `text`, so that one with a space in it stays on one line too.
    names: Collection[str] = ()

    @property
    def least_width(self) -> int:
        return max(self.indent, len(self.prefix)) + longest_word(self.text, self.names)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        width, indent = options.max_width, max(self.indent, len(self.prefix))
        lines = wrapped(self.text, width - len(self.prefix), width - indent, self.names)
        for number, line in enumerate(lines):
            yield unbroken(Text.assemble(" " * indent if number else self.prefix, line))


def wrapped(text: Text, first_width: int, width: int, names: Collection[str] = ()) -> list[Text]:
    if text.cell_len <= first_width:
        return [text]
    characters, room = text.plain, first_width
    # Where each line starts and ends.
    edges, start, end = [], 0, 0
    for word_start, word_end in word_spans(characters, names):
        if end > start and cell_len(characters[start:word_end]) > room:
            edges += [end, word_start]
            start, room = word_start, width
        end = word_end
    return list(text.divide(edges))[::2]


def longest_word(text: Text, names: Collection[str] = ()) -> int:
    characters = text.plain
    return max((cell_len(characters[a:b]) for a, b in word_spans(characters, names)), default=0)


def unbroken(line: Text) -> Text:
    """`line`, which rich will neither wrap nor cut."""
    line.no_wrap, line.overflow = True, "ignore"
    return line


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
    titled = zip(section.header or [""], zip(*section.rows, strict=True), strict=False)
    columns = [_Column(title, cells, glyphs, section.kind == "grid") for title, cells in titled]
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

    def part(indices: list[int]) -> Section:
        rows = [row for row in grid.rows if any(row[index].text for index in indices)]
        header = [grid.header[index] for index in (0, *indices)]
        return replace(grid, header=header, rows=[[row[i] for i in (0, *indices)] for row in rows])

    def fits(indices: list[int]) -> bool:
        section = part(indices)
        columns = zip(section.header, *([c.text for c in row] for row in section.rows), strict=True)
        widths = [max(plain(text).cell_len for text in set(column)) for column in columns]
        return sum(widths) + _GAP * len(indices) <= width

    if not all(fits([index]) for index in remaining):
        yield grid
        return
    while remaining:
        count = next(n for n in range(len(remaining), 0, -1) if fits(remaining[:n]))
        yield part(remaining[:count])
        remaining = remaining[count:]


def render(document: Document) -> RenderableType:
    head = _Head(document)
    blocks: list[RenderableType] = [
        *map(_paragraph, document.introduction),
        *map(TextSection, document.sections),
        *(Group(*_findings(*group, document.names_builds)) for group in by_code(document.findings)),
    ]
    blocks.insert(len(blocks) if document.is_verdict else 0, head)
    blocks += map(_paragraph, document.closing)
    if lines := document.listing.splitlines():
        blocks.append(Group(*(unbroken(plain(line)) for line in lines)))
    return Group(*[part for block in blocks for part in (Text(), block)][1:])


@dataclass(frozen=True)
class _Head:
    """The headline and the figures, in a frame unless it is a verdict or would split a name."""

    document: Document

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        document, width = self.document, min(options.max_width, _WIDEST_PANEL)
        headline, indent = document.headline, "  " * document.is_verdict
        labels = max((len(label) for label, _ in document.figures), default=0)
        rows = [
            Paragraph(plain(f"{indent}{label:<{labels}}  ", "dim"), plain(v.text), names=v.names)
            for label, v in document.figures
        ]
        style = f"bold {_COLOURS.get(headline.kind, '')}"
        first = Paragraph("", plain(headline.text, style), len(indent), headline.names)
        if indent or not rows or max(r.least_width for r in (first, *rows)) + _PANEL_EDGES > width:
            yield Group(first, *rows)
            return
        title, body = Text("selbuild", "bold cyan"), Group(first, Text(), *rows)
        yield Panel(body, title=title, title_align="left", border_style="cyan", width=width)


def _paragraph(cell: Cell) -> Paragraph:
    return Paragraph("", plain(cell.text), names=cell.names)


def _findings(
    findings: list[Finding], shared_fix: str | None, names_builds: bool
) -> Iterator[RenderableType]:
    """Those of one code. One new model brings many, and needs naming only once."""
    first, count = findings[0], f" ({len(findings):,})" if findings[1:] else ""
    label = plain(f"{first.severity}[{first.code}]", f"bold {_COLOURS[first.severity]}")
    yield Paragraph("", Text.assemble(label, ": ", plain(first.title, "bold"), count), 2)
    by_culprits: dict[str, list[Finding]] = {}
    for finding in findings:
        paths = listed((place.path for place in finding.locations), 2)
        culprits = f"{listed(finding.models)} ({paths})" if finding.models else paths
        builds = f" on {listed(finding.builds)}" if names_builds and finding.builds else ""
        by_culprits.setdefault(culprits + builds, []).append(finding)
    for culprits, theirs in by_culprits.items():
        one = theirs[0]
        names = [*one.models[:4], *one.builds, *(place.path for place in one.locations[:2])]
        yield Paragraph("  ", plain(culprits, "cyan"), 6, names)
        for finding in theirs:
            message, line = plain(finding.message), finding.locations[0].line
            if finding.message.startswith(finding.subject):
                message.stylize("bold", 0, len(printable(finding.subject)))
            message.append(f"  (line {line})" if line else "", "dim")
            yield Paragraph("    ", message, 6, [finding.subject, f"(line {line})"])
            if shared_fix is None:
                yield Paragraph("      fix: ", plain(finding.fix))
    if shared_fix:
        yield Paragraph("  fix: ", plain(shared_fix))
