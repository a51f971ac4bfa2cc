"""Pickles, walked as opcodes. Nothing that they name is imported or called.

`pickletools.genops` and `pickle.loads` both raise UnicodeDecodeError on a string that is not UTF-8.
TorchScript's may hold any bytes, such as all the weights of a lowered module.
"""

import pickletools
from collections.abc import Iterator
from typing import NamedTuple

from selbuild.formats import limits
from selbuild.formats.flatbuffer import Damaged
from selbuild.formats.text import Buffer

# In all the pickles of one model. An opcode that is passed over is one step.
STEPS = 3_000_000
_STEPS_TO_BUILD, _STEPS_PER_GLOBAL = 4, 8

_LONGEST_NAME = 2**16
_LAYOUTS = {ord(op.code): (op.name, op.arg.n if op.arg else 0) for op in pickletools.opcodes}
_LENGTH_SIZES = {
    pickletools.TAKEN_FROM_ARGUMENT1: 1,
    pickletools.TAKEN_FROM_ARGUMENT4: 4,
    pickletools.TAKEN_FROM_ARGUMENT4U: 4,
    pickletools.TAKEN_FROM_ARGUMENT8U: 8,
}
_TUPLE_SIZES = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}
_UNREAD_VALUES = frozenset(
    {"NONE", "NEWTRUE", "NEWFALSE", "BINFLOAT", "LONG1", "EMPTY_LIST", "EMPTY_DICT"}
)


class Span(NamedTuple):
    """`data[start:end]`, not copied."""

    data: Buffer
    start: int
    end: int


class Pickles:
    """Reads the pickles of one file, within one budget. Use it inside `reporting_damage`."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._budget = STEPS
        # The qualified name of each class and function that the pickles so far refer to.
        self.globals: set[str] = set()

    def scan(self, pickle: Span) -> None:
        """Only adds to `globals`."""
        for _ in self._opcodes(pickle, 1):
            pass

    def skeleton(self, pickle: Span) -> object:
        """The tuples, integers and short strings. Any other value is a stand-in."""
        try:
            return self._build(pickle)
        except LookupError:
            raise Damaged("a pickle uses a value that it does not have") from None

    def _build(self, pickle: Span) -> object:
        data = pickle.data
        stack: list[object] = []
        marks: list[int] = []
        memo: dict[bytes, object] = {}
        for opcode, start, end in self._opcodes(pickle, _STEPS_TO_BUILD):
            if opcode in ("BININT1", "BININT2", "BININT"):
                stack.append(int.from_bytes(data[start:end], "little", signed=opcode == "BININT"))
            elif opcode in ("BINGET", "LONG_BINGET"):
                stack.append(memo[data[start:end].rstrip(b"\0")])
            elif opcode in ("BINPUT", "LONG_BINPUT"):
                memo[data[start:end].rstrip(b"\0")] = stack[-1]
            elif opcode in _TUPLE_SIZES or opcode == "TUPLE":
                first = marks.pop() if opcode == "TUPLE" else len(stack) - _TUPLE_SIZES[opcode]
                stack[first:] = [tuple(stack[first:])]
            elif opcode == "MARK":
                marks.append(len(stack))
            elif opcode == "BINUNICODE":
                is_short = end - start <= _LONGEST_NAME
                stack.append(data[start:end].decode(errors="replace") if is_short else None)
            elif opcode in _UNREAD_VALUES or opcode == "GLOBAL":
                stack.append(None)
            elif opcode in ("APPENDS", "SETITEMS"):
                del stack[marks.pop() :]
            elif opcode in ("REDUCE", "NEWOBJ", "BUILD", "APPEND"):
                stack.pop()
            elif opcode not in ("PROTO", "BINPERSID"):
                raise Damaged(f"a pickle has the opcode {opcode}, which PyTorch does not write")
        return stack[-1]

    def _opcodes(self, pickle: Span, steps: int) -> Iterator[tuple[str, int, int]]:
        """Each opcode before STOP, with where its argument starts and ends."""
        data, position, end = pickle
        while position < end and (layout := _LAYOUTS.get(data[position])):
            opcode, size = layout
            if opcode == "STOP":
                return
            self._budget -= steps
            if self._budget < 0:
                raise limits.exceeded("steps through pickles", STEPS, self._path)
            start = position + 1
            if size == pickletools.UP_TO_NEWLINE:
                size = self._read_global(opcode, data, start)
            elif size < 0:
                start += _LENGTH_SIZES[size]
                size = int.from_bytes(data[position + 1 : start], "little")
            position = start + size
            yield opcode, start, min(position, end)
        raise Damaged("a pickle breaks off")

    def _read_global(self, opcode: str, data: Buffer, start: int) -> int:
        """Notes the two lines of a GLOBAL, and returns their size."""
        middle = data.find(b"\n", start, start + _LONGEST_NAME)
        end = data.find(b"\n", middle + 1, start + _LONGEST_NAME)
        if opcode != "GLOBAL" or middle < 0 or end < 0:
            raise Damaged("a pickle has text where PyTorch writes none")
        self._budget -= _STEPS_PER_GLOBAL + (end - start) // 16
        self.globals.add(data[start:end].replace(b"\n", b".").decode(errors="replace"))
        return end + 1 - start
