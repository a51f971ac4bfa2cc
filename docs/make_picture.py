"""Draws report.svg from the real report on fixtures/models. Run it with `make picture`."""

import io
import re
from pathlib import Path

from rich.console import Console
from rich.segment import SegmentLines
from rich.terminal_theme import MONOKAI

import selbuild
from selbuild.report.render.text import render
from selbuild.report.summary import summary_document

DOCS = Path(__file__).parent
LINES = 28


def picture():
    selection = selbuild.read_selection(DOCS.parent / "fixtures" / "models")
    console = Console(file=io.StringIO(), width=100, record=True)
    report = render(summary_document(selbuild.summarize(selection), 25))
    lines = console.render_lines(report, pad=False)
    console.print(SegmentLines(lines[:LINES], new_lines=True))
    title = f"selbuild inspect fixtures/models | head -{LINES}"
    svg = console.export_svg(title=title, theme=MONOKAI, unique_id="report")
    # Without web fonts the picture loads nothing from elsewhere.
    svg = re.sub(r"\s*@font-face \{.*?\}", "", svg, flags=re.S)
    return svg.replace("Fira Code", "DejaVu Sans Mono, Menlo, Consolas")


if __name__ == "__main__":
    (DOCS / "report.svg").write_text(picture())
