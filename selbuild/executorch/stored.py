"""The build of a directory that has no lock: an older selbuild's, or ExecuTorch's own."""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from pathlib import Path

from selbuild.executorch.backends import selectable
from selbuild.executorch.build import ExecuTorchBuild
from selbuild.executorch.dtypes.header import OP_VARIANTS_PATH
from selbuild.executorch.dtypes.operator_needs import Calls, OperatorNeeds, computes_scalars
from selbuild.executorch.dtypes.plan import resolve_dtypes
from selbuild.executorch.dtypes.rules import KernelFacts, fitted
from selbuild.executorch.dtypes.stored_table import labels_by_operator, read_op_variants
from selbuild.executorch.kernels.prim_header import KEEPS_ALL, PRIM_OPS_PATH, prim_macro
from selbuild.executorch.kernels.prim_ops import PRIM_OPERATORS
from selbuild.executorch.kernels.registry_header import MAX_KERNEL_NUM_PATH, SIZE_MACRO
from selbuild.executorch.kernels.stock import PORTABLE, library_of
from selbuild.formats.cpp_header import macros_in, read_header
from selbuild.formats.cpp_outline import without_comments
from selbuild.model.build import DtypeTable
from selbuild.model.selector import Selector


def read_headers(selector: Selector, headers: Mapping[str, Path]) -> ExecuTorchBuild:
    texts = {name: read_header(path) for name, path in headers.items()}
    # ExecuTorch keeps all dtypes, or all prim operators, in a build that has no such header.
    table, labels = DtypeTable(), {}
    if OP_VARIANTS_PATH in texts:
        table = read_op_variants(texts[OP_VARIANTS_PATH], str(headers[OP_VARIANTS_PATH]))
        labels = labels_by_operator(texts[OP_VARIANTS_PATH])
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
