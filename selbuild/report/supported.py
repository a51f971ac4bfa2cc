"""The supported-operators page."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import compress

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
from selbuild.report.page import Markdown, Markup, Rest
from selbuild.report.signature import signature
from selbuild.runtime import runtime_named

_HEADER = ("Operator", "Signature", "Dtypes")


def supported_page(supported: SupportedOperators, format: str) -> str:
    """`format` is `markdown` or `rst`."""
    return "\n\n".join(_blocks(supported, Rest() if format == "rst" else Markdown())) + "\n"


def _blocks(supported: SupportedOperators, markup: Markup) -> Iterator[str]:
    yield markup.heading("Supported operators", 1)
    yield from _introduction(supported, markup)
    for title, operators in supported.sections.items():
        is_custom = title not in (METHODS, FUNCTIONS, UNSORTED, BUILTINS)
        yield markup.heading(f"Namespace {markup.code(title)}" if is_custom else title, 2)
        cells = [
            (_name(op, markup), _signature(op, title, markup), _dtypes(op, supported))
            for op in operators
        ]
        shown = (True, any(operator.schema for operator in operators), not supported.is_binary)
        header, *rows = (tuple(compress(row, shown)) for row in (_HEADER, *cells))
        yield markup.table(header, rows)
    for backend, nodes in supported.backends.items():
        if nodes:
            yield markup.heading(f"Nodes in {markup.code(backend)}", 2)
            yield "The build was made for these. Any other node may need code that it drops."
            yield "\n".join(f"- {markup.code(node)}" for node in nodes)
    if supported.kernel_dtypes:
        yield markup.heading("Dtypes by kernel", 2)
        tags = supported.kernel_dtypes.items()
        yield markup.table(("Kernel tag", "Dtypes"), [(markup.code(t), _names(d)) for t, d in tags])
    if supported.custom_classes:
        yield markup.heading("Custom classes", 2)
        yield "\n".join(f"- {markup.code(name)}" for name in sorted(supported.custom_classes))


def _introduction(supported: SupportedOperators, markup: Markup) -> Iterator[str]:
    operators = [operator for section in supported.sections.values() for operator in section]
    runtime, count = runtime_named(supported.target), counted(len(operators), "operator")
    if supported.keeps_every_operator:
        yield f"This {runtime.title} build leaves no operator out. The catalog knows {count}."
    else:
        yield f"A model may call {count} in this {runtime.title} build."
    for title, names in (
        ("Kernel libraries", supported.libraries),
        ("Backends", supported.backends),
    ):
        if names:
            yield f"{title}: {', '.join(map(markup.code, sorted(names)))}."
    if supported.internal:
        yield (
            f"The build also holds {counted(len(supported.internal), 'operator')} for these to "
            "call. A model may not call those, so they are not listed."
        )
    if supported.is_binary:
        yield "These are what the binary registers. It does not show which dtypes each one keeps."
    elif runtime.keeps_dtypes_by_operator:
        yield (
            "Export turns a call into its out variant, and a linked kernel library must implement "
            "that. The dtypes are those that the build keeps of each kernel; 'any' means all that "
            "the kernel implements. A call also needs the dtype that it computes in, such as "
            "Float for Half tensors."
        )
    elif supported.kernel_dtypes is None:
        yield "The build drops no dtype: 'any' means all that the operator implements."
    else:
        kept = in_code_order(d for dtypes in supported.kernel_dtypes.values() for d in dtypes)
        yield (
            "PyTorch selects dtypes by kernel, not by operator, and an operator may run several "
            f"kernels. Across all kernels this build keeps {_names(kept)}; the table 'Dtypes by "
            "kernel' says which keeps which. A kernel that is not in it keeps none. Operators "
            "that never look at the dtype, such as views, take any."
        )
    check = markup.code("selbuild check MODEL --against BUILD")
    yield f"To be sure of a model, run {check}."
    unsigned = {namespace_of(op.name) for op in operators if op.schema is None}
    if UNSORTED in supported.sections:
        option = markup.code("--aten native_functions.yaml")
        yield f"For the signatures of ATen's operators, install torch, or pass {option}."
    if unsigned - {"aten", "prim", "executorch_prim", "prepacked"}:
        yield (
            "For the signatures of custom operators, pass their kernel library's YAML or their "
            f"Python file with {markup.code('--kernels')}."
        )


def _name(operator: SupportedOperator, markup: Markup) -> str:
    return markup.code(operator.name) + (" and its overloads" if operator.is_family else "")


def _signature(operator: SupportedOperator, section: str, markup: Markup) -> str:
    if operator.schema is None:
        return ""
    namespace, _, word = base_name(operator.name).rpartition("::")
    owners = {METHODS: "Tensor.", BUILTINS: ""}
    callee = owners.get(section, f"torch.ops.{namespace}.") + word
    return markup.code(signature(callee, operator.schema, skip_self=section == METHODS))


def _dtypes(operator: SupportedOperator, supported: SupportedOperators) -> str:
    schema = operator.schema
    if operator.dtypes is not None:
        return _names(operator.dtypes) if operator.dtypes else "none: no kernel"
    if schema and not any("Tensor" in a.type for a in (*schema.arguments, *schema.returns)):
        return "no tensors"
    return "any" if supported.kernel_dtypes is None else "by kernel"


def _names(dtypes: Iterable[DType]) -> str:
    return ", ".join(dtype.name for dtype in dtypes) or "none"
