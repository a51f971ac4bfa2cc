"""What one input needs of a runtime, in exact names, so that a problem can name its model."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from selbuild.catalog.operators import Catalog
from selbuild.catalog.prim_ops import PRIM_OPERATORS
from selbuild.model.build import Target
from selbuild.model.operator import Operator, namespace_of
from selbuild.model.selection import Source
from selbuild.model.selector import Selector
from selbuild.runtimes.executorch.dtypes import OperatorNeeds, Reason, resolve_dtypes
from selbuild.runtimes.overloads import expand_overloads

# To follow a dtype's name.
REASONS: Mapping[Reason, str] = {
    Reason.TENSOR: "",
    Reason.PROMOTION: " (by promotion)",
    Reason.KERNEL: " (its kernel computes in it)",
    Reason.INCOMPLETE_KEY: " (a bare kernel key leaves it possible)",
    Reason.UNRESTRICTED: " (unrestricted)",
}


class Needs:
    """Resolves inputs one by one, as `emit` resolves their merge."""

    def __init__(self, catalog: Catalog, target: Target) -> None:
        self.catalog, self.target = catalog, target
        self._names: dict[tuple[str, bool, bool], tuple[str, ...]] = {}
        self._dtypes: dict[int, tuple[Source, Mapping[str, OperatorNeeds]]] = {}

    def operators(self, source: Source) -> Iterator[tuple[Operator, tuple[str, ...]]]:
        """Each entry of `source`, with the names that the runtime must have for it."""
        selector = source.selector
        for name, entry in selector.operators.items():
            keys = selector.et_kernel_metadata.get(name)
            question = (name, entry.is_family, bool(keys and selector.calls(name)))
            if question not in self._names:
                self._names[question] = self._exact_names(entry, keys)
            yield entry, self._names[question]

    def dtypes(self, source: Source) -> Iterator[tuple[str, str, OperatorNeeds]]:
        """For ExecuTorch: the name in `source`, the exact name, and what its kernel asks for."""
        if id(source) not in self._dtypes:
            selector, _ = expand_overloads(source.selector, self.catalog, "executorch")
            # Holding the source keeps its id from being reused.
            self._dtypes[id(source)] = source, resolve_dtypes(selector).needs
        _, needs = self._dtypes[id(source)]
        written = {name: name for name in source.selector.et_kernel_metadata}
        for entry, names in self.operators(source):
            if entry.name not in names:
                written.pop(entry.name, None)
            for name in names:
                written.setdefault(name, entry.name)
        return ((written[name], name, needs[name]) for name in sorted(written) if name in needs)

    def is_instruction(self, name: str) -> bool:
        """Whether `name`, like `prim::Constant`, is in lists of operators without being one."""
        catalog = self.catalog
        return (
            namespace_of(name) == "prim"
            and catalog.overloads(name) == (name,)
            and catalog.schema(name) is None
        )

    def _exact_names(self, entry: Operator, keys: list[str] | None) -> tuple[str, ...]:
        name, catalog = entry.name, self.catalog
        alone = Selector(operators={name: entry}, et_kernel_metadata={name: keys} if keys else {})
        names = sorted(expand_overloads(alone, catalog, self.target)[0].operators)
        if len(names) == 1:
            return (name,)
        is_real = catalog.exists if self.target == "pytorch" else catalog.is_registrable
        return tuple(other for other in names if other != name or is_real(name))


def model_names(sources: Iterable[Source]) -> tuple[str, ...]:
    """The models behind some inputs; a merged file stands for those that it records."""
    names: set[str] = set()
    for source in sources:
        recorded = {entry.debug_info for entry in source.selector.operators.values()} or {None}
        names.update(name for models in recorded for name in models or (source.name,))
    return tuple(sorted(names))


def evident_target(sources: Iterable[Source]) -> Target | None:
    """The runtime that some inputs were made for, if anything in them shows it."""
    sources = list(sources)
    selectors = [source.selector for source in sources]
    shapes = {source.shape for source in sources}
    if shapes & {"pte", "trace"} or any(s.et_kernel_metadata or s.delegates for s in selectors):
        return "executorch"
    if "ptl" in shapes or any(
        s.kernel_metadata or s.custom_classes or s.build_features for s in selectors
    ):
        return "pytorch"
    names = {name for selector in selectors for name in selector.operators}
    # TorchScript models seldom call an out variant, and ExecuTorch programs call little else.
    telling = sum(name in PRIM_OPERATORS or "out" in name.partition(".")[2] for name in names)
    return "executorch" if 2 * telling > len(names) else None
