"""The operators that a model's roots call, and those that they call in turn."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from dataclasses import replace

from selbuild.model.operator import Operator, base_name
from selbuild.model.selection import DependencyGraph, Implication, Source

# What every build needs, and what every training build needs. Neither is an operator.
BASE, ROOT = "__BASE__", "__ROOT__"


def combine_graphs(graphs: Iterable[DependencyGraph]) -> DependencyGraph:
    combined: defaultdict[str, frozenset[str]] = defaultdict(frozenset)
    for graph in graphs:
        for caller, callees in graph.items():
            combined[caller] |= callees
    return dict(combined)


def add_dependencies(source: Source, graph: DependencyGraph) -> Source:
    """`source` with all that its roots reach, as operators that are not roots."""
    starts = [
        operator
        for name, operator in sorted(source.selector.operators.items())
        if operator.is_root_operator or name in source.implied
    ]
    trained = [operator.name for operator in starts if operator.is_used_for_training]
    for_training = _reach([*trained, BASE, ROOT], graph) if trained else {}
    reached = _reach([*(op.name for op in starts), BASE, *([ROOT] if trained else [])], graph)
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
    operators = dict(source.selector.operators)
    implied = {name: why for name, why in reasons.items() if name not in operators}
    for added in additions:
        known = operators.get(added.name, added)
        operators[added.name] = known.model_copy(
            update={
                "is_used_for_training": known.is_used_for_training or added.is_used_for_training,
                "include_all_overloads": known.include_all_overloads or added.include_all_overloads,
            }
        )
    selector = source.selector.model_copy(update={"operators": operators})
    return replace(source, selector=selector, implied={**implied, **source.implied})


def _reach(starts: list[str], graph: DependencyGraph) -> dict[str, str]:
    """Each operator that is called, with its caller on a shortest chain from `starts`."""
    callers: dict[str, str] = {}
    visited: set[str] = set()
    queue = deque(starts)
    while queue:
        caller = queue.popleft()
        if base_name(caller) in visited:
            continue
        visited.add(base_name(caller))
        for callee in sorted(graph.get(base_name(caller), ())):
            if callee not in callers and callee not in (BASE, ROOT):
                callers[callee] = caller
                queue.append(callee)
    return callers
