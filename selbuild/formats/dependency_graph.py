"""Operator dependency graphs: a list of `{name, depends: [{name}]}`."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from selbuild.collect import united
from selbuild.formats.document import Document
from selbuild.model.frozen import Frozen, as_list
from selbuild.model.names import Name, to_operator_name
from selbuild.model.operator import base_name
from selbuild.model.selection import DependencyGraph

# What every build needs, and what every training build needs. Neither is an operator.
BASE, ROOT = "__BASE__", "__ROOT__"


def _to_node(name: str) -> str:
    return name if name in (BASE, ROOT) else base_name(to_operator_name(name))


def _as_entries(value: Any) -> Any:
    """A name may stand for its entry, and one entry for a list."""
    items = value if isinstance(value := as_list(value), list) else [value]
    return [item if isinstance(item, dict) else {"name": item} for item in items]


class _Callee(Frozen):
    name: Annotated[Name, AfterValidator(_to_node)]


class _Caller(_Callee):
    depends: Annotated[tuple[_Callee, ...], BeforeValidator(_as_entries)] = ()


def read_dependency_graph(document: Document) -> DependencyGraph:
    callers = document.validated(list[_Caller], document.data)
    return united((caller.name, (callee.name for callee in caller.depends)) for caller in callers)
