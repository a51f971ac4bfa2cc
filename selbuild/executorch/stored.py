"""The build of a directory that has no lock: an older selbuild's, or ExecuTorch's own."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from pathlib import Path

from selbuild.collect import grouped
from selbuild.diagnostics import SelbuildError, failure, quoted
from selbuild.executorch.backends import selectable
from selbuild.executorch.build import ExecuTorchBuild
from selbuild.executorch.dtypes import header
from selbuild.executorch.dtypes.plan import resolve_dtypes
from selbuild.executorch.dtypes.rules import (
    EVERY_DTYPE,
    Calls,
    KernelFacts,
    OperatorNeeds,
    computes_scalars,
    fitted,
)
from selbuild.executorch.kernels.registry import (
    KEEPS_ALL,
    MAX_KERNEL_NUM_PATH,
    PRIM_OPS_PATH,
    SIZE_MACRO,
    prim_macro,
)
from selbuild.executorch.release.stock import PORTABLE, PRIM_OPERATORS, library_of
from selbuild.formats.cpp import without_comments
from selbuild.formats.cpp_header import (
    QUOTED,
    dtype_function,
    foreign,
    literal_bytes,
    macros_in,
    read_header,
    tested_dtypes,
    unescaped,
)
from selbuild.formats.text import location_at
from selbuild.model.build import DtypeTable
from selbuild.model.dtype import EXECUTORCH_DTYPES, DType
from selbuild.model.selector import Selector

# A formatter may have moved the line breaks, and wrapped the comments.
_SPARE = re.compile(rf"\bconstexpr\s+Dtypes\s+{header.SPARE}\s*=([\w\s|]+);")
_ROWS = re.compile(r"\bRow\s+kRows\[\]\s*=\s*\{\s*(.*?)^\s*\};", re.MULTILINE | re.DOTALL)
_ROW = re.compile(r'\{\s*"((?:[^"\\\n]|\\[0-3][0-7]{2})*)",([\w\s|]+)\},\s*((?://[^{\n]*\n\s*)*)')
_OPERATOR_CASE = re.compile(
    rf"\(\(std::string_view\(operator_name\)\.compare\({QUOTED}\) == 0\) && \(([^()]*)\)\)"
)


def read_headers(selector: Selector, headers: Mapping[str, Path]) -> ExecuTorchBuild:
    texts = {name: read_header(path) for name, path in headers.items()}
    # ExecuTorch keeps all dtypes, or all prim operators, in a build that has no such header.
    table, labels = DtypeTable(), {}
    if header.OP_VARIANTS_PATH in texts:
        table = read_op_variants(
            texts[header.OP_VARIANTS_PATH], str(headers[header.OP_VARIANTS_PATH])
        )
        labels = labels_by_operator(texts[header.OP_VARIANTS_PATH])
    prim_code = without_comments(texts.get(PRIM_OPS_PATH, KEEPS_ALL))
    defined = macros_in(prim_code)
    prims = frozenset(n for n in {*PRIM_OPERATORS, *selector.operators} if prim_macro(n) in defined)
    size = macros_in(without_comments(texts.get(MAX_KERNEL_NUM_PATH, ""))).get(SIZE_MACRO, "")

    plan = resolve_dtypes(selector)
    kernels = dict(plan.needs)
    # Only a checkout gives selbuild a registry size, or another table than the built-in rules do.
    is_fitted = bool(labels) and (bool(size) or table.labels != plan.table.labels)
    if is_fitted:
        symbolic = computes_scalars(kernels)
        for name, need in plan.needs.items():
            need = replace(need, labels=labels.get(name, need.labels), other_labels=frozenset())
            kernels[name] = _widest_rule(need, selector.calls(name), symbolic, table)
    libraries = {
        *map(library_of, selector.operators),
        PORTABLE if selector.include_all_operators else None,
    }
    dropped = {b.name: texts.get(b.dropped_file, "").split() for b in selectable()}
    return ExecuTorchBuild(
        target="executorch",
        selector=selector,
        dtypes=table,
        kernels=kernels,
        is_fitted=is_fitted,
        prim_operators=None if KEEPS_ALL in prim_code else prims,
        registry_size=int(size) if re.fullmatch("[0-9]{1,9}", size) else None,
        libraries=frozenset(filter(None, libraries)),
        backends=selector.delegates,
        dropped={name: frozenset(parts) for name, parts in dropped.items() if parts},
        read_from="headers" if headers else "selector",
    )


def _widest_rule(
    need: OperatorNeeds, calls: Calls, symbolic: bool, table: DtypeTable
) -> OperatorNeeds:
    """The checkout's rule was not recorded, so this takes the widest that explains the header.

    The true rule explains it too, so a new model is held to at least what that asks for.
    """
    for promotes, asks_scalars in product((True, False), repeat=2):
        rule = fitted(need.rule, KernelFacts(promotes=promotes, asks_scalars=asks_scalars))
        candidate = replace(need, rule=rule).called(calls, symbolic)
        if all(table.allows(label, dtype) for label in need.labels for dtype in candidate.dtypes):
            break
    return candidate


def read_op_variants(text: str, path: str) -> DtypeTable:
    """Raises SelbuildError for an unknown tool's header, or one changed beyond its rows."""
    marks = " ".join(text[:1000].replace("//", " ").split())
    if header.OPEN_MARK.strip("/ \n") in marks:
        return DtypeTable()
    if header.TABLE_MARK.strip("/ \n") in marks:
        return _selbuilds_table(text, path)
    return _executorchs_table(dtype_function(without_comments(text), path), path)


def labels_by_operator(text: str) -> dict[str, frozenset[str]]:
    """What the comments on the rows of selbuild's table say."""
    rows = ((label, comment.replace(",", " ").split()) for label, _, comment in _ROW.findall(text))
    labels = grouped(
        (name, unescaped(label)) for label, words in rows for name in words if "::" in name
    )
    return {name: frozenset(found) for name, found in labels.items()}


def _executorchs_table(body: str, path: str) -> DtypeTable:
    rest = _OPERATOR_CASE.sub("", body).replace("||", "").replace(" ", "")
    if rest == "returntrue;}":
        return DtypeTable()
    if rest != "return;}":
        raise foreign(path)
    labels: defaultdict[str, frozenset[DType]] = defaultdict(frozenset)
    for label, tests in _OPERATOR_CASE.findall(body):
        labels[label] |= EVERY_DTYPE if tests == "true" else tested_dtypes(tests, path)
    return DtypeTable(labels=labels, keeps_others=False)


def _selbuilds_table(text: str, path: str) -> DtypeTable:
    spare, rows = _SPARE.search(text), _ROWS.search(text)
    if spare is None or rows is None:
        message = "this is not a dtype header that this version of selbuild wrote"
        raise failure("foreign-header", message, path, "generate it with 'selbuild emit'")

    def damaged(problem: str, offset: int) -> SelbuildError:
        place = location_at(text, offset, path)
        return failure("foreign-header", problem, place, "generate the header again")

    names = {dtype.name: frozenset([dtype]) for dtype in EXECUTORCH_DTYPES}
    names |= {header.ANY: EVERY_DTYPE, header.NONE: frozenset()}

    def dtypes(expression: str, offset: int) -> frozenset[DType]:
        words = [word.strip() for word in expression.split("|")]
        if unknown := [word for word in words if word not in names]:
            raise damaged(f"unknown dtype {quoted(unknown[0])}", offset)
        return frozenset().union(*(names[word] for word in words))

    names[header.SPARE] = dtypes(spare[1], spare.start())
    labels, previous, offset = {}, None, rows.start(1)
    while offset < rows.end(1):
        if (row := _ROW.match(text, offset)) is None:
            raise damaged("this is not a row of the table", offset)
        label = literal_bytes(row[1])
        if previous is not None and label <= previous:
            raise damaged("this row is out of order, so the header's search can miss it", offset)
        labels[label.decode(errors="replace")] = dtypes(row[2], offset)
        previous, offset = label, row.end()
    return DtypeTable(labels=labels)
