"""Where straight-line arm64 code stores the addresses that it makes.

A compiler interleaves the instructions that fill a table, so their order does not say which values
end up side by side. This follows them through registers and the stack; it runs nothing.
"""

import struct
from collections.abc import Iterator

from selbuild.binary.image import Image
from selbuild.binary.instructions import extended

_SP, _STACK = 31, 2**48
# A vector register is two more registers, one for each half.
_LOW, _HIGH = 32, 64


def stored(image: Image, start: int, end: int) -> Iterator[dict[int, int]]:
    """The words written so far, by address: at each call or jump, and at the end."""
    state = _State(image)
    code = image.read(start, (end - start) & ~3)
    for index, (word,) in enumerate(struct.iter_unpack("<I", code)):
        if word & 0x7C000000 == 0x14000000:  # B, BL
            yield state.memory
        else:
            state.step(word, start + 4 * index)
    yield state.memory


class _State:
    """A value that is not known is 0."""

    def __init__(self, image: Image) -> None:
        self.image = image
        self.registers = [0] * 96
        self.registers[_SP] = _STACK
        self.memory: dict[int, int] = {}

    def step(self, word: int, site: int) -> None:
        registers, target, source = self.registers, word & 31, word >> 5 & 31
        if word & 0x1F000000 == 0x10000000:  # ADR, ADRP
            offset = extended(word >> 3 & 0x1FFFFC | word >> 29 & 3, 21)
            registers[target] = (site & ~0xFFF) + (offset << 12) if word >> 31 else site + offset
        elif word & 0xBF800000 == 0x91000000:  # ADD, SUB
            amount = (word >> 10 & 0xFFF) << 12 * (word >> 22 & 1)
            registers[target] = registers[source] + (-amount if word >> 30 & 1 else amount)
        elif word & 0xFFE0FFE0 == 0xAA0003E0:  # MOV
            registers[target] = registers[word >> 16 & 31]
        elif word & 0xFFFFFC00 in (0x9E670000, 0x4E081C00):  # FMOV Dd, Xn; MOV Vd.D[0], Xn
            registers[_LOW + target] = registers[source]
        elif word & 0xFFFFFC00 in (0x9EAF0000, 0x4E181C00):  # Likewise to Vd.D[1].
            registers[_HIGH + target] = registers[source]
        elif word & 0x3A000000 == 0x28000000:
            self._pair(word)
        elif word & 0x3A000000 == 0x38000000 and (word >> 24 & 1 or not word >> 21 & 1):
            self._single(word)

    def _pair(self, word: int) -> None:
        """LDP, STP."""
        is_vector, mode = word >> 26 & 1, word >> 23 & 3
        size = 4 << (word >> 30 if is_vector else word >> 31)
        address = self._address(word, extended(word >> 15, 7) * size, mode == 1, mode == 3)
        for index, register in enumerate((word & 31, word >> 10 & 31)):
            self._move(word, register, address + index * size, size)

    def _single(self, word: int) -> None:
        """LDR, STR, and their unscaled forms."""
        size = 16 if word & 0x04800000 == 0x04800000 else 1 << (word >> 30)
        if word >> 24 & 1:
            address = self._address(word, (word >> 10 & 0xFFF) * size, False, False)
        else:
            mode = word >> 10 & 3
            address = self._address(word, extended(word >> 12, 9), mode == 1, mode == 3)
        self._move(word, word & 31, address, size)

    def _address(self, word: int, offset: int, is_post: bool, is_pre: bool) -> int:
        base = self.registers[word >> 5 & 31]
        if is_post or is_pre:
            self.registers[word >> 5 & 31] += offset
        return base if is_post else base + offset

    def _move(self, word: int, register: int, address: int, size: int) -> None:
        is_vector, is_load = word >> 26 & 1, word >> 22 & 1
        halves = [_LOW + register, _HIGH + register] if is_vector else [register]
        for half, place in zip(halves, range(address, address + size - 7, 8), strict=False):
            if not is_load:
                # Here the number of the stack pointer means zero.
                self.memory[place] = self.registers[half] * (half != _SP)
            elif half != _SP:
                self.registers[half] = self.memory.get(place) or self.image.pointer(place)
