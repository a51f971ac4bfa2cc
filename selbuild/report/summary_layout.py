"""The inspect report as sections of cells, which the terminal, Markdown and HTML all draw."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence, Sized
from dataclasses import dataclass, replace
from typing import Literal

from selbuild.analyse.summary import ModelUse, Summary, by_namespace
from selbuild.diagnostics import counted, listed
from selbuild.model.operator import Operator

USED, IMPLIED = "●", "○"


@dataclass(frozen=True)
class Cell:
    text: str = ""
    kind: Literal["text", "name", "number", "mark", "faint"] = "text"
    # From 0 to 1, for a bar beside a number.
    share: float | None = None


@dataclass(frozen=True)
class Section:
    title: str
    remark: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    kind: Literal["table", "grid", "alert"] = "table"
    hidden_rows: int = 0


@dataclass(frozen=True)
class Layout:
    headline: str
    figures: Sequence[tuple[str, str]]
    sections: Sequence[Section]


def layout(summary: Summary, most_rows: int | None, most_names: int) -> Layout:
    """`most_rows` cuts each section, and `most_names` each list of names in a cell."""
    sections = [
        _unrestricted(summary, most_names),
        _models(summary, most_rows, most_names),
        *_operators(summary, most_rows, most_names),
        _grid(summary, most_rows),
        _others(summary, most_names),
    ]
    cut = [_cut(section, most_rows) for section in sections if section.rows]
    return Layout(_headline(summary), list(_figures(summary)), cut)


def _is_long(rows: Sized, most_rows: int | None) -> bool:
    # Hiding just a few rows would save less than the line that says so costs.
    return most_rows is not None and len(rows) > most_rows + 5


def _cut(section: Section, most_rows: int | None) -> Section:
    shown = section.rows[:most_rows] if _is_long(section.rows, most_rows) else section.rows
    return replace(section, rows=shown, hidden_rows=len(section.rows) - len(shown))


def _headline(summary: Summary) -> str:
    models = counted(len(summary.models), "model")
    operators = counted(
        len(summary.operators), "matching operator" if summary.is_filtered else "operator"
    )
    verb = "needs" if len(summary.models) == 1 else "need"
    return f"{models} {verb} {'every operator' if summary.all_operators else operators}"


def _figures(summary: Summary) -> Iterator[tuple[str, str]]:
    operators = summary.operators
    if operators:
        parts = [
            f"{sum(op.is_root_operator for op in operators):,} root",
            f"{sum(op.is_used_for_training for op in operators):,} training",
            f"{sum(op.is_family for op in operators):,} with all overloads",
        ]
        yield "Operators", ", ".join(parts)
        sizes = Counter({space: len(group) for space, group in by_namespace(operators).items()})
        yield "Namespaces", listed((f"{space} {n:,}" for space, n in sizes.most_common()), 5)
    if summary.kernels:
        pairs = sum(len(kernel.dtypes) + len(kernel.implied_dtypes) for kernel in summary.kernels)
        kernels = counted(len(summary.kernels), "kernel")
        yield (
            "Dtypes",
            f"{', '.join(_dtype_columns(summary))} ({counted(pairs, 'case')} in {kernels})",
        )
    extras = [
        counted(len(names), *nouns)
        for names, nouns in (
            (summary.custom_classes, ("custom class", "custom classes")),
            (summary.build_features, ("build feature",)),
            (summary.delegates, ("delegate",)),
        )
        if names
    ]
    if extras:
        yield "Also", ", ".join(extras)
    unrestricted = dict.fromkeys(entry.what for entry in summary.unrestricted)
    yield "Unrestricted", listed(unrestricted, 2) or "nothing"


def _unrestricted(summary: Summary, most_names: int) -> Section:
    rows = [
        [Cell(entry.what), Cell(entry.why, "faint"), Cell(listed(entry.inputs, most_names))]
        for entry in summary.unrestricted
    ]
    return Section("Left unrestricted", "", ["kept", "because", "by"], rows, "alert")


def _models(summary: Summary, most_rows: int | None, most_names: int) -> Section:
    models = list(summary.models)
    remark = "what the build would lose without each"
    if _is_long(models, most_rows):
        models.sort(key=lambda m: (-len(m.own_operators), -len(m.own_kernel_dtypes), m.name))
        remark = "those that add most on their own come first"
    largest = max((len(model.operators) for model in models), default=0) or 1
    rows = [
        [
            Cell(model.name, "name"),
            Cell(f"{len(model.operators):,}", "number", len(model.operators) / largest),
            _own(model, most_names),
        ]
        for model in models
    ]
    return Section("Models", remark, ["model", "operators", "alone adds"], rows)


def _own(model: ModelUse, most_names: int) -> Cell:
    parts = []
    if own := model.own_operators:
        names = listed((name.removeprefix("aten::") for name in own), most_names)
        parts.append(f"{counted(len(own), 'operator')}: {names}")
    kernels = Counter(
        dtype.name for kernel, dtype in model.own_kernel_dtypes if kernel not in model.own_operators
    )
    if kernels:
        dtypes = (f"{dtype} in {counted(n, 'kernel')}" for dtype, n in kernels.most_common())
        parts.append(listed(dtypes, most_names))
    if model.own_classes_and_features:
        parts.append(listed(model.own_classes_and_features, most_names))
    return Cell("; ".join(parts)) if parts else Cell("nothing", "faint")


def _operators(summary: Summary, most_rows: int | None, most_names: int) -> Iterator[Section]:
    legend = "; R root, T training, * all overloads"
    for namespace, operators in by_namespace(summary.operators).items():
        remark = f"{len(operators):,} selected"
        if _is_long(operators, most_rows):
            operators = sorted(operators, key=lambda op: (-len(op.debug_info or ()), op.name))
            remark += ", most used first"
        rows = [
            [
                Cell(operator.name.removeprefix(f"{namespace}::"), "name"),
                Cell(_marks(operator), "mark"),
                _users(operator.debug_info or (), summary, most_names),
            ]
            for operator in operators
        ]
        header = ["operator", "", "used by"]
        yield Section(f"Operators in {namespace}", remark + legend, header, rows)
        legend = ""


def _marks(operator: Operator) -> str:
    flags = (operator.is_root_operator, operator.is_used_for_training, operator.is_family)
    return "".join(mark if flag else "·" for mark, flag in zip("RT*", flags, strict=True))


def _users(names: Sequence[str], summary: Summary, most_names: int) -> Cell:
    if len(names) == len(summary.models) > 2 and list(names) == [m.name for m in summary.models]:
        return Cell(f"all {len(names):,} models", "faint")
    return Cell(listed(names, most_names))


def _dtype_columns(summary: Summary) -> list[str]:
    counts = Counter(d.name for k in summary.kernels for d in (*k.dtypes, *k.implied_dtypes))
    return sorted(counts, key=lambda name: (-counts[name], name))


def _grid(summary: Summary, most_rows: int | None) -> Section:
    columns, kernels = _dtype_columns(summary), list(summary.kernels)
    remark = f"{USED} used"
    if any(kernel.implied_dtypes for kernel in kernels):
        remark += f", {IMPLIED} kept because the kernel may ask for it"
    if _is_long(kernels, most_rows):
        kernels.sort(key=lambda kernel: -len(kernel.dtypes) - len(kernel.implied_dtypes))
        remark += "; widest first"
    rows = []
    for kernel in kernels:
        marks = {dtype.name: USED for dtype in kernel.dtypes}
        marks |= {dtype.name: IMPLIED for dtype in kernel.implied_dtypes}
        cells = (Cell(marks.get(column, ""), "mark") for column in columns)
        rows.append([Cell(kernel.name, "name"), *cells])
    return Section("Kernels by dtype", remark, ["kernel", *columns], rows, "grid")


def _others(summary: Summary, most_names: int) -> Section:
    rows = [
        [Cell(name, "name"), Cell(kind, "faint"), _users(users, summary, most_names)]
        for kind, names in (
            ("class", summary.custom_classes),
            ("feature", summary.build_features),
            ("delegate", summary.delegates),
        )
        for name, users in names.items()
    ]
    return Section("Classes, features and delegates", "", ["name", "kind", "used by"], rows)


def more_rows(section: Section) -> str:
    return f"{section.hidden_rows:,} more; see them with --all, or narrow with --match or --model"
