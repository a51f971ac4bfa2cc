"""Building blocks for reports in the terminal."""

from __future__ import annotations

from rich import box
from rich.table import Table
from rich.text import Text

from selbuild.diagnostics import printable


def plain(text: str, style: str = "") -> Text:
    """Users' text, with no markup, emoji code or control character acted on."""
    return Text(printable(text), style)


def heading(title: str, remark: str = "") -> Text:
    """A section title with a blank line above it."""
    return Text.assemble("\n", plain(title, "bold cyan"), plain(remark and f"  {remark}", "dim"))


def table(*headers: str, numeric: tuple[str, ...] = ()) -> Table:
    """A light table whose cells fold and never lose text."""
    result = Table(
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        padding=(0, 1, 0, 0),
        header_style="dim",
    )
    for header in headers:
        justify = "right" if header in numeric else "left"
        result.add_column(plain(header), overflow="fold", justify=justify)  # type: ignore[arg-type]
    return result
