"""Whether there is a kernel for an operator, and under which name the runtime has it."""

from __future__ import annotations

from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from selbuild.catalog.operators import Catalog
from selbuild.catalog.overloads import Meaning, Naming
from selbuild.catalog.schema import is_in_place, is_named_out
from selbuild.executorch.dtypes.plan import LABELS, KnownKernels
from selbuild.executorch.kernels.library import is_stock
from selbuild.executorch.kernels.registry import prim_entries_in
from selbuild.executorch.release.stock import PRIM_OPERATORS, is_prim, is_stock_operator, library_of
from selbuild.model.operator import Operator, base_name, namespace_of
from selbuild.runtime import Context

if TYPE_CHECKING:
    from selbuild.executorch.kernels.checkout import RuntimeSources


def is_backend(name: str) -> bool:
    """Tells the two kinds of name in `--links` apart: `XnnpackBackend` from `quantized`."""
    return name[:1].isupper() or "backend" in name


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
        from selbuild.executorch.kernels.checkout import RuntimeSources

        given = [kernel for kernels in self._catalog.implemented.values() for kernel in kernels]
        others = [k for k in given if k.operator in self.replaced or k.operator not in LABELS]
        return RuntimeSources(self._checkout, others, self._kernel_files)

    @cached_property
    def known(self) -> KnownKernels:
        facts, others = (self.sources.kernels, self.sources.others) if self.sources else ({}, {})
        return KnownKernels(facts, self.replaced, others.keys())

    def exists(self, name: str) -> bool | None:
        """Whether some library has a kernel for `name`; None if it may be one that was not seen."""
        if self._catalog.kernels(name) or name in self._prims:
            return True
        if self.sources is None or (is_prim(name) and not self._prims):
            return is_stock_operator(name) or None
        if name in self.sources.operators or name in self.sources.others:
            return True
        is_listed = namespace_of(name) in map(namespace_of, self.sources.operators)
        return False if is_prim(name) or is_listed else None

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
        names = prim_entries_in(self._checkout)
        return frozenset(names if all(names) else ())


@lru_cache(maxsize=1)
def kernels_of(context: Context) -> Kernels:
    return Kernels(context)


class OutVariants(Naming):
    """ExecuTorch runs out variants, into which export turns the names that authors write."""

    variants = "out variants"
    remedy = "write the out variants' own names, such as 'aten::add.out'"

    def stands_for(self, operator: Operator, is_called: bool, catalog: Catalog) -> Meaning:
        name = operator.name
        # Kernel keys come from a program, and so show that the runtime asks for this very name.
        if not operator.is_family and (is_called or name in PRIM_OPERATORS or is_named_out(name)):
            return Meaning()
        found: set[str] = set()
        for member in {name, *(catalog.overloads(name) if operator.is_family else ())}:
            if self.is_real(member, catalog):
                found.add(member)
            if not (member in PRIM_OPERATORS or catalog.is_out_variant(member)):
                found.update(catalog.out_variants(member))
        # Whatever else ATen may have, only the libraries' operators can be registered.
        is_complete = catalog.is_authoritative(name) or any(map(catalog.kernels, found))
        return Meaning(sorted(found), is_complete, is_void=is_complete and not found)

    def is_real(self, name: str, catalog: Catalog) -> bool:
        if name in PRIM_OPERATORS or catalog.kernels(name) or catalog.is_out_variant(name):
            return True
        # A few in-place operators, such as `aten::copy_`, have kernels too.
        return is_in_place(name) and name in catalog.aten_names

    def offered(self, catalog: Catalog) -> Iterable[str]:
        return {*PRIM_OPERATORS, *catalog.implemented}

    def is_written_as(self, name: str, pattern: str, catalog: Catalog) -> bool:
        base = base_name(name)
        families = {base, f"{base}_", base.removesuffix("_copy")}
        if not catalog.is_out_variant(name) or not catalog.schema(name):
            # Nothing says which overload this is the out variant of, so it may be any.
            return not is_named_out(pattern) and base_name(pattern) in families
        return any(
            (fnmatchcase(other, pattern) or fnmatchcase(family, pattern))
            and not catalog.is_out_variant(other)
            and name in catalog.out_variants(other)
            for family in families
            for other in catalog.overloads(family)
        )
