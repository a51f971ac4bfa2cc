"""How much of a real backward pass `--derivatives` finds. It prints the table in docs/training.md.

Each network's forward pass and backward pass are recorded apart. The forward operators are marked
for training and extended from derivatives.yaml, and the result is compared with the backward ones.
"""

import torch
from torch import nn

from selbuild import Selector
from selbuild.model.selection import Source
from selbuild.pytorch.derivatives import INSTALLED, read_derivatives
from selbuild.pytorch.recording import record
from selbuild.pytorch.training import add_derivative_operators

BATCH, CLASSES = 4, 3


def networks():
    """Each with the shape of one sample."""
    mlp = [nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, CLASSES)]
    convolutional = [
        *(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(4, 4, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1)),
        *(nn.Flatten(), nn.Linear(4, CLASSES)),
    ]
    transformer = [
        nn.TransformerEncoderLayer(8, 2, 16, activation="gelu", batch_first=True),
        *(nn.Flatten(), nn.Linear(5 * 8, CLASSES)),
    ]
    return {
        "MLP": (nn.Sequential(*mlp), (8,)),
        "Convolutional net": (nn.Sequential(*convolutional), (3, 12, 12)),
        "Transformer block": (nn.Sequential(*transformer), (5, 8)),
    }


def record_passes(network, shape):
    samples, labels = torch.randn(BATCH, *shape), torch.arange(BATCH) % CLASSES
    with record() as forward:
        loss = nn.functional.cross_entropy(network(samples), labels)
    with record() as backward:
        loss.backward()
    return forward.selector.operators, set(backward.selector.operators)


def extended(operators, derivatives):
    trained = {op.name: op.model_copy(update={"is_used_for_training": True}) for op in operators}
    source = Source("network", "network", "selector", Selector(operators=trained))
    return set(add_derivative_operators(source, derivatives).selector.operators)


def share(found, needed):
    return f"{len(found & needed)} of {len(needed)} ({len(found & needed) / len(needed):.0%})"


def table():
    torch.manual_seed(0)
    derivatives = read_derivatives(INSTALLED)
    yield "| Network | From roots | From all forward operators | Backward-only operators | Missed |"
    yield "|---|---:|---:|---:|---|"
    for name, (network, shape) in networks().items():
        forward, backward = record_passes(network, shape)
        from_roots = extended((op for op in forward.values() if op.is_root_operator), derivatives)
        from_all = extended(forward.values(), derivatives)
        missed = ", ".join(f"`{op.removeprefix('aten::')}`" for op in sorted(backward - from_all))
        shares = (
            share(from_roots, backward),
            share(from_all, backward),
            share(from_all, backward - forward.keys()),
        )
        yield f"| {name} | {' | '.join(shares)} | {missed} |"


if __name__ == "__main__":
    print("\n".join(table()))
