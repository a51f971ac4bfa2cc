"""The table of a `selected_op_variants.h` that has no lock beside it, whoever generated it."""

import re
from collections import defaultdict

from selbuild.collect import grouped
from selbuild.diagnostics import SelbuildError, failure, quoted
from selbuild.executorch.dtypes.header import ANY, NONE, OPEN_MARK, SPARE, TABLE_MARK
from selbuild.executorch.dtypes.operator_needs import EVERY_DTYPE
from selbuild.formats.cpp_header import (
    STRING,
    dtype_function,
    foreign,
    literal_bytes,
    tested_dtypes,
    unescaped,
)
from selbuild.formats.cpp_outline import without_comments
from selbuild.formats.text import location_at
from selbuild.model.build import DtypeTable
from selbuild.model.dtype import EXECUTORCH_DTYPES, DType

# A formatter may have moved the line breaks, and wrapped the comments.
_SPARE = re.compile(rf"\bconstexpr\s+Dtypes\s+{SPARE}\s*=([\w\s|]+);")
_ROWS = re.compile(r"\bRow\s+kRows\[\]\s*=\s*\{\s*(.*?)^\s*\};", re.MULTILINE | re.DOTALL)
_ROW = re.compile(r'\{\s*"((?:[^"\\\n]|\\[0-3][0-7]{2})*)",([\w\s|]+)\},\s*((?://[^{\n]*\n\s*)*)')
_OPERATOR_CASE = re.compile(
    rf"\(\(std::string_view\(operator_name\)\.compare\({STRING}\) == 0\) && \(([^()]*)\)\)"
)


def read_op_variants(text: str, path: str) -> DtypeTable:
    """Raises SelbuildError for an unknown tool's header, or one changed beyond its rows."""
    marks = " ".join(text[:1000].replace("//", " ").split())
    if OPEN_MARK.strip("/ \n") in marks:
        return DtypeTable()
    if TABLE_MARK.strip("/ \n") in marks:
        return _selbuilds_table(text, path)
    return _executorchs_table(dtype_function(without_comments(text), path), path)


def labels_by_operator(text: str) -> dict[str, frozenset[str]]:
    """What the comments on the rows of selbuild's table say."""
    rows = (
        (label, re.findall(r"[^\s,]*::[^\s,]*", comment))
        for label, _, comment in _ROW.findall(text)
    )
    labels = grouped((name, unescaped(label)) for label, names in rows for name in names)
    return {name: frozenset(found) for name, found in labels.items()}


def _executorchs_table(body: str, path: str) -> DtypeTable:
    rest = _OPERATOR_CASE.sub("", body).replace("||", "").replace(" ", "")
    if rest == "returntrue;}":
        return DtypeTable()
    if rest != "return;}":
        raise foreign(path)
    labels: defaultdict[str, frozenset[DType]] = defaultdict(frozenset)
    for label, tests in _OPERATOR_CASE.findall(body):
        labels[label] |= EVERY_DTYPE if tests == "true" else tested_dtypes(tests, path)
    return DtypeTable(labels=labels, keeps_others=False)


def _selbuilds_table(text: str, path: str) -> DtypeTable:
    spare, rows = _SPARE.search(text), _ROWS.search(text)
    if spare is None or rows is None:
        message = "this is not a dtype header that this version of selbuild wrote"
        raise failure("foreign-header", message, path, "generate it with 'selbuild emit'")

    def damaged(problem: str, offset: int) -> SelbuildError:
        place = location_at(text, offset, path)
        return failure("foreign-header", problem, place, "generate the header again")

    names = {dtype.name: frozenset([dtype]) for dtype in EXECUTORCH_DTYPES}
    names |= {ANY: EVERY_DTYPE, NONE: frozenset()}

    def dtypes(expression: str, offset: int) -> frozenset[DType]:
        words = [word.strip() for word in expression.split("|")]
        if unknown := [word for word in words if word not in names]:
            raise damaged(f"unknown dtype {quoted(unknown[0])}", offset)
        return frozenset().union(*(names[word] for word in words))

    names[SPARE] = dtypes(spare[1], spare.start())
    labels, previous, offset = {}, None, rows.start(1)
    while offset < rows.end(1):
        if (row := _ROW.match(text, offset)) is None:
            raise damaged("this is not a row of the table", offset)
        label = literal_bytes(row[1])
        if previous is not None and label <= previous:
            raise damaged("this row is out of order, so the header's search can miss it", offset)
        labels[label.decode(errors="replace")] = dtypes(row[2], offset)
        previous, offset = label, row.end()
    return DtypeTable(labels=labels)
