"""All that a build supports, as its model authors need to know it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from selbuild.analyse.needs import evident_target
from selbuild.catalog.operators import Catalog, load_catalog
from selbuild.catalog.prim_ops import PRIM_OPERATORS
from selbuild.catalog.schema import Schema
from selbuild.diagnostics import Diagnostic
from selbuild.inputs.selection import as_selection
from selbuild.model.build import RUNTIME_NAMES, Target
from selbuild.model.dtype import EXECUTORCH_DTYPES, DType, in_code_order
from selbuild.model.operator import namespace_of
from selbuild.model.selection import Selection
from selbuild.model.selector import Selector
from selbuild.read.text import StrPath
from selbuild.runtimes.executorch.dtypes import DtypePlan, resolve_dtypes
from selbuild.runtimes.executorch.plan import registered_selector
from selbuild.runtimes.overloads import expand_overloads, unknown_operators
from selbuild.runtimes.pytorch.plan import resolve_pytorch

METHODS, FUNCTIONS, BUILTINS = "Tensor methods", "Functions", "Built-ins"
# Without ATen's file, nothing tells its methods from its functions.
UNSORTED = "ATen operators"
_FIRST_SECTIONS = (METHODS, FUNCTIONS, UNSORTED, BUILTINS)


@dataclass(frozen=True)
class SupportedOperator:
    name: str
    # None where the catalog has none.
    schema: Schema | None
    # None where the build drops none of this operator's, or, in PyTorch, drops them by kernel.
    # Empty where the given kernel libraries have no kernel for it.
    dtypes: tuple[DType, ...] | None
    # It stands for its overloads too, which the catalog could not list.
    is_family: bool = False


@dataclass(frozen=True)
class SupportedOperators:
    target: Target
    # By section title, or by namespace for custom operators; in the page's order.
    sections: Mapping[str, tuple[SupportedOperator, ...]]
    diagnostics: tuple[Diagnostic, ...] = ()
    # The build is not selective; `sections` then holds all that the catalog knows.
    keeps_every_operator: bool = False
    # PyTorch only: operators that are linked for others to call, and that a model may not.
    internal: tuple[str, ...] = ()
    # PyTorch only: dtypes by kernel tag, or None if all are kept.
    kernel_dtypes: Mapping[str, tuple[DType, ...]] | None = None
    custom_classes: frozenset[str] = field(default_factory=frozenset)


def supported_operators(
    selection: Selection | Selector,
    *,
    target: Target | None = None,
    aten: StrPath | None = None,
    kernels: Iterable[StrPath] = (),
) -> SupportedOperators:
    """What a model may call in the build that `emit` makes of `selection`.

    `target` defaults to the runtime that the inputs were made for, or else PyTorch. `aten` and
    `kernels` give the signatures. Raises SelbuildError.
    """
    selection = as_selection(selection)
    target = target or evident_target(selection.sources) or "pytorch"
    if target not in RUNTIME_NAMES:
        raise ValueError(f"unknown target {target!r}")
    catalog = load_catalog(aten, kernels)
    selector, diagnostics = expand_overloads(selection.selector, catalog, target)
    diagnostics = [*unknown_operators(selection, catalog), *diagnostics]
    plan = None
    if target == "executorch":
        selector = registered_selector(selector)
        plan = resolve_dtypes(selector)
    names = set(selector.operators)
    if selector.include_all_operators:
        names |= {*PRIM_OPERATORS, *catalog.implemented} if plan else _pytorch_names(catalog)
    internal = {name for name in names if not selector.is_root_operator(name)}
    sections: defaultdict[str, list[SupportedOperator]] = defaultdict(list)
    for name in sorted(names - internal):
        if _is_callable(name, selector, catalog, target):
            entry = selector.operators.get(name)
            dtypes = _executorch_dtypes(name, selector, plan, catalog) if plan else None
            is_family = entry is not None and entry.is_family
            operator = SupportedOperator(name, catalog.schema(name), dtypes, is_family)
            sections[_section(operator, catalog)].append(operator)
    order = [*_FIRST_SECTIONS, *sorted(sections.keys() - set(_FIRST_SECTIONS))]
    return SupportedOperators(
        target,
        {title: tuple(sections[title]) for title in order if title in sections},
        tuple(diagnostics),
        selector.include_all_operators,
        tuple(sorted(internal)),
        None if plan else resolve_pytorch(selector).kernel_dtypes,
        frozenset() if plan else selector.custom_classes,
    )


def _pytorch_names(catalog: Catalog) -> set[str]:
    return set(filter(catalog.schema, catalog.names))


def _is_callable(name: str, selector: Selector, catalog: Catalog, target: Target) -> bool:
    """False for a name that is selected only to stand for others."""
    if target == "executorch" and selector.calls(name):
        return True
    if not catalog.exists(name):
        return "." in name or not (catalog.overloads(name) and catalog.is_authoritative(name))
    return target == "pytorch" or catalog.is_registrable(name)


def _section(operator: SupportedOperator, catalog: Catalog) -> str:
    name, schema = operator.name, operator.schema
    if catalog.is_builtin(name):
        return BUILTINS
    if namespace_of(name) != "aten":
        return namespace_of(name)
    if not catalog.has_aten:
        return UNSORTED
    # As in torch.jit.supported_ops, the out variant of a method is listed with it.
    first = schema.arguments[0].without_alias() if schema and schema.arguments else None
    takes_self = first is not None and (first.type, first.name) == ("Tensor", "self")
    is_method = takes_self and any(map(catalog.is_tensor_method, catalog.overloads(name)))
    return METHODS if is_method else FUNCTIONS


def _executorch_dtypes(
    name: str, selector: Selector, plan: DtypePlan, catalog: Catalog
) -> tuple[DType, ...] | None:
    """Those that the header allows under each of the operator's labels, and a kernel takes."""
    labels = plan.needs[name].labels if name in plan.needs else ()
    allowed = {d for d in EXECUTORCH_DTYPES if all(plan.allows(label, d) for label in labels)}
    kernels = catalog.kernels(name)
    if not kernels and name not in PRIM_OPERATORS:
        namespace = f"{namespace_of(name)}::"
        if any(other.startswith(namespace) for other in catalog.implemented):
            return ()
    if kernels and all(kernel.key is not None for kernel in kernels):
        # The generator registers only the specialised kernels that the selection names.
        keys = selector.et_kernel_metadata[name] if selector.calls(name) else None
        kept = (k.key for k in kernels if k.key and (keys is None or k.registered_key in keys))
        allowed &= {dtype for key in kept for dtype in key.dtypes}
    return None if len(allowed) == len(EXECUTORCH_DTYPES) else in_code_order(allowed)
