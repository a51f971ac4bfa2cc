"""Markdown for a pull request's comment, or for a page of a manual."""

import re
from collections.abc import Iterator
from itertools import accumulate

from selbuild.diagnostics import printable
from selbuild.report.document import Cell, Document, Section, all_sections

# GitHub refuses a comment of more than 65,536 characters, and a job may post two verdicts in one.
_VERDICT_ROOM = 26_000
# A longer table is folded away, so that the summary stays in view.
_OPEN_ROWS = 12
_SPECIAL = re.compile(r"[\\`*\[\]<>|#!~&@$]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|:(?=//)")


def render(document: Document) -> str:
    return "\n\n".join(filter(None, _blocks(document))) + "\n"


def _blocks(document: Document) -> Iterator[str]:
    command, headline = f"selbuild {document.command}", _inline(document.headline)
    if document.is_page:
        yield f"<!-- Written by {command} -->\n# {headline}"
    else:
        yield f"### {command}\n\n**{headline}**"
    yield "\n".join(f"- **{label.capitalize()}:** {_inline(v)}" for label, v in document.figures)
    yield from map(_inline, document.introduction)
    sections = list(all_sections(document))
    for section in sections:
        level = "##" if document.is_page else "####"
        yield section.title and f"{level} {_inline(section.heading)}"
        yield _text(section.remark)
        body = _rows(section, _VERDICT_ROOM // len(sections) if document.is_verdict else None)
        is_open = document.is_page or not section.title or section.kind in ("alert", "error")
        if len(section.rows) > _OPEN_ROWS and not is_open:
            body = f"<details><summary>{len(section.rows):,} rows</summary>\n\n{body}\n\n</details>"
        yield from (body, _text(section.footnote))
    yield from map(_inline, document.closing)
    fence = _fence(document.listing, 3)
    yield document.listing and f"{fence}yaml\n{document.listing}{fence}"


def _rows(section: Section, room: int | None) -> str:
    """As many rows as fit in about `room` characters."""
    if section.header:
        titles = (t if section.kind == "grid" else t.capitalize() for t in section.header)
        head = [f"| {' | '.join(map(_text, titles))} |", "| --- " * len(section.header) + "|"]
        cells = ((re.sub(r"(?<!\\)\|", r"\\|", _inline(c)) for c in row) for row in section.rows)
        lines = [f"| {' | '.join(row)} |" for row in cells]
    else:
        head, lines = [], [f"- {_inline(row[0])}" for row in section.rows]
    shown = max(1, sum(not room or used <= room for used in accumulate(map(len, lines))))
    more = f"\nAnd {len(lines) - shown:,} more; the text and JSON reports list all."
    return "\n".join([*head, *lines[:shown], *[more] * (shown < len(lines))])


def _inline(cell: Cell) -> str:
    return "".join(_code(text) if is_code else _text(text) for text, is_code in cell.runs())


def _text(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", printable(text))


def _code(text: str) -> str:
    fence, padding = _fence(text, 1), " " * ("`" in text)
    return f"{fence}{padding}{printable(text)}{padding}{fence}"


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
