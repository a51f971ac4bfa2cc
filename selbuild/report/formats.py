"""What all reports share: versioned JSON, and users' text kept as text in Markdown."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping, Sequence

from selbuild.diagnostics import printable

# Raised only when a field is removed or changes its meaning.
JSON_VERSION = 1

_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>|#!~&@$]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|:(?=//)")


def json_report(kind: str, body: Mapping[str, object]) -> str:
    return json.dumps({"report": kind, "version": JSON_VERSION, **body}, indent=2) + "\n"


def markdown_text(text: str) -> str:
    """Users' text as Markdown prose or a table cell."""
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", printable(text))


def markdown_code(text: str) -> str:
    """Users' text as a code span. `markdown_table` makes it safe in a cell."""
    text = printable(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " if "`" in text or not text else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Cells are Markdown already, from `markdown_text` or `markdown_code`."""
    lines = [header, ["---"] * len(header), *rows]
    cells = ([re.sub(r"(?<!\\)\|", r"\\|", cell) for cell in line] for line in lines)
    return "".join(f"| {' | '.join(line)} |\n" for line in cells)
