"""Grouping, and walking a graph: the loops that every part would otherwise write for itself."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


def grouped(pairs: Iterable[tuple[K, V]]) -> dict[K, list[V]]:
    """The values of each key, all in the order of their arrival."""
    groups: dict[K, list[V]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups


def united(pairs: Iterable[tuple[K, Iterable[str]]]) -> dict[K, tuple[str, ...]]:
    """The distinct names of each key. Both keys and names are sorted."""
    found: defaultdict[K, set[str]] = defaultdict(set)
    for key, names in pairs:
        found[key].update(names)
    return {key: tuple(sorted(names)) for key, names in sorted(found.items())}


def closure(starts: Iterable[K], step: Callable[[K], Iterable[K]]) -> set[K]:
    """`starts`, and all that `step` leads to from them, however indirectly."""
    found, newest = set[K](), set(starts)
    while newest:
        found |= newest
        newest = set[K]().union(*map(step, newest)) - found
    return found
