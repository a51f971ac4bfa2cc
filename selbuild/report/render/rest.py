"""reStructuredText, for a page of a Sphinx manual."""

import re
from collections.abc import Iterator

from selbuild.diagnostics import printable
from selbuild.report.document import Cell, Document

# docutils refuses a file with a line of more than 10,000 characters.
_LONGEST_CODE = 2000


def render(document: Document) -> str:
    return "\n\n".join(filter(None, _blocks(document))) + "\n"


def _blocks(document: Document) -> Iterator[str]:
    yield f".. Written by selbuild {document.command}"
    yield _heading(document.headline, "=")
    yield from map(_inline, document.introduction)
    for section in document.sections:
        yield from (_heading(section.heading, "-"), _inline(Cell(section.remark)))
        if not section.header:
            yield "\n".join(f"- {_inline(row[0])}" for row in section.rows)
            continue
        lines = [".. list-table::", "   :header-rows: 1", ""]
        for row in ([Cell(title.capitalize()) for title in section.header], *section.rows):
            lines += (f"   {'* '[i > 0]} - {_inline(c)}".rstrip() for i, c in enumerate(row))
        yield "\n".join(lines)


def _heading(cell: Cell, rule: str) -> str:
    title = _inline(cell)
    return f"{title}\n{rule * len(title)}"


def _inline(cell: Cell) -> str:
    return "".join(_code(text) if is_code else _escaped(text) for text, is_code in cell.runs())


def _escaped(text: str) -> str:
    return re.sub(r"[`\\*|]|_(?!\w)", r"\\\g<0>", printable(text))


def _code(text: str) -> str:
    text = printable(text).strip() or "''"
    if len(text) > _LONGEST_CODE:
        text = f"{text[:_LONGEST_CODE]}..."
    # Unlike an inline literal, a role takes escapes.
    return f":literal:`{_escaped(text)}`" if "`" in text else f"``{text}``"
