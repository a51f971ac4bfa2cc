"""Text for a terminal of any width."""

from collections.abc import Iterator
from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.panel import Panel
from rich.text import Text

from selbuild.diagnostics import listed, printable
from selbuild.model.finding import Finding
from selbuild.report.document import Cell, Document, by_code
from selbuild.report.render.table import Paragraph, TextSection, plain, unbroken

_WIDEST_PANEL, _PANEL_EDGES = 100, 4
_COLOURS = {"error": "red", "warning": "yellow", "good": "green", "bad": "red"}


def render(document: Document) -> RenderableType:
    head = _Head(document)
    blocks: list[RenderableType] = [
        *map(_paragraph, document.introduction),
        *map(TextSection, document.sections),
        *(Group(*_findings(*group, document.names_builds)) for group in by_code(document.findings)),
    ]
    blocks.insert(len(blocks) if document.is_verdict else 0, head)
    blocks += map(_paragraph, document.closing)
    if lines := document.listing.splitlines():
        blocks.append(Group(*(unbroken(plain(line)) for line in lines)))
    return Group(*[part for block in blocks for part in (Text(), block)][1:])


@dataclass(frozen=True)
class _Head:
    """The headline and the figures, in a frame unless it is a verdict or would split a name."""

    document: Document

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        document, width = self.document, min(options.max_width, _WIDEST_PANEL)
        headline, indent = document.headline, "  " * document.is_verdict
        labels = max((len(label) for label, _ in document.figures), default=0)
        rows = [
            Paragraph(plain(f"{indent}{label:<{labels}}  ", "dim"), plain(v.text), names=v.names)
            for label, v in document.figures
        ]
        style = f"bold {_COLOURS.get(headline.kind, '')}"
        first = Paragraph("", plain(headline.text, style), len(indent), headline.names)
        if indent or not rows or max(r.least_width for r in (first, *rows)) + _PANEL_EDGES > width:
            yield Group(first, *rows)
            return
        title, body = Text("selbuild", "bold cyan"), Group(first, Text(), *rows)
        yield Panel(body, title=title, title_align="left", border_style="cyan", width=width)


def _paragraph(cell: Cell) -> Paragraph:
    return Paragraph("", plain(cell.text), names=cell.names)


def _findings(
    findings: list[Finding], shared_fix: str | None, names_builds: bool
) -> Iterator[RenderableType]:
    """Those of one code. One new model brings many, and needs naming only once."""
    first, count = findings[0], f" ({len(findings):,})" if findings[1:] else ""
    label = plain(f"{first.severity}[{first.code}]", f"bold {_COLOURS[first.severity]}")
    yield Paragraph("", Text.assemble(label, ": ", plain(first.title, "bold"), count), 2)
    by_culprits: dict[str, list[Finding]] = {}
    for finding in findings:
        paths = listed((place.path for place in finding.locations), 2)
        culprits = f"{listed(finding.models)} ({paths})" if finding.models else paths
        builds = f" on {listed(finding.builds)}" if names_builds and finding.builds else ""
        by_culprits.setdefault(culprits + builds, []).append(finding)
    for culprits, theirs in by_culprits.items():
        one = theirs[0]
        names = [*one.models[:4], *one.builds, *(place.path for place in one.locations[:2])]
        yield Paragraph("  ", plain(culprits, "cyan"), 6, names)
        for finding in theirs:
            message, line = plain(finding.message), finding.locations[0].line
            if finding.message.startswith(finding.subject):
                message.stylize("bold", 0, len(printable(finding.subject)))
            message.append(f"  (line {line})" if line else "", "dim")
            yield Paragraph("    ", message, 6, [finding.subject, f"(line {line})"])
            if shared_fix is None:
                yield Paragraph("      fix: ", plain(finding.fix))
    if shared_fix:
        yield Paragraph("  fix: ", plain(shared_fix))
