"""Operator dependency graphs: a list of `{name, depends: [{name}]}`."""

from collections import defaultdict

from selbuild.formats.document import Document, KeyPath
from selbuild.model.names import to_operator_name
from selbuild.model.operator import base_name
from selbuild.model.selection import DependencyGraph

# What every build needs, and what every training build needs. Neither is an operator.
BASE, ROOT = "__BASE__", "__ROOT__"


def is_dependency_graph(data: object) -> bool:
    return (
        isinstance(data, list)
        and bool(data)
        and isinstance(data[0], dict)
        and not data[0].keys().isdisjoint({"name", "depends"})
    )


def read_dependency_graph(document: Document) -> DependencyGraph:
    graph: defaultdict[str, set[str]] = defaultdict(set)
    for value, at in document.items(document.data, ()):
        entry = document.mapping(value, at, ("name", "depends"))
        caller = _node(document, entry.get("name"), (*at, "name"))
        depends, at = entry.get("depends"), (*at, "depends")
        only_one = isinstance(depends, dict) and depends
        for callee, place in [(depends, at)] if only_one else document.items(depends, at):
            if isinstance(callee, dict):
                callee, place = (
                    document.mapping(callee, place, ("name",)).get("name"),
                    (*place, "name"),
                )
            graph[caller].add(_node(document, callee, place))
    document.raise_problems()
    return {name: frozenset(callees) for name, callees in graph.items()}


def _node(document: Document, name: object, at: KeyPath) -> str:
    if not isinstance(name, str):
        document.wrong_type(name, at, "an operator name")
        return ""
    if name.strip() in (BASE, ROOT):
        return name.strip()
    return base_name(document.parsed(to_operator_name, name, at) or "")
