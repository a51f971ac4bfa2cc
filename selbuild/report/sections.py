"""A report as sections of cells, which the terminal, Markdown and HTML all draw."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from selbuild.diagnostics import listed, printable

USED, IMPLIED = "●", "○"
_REST_OF_A_LIST = r"and [\d,]+ more"


@dataclass(frozen=True)
class Cell:
    text: str = ""
    kind: Literal["text", "name", "number", "mark", "faint", "good", "bad"] = "text"
    # From 0 to 1, for a bar beside a number.
    share: float | None = None
    # The names in a text, so that one with a space in it stays on one line too.
    names: Collection[str] = ()


@dataclass(frozen=True)
class Section:
    title: str
    remark: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    kind: Literal["table", "grid", "alert"] = "table"
    # A line beneath the table, such as how to see the rows that were cut.
    footnote: str = ""


@dataclass(frozen=True)
class Layout:
    headline: str
    figures: Sequence[tuple[str, str]]
    sections: Sequence[Section]


def names_cell(names: Sequence[str], most: int | None = None) -> Cell:
    """A list of names, cut after `most`."""
    return Cell(listed(names, most or len(names)), names=names[:most])


def datatypes_cell(datatypes: str) -> Cell:
    """A node's `fp32, const fp32 -> fp32`, which breaks only between its values."""
    return Cell(datatypes, names=re.split(", | (?=->)", datatypes))


def word_spans(text: str, names: Collection[str] = ()) -> list[tuple[int, int]]:
    """The stretches of `text` that no line may end in: its words, and each of `names`."""
    spaced = sorted({printable(name) for name in names if " " in name}, key=len, reverse=True)
    word = "|".join([*map(re.escape, spaced), _REST_OF_A_LIST, "[^ ]"])
    return [match.span() for match in re.finditer(f"(?:{word})+", text)]
