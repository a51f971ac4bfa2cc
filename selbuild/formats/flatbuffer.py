"""Tables of a flatbuffer that may be damaged, read within bounds and a budget.

The `flatbuffers` package checks no bounds, and importing it imports NumPy where that is installed:
0.17 s, half as much again as a whole `emit` takes.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from selbuild.diagnostics import failure, quoted
from selbuild.formats import limits
from selbuild.formats.text import Buffer
from selbuild.model.operator import is_operator_name

_OFFSET = 4
_LONGEST_STRING = 2**16
_unsigned_at = struct.Struct("<I").unpack_from
_short_at = struct.Struct("<H").unpack_from
_signed_at = struct.Struct("<i").unpack_from
_FIELD = re.compile(r"(\d+) (\w+) ([^\s,=]+)(?:=(\d+))?")


class Damaged(Exception):
    """The file contradicts itself. The argument says how."""


# What reading a damaged file can raise.
DAMAGE = (Damaged, struct.error, UnicodeDecodeError)


@contextmanager
def reporting_damage(path: str, what: str) -> Iterator[None]:
    """Turns whatever a damaged file makes a reader raise into one diagnostic."""
    try:
        yield
    except DAMAGE as problem:
        reason = problem if isinstance(problem, Damaged) else "it points outside itself"
        message = f"this {what} is truncated or damaged: {reason}"
        raise failure("damaged-model", message, path, "copy or export it again") from None


# By table and by field: its number, its type and its default.
Schema = dict[str, dict[str, tuple[int, str, int]]]


def parse_schema(text: str) -> Schema:
    """Of entries such as `Tensor: 0 dtype B=127, 2 sizes [i], 9 extra Extra?;`.

    A type is a `struct` character, `string`, `bytes`, `union` or a table, which `?` makes optional.
    Brackets make a vector. A union's number is that of its value; its type comes just before.
    """
    tables = (entry.split(":") for entry in text.split(";")[:-1])
    return {
        table.strip(): {n: (int(at), t, int(d or 0)) for at, n, t, d in _FIELD.findall(fields)}
        for table, fields in tables
    }


class Flatbuffer:
    """The flatbuffer in `data[start:end]`. Use it inside `reporting_damage`."""

    def __init__(self, data: Buffer, path: str, start: int = 0, end: int | None = None) -> None:
        self.data, self.path, self.start = data, path, start
        self.end = len(data) if end is None else end
        self._reads = 0

    def root(self, schema: Schema, kind: str) -> Table:
        return Table(self, self.start, schema, kind)

    def follow(self, pointer: int) -> int:
        target: int = pointer + _unsigned_at(self.data, pointer)[0]
        self.require(target + _OFFSET)
        return target

    def require(self, end: int) -> None:
        if end > self.end:
            raise Damaged(f"it needs {end - self.start:,} bytes and has {self.end - self.start:,}")

    def spend(self, reads: int) -> None:
        # Offsets may be shared, so a small file can describe a huge tree.
        self._reads += reads
        if self._reads > limits.FLATBUFFER_READS:
            raise limits.exceeded("flatbuffer entries", limits.FLATBUFFER_READS, self.path)


class Table:
    """`table[name]` reads a field. That of `bytes` is their positions, which are not read."""

    __slots__ = ("_buffer", "_position", "_schema", "_vtable", "kind")

    def __init__(self, buffer: Flatbuffer, pointer: int, schema: Schema, kind: str) -> None:
        buffer.spend(1)
        self._buffer, self._schema, self.kind = buffer, schema, kind
        self._position = position = buffer.follow(pointer)
        self._vtable = position - _signed_at(buffer.data, position)[0]
        if self._vtable < buffer.start:
            raise Damaged("it points outside itself")

    def __getitem__(self, name: str) -> Any:
        field, type, default = self._schema[self.kind][name]
        if len(type) == 1:
            return self.number(field, type, default)
        pointer = self._field(field)
        if type in ("bytes", "string"):
            return self._span(pointer, 1) if type == "bytes" else self._text(pointer)
        if type[0] != "[":
            return None if type[-1] == "?" and not pointer else self.member(name, type.rstrip("?"))
        if len(item := type[1:-1]) == 1:
            span = self._span(pointer, struct.calcsize(item))
            self._buffer.spend(len(span))
            return struct.unpack_from(f"<{len(span)}{item}", self._buffer.data, span.start)
        if item == "string":
            return list(map(self._text, self._span(pointer, _OFFSET)))
        return [Table(self._buffer, at, self._schema, item) for at in self._span(pointer, _OFFSET)]

    def member(self, name: str, kind: str) -> Table:
        """The value of a union, as a table of this kind."""
        if (pointer := self._field(self._schema[self.kind][name][0])) is None:
            raise Damaged("a required table is missing")
        return Table(self._buffer, pointer, self._schema, kind)

    def _field(self, number: int) -> int | None:
        # A vtable holds its own size, the table's size, and then each field's offset.
        data, slot = self._buffer.data, 4 + 2 * number
        is_listed = slot < _short_at(data, self._vtable)[0]
        offset: int = _short_at(data, self._vtable + slot)[0] if is_listed else 0
        return self._position + offset if offset else None

    def number(self, field: int, form: str, default: int = 0) -> Any:
        position = self._field(field)
        if position is None:
            return default
        self._buffer.require(position + struct.calcsize(form))
        return struct.unpack_from("<" + form, self._buffer.data, position)[0]

    def _span(self, pointer: int | None, item_size: int) -> range:
        if pointer is None:
            return range(0)
        start = self._buffer.follow(pointer) + _OFFSET
        end = start + item_size * _unsigned_at(self._buffer.data, start - _OFFSET)[0]
        self._buffer.require(end)
        return range(start, end, item_size)

    def _text(self, pointer: int | None) -> str:
        if len(span := self._span(pointer, 1)) > _LONGEST_STRING:
            raise Damaged(f"it has a name of {len(span):,} bytes")
        self._buffer.spend(1 + len(span) // 64)
        return self._buffer.data[span.start : span.stop].decode()


def stored_name(name: str, overload: str) -> str:
    """Of an operator, which both runtimes' models store in two parts."""
    if not is_operator_name(name := f"{name}.{overload}" if overload else name):
        raise Damaged(f"{quoted(name)} is not an operator name")
    return name
