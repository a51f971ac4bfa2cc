"""The table of an emitted `selected_op_variants.h`, read back without a compiler."""

from __future__ import annotations

import re

from selbuild.diagnostics import SelbuildError, error, failure, quoted
from selbuild.model.build import DtypeTable
from selbuild.model.dtype import EXECUTORCH_DTYPES, DType
from selbuild.read.text import location_at

EVERY_DTYPE = frozenset(EXECUTORCH_DTYPES)

# The second line of a header: what kind it is, and the version of its layout.
TABLE_MARK = "// selbuild-op-variants/1 table"
OPEN_MARK = "// selbuild-op-variants/1 keeps everything"
ANY, NONE, SPARE = "kAny", "kNone", "kUsedByModels"

_SPARE = re.compile(rf"^constexpr Dtypes {SPARE} = ([\w |]+);$", re.MULTILINE)
_ROWS = re.compile(r"^inline constexpr Row kRows\[\] = \{\n(.*?)^\};$", re.MULTILINE | re.DOTALL)
_ROW = re.compile(r'\s*\{"((?:[^"\\]|\\[0-3][0-7]{2})*)", ([\w |]+)\},\s*(?://.*)?')
_OCTAL = re.compile(rb"\\([0-3][0-7]{2})")


def literal_bytes(literal: str) -> bytes:
    """What is between the quotes of a generated C++ string, with its octal escapes undone."""
    data = literal.encode(errors="backslashreplace")
    return _OCTAL.sub(lambda match: bytes([int(match[1], 8)]), data)


def is_op_variants(text: str) -> bool:
    """Whether selbuild wrote this header, in a layout that it can read."""
    return TABLE_MARK in text or OPEN_MARK in text


def read_op_variants(text: str, path: str) -> DtypeTable:
    """Raises SelbuildError for another tool's header, or one that was changed beyond its rows."""
    if OPEN_MARK in text:
        return DtypeTable()
    spare, rows = _SPARE.search(text), _ROWS.search(text)
    if TABLE_MARK not in text or spare is None or rows is None:
        message = "this is not a dtype header that this version of selbuild wrote"
        raise failure("foreign-header", message, path, "generate it with 'selbuild emit'")

    def damaged(problem: str, offset: int) -> SelbuildError:
        place = location_at(text, offset, path)
        return SelbuildError(error("foreign-header", problem, place, "generate the header again"))

    names = {dtype.name: frozenset([dtype]) for dtype in EXECUTORCH_DTYPES}
    names |= {ANY: EVERY_DTYPE, NONE: frozenset()}

    def dtypes(expression: str, offset: int) -> frozenset[DType]:
        words = [word.strip() for word in expression.split("|")]
        if unknown := [word for word in words if word not in names]:
            raise damaged(f"unknown dtype {quoted(unknown[0])}", offset)
        return frozenset().union(*(names[word] for word in words))

    names[SPARE] = dtypes(spare[1], spare.start())
    labels, previous, offset = {}, None, rows.start(1)
    for line in rows[1].splitlines(keepends=True):
        if (row := _ROW.fullmatch(line.rstrip())) is None:
            raise damaged("this is not a row of the table", offset)
        label = literal_bytes(row[1])
        if previous is not None and label <= previous:
            raise damaged("this row is out of order, so the header's search can miss it", offset)
        labels[label.decode(errors="replace")] = dtypes(row[2], offset)
        previous, offset = label, offset + len(line)
    return DtypeTable(labels)
