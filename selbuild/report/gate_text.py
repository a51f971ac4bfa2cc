"""The reports of check and diff for a terminal. Verdicts come last, to be seen."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from selbuild.analyse.check import CheckReport
from selbuild.analyse.diff import DiffReport
from selbuild.diagnostics import listed, printable
from selbuild.model.finding import Finding
from selbuild.report import verdicts
from selbuild.report.findings import TITLES, by_code
from selbuild.report.paragraph import Paragraph
from selbuild.report.sections import Cell, Section
from selbuild.report.terminal import plain
from selbuild.report.text_layout import TextSection

_COLOURS = {"error": "red", "warning": "yellow"}
_SIGNS = {"added": ("+", "green"), "removed": ("-", "red"), "changed": ("~", "yellow")}
_WIDEST_COLUMN = 48


def check_text(report: CheckReport) -> RenderableType:
    names = [*report.models, *(build.name for build in report.builds), *report.libraries]
    parts: list[RenderableType] = []
    if table := verdicts.check_table(report):
        rows = [
            [Cell(model, "name"), *(Cell(c, "good" if c.islower() else "bad") for c in cells)]
            for model, *cells in table[1:]
        ]
        parts += (TextSection(Section("", "", table[0], rows, "grid")), Text())
    parts += findings_text(report.findings, with_builds=bool(table))
    parts.append(verdict_text(verdicts.check_verdict(report), report.passed, names))
    for label, text in verdicts.check_scope(report):
        parts.append(Paragraph(f"  {label:<8}", plain(text), names=[*names, report.policy or ""]))
    return Group(*parts)


def diff_text(report: DiffReport) -> RenderableType:
    parts: list[RenderableType] = []
    for title, tally, changes in verdicts.change_groups(report):
        heading = Text.assemble(plain(title, "bold cyan"), plain(f"  {tally}", "dim"))
        parts.append(Paragraph("", heading, 2))
        width = max((len(c.name) for c in changes if len(c.name) <= _WIDEST_COLUMN), default=0)
        for change in sorted(changes, key=lambda change: list(_SIGNS).index(change.status)):
            sign, colour = _SIGNS[change.status]
            details = verdicts.change_details(change)
            # Not all the users of a changed operator have a part in the change.
            models = listed(change.models, 2) if change.status != "changed" else ""
            line = Text.assemble(
                plain(f"{sign} {change.name:<{width}}", colour),
                plain(details and f"  {details}"),
                plain(models and f"  ({models})", "dim"),
            )
            line.rstrip()
            parts.append(Paragraph("  ", line, 6, [f"{sign} {change.name}", *change.models[:2]]))
        parts.append(Text())
    names = {report.old, report.new, *(name for found in report.findings for name in found.models)}
    verdict = verdict_text(verdicts.diff_verdict(report), not report.is_breaking, names)
    return Group(*parts, *findings_text(report.findings), verdict)


def verdict_text(sentence: str, is_good: bool, names: Collection[str] = ()) -> RenderableType:
    return Paragraph("", plain(sentence, "bold green" if is_good else "bold red"), 2, names)


def findings_text(
    findings: Sequence[Finding], *, with_builds: bool = False
) -> Iterator[RenderableType]:
    for section, shared_fix in by_code(findings):
        first = section[0]
        label = plain(f"{first.severity}[{first.code}]", f"bold {_COLOURS[first.severity]}")
        count = f" ({len(section):,})" if len(section) > 1 else ""
        title = plain(TITLES[first.code], "bold")
        yield Paragraph("", Text.assemble(label, ": ", title, count), 2)
        # One new model brings many findings, and needs naming only once.
        by_culprits: dict[str, list[Finding]] = {}
        for finding in section:
            builds = f" on {listed(finding.builds)}" if with_builds and finding.builds else ""
            by_culprits.setdefault(_culprits(finding) + builds, []).append(finding)
        for culprits, theirs in by_culprits.items():
            one = theirs[0]
            names = [*one.models[:4], *one.builds, *(place.path for place in one.locations[:2])]
            yield Paragraph("  ", plain(culprits, "cyan"), 6, names)
            for finding in theirs:
                whole = [finding.subject, f"(line {finding.locations[0].line})"]
                yield Paragraph("    ", _message(finding), 6, whole)
                if shared_fix is None:
                    yield Paragraph("      fix: ", plain(finding.fix))
        if shared_fix:
            yield Paragraph("  fix: ", plain(shared_fix))
        yield Text()


def _culprits(finding: Finding) -> str:
    paths = listed((place.path for place in finding.locations), 2)
    return f"{listed(finding.models)} ({paths})" if finding.models else paths


def _message(finding: Finding) -> Text:
    message = plain(finding.message)
    if finding.message.startswith(finding.subject):
        message.stylize("bold", 0, len(printable(finding.subject)))
    if line := finding.locations[0].line:
        message.append(f"  (line {line})", "dim")
    return message
