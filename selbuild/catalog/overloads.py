"""Exact names for runtimes that match exactly, and warnings for names that match nothing."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from selbuild.catalog.operators import Catalog
from selbuild.diagnostics import Diagnostic, counted, listed, note, warning
from selbuild.formats.text import Mentions
from selbuild.model.finding import Finding
from selbuild.model.operator import Operator, namespace_of, shared_operator
from selbuild.model.selection import Selection, Source
from selbuild.model.selector import Selector
from selbuild.model.union import merge

# Finding a name's place and its near names is slow, and a longer list helps nobody.
_MOST_UNKNOWN_NAMES = 50
_STOCK_NAMESPACES = (
    *("aten", "prim", "prims", "executorch_prim"),
    *("quantized", "_quantized", "prepacked"),
)


class Meaning(NamedTuple):
    """The names that a runtime needs for one entry of a selector."""

    names: Sequence[str] = ()
    # False where the catalog cannot list them all.
    is_complete: bool = True
    # True where the runtime can have no kernel for any.
    is_void: bool = False


class Naming:
    """How a runtime's names relate to those that people write. Here they match exactly."""

    # What the catalog lists for a name, and how to do without the catalog.
    variants = "overloads"
    remedy = "write exact names, with 'include_all_overloads: false'"

    def stands_for(self, operator: Operator, is_called: bool, catalog: Catalog) -> Meaning:
        """`is_called` says that a program gave the name, with its arguments."""
        if not operator.is_family:
            return Meaning()
        names = catalog.overloads(operator.name)
        return Meaning(names, bool(names) and catalog.is_authoritative(operator.name))

    def is_real(self, name: str, catalog: Catalog) -> bool:
        """Whether the runtime can have an operator of this very name."""
        return catalog.exists(name)

    def offered(self, catalog: Catalog) -> Iterable[str]:
        """The catalog's operators that a build has if it leaves none out."""
        return filter(catalog.schema, catalog.names)

    def is_written_as(self, name: str, pattern: str, catalog: Catalog) -> bool:
        """Whether a model's author knows `name` as another name, which fits the glob `pattern`."""
        return False


def expand_overloads(
    selector: Selector, catalog: Catalog, naming: Naming
) -> tuple[Selector, list[Diagnostic]]:
    """A merged selector with each entry's names written out; it never selects less."""
    exact = dict(selector.operators)
    additions: list[Selector] = []
    incomplete: list[str] = []
    unmatched: list[str] = []
    for name, operator in selector.operators.items():
        meaning = Meaning()
        if not selector.include_all_operators:
            meaning = naming.stands_for(operator, bool(selector.calls(name)), catalog)
        incomplete += [] if meaning.is_complete else [name]
        unmatched += [name] if meaning.is_void else []
        if operator.include_all_overloads and (meaning.is_complete or not operator.is_family):
            exact[name] = operator.model_copy(update={"include_all_overloads": False})
        if others := [other for other in meaning.names if other != name]:
            additions.append(_copies(selector, operator, others))
    expanded = selector.model_copy(update={"operators": exact})
    if additions:
        union = merge([expanded, *additions])
        fields = ("operators", "et_kernel_metadata", "et_calls")
        expanded = selector.model_copy(update={field: getattr(union, field) for field in fields})
    diagnostics = [_incomplete(incomplete, catalog, naming)] if incomplete else []
    if unmatched:
        message = (
            f"ExecuTorch runs out variants, and the catalog has none for "
            f"{counted(len(unmatched), 'operator')}, so no kernel is selected: {listed(unmatched)}"
        )
        hint = "export breaks such an operator into others; pass the .pte file in place of the name"
        diagnostics.append(warning("no-out-variant", message, help=hint))
    return expanded, diagnostics


def _copies(selector: Selector, operator: Operator, names: list[str]) -> Selector:
    """`names`, each selected as `operator` is."""
    keys = selector.et_kernel_metadata.get(operator.name)
    calls = selector.et_calls.get(operator.name)
    flags = (operator.is_root_operator, operator.is_used_for_training, False, operator.debug_info)
    return Selector(
        operators={name: shared_operator(name, *flags) for name in names},
        et_kernel_metadata=dict.fromkeys(names, keys) if keys else {},
        et_calls=dict.fromkeys(names, calls) if calls else {},
    )


def _incomplete(names: list[str], catalog: Catalog, naming: Naming) -> Diagnostic:
    remedies = [naming.remedy]
    if not catalog.has_aten and "aten" in map(namespace_of, names):
        remedies.append("pass native_functions.yaml with --aten")
    if any(namespace_of(name) != "aten" for name in names):
        remedies.append("pass the file that defines them with --kernels")
    return warning(
        "unknown-overloads",
        f"the runtime matches names exactly, and the catalog cannot list the {naming.variants} of "
        f"{counted(len(names), 'operator')}, so some may be left out: {listed(names)}",
        help=", or ".join(reversed(remedies)),
    )


def unknown_operators(selection: Selection, catalog: Catalog) -> list[Diagnostic]:
    """A located warning for each unknown name."""
    unknown, others = unknown_names(selection, catalog)
    mentions = Mentions()
    typed = {name for source in selection.sources for name in written_names(source)}
    if "aten" in map(namespace_of, typed) and not catalog.has_aten:
        message = "there is no catalog of ATen, so a misspelled name in aten:: would go unnoticed"
        others.append(note("no-catalog", message, help="pass native_functions.yaml with --aten"))
    located = (
        warning(found.code, found.message, mentions.locate(found.source, found.subject), found.fix)
        for found in unknown
        if found.source
    )
    return [*located, *others]


def unknown_names(selection: Selection, catalog: Catalog) -> tuple[list[Finding], list[Diagnostic]]:
    """The first unknown names that models call, and what there is to say of the others."""
    called: list[tuple[str, Source]] = []
    callees: set[str] = set()
    for source in selection.sources:
        for name in written_names(source):
            if catalog.exists(name):
                continue
            operator = source.selector.operators.get(name)
            is_covered = catalog.is_authoritative(name) or _in_a_near_namespace(name, catalog)
            if not is_covered or (operator and operator.is_family and catalog.overloads(name)):
                continue
            if operator and not operator.is_root_operator:
                callees.add(name)
            else:
                called.append((name, source))
    unknown = []
    for name, source in called[:_MOST_UNKNOWN_NAMES]:
        message, fix = f"the catalog has no operator '{name}'", near_name_help(name, catalog)
        unknown.append(Finding("unknown-operator", name, message, fix, source))
    others = []
    hint = "check that the inputs and --aten come from the PyTorch release that you build"
    if unlisted := sorted({name for name, _ in called[_MOST_UNKNOWN_NAMES:]}):
        message = f"the catalog also lacks {listed(unlisted)}"
        others.append(warning("unknown-operator", message, help=hint))
    if callees:
        # A tracer wrote these, so they show another release rather than a slip of the pen.
        count, names = counted(len(callees), "operator"), listed(sorted(callees))
        message = f"the catalog lacks {count} that no model calls directly: {names}"
        others.append(note("other-release", message, help=hint))
    return unknown, others


def _in_a_near_namespace(name: str, catalog: Catalog) -> str | None:
    """`aten::add` for `atn::add`. Any other unknown namespace is somebody's own."""
    namespace, _, rest = name.partition("::")
    if namespace in _STOCK_NAMESPACES:
        return None
    alike = [known for known in _STOCK_NAMESPACES if abs(len(known) - len(namespace)) <= 1]
    meant = (f"{near}::{rest}" for near in get_close_matches(namespace.lower(), alike, 1, 0.75))
    return next(filter(catalog.overloads, meant), None)


def written_names(source: Source) -> list[str]:
    """The names that a person may have typed; those that a model holds are as they must be."""
    if not source.may_be_typed:
        return []
    selector = source.selector
    names = {*selector.operators, *selector.et_kernel_metadata}
    return sorted(names.difference(selector.et_calls, source.implied))


def near_name_help(name: str, catalog: Catalog) -> str:
    if meant := _in_a_near_namespace(name, catalog):
        return f"did you mean '{meant}'?"
    if near := catalog.near_names(name):
        return f"did you mean {' or '.join(map(repr, near))}?"
    return "if it does exist, pass the file that defines it with --aten or --kernels"
