"""From the nodes of delegated programs to the functions that they can reach."""

from collections.abc import Collection
from functools import cache
from pathlib import Path

from selbuild.executorch.backends.xnnpack.node import Node
from selbuild.executorch.backends.xnnpack.payload import NODES
from selbuild.executorch.backends.xnnpack.room import nodes_in_room
from selbuild.executorch.backends.xnnpack.rules import conversions_among, definition, reached


@cache
def droppable() -> frozenset[str]:
    lines = Path(__file__).with_name("functions.txt").read_text("ascii").splitlines()
    return frozenset([*(line for line in lines if line[0] != "#"), *map(definition, NODES)])


def functions_by_node(nodes: Collection[str]) -> dict[str, frozenset[str] | None]:
    """The droppable functions that each node may reach. None where no rule covers it."""
    meant = {text: [node] if (node := Node.parse(text)) else [] for text in sorted(nodes)}
    meant |= nodes_in_room(nodes)
    conversions = conversions_among(node for each in meant.values() for node in each)
    names = {
        text: frozenset[str]().union(*(reached(node, conversions) or () for node in each))
        for text, each in meant.items()
    }
    return {text: found & droppable() if found else None for text, found in names.items()}
