"""Kernel libraries: the YAML that says which kernel serves which operator, or a stock name."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, PlainValidator, ValidationInfo, field_validator, model_validator

from selbuild.catalog.aten import installed_file
from selbuild.catalog.operators import Kernel, Library
from selbuild.catalog.schema import SchemaText, qualified
from selbuild.diagnostics import Location, did_you_mean, failure, quoted
from selbuild.executorch.release.facts import in_any_release
from selbuild.executorch.release.stock import LIBRARIES
from selbuild.formats import limits
from selbuild.formats.document import read_document
from selbuild.formats.text import StrPath, display_path, read_text
from selbuild.model.call import MOST_DIMENSIONS, KernelKey, TensorType
from selbuild.model.dtype import EXECUTORCH_DTYPES, DType
from selbuild.model.frozen import Foreign, Listed, Mapped, invalid
from selbuild.model.operator import to_dtype, to_operator_name

MOST_ENTRIES = 20_000
# Tensors in all the keys that one library's type aliases expand to.
MOST_KEY_TENSORS = 200_000

_STOCK_NAMESPACES = ("torch::executor", "cortex_m")
# The words in ExecuTorch's function names that are not in their operators' names.
_FILLERS = {"", "out", "opt", "dim", "args"}
PLACES = {name: stock.place for name, stock in LIBRARIES.items() if stock.place}
_OPTIMIZED_FUNCTION = "torch::executor::opt_"
# The wheel has these two only as machine code.
_BUILT_IN = ("optimized", "llm")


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
    tensors = sum(count for entry in entries for count in entry.tensors())
    limits.require(tensors, MOST_KEY_TENSORS, "tensors in kernel keys", document.path)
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


def read_named_library(name: str, checkout: Path | None) -> tuple[Library, list[Path]]:
    """From the checkout if there is one, or else the installed wheel; with the files read."""

    def listed_as(operators: Iterable[str]) -> Library:
        return Library(name, tuple(Kernel(op, None, Location(name)) for op in operators), ())

    if checkout is None and name in _BUILT_IN:
        return listed_as(in_any_release(name)), []
    path = checkout / PLACES[name] if checkout else installed_file("executorch", PLACES[name])
    if path is None:
        message = "ExecuTorch's own libraries are read from its checkout or its wheel"
        raise failure("unreadable", message, name, "pass --runtime-src, or install executorch")
    if not path.exists():
        message = f"this checkout has no {name} library: it lacks {PLACES[name]}"
        raise failure("unreadable", message, display_path(checkout or path))
    from selbuild.executorch.kernels.checkout import llm_kernels

    if path.is_file():
        return read_kernel_library(path), [path]
    files = sorted(path.glob("*.cpp"))
    return listed_as(name for name, _ in llm_kernels(map(read_text, files))), files


def is_stock(kernel: Kernel) -> bool:
    """Whether its function is named as ExecuTorch names its own kernel of that operator."""
    namespace, _, function = (kernel.function or "").rpartition("::")
    words = set(re.split("[:._]", kernel.operator.lower())) | _FILLERS
    return kernel.function is None or (
        namespace in _STOCK_NAMESPACES and words.issuperset(function.lower().split("_"))
    )


def with_overrides(libraries: Sequence[Library]) -> list[Library]:
    """An optimized kernel takes the place of the portable one, as in ExecuTorch's build."""
    kernels = (kernel for library in libraries for kernel in library.kernels)
    optimized = {kernel.operator for kernel in kernels if _is_optimized(kernel)}

    def stays(kernel: Kernel) -> bool:
        return kernel.operator not in optimized or _is_optimized(kernel) or not is_stock(kernel)

    return [
        replace(library, kernels=tuple(filter(stays, library.kernels))) for library in libraries
    ]


def _is_optimized(kernel: Kernel) -> bool:
    return kernel.library == "optimized" or (kernel.function or "").startswith(_OPTIMIZED_FUNCTION)
