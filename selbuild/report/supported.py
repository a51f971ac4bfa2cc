"""The supported-operators page."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from selbuild.analyse.supported import (
    BUILTINS,
    FUNCTIONS,
    METHODS,
    UNSORTED,
    SupportedOperator,
    SupportedOperators,
)
from selbuild.diagnostics import counted
from selbuild.model.dtype import DType, in_code_order
from selbuild.model.operator import base_name, namespace_of
from selbuild.report.document import Cell, Document, Section, by_columns, code
from selbuild.report.signature import signature
from selbuild.runtime import runtime_named


def supported_document(supported: SupportedOperators) -> Document:
    tags = supported.kernel_dtypes
    data: dict[str, object] = {
        "target": supported.target,
        "include_all_operators": supported.keeps_every_operator,
        "operators": {
            op.name: {
                "signature": _signature(op, title) or None,
                "dtypes": op.dtypes and [dtype.name for dtype in op.dtypes],
                "all_overloads": op.is_family,
            }
            for title, operators in supported.sections.items()
            for op in operators
        },
        "kernels": tags and {tag: [dtype.name for dtype in kept] for tag, kept in tags.items()},
        "custom_classes": sorted(supported.custom_classes),
        "libraries": sorted(supported.libraries),
        "backends": supported.backends,
    }
    return Document(
        "ops",
        Cell("Supported operators"),
        data,
        sections=list(_sections(supported)),
        introduction=list(_introduction(supported)),
        is_page=True,
    )


def _sections(supported: SupportedOperators) -> Iterator[Section]:
    for title, operators in supported.sections.items():
        columns = {
            "operator": [_name(op) for op in operators],
            "signature": [code(_signature(op, title)) for op in operators],
            "dtypes": [Cell(_dtypes(op, supported)) for op in operators if not supported.is_binary],
        }
        section = by_columns(title, "", columns)
        is_custom = title not in (METHODS, FUNCTIONS, UNSORTED, BUILTINS)
        yield replace(section, title=f"Namespace {title}", name=title) if is_custom else section
    for backend, nodes in supported.backends.items():
        remark = "the build has these; any other may need code that it drops"
        yield Section(f"Nodes in {backend}", remark, (), [[code(n)] for n in nodes], name=backend)
    tags = (supported.kernel_dtypes or {}).items()
    rows = [[Cell(tag, "name"), Cell(_names(dtypes))] for tag, dtypes in tags]
    yield Section("Dtypes by kernel", "", ("kernel tag", "dtypes"), rows)
    classes = [[Cell(name, "name")] for name in sorted(supported.custom_classes)]
    yield Section("Custom classes", "", (), classes)


def _introduction(supported: SupportedOperators) -> Iterator[Cell]:
    operators = [operator for section in supported.sections.values() for operator in section]
    runtime, count = runtime_named(supported.target), counted(len(operators), "operator")
    if supported.keeps_every_operator:
        yield Cell(f"This {runtime.title} build leaves no operator out. The catalog knows {count}.")
    else:
        yield Cell(f"A model may call {count} in this {runtime.title} build.")
    for title, names in (
        ("Kernel libraries", supported.libraries),
        ("Backends", supported.backends),
    ):
        if names:
            yield code(f"{title}: {', '.join(sorted(names))}.", *names)
    if supported.internal:
        yield Cell(
            f"The build also holds {counted(len(supported.internal), 'operator')} for these to "
            "call. A model may not call those, so they are not listed."
        )
    if supported.is_binary:
        yield Cell("These are what the binary registers. It does not show their dtypes.")
    elif runtime.keeps_dtypes_by_operator:
        yield Cell(
            "Export turns a call into its out variant, and a linked kernel library must implement "
            "that. The dtypes are those that the build keeps of each kernel; 'any' means all that "
            "the kernel implements. A call also needs the dtype that it computes in, such as "
            "Float for Half tensors."
        )
    elif supported.kernel_dtypes is None:
        yield Cell("The build drops no dtype: 'any' means all that the operator implements.")
    else:
        kept = in_code_order(d for dtypes in supported.kernel_dtypes.values() for d in dtypes)
        yield Cell(
            "PyTorch selects dtypes by kernel, not by operator, and an operator may run several "
            f"kernels. Across all kernels this build keeps {_names(kept)}; the table 'Dtypes by "
            "kernel' says which keeps which. A kernel that is not in it keeps none. Operators "
            "that never look at the dtype, such as views, take any."
        )
    check = "selbuild check MODEL --against BUILD"
    yield code(f"To be sure of a model, run {check}.", check)
    unsigned = {namespace_of(op.name) for op in operators if op.schema is None}
    if UNSORTED in supported.sections:
        aten = "--aten native_functions.yaml"
        yield code(f"For the signatures of ATen's operators, install torch, or pass {aten}.", aten)
    if unsigned - {"aten", "prim", "executorch_prim", "prepacked"}:
        yield code(
            "For the signatures of custom operators, pass their kernel library's YAML or their "
            "Python file with --kernels.",
            "--kernels",
        )


def _name(operator: SupportedOperator) -> Cell:
    name = operator.name
    return code(f"{name} and its overloads", name) if operator.is_family else Cell(name, "name")


def _signature(operator: SupportedOperator, section: str) -> str:
    if operator.schema is None:
        return ""
    namespace, _, word = base_name(operator.name).rpartition("::")
    owners = {METHODS: "Tensor.", BUILTINS: ""}
    callee = owners.get(section, f"torch.ops.{namespace}.") + word
    return signature(callee, operator.schema, skip_self=section == METHODS)


def _dtypes(operator: SupportedOperator, supported: SupportedOperators) -> str:
    schema = operator.schema
    if operator.dtypes is not None:
        return _names(operator.dtypes) if operator.dtypes else "none: no kernel"
    if schema and not any("Tensor" in a.type for a in (*schema.arguments, *schema.returns)):
        return "no tensors"
    return "any" if supported.kernel_dtypes is None else "by kernel"


def _names(dtypes: Iterable[DType]) -> str:
    return ", ".join(dtype.name for dtype in dtypes) or "none"
