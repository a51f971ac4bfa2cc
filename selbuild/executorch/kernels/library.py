"""ExecuTorch kernel libraries: the YAML files that say which kernel serves which operator."""

import itertools
import math
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field, PlainValidator, ValidationInfo, field_validator, model_validator

from selbuild.catalog.library import Kernel, Library
from selbuild.catalog.schema import SchemaText, qualified
from selbuild.diagnostics import did_you_mean, failure, quoted
from selbuild.formats import limits
from selbuild.formats.document import read_document
from selbuild.formats.text import StrPath
from selbuild.model.dtype import EXECUTORCH_DTYPES, DType
from selbuild.model.frozen import Foreign, Listed, Mapped, invalid
from selbuild.model.kernel_key import MOST_DIMENSIONS, KernelKey, TensorType
from selbuild.model.names import to_dtype, to_operator_name

MOST_ENTRIES = 20_000
# Tensors in all the keys that one library's type aliases expand to.
MOST_KEY_TENSORS = 200_000


def _to_own_dtype(name: Any) -> DType:
    if (dtype := to_dtype(name)) not in EXECUTORCH_DTYPES:
        raise invalid("unknown-dtype", f"ExecuTorch has no {dtype.name}", "remove it")
    return dtype


_Name = Annotated[str, PlainValidator(lambda name: to_operator_name(qualified(str(name).strip())))]
_Dtypes = Listed[list[Annotated[DType, PlainValidator(_to_own_dtype)]]]
_DimOrder = Annotated[tuple[Annotated[int, Field(ge=0)], ...], Field(max_length=MOST_DIMENSIONS)]


class _Kernel(Foreign):
    kernel_name: str | None = None
    # For each tensor, an alias of dtypes and one of a dim order.
    arg_meta: Mapped[dict[str, tuple[str, str]]] | None = None


class _Entry(Foreign):
    op: _Name | None = None
    func: SchemaText | None = None
    dispatch: Mapped[dict[str, Any]] = Field(default_factory=dict)
    type_alias: Mapped[dict[str, _Dtypes]] = Field(default_factory=dict)
    dim_order_alias: Mapped[dict[str, _DimOrder]] = Field(default_factory=dict)
    kernels: Listed[tuple[_Kernel, ...]] = ()

    @field_validator("kernels")
    @classmethod
    def _use_own_aliases(cls, kernels: tuple[_Kernel, ...], info: ValidationInfo) -> object:
        for number, kernel in enumerate(kernels):
            for tensor, aliases in (kernel.arg_meta or {}).items():
                for field, alias in zip(("type_alias", "dim_order_alias"), aliases, strict=True):
                    if alias not in info.data.get(field, [alias]):
                        message = f"{quoted(alias)} is not under this entry's '{field}'"
                        hint = did_you_mean(alias, info.data[field]) or "define it there"
                        raise invalid("unknown-key", message, hint, number, "arg_meta", tensor)
        return kernels

    @model_validator(mode="after")
    def _has_a_name(self) -> "_Entry":
        if not (self.op or self.func):
            raise invalid("wrong-type", "an entry needs 'op' or 'func'", "write '- op: add.out'")
        return self

    def tensors(self) -> Iterator[int]:
        """How many all the keys of each of its kernels have."""
        for pairs in (kernel.arg_meta.values() for kernel in self.kernels if kernel.arg_meta):
            yield len(pairs) * math.prod(len(self.type_alias[name]) for name in dict(pairs))

    def keys(self) -> Iterator[tuple[KernelKey | None, str | None]]:
        """A key for each way to give every type alias one of its dtypes, with its function."""
        for kernel in self.kernels:
            if kernel.arg_meta is None:
                yield None, kernel.kernel_name
                continue
            pairs, orders = kernel.arg_meta.values(), self.dim_order_alias
            for choice in itertools.product(*(self.type_alias[name] for name in dict(pairs))):
                dtypes = dict(zip(dict(pairs), choice, strict=True))
                tensors = (TensorType(dtype=dtypes[t], dim_order=orders[d]) for t, d in pairs)
                yield KernelKey(tensors=tuple(tensors)), kernel.kernel_name


def read_kernel_library(path: StrPath) -> Library:
    document = read_document(path)
    if not isinstance(document.data, list | None):
        message = "this is not a kernel library, which is a list of 'op' or 'func' entries"
        hint = "pass a file such as ExecuTorch's kernels/portable/functions.yaml, or a .py file"
        raise failure("unknown-format", message, document.path, hint)
    limits.require(len(document.data or ()), MOST_ENTRIES, "entries", document.path)
    entries = document.validated(list[_Entry], document.data or [])
    limits.require(
        sum(count for entry in entries for count in entry.tensors()),
        MOST_KEY_TENSORS,
        "tensors in kernel keys",
        document.path,
    )
    # Once one entry lists `kernels`, the generator registers nothing for those that do not.
    lists_kernels = any("kernels" in entry.model_fields_set for entry in entries)
    kernels: list[Kernel] = []
    for index, entry in enumerate(entries):
        name = entry.func.name if entry.func else str(entry.op)
        place = document.locate((index, "func" if entry.func else "op"))
        on_cpu = str(entry.dispatch.get("CPU", "")) or None
        keys = entry.keys() if lists_kernels else [(None, on_cpu)]
        kernels += (Kernel(name, key, place, function) for key, function in keys)
    return Library(document.path, tuple(kernels), tuple(e.func for e in entries if e.func))
