"""The why report."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import groupby

from selbuild.analyse.why import Use, WhyReport
from selbuild.collect import united
from selbuild.diagnostics import counted
from selbuild.model.selection import BASE, ROOT, Reason
from selbuild.report.document import Cell, Document, Section, fields_of, names_cell, table, verdict
from selbuild.report.summary import node_sections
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


def why_document(report: WhyReport) -> Document:
    uses = [
        asdict(use) | {"dtypes": None if use.dtypes is None else dict(use.dtypes)}
        for use in report.uses
    ]
    data = fields_of(report, "operator kind") | {"needed": report.is_needed}
    data |= {"target": report.target, "uses": uses, **fields_of(report, "nodes near_names")}
    nodes = node_sections(report.nodes, lambda models: {"models": names_cell(models)})
    sections = [*_subject_sections(report), *nodes]
    return Document("why", verdict(_verdict(report), report.is_needed), data, sections=sections)


def _verdict(report: WhyReport) -> str:
    name = f"the {report.operator} library" if report.kind == "library" else report.operator
    if models := report.models:
        name = f"T{name[1:]}" if report.kind == "library" else name
        return f"{name} is needed by {counted(len(models), 'model')}"
    near = f"; these are needed: {', '.join(report.near_names)}" if report.near_names else ""
    return f"No model needs {name}{near}"


def _subject_sections(report: WhyReport) -> Iterator[Section]:
    if report.kind == "operator":
        for operator, uses in groupby(report.uses, lambda use: use.operator):
            yield replace(table(operator, "", (_details(u, report) for u in uses)), name=operator)
        return
    if report.kind == "backend":
        models = sorted({model for use in report.uses for model in use.models})
        yield Section("Delegated to it", "", ["model"], [[Cell(name, "name")] for name in models])
        return
    if report.kind == "library":
        users = united((use.operator, use.models) for use in report.uses)
        rows = [[Cell(name, "name"), names_cell(models)] for name, models in users.items()]
        yield Section("Operators that run in it", "", ["operator", "models"], rows)
        return
    asked = ((use, why) for use in report.uses for _, why in use.dtypes or ())
    reasons = united(((use.operator, _BECAUSE[why]), use.models) for use, why in asked)
    rows = [
        [Cell(name, "name"), Cell(why, "faint"), names_cell(models)]
        for (name, why), models in reasons.items()
    ]
    yield Section("Kernels that keep it", "", ["kernel", "because", "models"], rows)


def _details(use: Use, report: WhyReport) -> dict[str, Cell]:
    """Empty where it means nothing for this runtime."""
    runtime = runtime_named(report.target)
    is_plain = [step.through for step in use.chain] == ["direct"] and not runtime.has_operator_flags
    dtypes = "any" if runtime.keeps_dtypes_by_operator else ""
    if use.dtypes is not None:
        named = (n if why == Reason.TENSOR.value else f"{n} ({why})" for n, why in use.dtypes)
        dtypes = ", ".join(named) or "none"
    return {
        "models": names_cell(use.models),
        "because": Cell("" if is_plain else ", ".join(_chain(use))),
        "dtypes": Cell(dtypes),
        "library": Cell(", ".join(use.libraries)),
        "used": Cell("for training too" if use.is_trained and runtime.has_operator_flags else ""),
    }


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
