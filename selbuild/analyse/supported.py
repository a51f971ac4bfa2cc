"""All that a build supports, as its model authors need to know it."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from selbuild.catalog.operators import Catalog
from selbuild.catalog.schema import Schema
from selbuild.diagnostics import Diagnostic
from selbuild.model.build import Build, DtypeTable, Held, Target
from selbuild.model.dtype import DType, in_code_order
from selbuild.model.operator import namespace_of
from selbuild.model.selector import Selector
from selbuild.promotion import PROMOTABLE
from selbuild.runtime import Context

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
    # The build is not selective; `sections` then holds all that the catalog knows.
    keeps_every_operator: bool = False
    # PyTorch only: operators that are linked for others to call, and that a model may not.
    internal: tuple[str, ...] = ()
    # PyTorch only: dtypes by kernel tag, or None if all are kept.
    kernel_dtypes: Mapping[str, tuple[DType, ...]] | None = None
    custom_classes: frozenset[str] = field(default_factory=frozenset)
    libraries: frozenset[str] = frozenset()
    # Each with the nodes that were selected inside it.
    backends: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # A binary shows no dtypes.
    is_binary: bool = False
    diagnostics: tuple[Diagnostic, ...] = ()


def all_supported(held: Held, context: Context) -> SupportedOperators:
    catalog, runtime, selector = context.catalog, context.runtime, held.selector
    build = held if isinstance(held, Build) else None
    names = set(selector.operators)
    if selector.include_all_operators:
        names.update(runtime.naming.offered(catalog))
    internal = {name for name in names if not selector.is_root_operator(name)}
    sections: defaultdict[str, list[SupportedOperator]] = defaultdict(list)
    # A published release says which dtypes its kernels take, and a binary does not.
    taken = {
        name: tuple(DType[trait] for trait in traits if trait in DType.__members__) or None
        for (_, name), traits in ({} if build else held.inventory()).items()
    }
    for name in sorted(names - internal):
        if _is_callable(name, selector, context):
            entry = selector.operators.get(name)
            dtypes = runtime.kept_dtypes(build, name, context) if build else taken.get(name)
            dtypes = None if not build and PROMOTABLE.issubset(dtypes or ()) else dtypes
            is_family = entry is not None and entry.is_family
            operator = SupportedOperator(name, catalog.schema(name), dtypes, is_family)
            sections[_section(operator, catalog)].append(operator)
    order = [*_FIRST_SECTIONS, *sorted(sections.keys() - set(_FIRST_SECTIONS))]
    table = build.dtypes if build else DtypeTable()
    by_tag = not (runtime.keeps_dtypes_by_operator or table.keeps_everything)
    return SupportedOperators(
        runtime.name,
        {title: tuple(sections[title]) for title in order if title in sections},
        selector.include_all_operators,
        tuple(sorted(internal)),
        {tag: in_code_order(kept) for tag, kept in table.labels.items()} if by_tag else None,
        frozenset() if runtime.keeps_dtypes_by_operator else selector.custom_classes,
        held.links.get("library", frozenset()),
        {
            name: tuple(sorted(selector.delegate_nodes.get(name, ())))
            for name in sorted(held.links.get("backend", ()))
        },
        held.is_binary and not any(taken.values()),
    )


def _is_callable(name: str, selector: Selector, context: Context) -> bool:
    """False for a name that is selected only to stand for others."""
    catalog = context.catalog
    if selector.calls(name):
        return True
    if not catalog.exists(name):
        return "." in name or not (catalog.overloads(name) and catalog.is_authoritative(name))
    return context.runtime.naming.is_real(name, catalog)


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
