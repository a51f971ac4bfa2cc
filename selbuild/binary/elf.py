"""ELF, as LIEF parses it. LIEF passes over what it cannot read, so its counts are checked."""

import re
import struct
from collections.abc import Container, Iterable, Iterator

from lief import ELF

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
    Unwind,
    name_of,
)
from selbuild.formats.flatbuffer import Damaged

_Type, _Symbol = ELF.Section.TYPE, ELF.Symbol.TYPE
_MACHINES = {"aarch64": "arm64", "i386": "x86"}
_ROUND = 1024
_WRITE, _ALLOC, _EXECUTE = 1, 2, 4
_KINDS: tuple[tuple[tuple[str, ...], Kind], ...] = (
    ((".plt", ".iplt"), "stubs"),
    ((".got", ".igot"), "slots"),
    ((".init_array", ".preinit_array", ".ctors"), "initializers"),
    ((".eh_frame", ".gcc_except_table", ".ARM.ex"), "unwind"),
    ((".interp",), "tables"),
)
# Relocation types, by the ends of their names.
_CALLS = ("PLT32", "CALL26", "JUMP26", "_CALL", "JUMP24", "PC24", "X86_PC32")
# Counted from the end of the instruction, so the addend is 4 short of the target.
_FROM_NEXT_INSTRUCTION = ("64_PC32", "X86_64_PLT32", "64_GOTPCREL", "GOTPCRELX")
# Where a record has no addend, these find theirs in the word that they patch.
_WHOLE_WORDS = ("RELATIVE", "ARM_ABS32", "TARGET1", "X86_32", "X86_GOTOFF")

# The part that describes the whole file, up to its first attribute.
_ATTRIBUTES = re.compile(rb"A....aeabi\0\x01(....)", re.DOTALL)
_NUMBER = rb"[\x80-\xff]{0,9}[\0-\x7f]"
# A tag, and the text or number that its kind calls for. Tag 32 has both.
_ATTRIBUTE = re.compile(
    rb"(?:[\4\5\x41\x43]|\x20%b)[^\0]*\0|(%b)(%b)" % (_NUMBER, _NUMBER, _NUMBER), re.DOTALL
)
_MVE = bytes([48])

# Version 1, with a sorted table of 32-bit offsets: what every linker writes.
_INDEX_HEADER = b"\x01\x1b\x03\x3b"
_FRAME = struct.Struct("<IIiI")


def read_elf(data: bytes, name: str) -> Image:
    file = _parsed(data)
    header, headers = file.header, list(file.sections)
    is_object = header.file_type == header.FILE_TYPE.REL
    is_fixed = header.file_type == header.FILE_TYPE.EXEC
    sections = dict(_sections(headers, is_object))
    role: Role = "executable" if is_fixed or file.has_interpreter else "library"
    machine = getattr(header.machine_type, "name", "unknown").lower()
    machine, word = _MACHINES.get(machine, machine), 8 if data[4] == 2 else 4
    image = Image(name, machine, word, "object" if is_object else role, list(sections.values()))
    image.plain_pointers = is_fixed
    loaded = [segment for segment in file.segments if segment.type == ELF.Segment.TYPE.LOAD]
    in_ram = {index: h for index, h in enumerate(headers) if _takes_ram(h, loaded)}
    for taking in in_ram.values():
        image.ram[name_of(taking)] += taking.size
    if machine == "arm" and (attributes := file.get_section(".ARM.attributes")):
        image.has_mve = _has_mve(bytes(attributes.content))
    image.entry = image.code_address(header.entrypoint) or None
    entries = file.dynamic_entries
    image.needed = [name_of(e) for e in entries if isinstance(e, ELF.DynamicEntryLibrary)]
    dynamic = list(_symbols(image, file.dynamic_symbols, sections, (), exported=True))
    static = list(_symbols(image, file.symtab_symbols, sections, in_ram, exported=False))
    if "__gnu_lto_slim" in image.imports:
        raise Unsupported("it was compiled for LTO, and holds no code", "pass the linked app")
    if is_object:
        patched = {headers[index].offset: section for index, section in sections.items()}
        for record in file.object_relocations:
            if record.section and record.section.flags & _ALLOC:
                _relocate(image, record, static, patched.get(record.section.offset))
        image.code_relocations.sort()
    else:
        for record in (*file.dynamic_relocations, *file.pltgot_relocations):
            _relocate(image, record, dynamic, None)
        _read_unwind_tables(image)
    pointers = list(image.initializer_words())
    image.is_a32 = machine == "arm" and sum(p & 1 for p in pointers) < len(pointers) / 2
    # A firmware's linker script may put the array inside another section.
    named = (s.address for s in image.symbols if s.name.startswith("_GLOBAL__sub_I"))
    image.initializers = [*map(image.code_address, pointers), *named]
    return image


def _parsed(data: bytes) -> ELF.Binary:
    if data[5:6] == b"\2":
        raise Unsupported("it is big-endian", "only little-endian binaries are read")
    start, step, count = struct.unpack_from("<40xQ10x2H" if data[4] == 2 else "<32xI10x2H", data)
    if start + step * max(count, 1) > len(data):
        raise Damaged("its section headers lie past its end")
    if not start:
        raise Unsupported("it has no section headers", "pass it as it was before sstrip")
    if not count:
        raise Unsupported("it has over 65,279 sections", "pass the linked app")
    config = ELF.ParserConfig()
    config.parse_notes = config.parse_overlay = config.parse_symbol_versions = False
    config.count_mtd = config.DYNSYM_COUNT.SECTION
    file = ELF.parse(data, config)
    if file is None or len(file.sections) != count:
        raise Damaged("its ELF headers cannot be read")
    stored = [s for s in file.sections if s.type != _Type.NOBITS]
    if max((s.offset + s.size for s in stored), default=0) > len(data):
        raise Damaged("a section lies past its end")
    if sum(s.size for s in stored) > 2 * len(data):
        raise Damaged("its sections lie on top of each other")
    for kind, read in ((_Type.SYMTAB, file.symtab_symbols), (_Type.DYNSYM, file.dynamic_symbols)):
        if len(read) < sum(s.size // (s.entry_size or 1) for s in stored if s.type == kind):
            raise Damaged("its symbols cannot be read")
    return file


def _sections(headers: list[ELF.Section], is_object: bool) -> Iterator[tuple[int, Section]]:
    free = OBJECT_BASE
    for index, header in enumerate(headers):
        name, flags, size = name_of(header), header.flags, header.size
        if header.type == _Type.NOBITS and name == ".text":
            raise Unsupported(*DEBUG_ONLY)
        if flags & _ALLOC and header.type != _Type.NOBITS and size:
            address = free if is_object else header.virtual_address
            free += (size + 31) & ~15
            kind, content = _kind(name, header), bytes(header.content)
            yield index, Section(name, address, kind, bool(flags & _WRITE), content)


def _takes_ram(header: ELF.Section, loaded: list[ELF.Segment]) -> bool:
    """Start-up code copies a section to RAM if it is stored at another address than its own."""
    is_copied = any(
        0 <= (at := header.offset - segment.file_offset) < segment.physical_size
        and segment.physical_address + at != header.virtual_address
        for segment in loaded
    )
    is_variable = header.flags & _WRITE or header.type == _Type.NOBITS
    # A heap that runs from anywhere up to a round address is whatever the rest leaves.
    start = header.virtual_address
    is_left = "heap" in name_of(header) and start % _ROUND and not (start + header.size) % _ROUND
    return (
        bool(header.flags & _ALLOC and header.size and (is_variable or is_copied)) and not is_left
    )


def _kind(name: str, header: ELF.Section) -> Kind:
    by_name = (kind for prefixes, kind in _KINDS if name.startswith(prefixes))
    if header.flags & _EXECUTE:
        return next(by_name, "code")
    if header.type in (_Type.INIT_ARRAY, _Type.PREINIT_ARRAY):
        return "initializers"
    return next(by_name, "data" if header.type in (_Type.PROGBITS, _Type.FINI_ARRAY) else "tables")


def _symbols(
    image: Image,
    table: Iterable[ELF.Symbol],
    sections: dict[int, Section],
    in_ram: Container[int],
    *,
    exported: bool,
) -> Iterator[int]:
    """Adds a table's symbols to the image, and yields the value of each."""
    source = ""
    for symbol in table:
        name, value, size, kind = name_of(symbol), symbol.value, symbol.size, symbol.type
        section = sections.get(symbol.shndx)
        if size and symbol.shndx in in_ram:
            image.variables[name] += size
        if kind == _Symbol.FILE:
            source = name
        elif section:
            value += section.address * (image.role == "object")
            is_function = kind in (_Symbol.FUNC, _Symbol.GNU_IFUNC)
            # Labels and Arm's `$t` and `$d` mark places; they are not things.
            if (size or is_function) and kind not in (_Symbol.SECTION, _Symbol.TLS):
                start = image.code_address(value) if is_function else value
                file = source if symbol.information < 16 else ""
                image.symbols.append(Symbol(start, size, name, is_function, exported, file))
        elif name and (not symbol.shndx or name == "__gnu_lto_slim"):
            value = image.imported(name.partition("@")[0])
        elif image.role == "object":
            value = 0
        yield value


def _relocate(
    image: Image, record: ELF.Relocation, symbols: list[int], patched: Section | None
) -> None:
    """`patched` is the section that it applies to, in an object file."""
    kind, addend = getattr(record.type, "name", ""), record.addend
    place = record.address + (patched.address if patched else 0)
    if not addend and kind.endswith(_WHOLE_WORDS):
        addend = image.word_at(place)
    symbol = symbols[record.info] if record.info else 0
    target = symbol if symbol < 0 else symbol + addend + 4 * kind.endswith(_FROM_NEXT_INSTRUCTION)
    if patched and patched.kind == "code":
        image.code_relocations.append(Reference(place, target, kind.endswith(_CALLS)))
    else:
        image.pointers[place] = target


def _has_mve(section: bytes) -> bool | None:
    """Whether `.ARM.attributes` allows Helium's vector instructions. None if it does not say."""
    if (start := _ATTRIBUTES.match(section)) is None:
        return None
    end = start.start(1) - 1 + int.from_bytes(start[1], "little")
    numbers = dict(_ATTRIBUTE.findall(section, start.end(), min(end, 2**12)))
    return any(numbers.get(_MVE, b""))


def _read_unwind_tables(image: Image) -> None:
    """Stripping leaves them. LIEF says where the functions start, but not where the records lie."""
    for section in image.sections:
        if section.name == ".eh_frame":
            _frames(image, section)
        elif section.name == ".eh_frame_hdr" and section.data.startswith(_INDEX_HEADER):
            for offset in range(12, len(section.data) - 7, 8):
                function = section.address + struct.unpack_from("<i", section.data, offset)[0]
                image.unwind.append(Unwind(section.address + offset, 8, function))
        elif section.name == ".ARM.exidx":
            for offset in range(0, len(section.data) - 7, 8):
                (word,) = struct.unpack_from("<I", section.data, offset)
                place = section.address + offset
                function = place + (word & 0x3FFFFFFF) - (word & 0x40000000)
                image.unwind.append(Unwind(place, 8, image.code_address(function)))


def _frames(image: Image, section: Section) -> None:
    offset = 0
    while offset + _FRAME.size <= len(section.data):
        length, common_entry, relative_start, size = _FRAME.unpack_from(section.data, offset)
        place = section.address + offset
        start = place + 8 + relative_start
        code = image.section_at(start)
        # A record in a rarer encoding does not land in code, and is passed over.
        if length and common_entry and code and code.kind == "code" and start + size <= code.end:
            image.functions[start] = start + size
            image.unwind.append(Unwind(place, length + 4, start))
        offset += length + 4
