"""The inspect report as sections of cells, which the terminal, Markdown and HTML all draw."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence, Sized
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from selbuild.analyse.summary import ModelUse, Summary, by_namespace
from selbuild.diagnostics import counted, listed
from selbuild.model.operator import Operator
from selbuild.report.sections import (
    IMPLIED,
    USED,
    Cell,
    Layout,
    Section,
    datatypes_cell,
    names_cell,
)
from selbuild.runtime import runtime_named


class Room(NamedTuple):
    """`rows` cuts each section, and `names` each list of names in a cell."""

    rows: int
    names: int

    def cuts(self, rows: Sized) -> bool:
        # Hiding just a few rows would save less than the line that says so costs.
        return len(rows) > self.rows + 5


FOR_TERMINAL, FOR_MARKDOWN, WHOLE = Room(25, 3), Room(60, 4), Room(10**9, 10**9)


def layout(summary: Summary, room: Room) -> Layout:
    links = {"backend": summary.delegates, "library": summary.library_users}
    others = {"class": summary.custom_classes, "feature": summary.build_features}
    sections = [
        _unrestricted(summary, room),
        _models(summary, room),
        _named("To link", "backends and kernel libraries", links, summary, room),
        *_operators(summary, room),
        *_nodes(summary, room),
        _grid(summary, room),
        _named("Classes and features", "", others, summary, room),
    ]
    cut = [_cut(section, room) for section in sections if section.rows]
    return Layout(_headline(summary), list(_figures(summary, room)), cut)


def _cut(section: Section, room: Room) -> Section:
    if not room.cuts(section.rows):
        return section
    more = len(section.rows) - room.rows
    footnote = f"{more:,} more; see them with --all, or narrow with --match or --model"
    return replace(section, rows=section.rows[: room.rows], footnote=footnote)


def _has_flags(summary: Summary) -> bool:
    return runtime_named(summary.target).has_operator_flags


def _headline(summary: Summary) -> str:
    models = counted(len(summary.models), "model")
    operators = counted(
        len(summary.operators), "matching operator" if summary.is_filtered else "operator"
    )
    needs = ["every operator" if summary.all_operators else operators]
    if summary.nodes:
        nodes = counted(len(summary.nodes), "delegated node")
        needs = [*(needs if summary.operators or summary.all_operators else ()), nodes]
    elif summary.delegates and not summary.is_filtered:
        needs = [
            *(needs if summary.operators or summary.all_operators else ()),
            counted(len(summary.delegates), "backend"),
        ]
    return f"{models} {'needs' if len(summary.models) == 1 else 'need'} {' and '.join(needs)}"


def _figures(summary: Summary, room: Room) -> Iterator[tuple[str, str]]:
    operators = summary.operators
    yield "Runtime", runtime_named(summary.target).title
    if operators and _has_flags(summary):
        parts = [
            f"{sum(op.is_root_operator for op in operators):,} root",
            f"{sum(op.is_used_for_training for op in operators):,} training",
            f"{sum(op.is_family for op in operators):,} with all overloads",
        ]
        yield "Operators", ", ".join(parts)
    if operators:
        sizes = Counter({space: len(group) for space, group in by_namespace(operators).items()})
        spaces = (f"{space} {size:,}" for space, size in sizes.most_common())
        yield "Namespaces", listed(spaces, room.names + 2)
    if summary.kernels:
        pairs = sum(len(kernel.dtypes) + len(kernel.implied_dtypes) for kernel in summary.kernels)
        cases = f"{counted(pairs, 'case')} in {counted(len(summary.kernels), 'kernel')}"
        yield "Dtypes", f"{', '.join(_dtype_columns(summary))} ({cases})"
    for label, names in (("Libraries", summary.libraries), ("Backends", summary.delegates)):
        if names:
            yield label, ", ".join(names)
    extras = [
        counted(len(names), *nouns)
        for names, nouns in (
            (summary.custom_classes, ("custom class", "custom classes")),
            (summary.build_features, ("build feature",)),
        )
        if names
    ]
    if extras:
        yield "Also", ", ".join(extras)
    kept = dict.fromkeys(entry.what for entry in summary.unrestricted)
    few = "; ".join(kept) or "nothing"
    yield "Unrestricted", few if len(kept) <= 2 else f"{len(kept):,} things, listed below"


def _unrestricted(summary: Summary, room: Room) -> Section:
    rows = [
        [Cell(entry.what), Cell(entry.why, "faint"), names_cell(entry.inputs, room.names)]
        for entry in summary.unrestricted
    ]
    return Section("Left unrestricted", "", ["kept", "because", "by"], rows, "alert")


def _models(summary: Summary, room: Room) -> Section:
    models = list(summary.models)
    remark = "what the build would lose without each"
    if room.cuts(models):
        models.sort(key=lambda m: (-len(m.own_operators), -len(m.own_kernel_dtypes), m.name))
        remark = "those that add most on their own come first"
    largest = max((len(model.operators) for model in models), default=0) or 1
    rows = [
        [
            Cell(model.name, "name"),
            Cell(f"{len(model.operators):,}", "number", len(model.operators) / largest),
            *([Cell(f"{len(model.nodes):,}", "number")] if summary.nodes else []),
            _own(model, room),
        ]
        for model in models
    ]
    header = ["model", "operators", *(["nodes"] if summary.nodes else []), "alone adds"]
    return Section("Models", remark, header, rows)


def _own(model: ModelUse, room: Room) -> Cell:
    parts, names = list(model.own_links), list(model.own_classes_and_features)
    if own := model.own_operators:
        cell = names_cell([name.removeprefix("aten::") for name in own], room.names)
        parts.append(f"{counted(len(own), 'operator')}: {cell.text}")
        names += cell.names
    if model.own_nodes:
        cell = names_cell(list(dict.fromkeys(use.kind for use in model.own_nodes)), room.names)
        parts.append(f"{counted(len(model.own_nodes), 'node')}: {cell.text}")
        names += cell.names
    kernels: defaultdict[str, list[str]] = defaultdict(list)
    for kernel, dtype in model.own_kernel_dtypes:
        if kernel not in model.own_operators:
            kernels[dtype.name].append(kernel.removeprefix("aten::"))
    widest = sorted(kernels.items(), key=lambda item: -len(item[1]))
    if room is WHOLE:
        parts += (f"{dtype} in {', '.join(theirs)}" for dtype, theirs in widest)
        names += (kernel for _, theirs in widest for kernel in theirs)
    elif widest:
        counts = (f"{dtype} in {counted(len(theirs), 'kernel')}" for dtype, theirs in widest)
        parts.append(listed(counts, room.names))
    if model.own_classes_and_features:
        parts.append(listed(model.own_classes_and_features, room.names))
    return Cell("; ".join(parts), names=names) if parts else Cell("nothing", "faint")


def _operators(summary: Summary, room: Room) -> Iterator[Section]:
    has_flags = _has_flags(summary)
    legend = "; R root, T training, * all overloads" if has_flags else ""
    for namespace, operators in by_namespace(summary.operators).items():
        remark = f"{len(operators):,} selected"
        if room.cuts(operators):
            operators = sorted(operators, key=lambda op: (-len(op.debug_info or ()), op.name))
            remark += ", most used first"
        rows = [
            [
                Cell(operator.name.removeprefix(f"{namespace}::"), "name"),
                *([Cell(_marks(operator), "mark")] if has_flags else []),
                *_users(operator.debug_info or (), summary, room),
            ]
            for operator in operators
        ]
        header = ["operator", *([""] if has_flags else []), *_user_titles(room)]
        yield Section(f"Operators in {namespace}", remark + legend, header, rows)
        legend = ""


def _nodes(summary: Summary, room: Room) -> Iterator[Section]:
    for backend, uses in groupby(summary.nodes, lambda use: use.backend):
        rows = [
            [
                Cell(use.kind, "name"),
                datatypes_cell(use.datatypes),
                *_users(use.models, summary, room),
            ]
            for use in uses
        ]
        yield Section(f"Nodes in {backend}", "", ["node", "datatypes", *_user_titles(room)], rows)


def _marks(operator: Operator) -> str:
    flags = (operator.is_root_operator, operator.is_used_for_training, operator.is_family)
    return "".join(mark if flag else "·" for mark, flag in zip("RT*", flags, strict=True))


def _user_titles(room: Room) -> list[str]:
    return ["models", "used by"] if room is WHOLE else ["used by"]


def _users(names: Sequence[str], summary: Summary, room: Room) -> list[Cell]:
    """A whole report names every model, so that a search for one finds all its rows."""
    if room is WHOLE:
        return [Cell(f"{len(names):,}", "number"), names_cell(names)]
    if len(names) == len(summary.models) > 2 and list(names) == [m.name for m in summary.models]:
        return [Cell(f"all {len(names):,} models", "faint")]
    return [names_cell(names, room.names)]


def _dtype_columns(summary: Summary) -> list[str]:
    counts = Counter(d.name for k in summary.kernels for d in (*k.dtypes, *k.implied_dtypes))
    return sorted(counts, key=lambda name: (-counts[name], name))


def _grid(summary: Summary, room: Room) -> Section:
    columns, kernels = _dtype_columns(summary), list(summary.kernels)
    remark = f"{USED} used"
    if any(kernel.implied_dtypes for kernel in kernels):
        remark += f", {IMPLIED} kept because the kernel may ask for it"
    if room.cuts(kernels):
        kernels.sort(key=lambda kernel: -len(kernel.dtypes) - len(kernel.implied_dtypes))
        remark += "; widest first"
    rows = []
    for kernel in kernels:
        marks = {dtype.name: USED for dtype in kernel.dtypes}
        marks |= {dtype.name: IMPLIED for dtype in kernel.implied_dtypes}
        cells = (Cell(marks.get(column, ""), "mark") for column in columns)
        rows.append([Cell(kernel.name, "name"), *cells])
    return Section("Kernels by dtype", remark, ["kernel", *columns], rows, "grid")


def _named(
    title: str,
    remark: str,
    by_kind: Mapping[str, Mapping[str, Sequence[str]]],
    summary: Summary,
    room: Room,
) -> Section:
    rows = [
        [Cell(name, "name"), Cell(kind, "faint"), *_users(users, summary, room)]
        for kind, names in by_kind.items()
        for name, users in names.items()
    ]
    return Section(title, remark, ["name", "kind", *_user_titles(room)], rows)
