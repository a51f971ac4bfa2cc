"""The addresses that machine code calls or takes.

A disassembler is too slow in Python for megabytes of code, and only a few instructions can hold an
address. A pattern finds those. It also finds bytes that merely look like them, so callers accept a
call only if it lands on the start of a function.
"""

import re
import struct
from collections.abc import Callable, Iterator

from selbuild.binary.image import Image

# The site, the target, and whether it is a call or a jump.
Found = tuple[int, int, bool]
Decoder = Callable[[Image, int, bytes], Iterator[Found]]

_signed = struct.Struct("<i").unpack_from
_word = struct.Struct("<I").unpack_from
_halves = struct.Struct("<HH").unpack_from

_WITHIN_256_MB = rb"(?=...[\x00-\x0f\xf0-\xff])"
_X86_BRANCH = re.compile(rb"[\xe8\xe9]" + _WITHIN_256_MB, re.DOTALL)
# Only a far one can leave its function, for the part that the compiler moved out as cold.
_X86_CONDITIONAL = re.compile(
    rb"\x0f[\x80-\x8f](?!.[\x00-\x03]\0\0|.[\xfc-\xff]\xff\xff)(?=....)", re.DOTALL
)
_X86_RELATIVE = re.compile(rb"[\x05\x0d\x15\x1d\x25\x2d\x35\x3d]" + _WITHIN_256_MB, re.DOTALL)
# Without PIC an address is a plain number: moved to a register, pushed, stored, or indexed from.
_X86_ABSOLUTE = re.compile(
    rb"(?:[\xb8-\xbf\x68]|\xc7(?:[\xc0-\xc7\0-\3\6\7]|\x04.|\x44..|[\x40-\x47].|\x84.{5}|[\x05\x80-\x87].{4})"
    rb"|[\x04\x0c\x14\x1c\x24\x2c\x34\x3c][\x25\x45\x85\x8d\x95\x9d\xb5\xbd\xc5\xcd\xd5\xdd\xf5\xfd]"
    rb"|[\x8b\x8d\xb6][\x80-\xbf])(?=..[^\0]\0)",
    re.DOTALL,
)
# By the byte that holds the opcode.
_ARM64 = re.compile(
    rb"[\x14-\x17\x94-\x97\x90\xb0\xd0\xf0\x10\x30\x50\x70\x91\x58\x5c\x9c"
    rb"\x39\x79\xb9\xf9\x3d\x7d\xbd\xfd]"
)
# Every 32-bit instruction is matched, so that its second half is not taken for another.
_THUMB = re.compile(rb"[\x44\x48-\x4f\x58\x59]|[\xe8-\xff].", re.DOTALL)
_ARM64_FIRST_SAVED = 19


def _extended(value: int, bits: int) -> int:
    return (value & ((1 << bits) - 1)) - ((value >> (bits - 1) & 1) << bits)


def _x86_64(image: Image, start: int, code: bytes) -> Iterator[Found]:
    for pattern in (_X86_BRANCH, _X86_CONDITIONAL, _X86_RELATIVE):
        is_call = pattern is not _X86_RELATIVE
        for match in pattern.finditer(code):
            at = match.end()
            offset = at + 4 + _signed(code, at)[0]
            if not 0 <= offset < len(code):
                yield start + at, start + offset, is_call
    if image.plain_pointers:
        for match in _X86_ABSOLUTE.finditer(code):
            yield start + match.end(), _word(code, match.end())[0], False


def _arm64(image: Image, start: int, code: bytes) -> Iterator[Found]:
    # ADRP puts the page of an address in a register, and a later use adds the rest.
    pages: dict[int, int] = {}
    for match in _ARM64.finditer(code[3::4]):
        at = 4 * match.start()
        (word,), site = _word(code, at), start + at
        if word & 0x7C000000 == 0x14000000:  # B, BL
            yield site, site + 4 * _extended(word, 26), True
            if word >> 31 and pages:
                pages = {r: page for r, page in pages.items() if r >= _ARM64_FIRST_SAVED}
        elif word & 0x1F000000 == 0x10000000:  # ADR, ADRP
            offset = _extended(word >> 3 & 0x1FFFFC | word >> 29 & 3, 21)
            if word >> 31:
                pages[word & 31] = (site & ~0xFFF) + (offset << 12)
            else:
                yield site, site + offset, False
        elif word & 0x3B000000 == 0x18000000:  # LDR of a literal
            yield site, site + 4 * _extended(word >> 5, 19), False
        elif pages:
            is_add = word >> 24 == 0x91
            if (page := pages.get(word >> 5 & 31)) is not None:
                scale = 0 if is_add else 4 if word & 0x04800000 == 0x04800000 else word >> 30
                yield site, page + ((word >> 10 & 0xFFF) << scale), False
            if is_add or word & 0x04400000 == 0x00400000:
                pages.pop(word & 31, None)


def _thumb(image: Image, start: int, code: bytes) -> Iterator[Found]:
    values: dict[int, int] = {}
    literals: set[int] = set()
    # The addresses that were formed from PC, by register; and the one that proved to be the GOT.
    from_pc: dict[int, int] = {}
    got = 0
    padded, opcodes, position = code + b"\0\0\0", code[1::2], 0
    while match := _THUMB.search(opcodes, position):
        at, position = 2 * match.start(), match.end()
        (first, second), site = _halves(padded, at), start + at
        aligned = (site + 4) & ~3
        if site & ~3 in literals:
            position = match.start() + 1
        elif first & 0xFFBF == 0xED9F:  # VLDR of a literal, of one word or two
            literal = aligned + 4 * (second & 0xFF)
            literals.update((literal, literal + (second >> 6 & 4)))
        elif first >> 11 == 0b01001 or first & 0xFF7F == 0xF85F:  # LDR of a literal
            register, offset = first >> 8 & 7, 4 * (first & 0xFF)
            if first >> 15:
                register, offset = second >> 12, (second & 0xFFF) * (1 if first & 0x80 else -1)
            literal = aligned + offset
            literals.add(literal)
            values[register] = int.from_bytes(image.read(literal, 4), "little")
            if image.plain_pointers or image.role == "object":
                yield site, values[register] if image.plain_pointers else literal, False
        elif first & 0xFF78 == 0x4478:  # ADD Rd, PC
            register = first >> 4 & 8 | first & 7
            if register in values:
                is_thunk = second == 0x4700 | register << 3  # BX
                from_pc[register] = (site + 4 + values.pop(register)) & 0xFFFFFFFF
                yield site, from_pc[register], is_thunk
        elif first >> 9 == 0b0101100 or (first >> 4 == 0xF85 and not second & 0xFF0):
            # LDR Rt, [Rn, Rm]: with PIC, g++ reads the GOT so, which may lie in any section.
            base, index = (
                (first & 15, second & 15) if first >> 15 else (first >> 3 & 7, first >> 6 & 7)
            )
            for table in (got, from_pc.get(base, 0), *from_pc.values()) if index in values else ():
                if table and image.section_at(image.word_at(table + values[index]) or -1):
                    got = table
                    yield site, table + values[index], False
                    break
        elif first & 0xFB70 == 0xF240 and not second >> 15:  # MOVW, MOVT
            half = (first & 15) << 12 | (first & 0x400) << 1 | second >> 4 & 0x700 | second & 0xFF
            register = second >> 8 & 15
            if not first & 0x80:
                values[register] = half
            elif register in values:
                values[register] = values[register] & 0xFFFF | half << 16
                if image.plain_pointers:
                    yield site, values[register], False
        elif first >> 11 == 0b11110 and second >> 15 and second & 0x5000:  # B.W, BL, BLX
            sign = first >> 10 & 1
            high = sign << 2 | (second >> 13 & 1 == sign) << 1 | (second >> 11 & 1 == sign)
            offset = _extended(high << 22 | (first & 0x3FF) << 12 | (second & 0x7FF) << 1, 25)
            yield site, (site + 4 if second & 0x1000 else aligned) + offset, True


DECODERS: dict[str, Decoder] = {"x86_64": _x86_64, "arm64": _arm64, "arm": _thumb}


def stub_slot(image: Image, address: int) -> int | None:
    """The slot that the stub at `address` jumps through."""
    code = image.read(address, 16)
    if image.machine != "arm":
        found = DECODERS[image.machine](image, address, code)
        return min(((site, to) for site, to, is_call in found if not is_call), default=(0, None))[1]
    # Stubs are not Thumb: ADD IP, PC; ADD IP, IP; LDR PC, [IP].
    slot = address + 8
    for (word,) in struct.iter_unpack("<I", code[: len(code) & ~3]):
        if word >> 12 == 0xE5BCF:
            return slot + int(word & 0xFFF)
        if word >> 12 in (0xE28FC, 0xE28CC):
            rotated_right = word >> 7 & 30
            slot += (word & 0xFF) * 0x100000001 >> rotated_right & 0xFFFFFFFF
    return None
