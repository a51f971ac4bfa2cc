"""Tables of a flatbuffer that may be damaged, read within bounds and a budget.

The `flatbuffers` package checks no bounds, and importing it imports NumPy where that is installed:
0.17 s, half as much again as a whole `emit` takes.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from selbuild.diagnostics import failure
from selbuild.formats import limits
from selbuild.formats.text import Buffer

_OFFSET = 4
_LONGEST_STRING = 2**16
_unsigned_at = struct.Struct("<I").unpack_from
_short_at = struct.Struct("<H").unpack_from
_signed_at = struct.Struct("<i").unpack_from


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


class Flatbuffer:
    """The flatbuffer in `data[start:end]`. Use it inside `reporting_damage`."""

    def __init__(self, data: Buffer, path: str, start: int = 0, end: int | None = None) -> None:
        self.data, self.path, self.start = data, path, start
        self.end = len(data) if end is None else end
        self._reads = 0

    @property
    def root(self) -> Table:
        return self.table_at(self.start)

    def table_at(self, pointer: int) -> Table:
        self.spend(1)
        return Table(self, self.follow(pointer))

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
    """Fields are named by their number in the schema; a union takes two, its type first.

    `form` is a `struct` format character, such as `i` for int and `B` for ubyte.
    """

    __slots__ = ("_buffer", "_position", "_vtable")

    def __init__(self, buffer: Flatbuffer, position: int) -> None:
        self._buffer, self._position = buffer, position
        self._vtable = position - _signed_at(buffer.data, position)[0]
        if self._vtable < buffer.start:
            raise Damaged("it points outside itself")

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

    def table(self, field: int) -> Table:
        position = self._field(field)
        if position is None:
            raise Damaged("a required table is missing")
        return self._buffer.table_at(position)

    def span(self, field: int, item_size: int = 1) -> range:
        """The positions of a vector's items. They are checked to exist, but not read."""
        position = self._field(field)
        return range(0) if position is None else self._span_at(position, item_size)

    def _span_at(self, pointer: int, item_size: int) -> range:
        start = self._buffer.follow(pointer) + _OFFSET
        end = start + item_size * _unsigned_at(self._buffer.data, start - _OFFSET)[0]
        self._buffer.require(end)
        return range(start, end, item_size)

    def string(self, field: int) -> str:
        return self._text(self.span(field))

    def strings(self, field: int) -> Iterator[str]:
        self._buffer.spend(len(pointers := self.span(field, _OFFSET)))
        return (self._text(self._span_at(pointer, 1)) for pointer in pointers)

    def _text(self, span: range) -> str:
        if len(span) > _LONGEST_STRING:
            raise Damaged(f"it has a name of {len(span):,} bytes")
        self._buffer.spend(len(span) // 64)
        return self._buffer.data[span.start : span.stop].decode()

    def numbers(self, field: int, form: str) -> tuple[Any, ...]:
        span = self.span(field, struct.calcsize(form))
        self._buffer.spend(len(span))
        return struct.unpack_from(f"<{len(span)}{form}", self._buffer.data, span.start)

    def tables(self, field: int) -> Iterator[Table]:
        return map(self._buffer.table_at, self.span(field, _OFFSET))
