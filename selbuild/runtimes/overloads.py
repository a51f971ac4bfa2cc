"""Exact names for runtimes that match exactly, and warnings for names that match nothing."""

from __future__ import annotations

from collections.abc import Iterable

from selbuild.catalog.operators import Catalog
from selbuild.catalog.prim_ops import PRIM_OPERATORS
from selbuild.catalog.variants import is_named_out
from selbuild.diagnostics import Diagnostic, Location, counted, listed, note, warning
from selbuild.model.build import Target
from selbuild.model.operator import Operator, namespace_of
from selbuild.model.selection import Selection, Source
from selbuild.model.selector import Selector
from selbuild.read.mentions import Mentions
from selbuild.union import merge

# Finding a name's place and its near names is slow, and a longer list helps nobody.
_MOST_UNKNOWN_NAMES = 50


def expand_overloads(
    selector: Selector, catalog: Catalog, target: Target
) -> tuple[Selector, list[Diagnostic]]:
    """A merged selector with its overload families written out; it never selects less.

    For ExecuTorch, a functional name without kernel keys also brings its out variant.
    """
    exact = dict(selector.operators)
    additions: list[Selector] = []
    incomplete: list[str] = []
    unmatched: list[str] = []
    for name, operator in selector.operators.items():
        is_complete = True
        if selector.include_all_operators:
            brought: Iterable[str] = ()
        elif target == "pytorch":
            brought = catalog.overloads(name) if operator.is_family else ()
            is_complete = not operator.is_family or (
                bool(brought) and catalog.is_authoritative(name)
            )
        elif operator.is_family or _may_be_functional(name, selector):
            brought = _registrable(operator, catalog)
            # Whatever else ATen may have, only the libraries' operators can be registered.
            is_complete = catalog.is_authoritative(name) or any(map(catalog.kernels, brought))
            if is_complete and not brought:
                unmatched.append(name)
        else:
            brought = ()
        if not is_complete:
            incomplete.append(name)
        if operator.include_all_overloads and (is_complete or not operator.is_family):
            exact[name] = operator.model_copy(update={"include_all_overloads": False})
        if others := [other for other in brought if other != name]:
            additions.append(_copies(selector, operator, others))
    expanded = selector.model_copy(update={"operators": exact})
    if additions:
        union = merge([expanded, *additions])
        fields = ("operators", "et_kernel_metadata", "et_calls")
        expanded = selector.model_copy(update={field: getattr(union, field) for field in fields})
    diagnostics = [_incomplete(incomplete, catalog, target)] if incomplete else []
    return expanded, diagnostics + ([_unmatched(unmatched)] if unmatched else [])


def _may_be_functional(name: str, selector: Selector) -> bool:
    """Kernel keys come from a program, and so show that the runtime asks for this very name."""
    return not (selector.calls(name) or name in PRIM_OPERATORS or is_named_out(name))


def _registrable(operator: Operator, catalog: Catalog) -> list[str]:
    """The names that ExecuTorch can have a kernel for, among those that `operator` stands for."""
    names = catalog.overloads(operator.name) if operator.is_family else ()
    found: set[str] = set()
    for name in {operator.name, *names}:
        if catalog.is_registrable(name):
            found.add(name)
        if not (name in PRIM_OPERATORS or catalog.is_out_variant(name)):
            found.update(catalog.out_variants(name))
    return sorted(found)


def _copies(selector: Selector, operator: Operator, names: list[str]) -> Selector:
    """`names`, each selected as `operator` is."""
    keys = selector.et_kernel_metadata.get(operator.name)
    calls = selector.et_calls.get(operator.name)
    return Selector(
        operators={
            name: operator.model_copy(update={"name": name, "include_all_overloads": False})
            for name in names
        },
        et_kernel_metadata=dict.fromkeys(names, keys) if keys else {},
        et_calls=dict.fromkeys(names, calls) if calls else {},
    )


def _incomplete(names: list[str], catalog: Catalog, target: Target) -> Diagnostic:
    wanted = "overloads" if target == "pytorch" else "out variants"
    remedies = ["write exact names, with 'include_all_overloads: false'"]
    if target == "executorch":
        remedies = ["write the out variants' own names, such as 'aten::add.out'"]
    if not catalog.has_aten and "aten" in map(namespace_of, names):
        remedies.append("pass native_functions.yaml with --aten")
    if any(namespace_of(name) != "aten" for name in names):
        remedies.append("pass the file that defines them with --kernels")
    return warning(
        "unknown-overloads",
        f"the runtime matches names exactly, and the catalog cannot list the {wanted} of "
        f"{counted(len(names), 'operator')}, so some may be left out: {listed(names)}",
        help=", or ".join(reversed(remedies)),
    )


def _unmatched(names: list[str]) -> Diagnostic:
    return warning(
        "no-out-variant",
        f"ExecuTorch runs out variants, and the catalog has none for "
        f"{counted(len(names), 'operator')}, so no kernel is selected: {listed(names)}",
        help="export breaks such an operator into others; pass the .pte file in place of the name",
    )


def unknown_operators(selection: Selection, catalog: Catalog) -> list[Diagnostic]:
    """A located warning for each name that should be in the catalog and is not."""
    diagnostics: list[Diagnostic] = []
    unlisted: set[str] = set()
    callees: set[str] = set()
    mentions = Mentions()
    for source in selection.sources:
        for name in _written_names(source):
            operator = source.selector.operators.get(name)
            if catalog.exists(name) or not catalog.is_authoritative(name):
                continue
            if operator and operator.is_family and catalog.overloads(name):
                continue
            if operator and not operator.is_root_operator:
                callees.add(name)
            elif len(diagnostics) < _MOST_UNKNOWN_NAMES:
                diagnostics.append(_unknown(name, mentions.locate(source, name), catalog))
            else:
                unlisted.add(name)
    hint = "check that the inputs and --aten come from the PyTorch release that you build"
    if unlisted:
        message = f"the catalog also lacks {listed(sorted(unlisted))}"
        diagnostics.append(warning("unknown-operator", message, help=hint))
    if callees:
        # A tracer wrote these, so they show another release rather than a slip of the pen.
        message = (
            f"the catalog lacks {counted(len(callees), 'operator')} that no model calls "
            f"directly: {listed(sorted(callees))}"
        )
        diagnostics.append(note("other-release", message, help=hint))
    return diagnostics


def _written_names(source: Source) -> list[str]:
    """The names that a person may have typed; those that a model holds are as they must be."""
    if not source.may_be_typed:
        return []
    selector = source.selector
    names = {*selector.operators, *selector.et_kernel_metadata}
    return sorted(names.difference(selector.et_calls, source.implied))


def _unknown(name: str, location: Location, catalog: Catalog) -> Diagnostic:
    near = catalog.near_names(name)
    hint = "if it does exist, pass the file that defines it with --aten or --kernels"
    if near:
        hint = f"did you mean {' or '.join(repr(guess) for guess in near)}?"
    return warning("unknown-operator", f"the catalog has no operator '{name}'", location, hint)
