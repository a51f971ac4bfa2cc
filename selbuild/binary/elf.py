"""ELF. pyelftools reads the structure; the long tables of fixed records are unpacked in bulk."""

from __future__ import annotations

import io
import struct
from collections.abc import Iterator
from typing import Any

from elftools.common.exceptions import ELFError
from elftools.construct import ConstructError
from elftools.elf.elffile import ELFFile

from selbuild.binary import elf_relocations, unwind
from selbuild.binary.image import (
    OBJECT_BASE,
    Image,
    Kind,
    Role,
    Section,
    Symbol,
    Unsupported,
    table_name,
)
from selbuild.formats.flatbuffer import Damaged
from selbuild.formats.text import Buffer

_MACHINES = {"EM_AARCH64": "arm64", "EM_ARM": "arm", "EM_X86_64": "x86_64", "EM_386": "x86"}
_WRITE, _ALLOC, _EXECUTE = 1, 2, 4
_FUNCTION, _SECTION, _FILE, _THREAD_LOCAL, _INDIRECT_FUNCTION = 2, 3, 4, 6, 10
_EXTENDED_INDEX, _RESERVED_INDEX = 0xFFFF, 0xFF00
_NEEDED = 1
_KINDS: tuple[tuple[tuple[str, ...], Kind], ...] = (
    ((".plt", ".iplt"), "stubs"),
    ((".got", ".igot"), "slots"),
    ((".init_array", ".preinit_array", ".ctors"), "initializers"),
    ((".eh_frame", ".gcc_except_table", ".ARM.ex"), "unwind"),
    ((".interp",), "tables"),
)


def read_elf(data: Buffer, name: str) -> Image:
    try:
        file = ELFFile(io.BytesIO(data) if isinstance(data, bytes) else data)  # type: ignore[arg-type]
        if not file.little_endian:
            raise Unsupported("it is big-endian", "only little-endian binaries are read")
        return _Reader(file, data).image(name)
    except (ELFError, ConstructError, ValueError, OverflowError, IndexError):
        raise Damaged("its ELF headers cannot be read") from None


class _Reader:
    def __init__(self, file: ELFFile, data: Buffer) -> None:
        self.file, self.data = file, data
        self.word = file.elfclass // 8
        self.is_object = file["e_type"] == "ET_REL"
        count, step = file.num_sections(), file["e_shentsize"]
        if not count:
            raise Unsupported("it has no section headers", "pass it as it was before sstrip")
        if step < file.structs.Elf_Shdr.sizeof() or file["e_shoff"] + count * step > len(data):
            raise Damaged("its section headers lie past its end")
        starts = range(file["e_shoff"], file["e_shoff"] + count * step, step)
        self.headers = [file.structs.Elf_Shdr.parse(data[at : at + step]) for at in starts]
        self.unread = 2 * len(data)
        self.sections = dict(self._sections())

    def content(self, header: Any) -> bytes:
        if header.sh_type == "SHT_NOBITS":
            return b""
        self.unread -= header.sh_size
        if header.sh_offset + header.sh_size > len(self.data) or self.unread < 0:
            raise Damaged("a section lies past its end, or on top of another")
        return self.data[header.sh_offset : header.sh_offset + header.sh_size]

    def _sections(self) -> Iterator[tuple[int, Section]]:
        """Those that `size` counts as text or data."""
        names = self.content(self.headers[self.file.get_shstrndx()])
        free = OBJECT_BASE
        for index, header in enumerate(self.headers):
            flags, name = header.sh_flags, table_name(names, header.sh_name)
            is_empty = header.sh_type == "SHT_NOBITS"
            if not flags & _ALLOC or (is_empty and flags & (_WRITE | _EXECUTE) == _WRITE):
                continue
            if is_empty and name == ".text":
                raise Unsupported("it holds only debug information", "pass the binary itself")
            address = free if self.is_object else header.sh_addr
            free += (header.sh_size + 31) & ~15
            kind = _kind(name, header)
            content = self.content(header)
            yield index, Section(name, address, header.sh_size, kind, bool(flags & _WRITE), content)

    def image(self, name: str) -> Image:
        machine = str(self.file["e_machine"])
        machine = _MACHINES.get(machine, machine.removeprefix("EM_").lower())
        image = Image(name, machine, self.word, self._role(), list(self.sections.values()))
        image.plain_pointers = self.file["e_type"] == "ET_EXEC"
        image.entry = image.code_address(self.file["e_entry"]) or None
        tables = {
            index: self._symbols(image, header)
            for index, header in enumerate(self.headers)
            if header.sh_type in ("SHT_SYMTAB", "SHT_DYNSYM")
        }
        if "__gnu_lto_slim" in image.imports:
            raise Unsupported("it was compiled for LTO, and holds no code", "pass the linked app")
        for header in self.headers:
            if header.sh_type == "SHT_DYNAMIC":
                names = self.content(self.headers[header.sh_link])
                tags = struct.iter_unpack("<qQ" if self.word == 8 else "<iI", self.content(header))
                image.needed += (table_name(names, value) for tag, value in tags if tag == _NEEDED)
            elif header.sh_type in elf_relocations.FORMATS:
                patched = self.sections.get(header.sh_info) if self.is_object else None
                if patched or (header.sh_flags & _ALLOC and not self.is_object):
                    targets = tables.get(header.sh_link, [0])
                    records = self.content(header)
                    elf_relocations.apply(image, header.sh_type, records, targets, patched)
        image.code_relocations.sort()
        pointers = list(_initializers(image))
        image.is_a32 = machine == "arm" and sum(p & 1 for p in pointers) < len(pointers) / 2
        # A firmware's linker script may put the array inside another section.
        named = (s.address for s in image.symbols if s.name.startswith("_GLOBAL__sub_I"))
        image.initializers = [*map(image.code_address, pointers), *named]
        if not self.is_object:
            unwind.read_elf_tables(image)
        return image

    def _role(self) -> Role:
        if self.is_object:
            return "object"
        has_loader = any(section.name == ".interp" for section in self.sections.values())
        return "executable" if has_loader or self.file["e_type"] == "ET_EXEC" else "library"

    def _symbols(self, image: Image, header: Any) -> list[int]:
        """Adds a table's symbols to the image, and returns the value of each."""
        names, records = self.content(self.headers[header.sh_link]), self.content(header)
        rows: Iterator[tuple[int, ...]] = (
            struct.iter_unpack("<IBBHQQ", records)
            if self.word == 8
            else (
                (name, info, other, index, value, size)
                for name, value, size, info, other, index in struct.iter_unpack("<IIIBBH", records)
            )
        )
        exported = header.sh_type == "SHT_DYNSYM"
        large = [h for h in self.headers if h.sh_type == "SHT_SYMTAB_SHNDX"]
        large_indices = self.content(large[0]) if large else b""
        values: list[int] = []
        source = ""
        for offset, info, _, index, value, size in rows:
            name, kind = table_name(names, offset), info & 15
            if index == _EXTENDED_INDEX:
                section = self.sections.get(
                    *struct.unpack_from("<I", large_indices, 4 * len(values))
                )
            else:
                section = self.sections.get(index) if index < _RESERVED_INDEX else None
            if kind == _FILE:
                source = name
            elif section is None:
                if name and (not index or name == "__gnu_lto_slim"):
                    value = image.imported(name.partition("@")[0])
                elif self.is_object:
                    value = 0
            else:
                value += section.address * self.is_object
                is_function = kind in (_FUNCTION, _INDIRECT_FUNCTION)
                # Labels and Arm's `$t` and `$d` mark places; they are not things.
                if (size or is_function) and kind not in (_SECTION, _THREAD_LOCAL):
                    start = image.code_address(value) if is_function else value
                    file = source if info < 16 else ""
                    image.symbols.append(Symbol(start, size, name, is_function, exported, file))
            values.append(value)
        return values


def _kind(name: str, header: Any) -> Kind:
    if header.sh_type in ("SHT_INIT_ARRAY", "SHT_PREINIT_ARRAY") and not header.sh_flags & _EXECUTE:
        return "initializers"
    for prefixes, kind in _KINDS:
        if name.startswith(prefixes):
            return kind
    if header.sh_flags & _EXECUTE:
        return "code"
    is_data = header.sh_type in ("SHT_PROGBITS", "SHT_NOBITS", "SHT_FINI_ARRAY", "SHT_INIT_ARRAY")
    return "data" if is_data else "tables"


def _initializers(image: Image) -> Iterator[int]:
    for section in image.sections:
        if section.kind == "initializers":
            for place in range(section.address, section.address + len(section.data), image.word):
                yield image.pointer(place)
