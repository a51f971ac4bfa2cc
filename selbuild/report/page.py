"""Headings, paragraphs and tables, in Markdown or in reST."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Protocol

from selbuild.diagnostics import printable
from selbuild.report.formats import markdown_code, markdown_table

# docutils refuses a file with a line of more than 10,000 characters.
_LONGEST_REST_CODE = 2000


class Markup(Protocol):
    """Users' text must go through `code`; the other methods take text that is markup already."""

    def code(self, text: str) -> str: ...

    def heading(self, title: str, level: int) -> str: ...

    def table(self, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str: ...


class Markdown:
    def code(self, text: str) -> str:
        return markdown_code(text)

    def heading(self, title: str, level: int) -> str:
        return f"{'#' * level} {title}"

    def table(self, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
        return markdown_table(header, rows).rstrip("\n")


class Rest:
    def code(self, text: str) -> str:
        text = printable(text).strip() or "''"
        if len(text) > _LONGEST_REST_CODE:
            text = f"{text[:_LONGEST_REST_CODE]}..."
        if "`" not in text:
            return f"``{text}``"
        # Unlike an inline literal, a role takes escapes.
        escaped = re.sub(r"[`\\]", r"\\\g<0>", text)
        return f":literal:`{escaped}`"

    def heading(self, title: str, level: int) -> str:
        return f"{title}\n{'=-'[level - 1] * len(title)}"

    def table(self, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
        lines = [".. list-table::", "   :header-rows: 1", ""]
        for row in (header, *rows):
            for index, cell in enumerate(row):
                lines.append(f"   {' ' if index else '*'} - {cell}".rstrip())
        return "\n".join(lines)
