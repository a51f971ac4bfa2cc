"""Mach-O, as LIEF parses it. LIEF passes over what it cannot read, so the bounds are checked."""

import struct
from collections.abc import Iterator

from lief import MachO

from selbuild.binary.image import (
    DEBUG_ONLY,
    OBJECT_BASE,
    Image,
    Kind,
    Reference,
    Role,
    Section,
    Symbol,
    Unsupported,
    name_of,
)
from selbuild.formats.flatbuffer import Damaged

_MACHINES = {0x0100000C: "arm64", 0x01000007: "x86_64", 0x0200000C: "arm64_32", 12: "armv7"}
_ROLES: dict[int, Role] = {1: "object", 2: "executable"}
_DEBUG_FILE = 10
_ZERO_FILLED = (0x1, 0xC, 0x12)
_KINDS: dict[int | str, Kind] = {
    **dict.fromkeys((0x6, 0x7), "slots"),
    **dict.fromkeys((0x8, "__stub_helper"), "stubs"),
    **dict.fromkeys((0x9, 0x16), "initializers"),
    **dict.fromkeys(("__eh_frame", "__unwind_info", "__gcc_except_tab"), "unwind"),
}
_INSTRUCTIONS, _DEBUG = 0x80000400, 0x02000000
_BRANCH, _ARM64_PAGES, _ARM64_ADDEND = 2, (3, 5), 10


def read_macho(data: bytes, name: str) -> Image:
    if struct.unpack_from("<I", data, 20)[0] > len(data):
        raise Damaged("its load commands lie past its end")
    config = MachO.ParserConfig()
    config.parse_dyld_exports = False
    parsed = MachO.parse(data, config)
    file = parsed.at(0) if parsed else None
    if file is None or len(file.commands) != file.header.nb_cmds:
        raise Damaged("its load commands cannot be read")
    cpu, _, kind = struct.unpack_from("<3I", data, 4)
    if kind == _DEBUG_FILE:
        raise Unsupported(*DEBUG_ONLY)
    table, role = file.symbol_command, _ROLES.get(kind, "library")
    ends = [segment.file_offset + segment.file_size for segment in file.segments]
    if max([*ends, table.strings_offset + table.strings_size if table else 0]) > len(data):
        raise Damaged("a segment or a table lies past its end")
    if table and len(file.symbols) < table.numberof_symbols:
        raise Damaged("its symbols cannot be read")
    shift, word = OBJECT_BASE * (role == "object"), 8 if file.header.is_64bit else 4
    sections = list(_sections(file, data, shift))
    image = Image(name, _MACHINES.get(cpu, f"cpu{cpu}"), word, role, [s for _, s in sections])
    image.needed = [name_of(library).rpartition("/")[2] for library in file.libraries]
    for header in file.sections:
        if header.segment_name.startswith("__DATA"):
            image.ram[name_of(header)] += header.size
    values = list(_symbols(image, file, shift))
    if role == "object":
        for header, section in sections:
            start = header.relocation_offset
            _relocate(image, section, data[start : start + 8 * header.numberof_relocations], values)
        image.code_relocations.sort()
    else:
        _fix_up(image, file)
    image.initializers = list(image.initializer_words())
    for header, section in sections:
        if header.type == MachO.Section.TYPE.INIT_FUNC_OFFSETS:
            offsets = struct.iter_unpack("<I", section.data)
            image.initializers = [file.imagebase + offset for (offset,) in offsets]
    return image


def _sections(
    file: MachO.Binary, data: bytes, shift: int
) -> Iterator[tuple[MachO.Section, Section]]:
    unread = 2 * len(data)
    for header in file.sections:
        name, flags, type = name_of(header), header.flags.value, getattr(header.type, "value", 0)
        if type not in _ZERO_FILLED and not flags & _DEBUG:
            content = data[header.offset : header.offset + header.size]
            if len(content) < header.size or (unread := unread - header.size) < 0:
                raise Damaged("a section lies past its end, or on top of another")
            kind = _KINDS.get(type, _KINDS.get(name, "code" if flags & _INSTRUCTIONS else "data"))
            writable = header.segment_name != "__TEXT"
            yield header, Section(name, header.virtual_address + shift, kind, writable, content)


def _symbols(image: Image, file: MachO.Binary, shift: int) -> Iterator[int]:
    """Adds the symbols to the image, and yields the value of each."""
    for symbol in file.symbols:
        name, kind, address = name_of(symbol), symbol.raw_type, symbol.value + shift
        if kind & 0xEE == 0:
            address = image.imported(name.removeprefix("_"))
        # A name that starts otherwise is the assembler's label. Objective-C's have no underscore.
        elif (
            kind & 0xEE == 0xE and name.startswith(("_", "-[", "+[")) and image.section_at(address)
        ):
            exported = kind & 0x11 == 1 and image.role == "library"
            name = name.removeprefix("_")
            image.symbols.append(Symbol(address, 0, name, image.is_code(address), exported))
        yield address


def _fix_up(image: Image, file: MachO.Binary) -> None:
    """Does what the loader would."""
    image.plain_pointers = image.role == "executable" and not file.is_pie
    for record in file.relocations:
        is_chained = isinstance(record, MachO.RelocationFixup)
        place = record.address
        image.pointers[place] = record.target if is_chained else image.word_at(place)  # type: ignore[attr-defined]
    defined = {symbol.name: symbol.address for symbol in image.symbols}
    for binding in file.bindings:
        if binding.symbol:
            name = name_of(binding.symbol).removeprefix("_")
            is_own = name in defined
            target = defined[name] + binding.addend if is_own else image.imported(name)
            image.pointers[binding.address] = target
    starts = file.function_starts.functions if file.function_starts else []
    image.functions = {file.imagebase + start: file.imagebase + start for start in starts}
    image.entry = file.imagebase + file.main_command.entrypoint if file.main_command else None


def _relocate(image: Image, section: Section, records: bytes, symbols: list[int]) -> None:
    """Of an object file. LIEF loses their addends and their widths."""
    addend = 0
    for offset, info in struct.iter_unpack("<II", records if section.kind != "unwind" else b""):
        place, index, kind = section.address + offset, info & 0xFFFFFF, info >> 28
        symbol = symbols[index] if info >> 27 & 1 else None
        stored = int.from_bytes(image.read(place, 1 << (info >> 25 & 3)), "little", signed=True)
        if kind == 0:
            image.pointers[place] = stored + (OBJECT_BASE if symbol is None else symbol)
        elif section.kind == "code" and image.machine == "x86_64":
            target = stored + (place + 4 if symbol is None else symbol)
            image.code_relocations.append(Reference(place, target, kind == _BRANCH))
        elif symbol is not None and (kind == _BRANCH or kind in _ARM64_PAGES):
            image.code_relocations.append(Reference(place, symbol + addend, kind == _BRANCH))
        addend = index if kind == _ARM64_ADDEND else 0
