"""What ELF's relocations put where, as far as that is an address."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence

from selbuild.binary.image import Image, Reference, Section
from selbuild.binary.leb128 import numbers
from selbuild.formats.flatbuffer import Damaged

_ANDROID_REL, _ANDROID_RELA, _ANDROID_RELR = 0x60000001, 0x60000002, 0x6FFFFF00
FORMATS = ("SHT_REL", "SHT_RELA", "SHT_RELR", _ANDROID_REL, _ANDROID_RELA, _ANDROID_RELR)

# Relocation types, by machine.
_CALLS = {"x86_64": {4}, "arm64": {282, 283}, "arm": {1, 10, 28, 29, 30}, "x86": {2, 4}}
# Counted from the end of the instruction, so the addend is 4 short of the target.
_FROM_NEXT_INSTRUCTION = {"x86_64": {2, 4, 9, 41, 42}}
# Where a record has no addend, these types find theirs in the word that they patch.
_WHOLE_WORDS = {"arm": {2, 23, 38}, "x86": {1, 8, 9}}

# The place, the symbol and type in one number, and the addend.
_Record = tuple[int, int, int | None]


def apply(
    image: Image, format: str | int, data: bytes, symbols: Sequence[int], patched: Section | None
) -> None:
    """`patched` is the section that they apply to, in an object file."""
    type_bits = 32 if image.word == 8 else 8
    calls, early, whole = (
        types.get(image.machine, set()) for types in (_CALLS, _FROM_NEXT_INSTRUCTION, _WHOLE_WORDS)
    )
    origin = patched.address if patched else 0
    for offset, info, addend in _records(image, format, data):
        place, kind = origin + offset, info & ((1 << type_bits) - 1)
        if addend is None:
            in_place = kind in whole or not info
            addend = int.from_bytes(image.read(place, image.word), "little") if in_place else 0
        symbol = symbols[info >> type_bits]
        target = symbol if symbol < 0 else symbol + addend + 4 * (kind in early)
        if patched and patched.kind == "code":
            image.code_relocations.append(Reference(place, target, kind in calls))
        else:
            image.pointers[place] = target


def _records(image: Image, format: str | int, data: bytes) -> Iterator[_Record]:
    word = "Q" if image.word == 8 else "I"
    if format == "SHT_RELA":
        yield from struct.iter_unpack(f"<{word}{word}{word.lower()}", data)
    elif format == "SHT_REL":
        yield from ((place, info, None) for place, info in struct.iter_unpack(f"<2{word}", data))
    elif format in (_ANDROID_REL, _ANDROID_RELA):
        yield from _packed(data, format == _ANDROID_RELA, image.size // image.word)
    else:
        # An even entry is a place; an odd one is a bitmap of the words that follow.
        following, bits = 0, 8 * image.word - 1
        for (entry,) in struct.iter_unpack(f"<{word}", data):
            if entry & 1:
                marked = (bit for bit in range(bits) if entry >> (bit + 1) & 1)
                yield from ((following + bit * image.word, 0, None) for bit in marked)
                following += bits * image.word
            else:
                yield entry, 0, None
                following = entry + image.word


def _packed(data: bytes, has_addends: bool, most: int) -> Iterator[_Record]:
    """Android's format: groups of records, each stating once what its members share."""
    stream = numbers(data[4:], signed=True)

    def take() -> int:
        number = next(stream, None)
        if number is None:
            raise Damaged("its packed relocations are cut short")
        return number

    left, place, addend = take(), take(), 0
    while left > 0:
        count, flags = take(), take()
        if not 0 < count <= left <= most:
            raise Damaged("its packed relocations do not add up")
        same_info, same_step, same_addend, with_addend = (flags & bit for bit in (1, 2, 4, 8))
        step = take() if same_step else 0
        info = take() if same_info else 0
        addend = addend + (take() if same_addend else 0) if with_addend else 0
        for _ in range(count):
            place += step if same_step else take()
            info = info if same_info else take()
            addend += take() if with_addend and not same_addend else 0
            yield place, info, addend if has_addends else None
        left -= count
