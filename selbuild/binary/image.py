"""One executable, library or object file, in terms that ELF and Mach-O share."""

import bisect
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import Any, Literal, NamedTuple

# `stubs` and `slots` lead to what the loader binds (PLT and GOT); `tables` are the loader's own.
Kind = Literal["code", "data", "initializers", "stubs", "slots", "unwind", "tables"]

Role = Literal["executable", "library", "object"]

# Where the sections of an object file are put, so that no address is mistaken for a small number.
OBJECT_BASE = 0x10000
DEBUG_ONLY = "it holds only debug information", "pass the binary itself"
_LONGEST_STRING = 4096
# Templates make longer names, but what one is shows at its start.
_LONGEST_NAME = 1024

# Up to the first identifier of a C++ name, which has its length in front.
_MANGLED = re.compile(r"_Z(?:T[VIS]|GV|Z)*N?K?(?:St)?(?=L?\d)")
_LENGTH = re.compile(r"L?(\d{1,4})")
_LOCAL = re.compile(r"E\d+([a-z_][a-z_\d]*)$")
_OPERATORS = {"_Znw": "new", "_Zna": "new[]", "_Zdl": "delete", "_Zda": "delete[]"}


@dataclass(frozen=True)
class Section:
    """A section that takes room in flash."""

    name: str
    address: int
    kind: Kind
    writable: bool
    data: bytes = field(repr=False)

    @cached_property
    def end(self) -> int:
        return self.address + len(self.data)


class Symbol(NamedTuple):
    address: int
    # 0 where the format does not say.
    size: int
    name: str
    is_function: bool
    exported: bool
    # The source file, which only a local symbol has.
    source: str = ""


class Reference(NamedTuple):
    site: int
    target: int
    is_call: bool


class Unwind(NamedTuple):
    """A record that exists only for the sake of one function."""

    address: int
    size: int
    function: int


@dataclass(eq=False)
class Image:
    name: str
    machine: str
    word: int
    role: Role
    sections: list[Section]
    symbols: list[Symbol] = field(default_factory=list)
    # Each symbol of another file has a negative address of its own, so that all targets are alike.
    imports: dict[str, int] = field(default_factory=dict)
    # What relocations put at each address.
    pointers: dict[int, int] = field(default_factory=dict)
    # Whether pointers may also stand in the data with no relocation that is read here.
    plain_pointers: bool = False
    # Of an object file only, in order: its instructions do not hold their targets yet.
    code_relocations: list[Reference] = field(default_factory=list)
    # Start to end, from what stripping leaves. An end that is not known equals the start.
    functions: dict[int, int] = field(default_factory=dict)
    unwind: list[Unwind] = field(default_factory=list)
    initializers: list[int] = field(default_factory=list)
    # Whether 32-bit Arm code is mostly A32, which is not decoded, and not Thumb.
    is_a32: bool = False
    entry: int | None = None
    needed: list[str] = field(default_factory=list)
    # The bytes of each section that takes RAM, and of each variable that lies in one.
    ram: Counter[str] = field(default_factory=Counter)
    variables: Counter[str] = field(default_factory=Counter)
    # Whether it was compiled for a Cortex-M with Helium; None for other machines.
    has_mve: bool | None = None
    file_size: int = 0

    def __post_init__(self) -> None:
        self.sections = sorted((s for s in self.sections if s.data), key=lambda s: s.address)
        self._starts = [section.address for section in self.sections]

    @property
    def size(self) -> int:
        return sum(len(section.data) for section in self.sections)

    def imported(self, name: str) -> int:
        return self.imports.setdefault(name, -2 * len(self.imports) - 2)

    @cached_property
    def addresses(self) -> dict[str, int]:
        """Of every name that it defines or imports."""
        return {**self.imports, **{symbol.name: symbol.address for symbol in self.symbols}}

    def section_at(self, address: int) -> Section | None:
        index = bisect.bisect_right(self._starts, address) - 1
        return self.sections[index] if index >= 0 and address < self.sections[index].end else None

    def read(self, address: int, size: int) -> bytes:
        """Up to `size` bytes: fewer at the end of a section."""
        section = self.section_at(address)
        if section is None:
            return b""
        return section.data[address - section.address : address - section.address + size]

    def string(self, address: int) -> str | None:
        """The ASCII C string at `address`, if there is one."""
        text, end, _ = self.read(address, _LONGEST_STRING).partition(b"\0")
        return text.decode() if end and text and text.isascii() else None

    def word_at(self, address: int) -> int:
        return int.from_bytes(self.read(address, self.word), "little")

    def pointer(self, address: int) -> int:
        """The word at `address`, as the program would see it."""
        return self.pointers[address] if address in self.pointers else self.word_at(address)

    def initializer_words(self) -> Iterator[int]:
        for section in self.sections:
            if section.kind == "initializers":
                yield from map(self.pointer, range(section.address, section.end, self.word))

    def code_address(self, pointer: int) -> int:
        """A function pointer without the bit that selects Thumb."""
        return pointer & ~1 if self.machine == "arm" else pointer

    def is_code(self, pointer: int) -> bool:
        section = self.section_at(pointer)
        return pointer < 0 or (section is not None and section.kind in ("code", "stubs"))

    def holds(self, text: bytes) -> bool:
        return any(text in section.data for section in self.sections)

    def pointers_to(self, targets: Collection[int]) -> Iterator[int]:
        """The addresses of the data words that point at one of `targets`."""
        yield from (place for place, target in self.pointers.items() if target in targets)
        for section in self.sections if self.plain_pointers else ():
            first = -section.address % self.word
            count = (len(section.data) - first) // self.word
            whole = memoryview(section.data)[first : first + count * self.word]
            words = whole.cast("Q" if self.word == 8 else "I")
            places = range(section.address + first, section.end, self.word)
            found = compress(places, map(targets.__contains__, words))
            yield from (place for place in found if place not in self.pointers)


class Unsupported(Exception):
    """A sound file that cannot be read. The arguments are the reason and what to do."""


def name_of(thing: Any) -> str:
    """Of one of LIEF's objects, which gives bytes for what is not UTF-8."""
    name = thing.name[:_LONGEST_NAME]
    return name if isinstance(name, str) else name.decode(errors="replace")


def readable(symbol: str) -> str:
    """Its own name and the scope around it, without types. LIEF has no demangler on all systems."""
    if (start := _MANGLED.match(symbol)) is None:
        return f"operator {_OPERATORS[symbol[:4]]}" if symbol[:4] in _OPERATORS else symbol
    names: list[str] = []
    at = start.end()
    while (length := _LENGTH.match(symbol, at)) and (not names or "N" in start[0]):
        at = length.end() + int(length[1])
        names.append(symbol[length.end() : at])
    if symbol[at : at + 1] in ("C", "D") and "N" in start[0]:
        names.append("~" * (symbol[at] == "D") + names[-1])
    # A function's static variable has its own name last.
    if "ZZ" in start[0] and (local := _LOCAL.search(symbol, at)):
        names.append(local[1])
    return "::".join([name for name in names if not name.startswith("_GLOBAL__N")][-2:])
