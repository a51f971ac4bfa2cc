"""ELF's unwind tables. Stripping leaves them, and they say where each function lies.

LIEF says where the functions start, but not where their records lie.
"""

import struct

from selbuild.binary.image import Image, Section, Unwind

# Version 1, with a sorted table of 32-bit offsets: what every linker writes.
_INDEX_HEADER = b"\x01\x1b\x03\x3b"
_FRAME = struct.Struct("<IIiI")


def read_elf_tables(image: Image) -> None:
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
