"""The training report as text, Markdown and JSON."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, NamedTuple

from selbuild.analyse.training import Gradient, TrainingReport
from selbuild.diagnostics import counted
from selbuild.report.formats import json_report, markdown_code, markdown_table
from selbuild.report.sections import Cell, Section

if TYPE_CHECKING:
    from rich.console import RenderableType

# A cell is a list of names.
_Row = Sequence[Sequence[str]]
_WITHOUT_FORMULA: dict[Gradient, tuple[str, str]] = {
    "none": ("No derivative", "no gradient flows through these"),
    "composite": ("Composite", "trained through the operators that they call; select those too"),
    "hand-written": ("Hand-written", "their autograd code is in every build that has autograd"),
    "outside ATen": ("Outside ATen", "derivatives.yaml does not cover these"),
}


class _Section(NamedTuple):
    title: str
    remark: str
    headers: Sequence[str]
    rows: Sequence[_Row]


def training_json(report: TrainingReport) -> str:
    operators, added = (list(map(asdict, part)) for part in (report.operators, report.added))
    return json_report("training", {"operators": operators, "added": added})


def training_markdown(report: TrainingReport) -> str:
    parts = [f"# Training\n\n{_headline(report)}\n"]
    for title, remark, headers, rows in _sections(report):
        cells = ([", ".join(map(markdown_code, cell)) for cell in row] for row in rows)
        parts.append(f"## {title}\n\n{remark[0].upper()}{remark[1:]}.\n")
        parts.append(markdown_table(headers, cells))
    return "\n".join(parts)


def training_text(report: TrainingReport) -> RenderableType:
    from rich.console import Group
    from rich.text import Text

    from selbuild.report.paragraph import Paragraph
    from selbuild.report.text_layout import TextSection

    parts: list[RenderableType] = [Paragraph("", Text(_headline(report), "bold"))]
    for title, remark, headers, rows in _sections(report):
        # Names are long, so the later columns share one, a line each.
        cells = [
            [Cell("" if number else ", ".join(first)), Cell(", ".join(names))]
            for first, *others in rows
            for number, names in enumerate([*filter(None, others)] or [()])
        ]
        header = [headers[0], "; ".join(headers[1:])]
        parts += (Text(), TextSection(Section(title, remark, header, cells)))
    return Group(*parts)


def _headline(report: TrainingReport) -> str:
    wrappers = sum(operator.has_wrapper for operator in report.operators)
    return (
        f"{counted(len(report.operators), 'operator')} selected for training, "
        f"{wrappers:,} with an autograd wrapper; {len(report.added):,} to add."
    )


def _sections(report: TrainingReport) -> Iterator[_Section]:
    return (section for section in _all_sections(report) if section.rows)


def _all_sections(report: TrainingReport) -> Iterator[_Section]:
    operators = report.operators
    yield _Section(
        "Differentiable",
        "each gets a wrapper that records its backward node",
        ("Operator", "Backward node", "Calls"),
        [([op.name], op.nodes, op.calls) for op in operators if op.gradient == "formula"],
    )
    for gradient, (title, remark) in _WITHOUT_FORMULA.items():
        members = (op for op in operators if op.gradient == gradient)
        rows = _grouped(("yes" if op.has_wrapper else "no", op.name) for op in members)
        yield _Section(title, remark, ("Wrapper", "Operators"), rows)
    yield _Section(
        "To add",
        "pass --derivatives to any command to select these",
        ("For the gradient of", "Operators"),
        _grouped((added.by or "(any)", added.name) for added in report.added),
    )
    yield _Section(
        "Unresolved",
        "C++ helpers; only a recording shows what they call",
        ("Helper", "For the gradient of"),
        _grouped((helper, op.name) for op in operators for helper in op.unresolved),
    )


def _grouped(pairs: Iterable[tuple[str, str]]) -> list[_Row]:
    groups: defaultdict[str, list[str]] = defaultdict(list)
    for key, name in pairs:
        groups[key].append(name)
    return [([key], names) for key, names in sorted(groups.items())]
