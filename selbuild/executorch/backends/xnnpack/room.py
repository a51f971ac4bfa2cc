"""The nodes that `any(int8)` and its like stand for, which `--keep` adds."""

from collections.abc import Collection, Iterator
from itertools import product

from selbuild.executorch.backends.xnnpack.node import Node
from selbuild.executorch.backends.xnnpack.payload import NODES
from selbuild.executorch.backends.xnnpack.rules import weighted

# The datatypes that make a node one of these, and those that it may have besides fp32.
_FAMILIES = {
    "any(fp32)": ({"fp32"}, set()),
    "any(fp16)": ({"fp16"}, set()),
    "any(bf16)": ({"bf16"}, set()),
    "any(int8)": ({"qint8", "qcint8"}, {"qdint8"}),
    "any(int4)": ({"qcint4", "qbint4"}, {"qdint8", "qint8"}),
}


def nodes_in_room(texts: Collection[str]) -> dict[str, list[Node]]:
    """For those of `texts` that stand for many. A node that mixes two datatypes needs both."""
    families = {text: _FAMILIES[text] for text in texts if text in _FAMILIES}
    allowed = {"fp32"}.union(*(own | others for own, others in families.values()))
    nodes = list(_nodes(allowed)) if families else []
    return {
        text: [
            node for node in nodes if node.datatypes & own or "qdint8" in others & {*node.outputs}
        ]
        for text, (own, others) in families.items()
    }


def _nodes(datatypes: set[str]) -> Iterator[Node]:
    """More than exist. Those that no rule covers reach nothing."""
    for kind, source, other in product(NODES, datatypes, datatypes):
        if kind == "Convert":
            yield Node(kind, (source,), (other,))
        elif kind in weighted.RULES:
            # Weights that are not constant reach all that constant ones do.
            results = datatypes if source == "qdint8" else [source]
            yield from (Node(kind, (source, other), (result,)) for result in results)
        elif source == other:
            yield Node(kind, (source,), (source,))
