"""The why report in each format."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from itertools import groupby

from rich.console import Group, RenderableType
from rich.text import Text

from selbuild.analyse.why import Use, WhyReport
from selbuild.diagnostics import counted
from selbuild.formats.dependency_graph import BASE, ROOT
from selbuild.model.need import Reason
from selbuild.report.formats import json_report
from selbuild.report.gate_markdown import opening
from selbuild.report.gate_text import verdict_text
from selbuild.report.markdown_layout import markdown_rows
from selbuild.report.paragraph import Paragraph
from selbuild.report.sections import Cell, Section, datatypes_cell, names_cell
from selbuild.report.terminal import plain
from selbuild.report.text_layout import TextSection
from selbuild.runtime import runtime_named

_LINKS = {
    "overload family": "stands for its overload",
    "out variant": "runs as",
    "dependency": "calls",
    "derivative": "has a gradient that calls",
}
_BECAUSE = {
    Reason.TENSOR.value: "a tensor has it",
    Reason.PROMOTION.value: "type promotion",
    Reason.KERNEL.value: "computes in it",
    Reason.INCOMPLETE_KEY.value: "not ruled out",
    Reason.UNRESTRICTED.value: "unrestricted",
}


def why_json(report: WhyReport) -> str:
    uses = [
        asdict(use) | {"dtypes": None if use.dtypes is None else dict(use.dtypes)}
        for use in report.uses
    ]
    body = {
        "operator": report.operator,
        "kind": report.kind,
        "needed": report.is_needed,
        "target": report.target,
        "uses": uses,
        "nodes": [asdict(use) for use in report.nodes],
        "near_names": report.near_names,
    }
    return json_report("why", body)


def why_text(report: WhyReport) -> RenderableType:
    parts = list(_operators_text(report)) if report.kind == "operator" else []
    for section in _sections(report):
        parts += (TextSection(section), Text())
    return Group(*parts, verdict_text(_verdict(report), report.is_needed))


def why_markdown(report: WhyReport) -> str:
    text = opening("why", _verdict(report))
    if report.kind == "operator" and report.uses:
        details = [_details(use, report) for use in report.uses]
        titles = list(dict.fromkeys(title for lines in details for title in lines))
        rows = [
            [
                Cell(use.operator, "name"),
                names_cell(use.models),
                *(Cell(", ".join(lines.get(title, ()))) for title in titles),
            ]
            for use, lines in zip(report.uses, details, strict=True)
        ]
        text += "\n" + markdown_rows(["Operator", "Models", *map(str.capitalize, titles)], rows)
    for section in _sections(report):
        header = [title.capitalize() for title in section.header]
        text += f"\n#### {section.title}\n\n{markdown_rows(header, section.rows)}"
    return text


def _verdict(report: WhyReport) -> str:
    name = f"the {report.operator} library" if report.kind == "library" else report.operator
    if models := report.models:
        name = f"T{name[1:]}" if report.kind == "library" else name
        return f"{name} is needed by {counted(len(models), 'model')}"
    near = f"; these are needed: {', '.join(report.near_names)}" if report.near_names else ""
    return f"No model needs {name}{near}"


def _sections(report: WhyReport) -> Iterator[Section]:
    yield from _subject_sections(report)
    for backend, uses in groupby(report.nodes, lambda use: use.backend):
        rows = [
            [Cell(u.kind, "name"), datatypes_cell(u.datatypes), names_cell(u.models)] for u in uses
        ]
        yield Section(f"Nodes in {backend}", "", ["node", "datatypes", "models"], rows)


def _subject_sections(report: WhyReport) -> Iterator[Section]:
    if not report.uses or report.kind == "operator":
        return
    if report.kind == "backend":
        models = sorted({model for use in report.uses for model in use.models})
        yield Section("Delegated to it", "", ["model"], [[Cell(name, "name")] for name in models])
        return
    users: defaultdict[tuple[str, ...], set[str]] = defaultdict(set)
    for use in report.uses:
        reasons = [_BECAUSE[why] for _, why in use.dtypes or ()] if report.kind == "dtype" else []
        users[(use.operator, *reasons)].update(use.models)
    rows = [
        [Cell(name, "name"), *(Cell(why, "faint") for why in reasons), names_cell(sorted(models))]
        for (name, *reasons), models in sorted(users.items())
    ]
    if report.kind == "dtype":
        yield Section("Kernels that keep it", "", ["kernel", "because", "models"], rows)
    else:
        yield Section("Operators that run in it", "", ["operator", "models"], rows)


def _operators_text(report: WhyReport) -> Iterator[RenderableType]:
    for operator, uses in groupby(report.uses, lambda use: use.operator):
        yield Paragraph("", plain(operator, "bold cyan"))
        for use in uses:
            yield Paragraph("  ", plain(", ".join(use.models), "bold"), names=use.models)
            for title, lines in _details(use, report).items():
                for number, line in enumerate(lines):
                    yield Paragraph(f"    {'' if number else title:<8}", plain(line))
        yield Text()


def _details(use: Use, report: WhyReport) -> dict[str, list[str]]:
    """The lines under each title, of those that mean something for this runtime."""
    runtime, details = runtime_named(report.target), {}
    is_direct = [step.through for step in use.chain] == ["direct"]
    if runtime.has_operator_flags or not is_direct:
        details["chain"] = _chain(use)
    if use.dtypes is not None:
        named = (n if why == Reason.TENSOR.value else f"{n} ({why})" for n, why in use.dtypes)
        details["dtypes"] = [", ".join(named) or "none"]
    elif runtime.keeps_dtypes_by_operator:
        details["dtypes"] = ["any"]
    if use.libraries:
        details["library"] = [", ".join(use.libraries)]
    if use.is_trained and runtime.has_operator_flags:
        details["used"] = ["for training too"]
    return details


def _chain(use: Use) -> list[str]:
    """A phrase for each link."""
    first, *rest = use.chain
    links = [f"which {_LINKS[step.through]} {step.operator}" for step in rest]
    if first.operator in (BASE, ROOT):
        start = "every build" if first.operator == BASE else "every training build"
        return [f"{start} needs {rest[0].operator}", *links[1:]]
    if first.through == "all operators":
        start = "include_all_operators selects everything"
    elif first.through == "dependency":
        start = f"another operator calls {first.operator}" if rest else "another operator calls it"
    else:
        start = f"the model calls {first.operator}" if rest else "the model calls it directly"
    return [start, *links]
