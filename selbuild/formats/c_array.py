"""Bytes kept in C or C++ source, as `xxd -i` and firmware build scripts write them.

Only initialisers are looked at, so any type, attribute or macro may stand around them. A 200 KB
model takes 0.05 s. pycparser takes 6.8 s, and rejects the `__attribute__` that these files have.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import count

from selbuild.diagnostics import Location, SelbuildError, error, quoted
from selbuild.formats import limits
from selbuild.formats.text import location_at

_STRING = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"'
_CHARACTER = r"'(?:[^'\\\n]|\\[^\n][0-9a-fA-F]{0,2})'"
# It matches an unclosed string too, so that no text is scanned twice.
_COMMENT = re.compile(rf"({_STRING}?|{_CHARACTER})|//.*|/\*(?s:.*?)(?:\*/|\Z)")
_ROW = re.compile(r",(?:[^,|]{1,200},){7}")
_NUMBER = rf"(?:\([\w :]+\)\s*)?(?:-?[0-9]\w*|{_CHARACTER})"
# A file that is meant for `#include` holds the numbers alone.
_INITIALISER = re.compile(
    rf"(?:\A|\{{)\s*(?=(?:{_NUMBER}\s*,\s*){{8}})([^{{}}]*)|=\s*(?:\{{\s*)?(?=\")"
)
_PIECE = re.compile(rf"\s*({_STRING})")
_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{1,2})|([0-7]{1,3})|(.))")
_LETTERS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_NAME = re.compile(r"\b(\w+)\s*\[[^\[#]*\Z|\b(\w+)[\s={]*\Z")
_HEAD = 16
# In characters. No model fits in less.
_SHORTEST = 64


@dataclass(frozen=True)
class Array:
    path: str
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
        start = self.code[self.start : min(self.end, self.start + 4096)]
        try:
            if self.is_string:
                return _unescaped(start)[:_HEAD]
            return _packed([_value(item) for item in start.split(",")[:-1][:_HEAD]])
        except (ValueError, OverflowError):
            return b""

    def read(self) -> bytes:
        body = self.code[self.start : self.end]
        if self.is_string:
            return _unescaped(body)
        body = body.rstrip().removesuffix(",")
        if (data := _two_digit_hex(body)) is not None:
            return data
        values: list[int] = []
        offset = self.start
        for item in body.split(","):
            try:
                values.append(_value(item))
            except ValueError:
                raise self._not_a_number(item, offset) from None
            offset += len(item) + 1
        return _packed(values, _width(values[:_HEAD]))

    def _not_a_number(self, item: str, offset: int) -> SelbuildError:
        place = location_at(self.code, offset + len(item) - len(item.lstrip()), self.path)
        message = f"the model's array holds {quoted(' '.join(item.split()))}, which is not a number"
        return SelbuildError(error("syntax", message, place, "pass the model's own file"))


def find_arrays(text: str, path: str) -> Iterator[Array]:
    """Each long list of numbers, and each long string that a variable is set to."""
    if "\\" not in text and not _ROW.search(text):
        return
    code = _COMMENT.sub(_blank, text) if "/*" in text or "//" in text else text
    code = code.replace("\\\n", " \n").replace("'{'", "123").replace("'}'", "125")
    code = code.replace("','", " 44")
    position, counter = 0, count(1)
    while found := _INITIALISER.search(code, position):
        start, position = found.span(1) if found[1] else (found.end(), found.end())
        while not found[1] and (piece := _PIECE.match(code, position)):
            position = piece.end()
        if position - start < _SHORTEST:
            continue
        if next(counter) > limits.ARRAYS:
            raise limits.exceeded("arrays", limits.ARRAYS, Location(path))
        yield Array(path, code, start, position, not found[1])


def _blank(match: re.Match[str]) -> str:
    """A comment's line breaks stay, so that errors name the right line."""
    return match[1] or " " + "\n" * match[0].count("\n")


def _two_digit_hex(body: str) -> bytes | None:
    """The usual form, in one call and with no object for each number."""
    try:
        data = bytes.fromhex(body.replace("0x", " ").replace(",", " "))
    except ValueError:
        return None
    return data if len(data) == body.count("0x") == body.count(",") + 1 else None


@lru_cache(maxsize=4096)
def _value(item: str) -> int:
    text = item.strip()
    if text.startswith("("):  # A cast.
        text = text.partition(")")[2].strip()
    if re.fullmatch(_CHARACTER, text):
        return _unescaped(f'"{text[1:-1]}"' if text != "'\"'" else r'"\""')[0]
    text = text.rstrip("uUlL")
    return int(text, 8 if re.fullmatch("0[0-7]+", text) else 0)


def _width(values: list[int]) -> int:
    """Some scripts write words, to align the array. A model's identifier fills one."""
    bits = max(map(int.bit_length, values), default=0)
    return 1 if bits <= 8 else 2 if bits <= 16 else 4 if bits <= 32 else 8


def _packed(values: list[int], width: int = 0) -> bytes:
    width = width or _width(values)
    if width == 1:
        return bytes(value & 0xFF for value in values)
    return b"".join((value % 256**width).to_bytes(width, "little") for value in values)


def _unescaped(literals: str) -> bytes:
    def character(escape: re.Match[str]) -> str:
        if escape[3]:
            return _LETTERS.get(escape[3], escape[3])
        return chr(int(escape[1], 16) if escape[1] else int(escape[2], 8) & 0xFF)

    pieces = re.findall(r'"([^"\\\n]*(?:\\.[^"\\\n]*)*)"?', literals)
    return "".join(_ESCAPE.sub(character, piece) for piece in pieces).encode("latin-1", "replace")
