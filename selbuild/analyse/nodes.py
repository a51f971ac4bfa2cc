"""What runs inside the backends whose payloads are read."""

from dataclasses import dataclass

from selbuild.model.selector import UNLISTED_NODES, Selector


@dataclass(frozen=True)
class NodeUse:
    backend: str
    # Its kind, then the datatypes of its values: `Gelu(fp32) -> fp32`.
    node: str
    models: tuple[str, ...]

    @property
    def kind(self) -> str:
        return self.node.partition("(")[0]

    @property
    def datatypes(self) -> str:
        return self.node.partition("(")[2].replace(")", "")


def node_uses(merged: Selector) -> tuple[NodeUse, ...]:
    return tuple(
        NodeUse(backend, node, models)
        for backend, nodes in merged.delegate_nodes.items()
        for node, models in nodes.items()
        if node != UNLISTED_NODES
    )
