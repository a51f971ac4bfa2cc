"""ExecuTorch kernel libraries: the YAML files that say which kernel serves which operator."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

from selbuild.catalog.library import Kernel, Library
from selbuild.catalog.schema import Schema, qualified
from selbuild.diagnostics import Location, did_you_mean, failure, quoted
from selbuild.formats import limits
from selbuild.formats.document import Document, KeyPath, read_document
from selbuild.formats.text import StrPath
from selbuild.model.dtype import EXECUTORCH_DTYPES, DType
from selbuild.model.kernel_key import KernelKey, TensorType
from selbuild.model.names import to_dtype, to_operator_name

MOST_ENTRIES = 20_000
# Tensors in all the keys that one library's type aliases expand to.
MOST_KEY_TENSORS = 200_000
_MOST_DIMENSIONS = 16


def read_kernel_library(path: StrPath) -> Library:
    document = read_document(path)
    if not isinstance(document.data, list | None):
        message = "this is not a kernel library, which is a list of 'op' or 'func' entries"
        hint = "pass a file such as ExecuTorch's kernels/portable/functions.yaml, or a .py file"
        raise failure("unknown-format", message, document.path, hint)
    if len(document.data or ()) > MOST_ENTRIES:
        raise limits.exceeded("entries", MOST_ENTRIES, Location(document.path))
    return _Reader(document).library()


def _dispatched(entry: dict[str, Any]) -> str | None:
    """The function of an entry in ATen's style."""
    dispatch = entry.get("dispatch")
    return str(dispatch["CPU"]) if isinstance(dispatch, dict) and "CPU" in dispatch else None


class _Reader:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.tensors = 0

    def library(self) -> Library:
        document = self.document
        entries = list(document.items(document.data, ()))
        # Once one entry lists `kernels`, the generator registers nothing for those that do not.
        lists_kernels = any(isinstance(entry, dict) and "kernels" in entry for entry, _ in entries)
        kernels: list[Kernel] = []
        schemas: list[Schema] = []
        for entry, at in entries:
            if not isinstance(entry, dict) or not entry.keys() & {"op", "func"}:
                message = "an entry of a kernel library needs 'op' or 'func'"
                document.error("wrong-type", message, at, "write '- op: add.out'")
                continue
            field = "func" if "func" in entry else "op"
            declared = self._declared(entry[field], (*at, field))
            if isinstance(declared, Schema):
                schemas.append(declared)
                declared = declared.name
            keys = list(self._keys(entry, at)) if lists_kernels else [(None, _dispatched(entry))]
            if declared:
                location = document.locate((*at, field))
                kernels += (Kernel(declared, key, location, function) for key, function in keys)
        document.raise_problems()
        return Library(document.path, tuple(kernels), tuple(schemas))

    def _declared(self, value: object, at: KeyPath) -> Schema | str | None:
        if not isinstance(value, str):
            self.document.wrong_type(value, at, "text")
            return None
        if at[-1] == "op":
            return self.document.parsed(to_operator_name, qualified(value.strip()), at)
        try:
            return Schema.parse(value)
        except ValueError as problem:
            hint = "write 'ns::name.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)'"
            message = f"{quoted(value)} is not a schema: {problem}"
            self.document.error("bad-schema", message, at, hint)
            return None

    def _keys(
        self, entry: dict[str, Any], at: KeyPath
    ) -> Iterator[tuple[KernelKey | None, str | None]]:
        """Each key with the function that serves it."""
        document = self.document
        types = {
            alias: list(self._dtypes(names, (*at, "type_alias", alias)))
            for alias, names in document.mapping(
                entry.get("type_alias"), (*at, "type_alias")
            ).items()
        }
        orders = {
            alias: self._dim_order(dims, (*at, "dim_order_alias", alias))
            for alias, dims in document.mapping(
                entry.get("dim_order_alias"), (*at, "dim_order_alias")
            ).items()
        }
        for kernel, place in document.items(entry.get("kernels"), (*at, "kernels")):
            fields = document.mapping(kernel, place)
            arg_meta, function = fields.get("arg_meta"), str(fields.get("kernel_name", "")) or None
            if arg_meta is None:
                yield None, function
            else:
                keys = self._specialised(arg_meta, types, orders, (*place, "arg_meta"))
                yield from ((key, function) for key in keys)

    def _specialised(
        self,
        arg_meta: object,
        types: dict[str, list[DType]],
        orders: dict[str, tuple[int, ...]],
        at: KeyPath,
    ) -> Iterator[KernelKey]:
        """A key for each way to give every type alias one of its dtypes."""
        pairs = [
            pair
            for name, pair in self.document.mapping(arg_meta, at).items()
            if self._is_alias_pair(pair, types, orders, (*at, name))
        ]
        used = list(dict.fromkeys(alias for alias, _ in pairs))
        self.tensors += len(pairs) * math.prod(len(types[alias]) for alias in used)
        if self.tensors > MOST_KEY_TENSORS:
            what = "tensors in the keys of specialised kernels"
            raise limits.exceeded(what, MOST_KEY_TENSORS, self.document.locate(at))
        for choice in itertools.product(*(types[alias] for alias in used)):
            dtypes = dict(zip(used, choice, strict=True))
            tensors = (TensorType(dtype=dtypes[t], dim_order=orders[d]) for t, d in pairs)
            yield KernelKey(tensors=tuple(tensors))

    def _is_alias_pair(
        self, pair: object, types: dict[str, Any], orders: dict[str, Any], at: KeyPath
    ) -> bool:
        if not isinstance(pair, list) or [type(alias) for alias in pair] != [str, str]:
            self.document.wrong_type(pair, at, "two aliases", "write '[T0, D0]'")
            return False
        for index, (field, known) in enumerate({"type": types, "dim_order": orders}.items()):
            if pair[index] not in known:
                message = f"{quoted(pair[index])} is not under this entry's '{field}_alias'"
                hint = did_you_mean(pair[index], map(str, known)) or "define it there"
                self.document.error("unknown-key", message, (*at, index), hint)
                return False
        return True

    def _dtypes(self, names: object, at: KeyPath) -> Iterator[DType]:
        for name, place in self.document.strings(names, at):
            dtype = self.document.parsed(to_dtype, name, place)
            if dtype in EXECUTORCH_DTYPES:
                yield dtype
            elif dtype:
                self.document.error("unknown-dtype", f"ExecuTorch has no {dtype.name}", place)

    def _dim_order(self, dims: object, at: KeyPath) -> tuple[int, ...]:
        allowed = [str(dim) for dim in range(_MOST_DIMENSIONS)]
        short = isinstance(dims, list) and len(dims) <= _MOST_DIMENSIONS
        if isinstance(dims, list) and short and all(str(dim) in allowed for dim in dims):
            return tuple(map(int, dims))
        self.document.wrong_type(dims, at, "a list of dimensions", "write '[0, 1, 2, 3]'")
        return ()
