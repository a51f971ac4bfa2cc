"""The reports of check, diff and why for a terminal. Verdicts come last, to be seen."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.console import Group, RenderableType
from rich.text import Text

from selbuild.analyse.check import CheckReport
from selbuild.analyse.diff import DiffReport
from selbuild.analyse.findings import Finding
from selbuild.analyse.why import WhyReport
from selbuild.diagnostics import listed, printable
from selbuild.report import verdicts
from selbuild.report.findings import TITLES, by_code
from selbuild.report.hanging import Hanging
from selbuild.report.terminal import plain, table

_COLOURS = {"error": "red", "warning": "yellow"}
_SIGNS = {"added": ("+", "green"), "removed": ("-", "red"), "changed": ("~", "yellow")}
_WIDEST_COLUMN = 32


def check_text(report: CheckReport) -> RenderableType:
    scope = (Hanging(f"  {name:<8}", plain(text)) for name, text in verdicts.check_scope(report))
    verdict = verdict_text(verdicts.check_verdict(report), report.passed)
    rows = verdicts.check_table(report)
    return Group(
        *_grid(rows), *findings_text(report.findings, with_builds=bool(rows)), verdict, *scope
    )


def _grid(rows: Sequence[Sequence[str]]) -> Iterator[RenderableType]:
    if rows:
        grid = table(*rows[0])
        for model, *cells in rows[1:]:
            marks = (plain(cell, "green" if cell.islower() else "bold red") for cell in cells)
            grid.add_row(plain(model, "bold"), *marks)
        yield from (grid, Text())


def diff_text(report: DiffReport) -> RenderableType:
    parts: list[RenderableType] = []
    for title, tally, changes in verdicts.change_groups(report):
        parts.append(Text.assemble(plain(title, "bold cyan"), plain(f"  {tally}", "dim")))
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
            parts.append(Hanging("  ", line, 6))
        parts.append(Text())
    verdict = verdict_text(verdicts.diff_verdict(report), not report.is_breaking)
    return Group(*parts, *findings_text(report.findings), verdict)


def why_text(report: WhyReport) -> RenderableType:
    parts: list[RenderableType] = []
    for operator, uses in groupby(report.uses, lambda use: use.operator):
        parts.append(plain(operator, "bold cyan"))
        for use in uses:
            parts.append(Hanging("  ", plain(", ".join(use.models), "bold")))
            first, *rest = verdicts.use_chain(use)
            parts.append(Hanging("    chain   ", plain(first)))
            parts += (Hanging(" " * 12, plain(link), 14) for link in rest)
            if dtypes := verdicts.use_dtypes(use, report):
                parts.append(Hanging("    dtypes  ", plain(dtypes)))
            if use.is_trained:
                parts.append(Text("    used    for training too"))
        parts.append(Text())
    return Group(*parts, verdict_text(verdicts.why_verdict(report), bool(report.uses)))


def verdict_text(sentence: str, is_good: bool) -> RenderableType:
    return Hanging("", plain(sentence, "bold green" if is_good else "bold red"), 2)


def findings_text(
    findings: Sequence[Finding], *, with_builds: bool = False
) -> Iterator[RenderableType]:
    for section, shared_fix in by_code(findings):
        first = section[0]
        label = plain(f"{first.severity}[{first.code}]", f"bold {_COLOURS[first.severity]}")
        count = f" ({len(section):,})" if len(section) > 1 else ""
        yield Text.assemble(label, ": ", plain(TITLES[first.code], "bold"), count)
        # One new model brings many findings, and needs naming only once.
        by_culprits: dict[str, list[Finding]] = {}
        for finding in section:
            builds = f" on {listed(finding.builds)}" if with_builds and finding.builds else ""
            by_culprits.setdefault(_culprits(finding) + builds, []).append(finding)
        for culprits, theirs in by_culprits.items():
            yield Hanging("  ", plain(culprits, "cyan"), 6)
            for finding in theirs:
                yield Hanging("    ", _message(finding), 6)
                if shared_fix is None:
                    yield Hanging("      fix: ", plain(finding.fix))
        if shared_fix:
            yield Hanging("  fix: ", plain(shared_fix))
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
