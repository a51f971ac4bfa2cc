"""A layout as one page that loads nothing. Its script searches and sorts; it reads without it."""

from __future__ import annotations

import base64
import hashlib
import html
from collections.abc import Collection
from pathlib import Path

from selbuild.diagnostics import printable
from selbuild.report.sections import IMPLIED, Cell, Layout, Section, word_spans


def html_page(layout: Layout, picture: str = "") -> str:
    """`picture` is HTML, and stands above the tables."""
    style, script = (
        Path(__file__).with_suffix(suffix).read_text(encoding="utf-8") for suffix in (".css", ".js")
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    figures = "".join(
        f"<div><dt>{html_text(label)}</dt><dd>{_prose(value)}</dd></div>\n"
        for label, value in layout.figures
    )
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>selbuild: {html_text(layout.headline)}</title>\n<style>\n{style}</style>\n"
        f'</head>\n<body>\n<p class="brand">selbuild</p>\n<h1>{_prose(layout.headline)}</h1>\n'
        f"<dl>\n{figures}</dl>\n{picture}"
        '<div id="search" hidden><input type="search" aria-label="Search the tables" '
        'placeholder="Search the tables"><output class="faint"></output></div>\n'
        f"{''.join(map(_section, layout.sections))}<script>{script}</script>\n</body>\n</html>\n"
    )


def _section(section: Section) -> str:
    kinds = [cell.kind for cell in section.rows[0]] if section.rows else []
    header = "".join(
        f'<th scope="col" class="{kind}">{html_text(title)}</th>'
        for title, kind in zip(section.header, kinds, strict=False)
    )
    rows = "".join(f"<tr>{''.join(map(_cell, row))}</tr>\n" for row in section.rows)
    footnote = f'<p class="faint">{_prose(section.footnote)}</p>\n' if section.footnote else ""
    return (
        f'<details class="{section.kind}" open>\n<summary><h2>{_prose(section.title)}</h2> '
        f'<span class="faint">{_prose(section.remark)}</span></summary>\n<div class="scroll">\n'
        f"<table>\n<thead><tr>{header}</tr></thead>\n<tbody>\n{rows}</tbody>\n</table>\n</div>\n"
        f"{footnote}</details>\n"
    )


def _cell(cell: Cell) -> str:
    text = _prose(cell.text, cell.names) if cell.kind in ("text", "faint") else html_text(cell.text)
    if cell.share is not None:
        text += f'<i><b style="width: {cell.share:.1%}"></b></i>'
    implied = " implied" if cell.kind == "mark" and cell.text == IMPLIED else ""
    return f'<td class="{cell.kind}{implied}">{text}</td>'


def _prose(text: str, names: Collection[str] = ()) -> str:
    """A browser would end a line at a hyphen or a slash, so such words are held together."""
    text = printable(text)
    words = (text[start:end] for start, end in word_spans(text, names))
    return " ".join(
        word if word.isascii() and word.isalnum() else f"<span>{html.escape(word)}</span>"
        for word in words
    )


def html_text(text: str) -> str:
    return html.escape(printable(text))
