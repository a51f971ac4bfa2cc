"""Whether there is a kernel for an operator, and whether it is ExecuTorch's own."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from selbuild.catalog.library import Kernel
from selbuild.executorch.dtypes.labels import LABELS
from selbuild.executorch.dtypes.plan import KnownKernels
from selbuild.executorch.kernels.prim_ops import is_prim
from selbuild.executorch.kernels.registry import PRIM_SOURCE, prim_entries
from selbuild.executorch.kernels.stock import is_stock_operator, library_of
from selbuild.model.operator import namespace_of
from selbuild.runtime import Context

if TYPE_CHECKING:
    from selbuild.executorch.kernels.checkout import RuntimeSources

_STOCK_NAMESPACES = ("torch::executor", "cortex_m")
# The words in ExecuTorch's function names that are not in their operators' names.
_FILLERS = {"", "out", "opt", "dim", "args"}


def is_backend(name: str) -> bool:
    """Tells the two kinds of name in `--links` apart: `XnnpackBackend` from `quantized`."""
    return name[:1].isupper() or "backend" in name


def is_stock(kernel: Kernel) -> bool:
    """Whether its function is named as ExecuTorch names its own kernel of that operator."""
    namespace, _, function = (kernel.function or "").rpartition("::")
    words = set(re.split("[:._]", kernel.operator.lower())) | _FILLERS
    return kernel.function is None or (
        namespace in _STOCK_NAMESPACES and words.issuperset(function.lower().split("_"))
    )


class Kernels:
    """All that a run knows of kernels: built in, from the checkout, and from `--kernels`."""

    def __init__(self, context: Context) -> None:
        self._catalog, self._checkout = context.catalog, context.checkout
        self._kernel_files = context.kernel_files
        # ExecuTorch's operators that get another's kernel, for which its rules do not hold.
        self.replaced = frozenset(
            name
            for name, kernels in self._catalog.implemented.items()
            if is_stock_operator(name) and not all(map(is_stock, kernels))
        )

    @cached_property
    def sources(self) -> RuntimeSources | None:
        if self._checkout is None:
            return None
        from selbuild.executorch.kernels.checkout import read_runtime_sources

        given = [kernel for kernels in self._catalog.implemented.values() for kernel in kernels]
        others = [k for k in given if k.operator in self.replaced or k.operator not in LABELS]
        return read_runtime_sources(self._checkout, others, self._kernel_files)

    @cached_property
    def known(self) -> KnownKernels:
        facts, others = (self.sources.kernels, self.sources.others) if self.sources else ({}, set())
        return KnownKernels(facts, self.replaced, others)

    def exists(self, name: str) -> bool | None:
        """Whether some library has a kernel for `name`; None if it may be one that was not seen."""
        if self._catalog.kernels(name) or name in self._prims:
            return True
        if self.sources is None or (is_prim(name) and not self._prims):
            return is_stock_operator(name) or None
        if name in self.sources.operators or name in self.sources.others:
            return True
        return False if is_prim(name) or namespace_of(name) in self._namespaces else None

    def libraries(self, names: Iterable[str]) -> set[str]:
        """Those that hold the kernels of `names`."""
        found: set[str | None] = set()
        for name in names:
            given = self._catalog.kernels(name)
            if given and (name in self.replaced or not library_of(name)):
                found.update(Path(kernel.library).stem for kernel in given)
            elif self.exists(name) is not False:
                found.add(library_of(name))
        return set(filter(None, found))

    @cached_property
    def _prims(self) -> frozenset[str]:
        """The checkout's prim operators; none where they cannot all be read."""
        source = self._checkout and self._checkout / PRIM_SOURCE
        names = prim_entries(source) if source and source.is_file() else []
        return frozenset(names if all(names) else ())

    @cached_property
    def _namespaces(self) -> set[str]:
        return set(map(namespace_of, self.sources.operators if self.sources else ()))


@lru_cache(maxsize=1)
def kernels_of(context: Context) -> Kernels:
    return Kernels(context)
