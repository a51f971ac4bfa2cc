"""Mach-O. macholib reads the load commands; the long tables are unpacked in bulk."""

from __future__ import annotations

import io
import itertools
import struct
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from macholib import mach_o
from macholib.MachO import MachOHeader

from selbuild.binary.image import (
    OBJECT_BASE,
    Image,
    Kind,
    Reference,
    Role,
    Section,
    Symbol,
    Unsupported,
    table_name,
)
from selbuild.binary.leb128 import numbers
from selbuild.formats.flatbuffer import Damaged
from selbuild.formats.text import Buffer

_MACHINES = {0x0100000C: "arm64", 0x01000007: "x86_64"}
_ROLES: dict[int, Role] = {1: "object", 2: "executable"}
_DEBUG_FILE = 10
_ZERO_FILLED = (0x1, 0xC, 0x12)
_SLOTS, _STUBS, _INIT_POINTERS, _INIT_OFFSETS = (0x6, 0x7), 0x8, 0x9, 0x16
_INSTRUCTIONS, _DEBUG = 0x80000400, 0x02000000
_UNWIND = ("__eh_frame", "__unwind_info", "__gcc_except_tab", "__compact_unwind")
_LOADS = (mach_o.LC_LOAD_DYLIB, mach_o.LC_LOAD_WEAK_DYLIB, mach_o.LC_REEXPORT_DYLIB)
# A chained fixup keeps its target in the low bits, and its link to the next above them.
_TARGET_BITS = 36
_BRANCH, _ARM64_PAGES, _ARM64_ADDEND = 2, (3, 5), 10


def slices(data: Buffer) -> Iterator[bytes]:
    """What a universal binary holds for each architecture."""
    file = io.BytesIO(data[:4096])
    header = mach_o.fat_header.from_fileobj(file)
    record = mach_o.fat_arch64 if header.magic == mach_o.FAT_MAGIC_64 else mach_o.fat_arch
    end = 1
    for entry in sorted(
        (record.from_fileobj(file) for _ in range(header.nfat_arch)), key=lambda e: int(e.offset)
    ):
        if entry.offset < end or entry.offset + entry.size > len(data):
            raise Damaged("an architecture lies past its end, or on top of another")
        end = entry.offset + entry.size
        yield data[entry.offset : end]


def read_macho(data: Buffer, name: str) -> Image:
    if data[:4] != b"\xcf\xfa\xed\xfe":
        raise Unsupported("it is a 32-bit Mach-O file", "take out its 64-bit part with lipo")
    file = io.BytesIO(data) if isinstance(data, bytes) else data
    try:
        parent = SimpleNamespace(filename=name)
        header = MachOHeader(
            parent, file, 0, len(data), mach_o.MH_CIGAM_64, mach_o.mach_header_64, "<", True
        )
        if header.header.filetype == _DEBUG_FILE:
            raise Unsupported("it holds only debug information", "pass the binary itself")
        return _Reader(header, data, name).image
    except (OSError, ValueError, OverflowError, IndexError, KeyError):
        raise Damaged("its load commands cannot be read") from None


class _Reader:
    def __init__(self, header: Any, data: Buffer, name: str) -> None:
        self.data = data
        role = _ROLES.get(header.header.filetype, "library")
        self.shift = OBJECT_BASE * (role == "object")
        segments = [(c, s) for load, c, s in header.commands if load.cmd == mach_o.LC_SEGMENT_64]
        self.headers = [section for _, sections in segments for section in sections]
        cpu = header.header.cputype
        machine = _MACHINES.get(cpu, f"cpu{cpu}")
        self.image = image = Image(name, machine, 8, role, list(self._sections()))
        if role != "object":
            image.plain_pointers, image.pointer_mask = True, (1 << _TARGET_BITS) - 1
            image.base = min((int(s.vmaddr) for s, _ in segments if s.filesize), default=0)
        commands = {int(load.cmd): command for load, command, _ in header.commands}
        table = commands.get(mach_o.LC_SYMTAB)
        self.values = list(self._symbols(table)) if table else []
        if table := commands.get(mach_o.LC_DYSYMTAB):
            self._bind(self._read(table.indirectsymoff, 4 * table.nindirectsyms))
        if table := commands.get(mach_o.LC_FUNCTION_STARTS):
            steps = itertools.takewhile(bool, numbers(self._read(table.dataoff, table.datasize)))
            starts = (image.base + offset for offset in itertools.accumulate(steps))
            image.functions = {start: start for start in starts}
        if main := commands.get(mach_o.LC_MAIN):
            image.entry = image.base + main.entryoff
        paths = (rest for load, _, rest in header.commands if load.cmd in _LOADS)
        image.needed = [table_name(path, 0).rpartition("/")[2] for path in paths]
        for section in self.headers:
            self._relocate(section)
        image.code_relocations.sort()
        image.initializers = list(self._initializers())

    def _read(self, offset: int, size: int) -> bytes:
        if offset + size > len(self.data):
            raise Damaged("a table lies past its end")
        return self.data[offset : offset + size]

    def _sections(self) -> Iterator[Section]:
        for header in self.headers:
            if header.flags & 0xFF not in _ZERO_FILLED and not header.flags & _DEBUG:
                name, content = (
                    table_name(header.sectname, 0),
                    self._read(header.offset, header.size),
                )
                writable = not header.segname.startswith(b"__TEXT")
                address = header.addr + self.shift
                yield Section(name, address, len(content), _kind(name, header), writable, content)

    def _symbols(self, table: Any) -> Iterator[int]:
        """Adds the symbols to the image, and yields the value of each."""
        image, names = self.image, self._read(table.stroff, table.strsize)
        records = self._read(table.symoff, 16 * table.nsyms)
        for offset, kind, _, _, value in struct.iter_unpack("<IBBHQ", records):
            name, address = table_name(names, offset), value + self.shift
            if kind & 0xEE == 0:
                address = image.imported(name.removeprefix("_"))
            # A name that starts otherwise is the assembler's label.
            elif kind & 0xEE == 0xE and name.startswith("_") and image.section_at(address):
                exported = kind & 0x11 == 1 and image.role == "library"
                image.symbols.append(Symbol(address, 0, name[1:], image.is_code(address), exported))
            yield address

    def _bind(self, table: bytes) -> None:
        """Says which symbol each stub and each slot leads to."""
        for header in self.headers:
            kind = header.flags & 0xFF
            if kind in _SLOTS or kind == _STUBS:
                step = header.reserved2 if kind == _STUBS else 8
                places = range(header.addr, header.addr + header.size, step)
                indices = struct.iter_unpack("<I", table[4 * header.reserved1 :])
                for place, (index,) in zip(places, indices, strict=False):
                    if index < len(self.values):
                        self.image.pointers[place + self.shift] = self.values[index]

    def _relocate(self, header: Any) -> None:
        image, addend = self.image, 0
        section = image.section_at(header.addr + self.shift)
        if section is None or section.kind == "unwind" or header.flags & _DEBUG:
            return
        for offset, info in struct.iter_unpack("<II", self._read(header.reloff, 8 * header.nreloc)):
            place, index, kind = section.address + offset, info & 0xFFFFFF, info >> 28
            symbol = self.values[index] if info >> 27 & 1 else None
            stored = int.from_bytes(image.read(place, 1 << (info >> 25 & 3)), "little", signed=True)
            if kind == 0:
                image.pointers[place] = stored + (self.shift if symbol is None else symbol)
            elif section.kind == "code" and image.machine == "x86_64":
                target = stored + (place + 4 if symbol is None else symbol)
                image.code_relocations.append(Reference(place, target, kind == _BRANCH))
            elif symbol is not None and (kind == _BRANCH or kind in _ARM64_PAGES):
                image.code_relocations.append(Reference(place, symbol + addend, kind == _BRANCH))
            addend = index if kind == _ARM64_ADDEND else 0

    def _initializers(self) -> Iterator[int]:
        image = self.image
        for header in self.headers:
            start = header.addr + self.shift
            if header.flags & 0xFF == _INIT_POINTERS and not header.flags & _DEBUG:
                yield from map(image.pointer, range(start, start + header.size, 8))
            elif header.flags & 0xFF == _INIT_OFFSETS:
                offsets = struct.iter_unpack("<I", image.read(start, header.size))
                yield from (image.base + offset for (offset,) in offsets)


def _kind(name: str, header: Any) -> Kind:
    kind = header.flags & 0xFF
    if kind == _STUBS or name == "__stub_helper":
        return "stubs"
    if kind in _SLOTS:
        return "slots"
    if kind in (_INIT_POINTERS, _INIT_OFFSETS):
        return "initializers"
    if name in _UNWIND:
        return "unwind"
    return "code" if header.flags & _INSTRUCTIONS else "data"
