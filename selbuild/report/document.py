"""What a report says, in no format. All its texts are plain; the renderers escape them."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

from selbuild.diagnostics import listed, printable
from selbuild.model.finding import Finding

USED, IMPLIED = "●", "○"
# Hiding fewer rows than this would save less than the line that says so costs.
_WORTH_HIDING = 6


@dataclass(frozen=True)
class Cell:
    """A cell of a table, or a paragraph."""

    text: str = ""
    # A `name` is never split. In `code`, the `names` are set as code; with none, all of it is.
    kind: Literal["text", "name", "code", "number", "mark", "faint", "good", "bad"] = "text"
    # From 0 to 1, for a bar beside a number.
    share: float | None = None
    # The names in a text, so that one with a space in it stays on one line too.
    names: Collection[str] = ()

    def runs(self) -> list[tuple[str, bool]]:
        """The stretches of its text, each with whether it is code."""
        if self.kind != "code" or not self.names:
            return [(self.text, self.kind in ("name", "code"))] if self.text else []
        names = "|".join(map(re.escape, sorted(self.names, key=len, reverse=True)))
        parts = re.split(rf"(?<![^ ])({names})(?=[,.;:]?(?: |\Z))", self.text)
        return [(part, bool(index % 2)) for index, part in enumerate(parts) if part]


@dataclass(frozen=True)
class Section:
    """A table or, with no header, a list."""

    title: str
    remark: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    # A grid may be split by columns. An alert stands out, and is never folded away.
    kind: Literal["table", "grid", "alert", "error"] = "table"
    footnote: str = ""
    # A name in the title, to be set as code.
    name: str = ""

    @property
    def heading(self) -> Cell:
        return code(self.title, self.name) if self.name else Cell(self.title)

    def cut(self, most: int | None, hint: str = "--all shows them.") -> Section:
        if not is_cut(self.rows, most):
            return self
        more = f"{len(self.rows[most:]):,} more; {hint} {self.footnote}"
        return replace(self, rows=self.rows[:most], footnote=more.strip())


@dataclass(frozen=True)
class Document:
    command: str
    # A verdict is `good` or `bad`. A terminal shows it last, where it is seen.
    headline: Cell
    # The fields of the JSON report, which is never cut short.
    data: Mapping[str, object]
    figures: Sequence[tuple[str, Cell]] = ()
    # Those with no rows are left out.
    sections: Sequence[Section] = ()
    findings: Sequence[Finding] = ()
    # Paragraphs before the sections, and after all else.
    introduction: Sequence[Cell] = ()
    closing: Sequence[Cell] = ()
    # YAML for the reader to copy, at the very end.
    listing: str = ""
    # Whether it covers several builds, so that a finding must name its own.
    names_builds: bool = False
    # A page of a manual, and not a comment: Markdown folds nothing away.
    is_page: bool = False
    # HTML that stands above the tables of that format.
    picture: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "sections", [s for s in self.sections if s.rows])

    @property
    def is_verdict(self) -> bool:
        return self.headline.kind in ("good", "bad")


def table(title: str, remark: str, rows: Iterable[Mapping[str, Cell]]) -> Section:
    """Each row has its cells by their columns' titles. A column that holds nothing is left out."""
    rows = list(rows)
    header = [name for name in (rows[0] if rows else ()) if any(row[name].text for row in rows)]
    return Section(title, remark, header, [[row[name] for name in header] for row in rows])


def verdict(sentence: str, is_good: bool, names: Collection[str] = ()) -> Cell:
    return Cell(sentence, "good" if is_good else "bad", names=names)


def code(text: str, *names: str) -> Cell:
    """A text in which `names` are code."""
    return Cell(text, "code", names=names)


def names_cell(names: Sequence[str], most: int | None = None) -> Cell:
    """A list of names, cut after `most`."""
    return Cell(listed(names, most or len(names)), names=names[:most])


def is_cut(rows: Collection[object], most: int | None) -> bool:
    return most is not None and len(rows) >= most + _WORTH_HIDING


def word_spans(text: str, names: Collection[str] = ()) -> list[tuple[int, int]]:
    """The stretches of `text` that no line may end in: its words, and each of `names`."""
    spaced = sorted({printable(name) for name in names if " " in name}, key=len, reverse=True)
    word = "|".join([*map(re.escape, spaced), r"and [\d,]+ more", "[^ ]"])
    return [match.span() for match in re.finditer(f"(?:{word})+", text)]


def by_code(findings: Sequence[Finding]) -> Iterator[tuple[list[Finding], str | None]]:
    """The findings of each code, and their fix if they share one."""
    for _, group in groupby(findings, lambda finding: (finding.severity, finding.code)):
        section = list(group)
        fixes = {finding.fix for finding in section}
        yield section, fixes.pop() if len(fixes) == 1 else None


def all_sections(document: Document) -> Iterator[Section]:
    """Its sections, and then a table of the findings of each code."""
    yield from document.sections
    for findings, shared_fix in by_code(document.findings):
        rows = (
            {
                "problem": code(f.message, f.subject) if f.subject else Cell(f.message),
                "models": names_cell(f.models, 4),
                "builds": names_cell(f.builds if document.names_builds else (), 4),
                "place": Cell(str(f.locations[0]), "name"),
                "fix": Cell("" if shared_fix else f.fix),
            }
            for f in findings
        )
        first = findings[0]
        title = f"{first.title} ({len(findings):,})"
        yield replace(
            table(title, f"{first.severity} {first.code}", rows),
            kind="error" if first.severity == "error" else "alert",
            footnote=f"Fix: {shared_fix}" if shared_fix else "",
        )


def fields_of(value: object, names: str) -> dict[str, object]:
    """Those attributes that the JSON report has under their own names."""
    return {name: getattr(value, name) for name in names.split()}


def finding_json(finding: Finding) -> dict[str, object]:
    locations = [{key: n or None for key, n in vars(place).items()} for place in finding.locations]
    fields = fields_of(finding, "severity code subject message fix models builds")
    return fields | {"locations": locations}
