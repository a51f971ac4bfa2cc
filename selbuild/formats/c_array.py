"""Bytes kept in C or C++ source, as `xxd -i` and firmware build scripts write them.

Only initialisers are looked at, so any type, attribute or macro may stand around them. A 200 KB
model takes 0.05 s. pycparser takes 6.8 s, and rejects the `__attribute__` that these files have.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import count

from selbuild.diagnostics import failure, quoted
from selbuild.formats import limits
from selbuild.formats.cpp import CHARACTER, STRING, without_comments
from selbuild.formats.text import Buffer, decode, location_at, reject_merge_conflict

_ROW = re.compile(rb",(?:[^,|]{1,200},){7}")
_NUMBER = rf"(?:\([\w :]+\)\s*)?(?:-?[0-9]\w*|{CHARACTER})"
# A file that is meant for `#include` holds the numbers alone.
_INITIALISER = re.compile(
    rf"(?:\A|\{{)\s*(?=(?:{_NUMBER}\s*,\s*){{8}})([^{{}}]*)|=\s*(?:\{{\s*)?(?=\")"
)
_PIECE = re.compile(rf"\s*({STRING})")
_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{1,2})|([0-7]{1,3})|(.))")
_LETTERS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_NAME = re.compile(r"\b(\w+)\s*\[[^\[#]*\Z|\b(\w+)[\s={]*\Z")
_HEAD = 16
# In characters. No model fits in less.
_SHORTEST = 64
_BLOCK = 2**18
_PLAIN = b"0123456789abcdefABCDEFxXuU, \t\r\n"
# Stands for a block of lines that hold nothing but numbers, by where it lies in the file.
_FOLDED = re.compile("\x01([0-9]+):([0-9]+)")


@dataclass(frozen=True)
class Array:
    path: str
    data: Buffer
    # The file without its comments, and where in it the initialiser is.
    code: str
    start: int
    end: int
    is_string: bool

    @property
    def name(self) -> str:
        declaration = self.code[max(self.start - 200, 0) : self.start].rpartition(";")[2]
        found = _NAME.search(declaration)
        return (found[1] or found[2]) if found else ""

    @property
    def head(self) -> bytes:
        """The first bytes, which is enough to tell a format; none if they are not plain numbers."""
        if self.is_string:
            return _unescaped(self.code[self.start : min(self.end, self.start + 4096)])[:_HEAD]
        try:
            width = _width(values := self._first_values())
            return b"".join(_bytes(str(value), width) for value in values)
        except (ValueError, OverflowError):
            return b""

    def read(self) -> bytes:
        reject_merge_conflict(self.code, self.path)
        if self.is_string:
            return _unescaped(self.code[self.start : self.end])
        parts, width, offset = [], _width(self._first_values()), self.start
        for folded in _FOLDED.finditer(self.code, self.start, self.end):
            parts.append(self._packed(self.code[offset : folded.start()], offset, width))
            block = self.data[int(folded[1]) : int(folded[2])].decode("latin-1")
            parts.append(self._packed(block, offset := folded.end(), width))
        return b"".join([*parts, self._packed(self.code[offset : self.end], offset, width)])

    def _first_values(self) -> list[int]:
        start = self.code[self.start : min(self.end, self.start + 4096)]
        return [_value(item) for item in start.split(",")[:-1][:_HEAD]]

    def _packed(self, items: str, offset: int, width: int) -> bytes:
        if not (items := items.rstrip().removesuffix(",")):
            return b""
        if width == 1 and (data := _two_digit_hex(items)) is not None:
            return data
        packed = bytearray()
        for item in re.finditer("(?<![^,])[^,]*", items):
            try:
                packed += _bytes(item[0], width)
            except ValueError:
                at, shown = item.end() - len(item[0].lstrip()), quoted(" ".join(item[0].split()))
                place = location_at(self.code, offset + at, self.path)
                message = f"the model's array holds {shown}, which is not a number"
                raise failure("syntax", message, place, "pass the model's own file") from None
        return bytes(packed)


def find_arrays(data: Buffer, path: str) -> Iterator[Array]:
    """Each long list of numbers, and each long string that a variable is set to."""
    if data.find(b"\\") < 0 and not _ROW.search(data):
        return
    code = without_comments(decode(b"".join(_folded(data, path)), path), keep_lines=True)
    code = code.replace("'{'", "123").replace("'}'", "125").replace("','", " 44")
    position, counter = 0, count(1)
    while found := _INITIALISER.search(code, position):
        start, position = found.span(1) if found[1] else (found.end(), found.end())
        while not found[1] and (piece := _PIECE.match(code, position)):
            position = piece.end()
        if position - start < _SHORTEST:
            continue
        limits.require(next(counter), limits.ARRAYS, "arrays", path)
        yield Array(path, data, code, start, position, not found[1])


def _folded(data: Buffer, path: str) -> Iterator[bytes]:
    """The file with the bulk of its arrays left in place, where they take no memory."""
    limits.require(len(data), limits.SOURCE_BYTES, "bytes of source", path)
    start, follows_rows = 0, False
    while start < len(data):
        end = data.find(b"\n", start + _BLOCK) + 1 or len(data)
        block = data[start:end]
        is_rows = block.endswith((b",\n", b", \n", b",\r\n")) and not block.translate(None, _PLAIN)
        folded = is_rows and follows_rows
        yield b"\x01%d:%d" % (start, end) + b"\n" * block.count(b"\n") if folded else block
        start, follows_rows = end, is_rows


def _two_digit_hex(body: str) -> bytes | None:
    """The usual form, in one call and with no object for each number."""
    try:
        data = bytes.fromhex(body.replace("0x", "  ").replace(",", " "))
    except ValueError:
        return None
    return data if len(data) == body.count("0x") == body.count(",") + 1 else None


def _value(item: str) -> int:
    text = item.strip()
    if text.startswith("("):  # A cast.
        text = text.partition(")")[2].strip()
    if re.fullmatch(CHARACTER, text):
        return _unescaped(f'"{text[1:-1]}"' if text != "'\"'" else r'"\""')[0]
    text = text.rstrip("uUlL")
    return int(text, 8 if re.fullmatch("0[0-7]+", text) else 0)


def _width(values: list[int]) -> int:
    """Some scripts write words, to align the array. A model's identifier fills one."""
    bits = max(map(int.bit_length, values), default=0)
    return 1 if bits <= 8 else 2 if bits <= 16 else 4 if bits <= 32 else 8


@lru_cache(maxsize=4096)
def _bytes(item: str, width: int) -> bytes:
    return (_value(item) % (1 << 8 * width)).to_bytes(width, "little")


def _unescaped(literals: str) -> bytes:
    def character(escape: re.Match[str]) -> str:
        if escape[3]:
            return _LETTERS.get(escape[3], escape[3])
        return chr(int(escape[1], 16) if escape[1] else int(escape[2], 8) & 0xFF)

    pieces = re.findall(r'"([^"\\\n]*(?:\\.[^"\\\n]*)*)"?', literals)
    return "".join(_ESCAPE.sub(character, piece) for piece in pieces).encode("latin-1", "replace")
