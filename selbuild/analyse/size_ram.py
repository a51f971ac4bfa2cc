"""The RAM that a binary reserves, and what its models ask for."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from selbuild.binary.names import readable
from selbuild.binary.packages import Binary
from selbuild.model.memory import by_model, together, uncounted_in
from selbuild.model.selector import Selector

_MOST_VARIABLES = 8


@dataclass(frozen=True)
class ModelRam:
    planned: int
    method: int
    temporary: int
    # The backends and kernels that may allocate more for themselves.
    uncounted: tuple[str, ...]

    @property
    def total(self) -> int:
        return self.planned + self.method + self.temporary


@dataclass(frozen=True)
class Ram:
    # Of `sections`. A stack or a heap counts only if the link gives it one.
    total: int
    sections: Mapping[str, int]
    # The largest.
    variables: Mapping[str, int]
    # The pools of each, which may be among the variables or come from the heap.
    models: Mapping[str, ModelRam]


def ram(binary: Binary, merged: Selector, release: str | None) -> Ram:
    sections: Counter[str] = Counter()
    variables: Counter[str] = Counter()
    for image in binary.images:
        # An object file has a section for each variable.
        sections.update({"variables": image.ram.total()} if image.role == "object" else image.ram)
        variables.update(image.variables)
    largest: Counter[str] = Counter()
    for name, size in variables.most_common(_MOST_VARIABLES):
        largest[readable(name)] += size
    models = {}
    for name, methods in by_model(merged.memory).items():
        pools = together(methods, 8 * binary.images[0].word, release)
        models[name] = ModelRam(pools.planned, pools.method, pools.temporary, uncounted_in(methods))
    ranked = dict(sorted(models.items(), key=lambda item: -item[1].total))
    return Ram(sections.total(), dict(sections.most_common()), dict(largest), ranked)
