"""Generated C++ headers, read without a compiler, for directories that have no lock.

tree-sitter's C++ grammar finds syntax errors in the dtype headers that users have stored.
"""

import re
from pathlib import Path

from selbuild.diagnostics import SelbuildError, failure
from selbuild.formats.cpp import STRING
from selbuild.formats.text import read_text
from selbuild.model.dtype import DType

QUOTED = r'"((?:[^"\\\n]|\\.){0,4000})"'

_LONGEST_HEADER = 4 * 2**20
_MACRO = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)(.*)", re.MULTILINE)
_DTYPE_FUNCTION = re.compile(r"should_include_kernel_dtype\s*\([^(){}]*\)\s*\{")
_DTYPE_TEST = re.compile(r"(?:dtype|scalar_type) == [\w:]*::ScalarType::(\w+)")
_SPLIT_BY_FORMATTER = re.compile(r'(?:"|(::))\n[ \t]*(?(1)|")')
_OCTAL = re.compile(rb"\\([0-3][0-7]{2})")


def read_header(path: Path) -> str:
    text = read_text(path)
    if len(text) > _LONGEST_HEADER:
        raise foreign(str(path))
    return _SPLIT_BY_FORMATTER.sub(r"\1", text)


def macros_in(code: str) -> dict[str, str]:
    return {name: " ".join(value.split()) for name, value in _MACRO.findall(code)}


def dtype_function(code: str, path: str) -> str:
    """From the start of `should_include_kernel_dtype`'s body, with one space between tokens."""
    start = _DTYPE_FUNCTION.search(code)
    if start is None:
        raise foreign(path)
    return re.sub(rf"({STRING}?)|\s+", lambda match: match[1] or " ", code[start.end() :]).strip()


def tested_dtypes(expression: str, path: str) -> frozenset[DType]:
    tests = [_DTYPE_TEST.fullmatch(test.strip()) for test in expression.split("||")]
    dtypes = [DType.parse(test[1]) if test else None for test in tests]
    if None in dtypes:
        raise foreign(path)
    return frozenset(filter(None, dtypes))


def literal_bytes(literal: str) -> bytes:
    """What is between the quotes of a generated C++ string, with its octal escapes undone."""
    data = literal.encode(errors="backslashreplace")
    return _OCTAL.sub(lambda match: bytes([int(match[1], 8)]), data)


def unescaped(literal: str) -> str:
    return literal_bytes(literal).decode(errors="replace")


def foreign(path: str) -> SelbuildError:
    message = "selbuild cannot tell what this header allows"
    return failure("foreign-header", message, path, "generate it again, or pass the selector")
