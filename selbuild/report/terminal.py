"""Users' text in the terminal."""

from __future__ import annotations

from rich.text import Text

from selbuild.diagnostics import printable


def plain(text: str, style: str = "") -> Text:
    """Users' text, with no markup, emoji code or control character acted on."""
    return Text(printable(text), style)
