"""ExecuTorch runs out variants, into which export turns the names that authors write."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from selbuild.catalog.operators import Catalog
from selbuild.catalog.overloads import Meaning
from selbuild.catalog.schema import is_in_place, is_named_out
from selbuild.executorch.kernels.prim_ops import PRIM_OPERATORS
from selbuild.model.operator import Operator, base_name


class OutVariants:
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
        return is_in_place(name) and catalog.is_in_aten(name)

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
