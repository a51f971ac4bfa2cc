"""Which pieces are in an image only for the sake of which operators or backends."""

from collections.abc import Collection, Iterable, Mapping, Set
from typing import Any, TypeVar

from selbuild.binary.pieces import Piece
from selbuild.collect import closure

Name = TypeVar("Name")

_NOBODY: frozenset[Any] = frozenset()


def reached(roots: Iterable[Piece], avoiding: Set[Piece] = frozenset()) -> set[Piece]:
    return closure(set(roots) - avoiding, lambda piece: piece.refers_to - avoiding)


def users(
    pieces: Iterable[Piece], roots: Mapping[Name, Collection[Piece]]
) -> dict[Piece, frozenset[Name]]:
    """For each piece that would go if all of `roots` did, the names of those that reach it.

    Whatever they do not reach is taken to stay, and so is all that it refers to. A reference that
    was missed, or bytes that only look like one, therefore err towards a smaller saving.
    """
    wanted = reached(piece for group in roots.values() for piece in group)
    staying = reached(piece for piece in pieces if piece not in wanted)
    # Pieces that have the same users share one set of them.
    found: dict[Piece, frozenset[Name]] = {}
    for name, group in roots.items():
        widened: dict[frozenset[Name], frozenset[Name]] = {}
        for piece in reached(group, staying):
            before = found.get(piece, _NOBODY)
            found[piece] = widened.get(before) or widened.setdefault(before, before | {name})
    return found
