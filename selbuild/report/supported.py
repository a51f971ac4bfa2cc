"""The supported-operators page."""

import re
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
from selbuild.catalog.schema import VARIADIC, Argument, Schema
from selbuild.diagnostics import counted
from selbuild.model.dtype import DType, in_code_order
from selbuild.model.operator import base_name, namespace_of
from selbuild.report.document import Cell, Document, Section, code, table
from selbuild.runtime import runtime_named

_TYPE_NAMES = {
    "Device": "device",
    "DeviceIndex": "int",
    "Dimname": "str",
    "Layout": "layout",
    "MemoryFormat": "memory_format",
    "QScheme": "qscheme",
    "Scalar": "number",
    "ScalarType": "dtype",
    "SymBool": "bool",
    "SymFloat": "float",
    "SymInt": "int",
}
_WORD = re.compile(r"[\w.]+")
_SUFFIX = re.compile(r"\?|\[\d*\]")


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
        section = table(title, "", (_row(operator, title, supported) for operator in operators))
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
    links = {"Kernel libraries": supported.libraries, "Backends": supported.backends}
    for title, names in links.items():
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


def _row(op: SupportedOperator, section: str, supported: SupportedOperators) -> dict[str, Cell]:
    family = code(f"{op.name} and its overloads", op.name)
    return {
        "operator": family if op.is_family else Cell(op.name, "name"),
        "signature": code(_signature(op, section)),
        "dtypes": Cell("" if supported.is_binary else _dtypes(op, supported)),
    }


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


def signature(callee: str, schema: Schema, *, skip_self: bool = False) -> str:
    """`Tensor.add(other: Tensor, *, alpha: number = 1) -> Tensor`."""
    words: list[str] = []
    for argument in schema.arguments[skip_self:]:
        if argument.keyword_only and "*" not in words:
            words.append("*")
        default = "" if argument.default is None else f" = {argument.default}"
        is_variadic = argument.type == VARIADIC
        words.append("*args" if is_variadic else f"{argument.name}: {_type(argument)}{default}")
    results = ", ".join(map(_type, schema.returns))
    if len(schema.returns) != 1:
        results = f"tuple[{results}]" if results else "None"
    return f"{callee}({', '.join(words)}) -> {results}"


def _type(argument: Argument) -> str:
    """`list[Tensor | None]` for `Tensor?[]`."""
    plain = argument.without_alias().type
    written = _WORD.sub(lambda w: _TYPE_NAMES.get(w[0], w[0].removeprefix("__torch__.")), plain)
    # Inside `Dict(...)` and tuples, the schema's own notation stays.
    head, bracket, tail = written.rpartition(")")
    suffixes = _SUFFIX.findall(tail)
    spelled = head + bracket + _SUFFIX.sub("", tail)
    if spelled.startswith(("Dict(", "(")):
        container, _, members = spelled[:-1].partition("(")
        spelled = f"{container.lower() or 'tuple'}[{members}]"
    for suffix in suffixes:
        spelled = f"{spelled} | None" if suffix == "?" else f"list[{spelled}]"
    return spelled
