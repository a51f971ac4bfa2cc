"""The inspect report."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby

from selbuild.analyse.summary import ModelUse, NodeUse, Summary
from selbuild.collect import grouped
from selbuild.diagnostics import counted, listed
from selbuild.model.operator import Operator, namespace_of
from selbuild.report.document import (
    IMPLIED,
    USED,
    Cell,
    Document,
    Section,
    fields_of,
    is_cut,
    names_cell,
    table,
)
from selbuild.runtime import runtime_named

# In a cell of a report that is cut short.
_NAMES = 3
_SEE_MORE = "see them with --all, or narrow with --match or --model"
_RAM = "bytes; each pool's upper bound, on 32-bit / 64-bit targets"

# The cells that say which models use something.
_Users = Callable[[Sequence[str]], dict[str, Cell]]


def summary_document(summary: Summary, most: int | None) -> Document:
    """With `most`, each section has about so many rows, and each cell a few names."""
    links = {"backend": summary.delegates, "library": summary.library_users}
    others = {"class": summary.custom_classes, "feature": summary.build_features}
    users = partial(_users, [model.name for model in summary.models], most)
    unrestricted = [
        [Cell(entry.what), Cell(entry.why, "faint"), names_cell(entry.inputs, most and _NAMES)]
        for entry in summary.unrestricted
    ]
    sections = [
        Section("Left unrestricted", "", ["kept", "because", "by"], unrestricted, "alert"),
        _models(summary, most),
        table("RAM", _RAM, (_memory(model) for model in summary.models if model.memory)),
        table("To link", "backends and kernel libraries", _named(links, users)),
        *_operators(summary, most, users),
        *node_sections(summary.nodes, users),
        _grid(summary, most),
        table("Classes and features", "", _named(others, users)),
    ]
    return Document(
        "inspect",
        Cell(_headline(summary)),
        _data(summary),
        [(label, Cell(text)) for label, text in _figures(summary, most) if text],
        [section.cut(most, _SEE_MORE) for section in sections],
    )


def _data(summary: Summary) -> dict[str, object]:
    return {
        "include_all_operators": summary.all_operators,
        "operators": {
            operator.name: {
                "root": operator.is_root_operator,
                "training": operator.is_used_for_training,
                "all_overloads": operator.is_family,
                "models": operator.debug_info or (),
            }
            for operator in summary.operators
        },
        "models": {
            model.name: {
                **fields_of(model, "operators own_operators"),
                "own_kernel_dtypes": [[k, dtype.name] for k, dtype in model.own_kernel_dtypes],
                "own_classes_and_features": model.own_classes_and_features,
                "nodes": [use.node for use in model.nodes],
                "own_nodes": [use.node for use in model.own_nodes],
                "oldest_release": model.oldest_release,
                "planned_memory": model.memory[64].planned if model.memory else None,
                "memory": {str(width): pools._asdict() for width, pools in model.memory.items()},
                "uncounted_memory": model.uncounted,
            }
            for model in summary.models
        },
        "kernels": {
            kernel.name: {
                "dtypes": [dtype.name for dtype in kernel.dtypes],
                "implied_dtypes": [dtype.name for dtype in kernel.implied_dtypes],
            }
            for kernel in summary.kernels
        },
        **fields_of(
            summary, "custom_classes build_features delegates nodes libraries unrestricted"
        ),
    }


def _headline(summary: Summary) -> str:
    kept = sum(model.name.startswith("--keep ") for model in summary.models)
    models = counted(len(summary.models) - kept, "model") + " and --keep" * bool(kept)
    operators = counted(
        len(summary.operators), "matching operator" if summary.is_filtered else "operator"
    )
    needs = ["every operator" if summary.all_operators else operators]
    backends = () if summary.is_filtered else summary.delegates
    if delegated := summary.nodes or backends:
        needs *= bool(summary.operators or summary.all_operators)
        needs.append(counted(len(delegated), "delegated node" if summary.nodes else "backend"))
    return f"{models} {'needs' if len(summary.models) == 1 else 'need'} {' and '.join(needs)}"


def _figures(summary: Summary, most: int | None) -> Iterator[tuple[str, str]]:
    operators = summary.operators
    yield "Runtime", runtime_named(summary.target).title
    if operators and runtime_named(summary.target).has_operator_flags:
        parts = [
            f"{sum(op.is_root_operator for op in operators):,} root",
            f"{sum(op.is_used_for_training for op in operators):,} training",
            f"{sum(op.is_family for op in operators):,} with all overloads",
        ]
        yield "Operators", ", ".join(parts)
    if operators:
        sizes = Counter(sorted(namespace_of(operator.name) for operator in operators))
        spaces = (f"{space} {size:,}" for space, size in sizes.most_common())
        yield "Namespaces", listed(spaces, 5 if most else len(sizes))
    if summary.kernels:
        pairs = sum(len(kernel.dtypes) + len(kernel.implied_dtypes) for kernel in summary.kernels)
        cases = f"{counted(pairs, 'case')} in {counted(len(summary.kernels), 'kernel')}"
        yield "Dtypes", f"{', '.join(_dtype_columns(summary))} ({cases})"
    yield "Libraries", ", ".join(summary.libraries)
    yield "Backends", ", ".join(summary.delegates)
    yield "Classes", listed(summary.custom_classes)
    yield "Features", listed(summary.build_features)
    kept = dict.fromkeys(entry.what for entry in summary.unrestricted)
    few = "; ".join(kept) or "nothing"
    yield "Unrestricted", few if len(kept) <= 2 else f"{len(kept):,} things, listed below"


def _models(summary: Summary, most: int | None) -> Section:
    models = list(summary.models)
    remark = "what the build would lose without each"
    if is_cut(models, most):
        models.sort(key=lambda m: (-len(m.own_operators), -len(m.own_kernel_dtypes), m.name))
        remark = "those that add most on their own come first"
    widest = max((len(model.operators) for model in models), default=0) or 1
    is_dated = any(model.oldest_release for model in models)
    rows = (
        {
            "model": Cell(model.name, "name"),
            "since": Cell((model.oldest_release or "?") if is_dated else ""),
            "operators": Cell(f"{len(model.operators):,}", "number", len(model.operators) / widest),
            "nodes": Cell(f"{len(model.nodes):,}" if summary.nodes else "", "number"),
            "alone adds": _own(model, most),
        }
        for model in models
    )
    return table("Models", remark, rows)


def _memory(model: ModelUse) -> dict[str, Cell]:
    widths = model.memory.values()
    return {
        "model": Cell(model.name, "name"),
        "planned": Cell(f"{model.memory[32].planned:,}", "number"),
        "method pool": Cell(" / ".join(f"{pools.method:,}" for pools in widths), "number"),
        "temporary pool": Cell(" / ".join(f"{pools.temporary:,}" for pools in widths), "number"),
        "not counted": names_cell(model.uncounted, _NAMES),
    }


def _own(model: ModelUse, most: int | None) -> Cell:
    parts, names = list(model.own_links), list(model.own_classes_and_features)
    for noun, own in (
        ("operator", [name.removeprefix("aten::") for name in model.own_operators]),
        ("node", [use.kind for use in model.own_nodes]),
    ):
        cell = names_cell(list(dict.fromkeys(own)), most and _NAMES)
        parts += [f"{counted(len(own), noun)}: {cell.text}"] if own else []
        names += cell.names
    pairs = (pair for pair in model.own_kernel_dtypes if pair[0] not in model.own_operators)
    kernels = grouped((dtype.name, kernel.removeprefix("aten::")) for kernel, dtype in pairs)
    widest = sorted(kernels.items(), key=lambda item: -len(item[1]))
    if most is None:
        parts += (f"{dtype} in {', '.join(theirs)}" for dtype, theirs in widest)
        names += (kernel for _, theirs in widest for kernel in theirs)
    elif widest:
        counts = (f"{dtype} in {counted(len(theirs), 'kernel')}" for dtype, theirs in widest)
        parts.append(listed(counts, _NAMES))
    if model.own_classes_and_features:
        parts.append(names_cell(model.own_classes_and_features, most and _NAMES).text)
    return Cell("; ".join(parts), names=names) if parts else Cell("nothing", "faint")


def _operators(summary: Summary, most: int | None, users: _Users) -> Iterator[Section]:
    has_flags = runtime_named(summary.target).has_operator_flags
    legend = "; R root, T training, * all overloads" if has_flags else ""
    by_namespace = grouped((namespace_of(op.name), op) for op in summary.operators)
    for namespace, operators in sorted(by_namespace.items()):
        remark = f"{len(operators):,} selected"
        if is_cut(operators, most):
            operators = sorted(operators, key=lambda op: (-len(op.debug_info or ()), op.name))
            remark += ", most used first"
        rows = (
            {
                "operator": Cell(operator.name.removeprefix(f"{namespace}::"), "name"),
                "": Cell(_marks(operator) if has_flags else "", "mark"),
                **users(operator.debug_info or ()),
            }
            for operator in operators
        )
        yield table(f"Operators in {namespace}", remark + legend, rows)
        legend = ""


def node_sections(nodes: Iterable[NodeUse], users: _Users) -> Iterator[Section]:
    def row(use: NodeUse) -> dict[str, Cell]:
        # `fp32, const fp32 -> fp32` breaks only between its values.
        datatypes = Cell(use.datatypes, names=re.split(", | (?=->)", use.datatypes))
        return {"node": Cell(use.kind, "name"), "datatypes": datatypes, **users(use.models)}

    for backend, uses in groupby(nodes, lambda use: use.backend):
        yield table(f"Nodes in {backend}", "", map(row, uses))


def _marks(operator: Operator) -> str:
    flags = (operator.is_root_operator, operator.is_used_for_training, operator.is_family)
    return "".join(mark if flag else "·" for mark, flag in zip("RT*", flags, strict=True))


def _users(everyone: list[str], most: int | None, names: Sequence[str]) -> dict[str, Cell]:
    """A whole report names every model, so that a search for one finds all its rows."""
    if most is None:
        return {"models": Cell(f"{len(names):,}", "number"), "used by": names_cell(names)}
    if len(names) > 2 and list(names) == everyone:
        return {"used by": Cell(f"all {len(names):,} models", "faint")}
    return {"used by": names_cell(names, _NAMES)}


def _dtype_columns(summary: Summary) -> list[str]:
    counts = Counter(d.name for k in summary.kernels for d in (*k.dtypes, *k.implied_dtypes))
    return sorted(counts, key=lambda name: (-counts[name], name))


def _grid(summary: Summary, most: int | None) -> Section:
    columns, kernels = _dtype_columns(summary), list(summary.kernels)
    remark = f"{USED} used"
    if any(kernel.implied_dtypes for kernel in kernels):
        remark += f", {IMPLIED} kept because the kernel may ask for it"
    if is_cut(kernels, most):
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
    by_kind: Mapping[str, Mapping[str, Sequence[str]]], users: _Users
) -> Iterator[dict[str, Cell]]:
    for kind, names in by_kind.items():
        for name, models in names.items():
            yield {"name": Cell(name, "name"), "kind": Cell(kind, "faint"), **users(models)}
