"""The operators that a model's roots call, and those that they call in turn."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from selbuild.formats.dependency_graph import BASE, ROOT
from selbuild.model.operator import Operator, base_name
from selbuild.model.selection import DependencyGraph, Implication, Source


def add_dependencies(source: Source, graph: DependencyGraph) -> Source:
    """`source` with all that its roots reach, as operators that are not roots."""
    if source.selector.include_all_operators:
        return source

    def callees(name: str) -> list[str]:
        return sorted(set(graph.get(base_name(name), ())) - {BASE, ROOT})

    starts = [
        operator
        for name, operator in sorted(source.selector.operators.items())
        if operator.is_root_operator or name in source.implied
    ]
    trained = [operator.name for operator in starts if operator.is_used_for_training]
    markers = [BASE, ROOT] if trained else [BASE]
    reached = reach([*(operator.name for operator in starts), *markers], callees)
    for_training = reach([*trained, *markers], callees) if trained else {}
    return with_implied(
        source,
        {name: Implication(caller, "dependency") for name, caller in reached.items()},
        # A graph has base names, so any overload may be the one that is called.
        [
            Operator(name=name, is_root_operator=False, is_used_for_training=name in for_training)
            for name in reached
        ],
    )


def with_implied(
    source: Source, reasons: Mapping[str, Implication], additions: Iterable[Operator]
) -> Source:
    """`source` with more operators. One that it already names keeps that as its reason."""
    before = source.selector
    operators = dict(before.operators)
    implied = {name: why for name, why in reasons.items() if not before.entries_for(name)}
    grown = bool(implied)
    for added in additions:
        # An overload's own entry hides its family's, so it must not say less.
        entries = (added, *before.entries_for(added.name))
        own = operators.get(added.name, added)
        grown |= added.is_family and not own.is_family
        operators[added.name] = own.model_copy(
            update={
                "is_root_operator": any(entry.is_root_operator for entry in entries),
                "is_used_for_training": any(entry.is_used_for_training for entry in entries),
                "include_all_overloads": own.include_all_overloads or added.include_all_overloads,
            }
        )
    # A trace does not say which dtypes the kernels of operators that it lacks will be given.
    keeps_dtypes = before.include_all_non_op_selectives or grown
    selector = before.model_copy(
        update={"operators": operators, "include_all_non_op_selectives": keeps_dtypes}
    )
    return replace(source, selector=selector, implied={**implied, **source.implied})


def reach(starts: list[str], callees: Callable[[str], Iterable[str]]) -> dict[str, str]:
    """Each operator that is called, with its caller on a shortest chain from `starts`."""
    callers: dict[str, str] = {}
    queue, seen = list(starts), set(starts)
    for caller in queue:  # It grows.
        for callee in callees(caller):
            callers.setdefault(callee, caller)
            if callee not in seen:
                seen.add(callee)
                queue.append(callee)
    return callers
