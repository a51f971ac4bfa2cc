"""One page that loads nothing. Its script searches and sorts; it reads without it."""

import base64
import hashlib
import html
from collections.abc import Collection

from selbuild.diagnostics import printable
from selbuild.formats.packaged import template
from selbuild.report.document import IMPLIED, Cell, Document, Section, all_sections, word_spans


def render(document: Document) -> str:
    style, script = template(__file__, "html.css"), template(__file__, "html.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    headline, command = document.headline, f"selbuild {document.command}"
    figures = "".join(
        f"<div><dt>{html_text(label.capitalize())}</dt><dd>{_prose(value)}</dd></div>\n"
        for label, value in document.figures
    )
    before, after = (
        "".join(f"<p>{_prose(paragraph)}</p>\n" for paragraph in paragraphs)
        for paragraphs in (document.introduction, document.closing)
    )
    listing = "\n".join(map(html_text, document.listing.splitlines()))
    return (
        f"<!DOCTYPE html>\n<!-- Written by {command} -->\n"
        '<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>selbuild: {html_text(headline.text)}</title>\n<style>\n{style}</style>\n</head>\n"
        f'<body>\n<p class="brand">{command}</p>\n'
        f'<h1 class="{headline.kind}">{_prose(headline)}</h1>\n'
        f"<dl>\n{figures}</dl>\n{before}{document.picture}"
        '<div id="search" hidden><input type="search" aria-label="Search the tables" '
        'placeholder="Search the tables"><output class="faint"></output></div>\n'
        f"{''.join(map(_section, all_sections(document)))}{after}"
        f"{listing and f'<pre>{listing}</pre>'}<script>{script}</script>\n</body>\n</html>\n"
    )


def _section(section: Section) -> str:
    header = "".join(
        f'<th scope="col" class="{cell.kind}">{html_text(title)}</th>'
        for title, cell in zip(section.header, section.rows[0], strict=False)
    )
    rows = "".join(f"<tr>{''.join(map(_cell, row))}</tr>\n" for row in section.rows)
    footnote = f"<p>{_words(section.footnote)}</p>\n" if section.footnote else ""
    return (
        f'<details class="{section.kind}" open>\n<summary><h2>{_words(section.title)}</h2> '
        f'<span class="faint">{_words(section.remark)}</span></summary>\n<div class="scroll">\n'
        f"<table>\n<thead><tr>{header}</tr></thead>\n<tbody>\n{rows}</tbody>\n</table>\n</div>\n"
        f"{footnote}</details>\n"
    )


def _cell(cell: Cell) -> str:
    text = _prose(cell) if cell.kind in ("text", "code", "faint") else html_text(cell.text)
    if cell.share is not None:
        text += f'<i><b style="width: {cell.share:.1%}"></b></i>'
    implied = " implied" if cell.kind == "mark" and cell.text == IMPLIED else ""
    return f'<td class="{cell.kind}{implied}">{text}</td>'


def _prose(cell: Cell) -> str:
    runs = ((_words(text, cell.names), is_code) for text, is_code in cell.runs())
    return "".join(f"<code>{text}</code>" if is_code else text for text, is_code in runs)


def _words(text: str, names: Collection[str] = ()) -> str:
    """A browser would end a line at a hyphen or a slash, so such words are held together."""
    parts: list[str] = []
    text, done = printable(text), 0
    for start, end in word_spans(text, names):
        if not (word := text[start:end]).isascii() or not word.isalnum():
            parts += (text[done:start], f"<span>{html.escape(word)}</span>")
            done = end
    return "".join(parts) + text[done:]


def html_text(text: str) -> str:
    return html.escape(printable(text))
