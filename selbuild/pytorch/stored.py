"""The build of a directory that has no lock: an older selbuild's, or PyTorch's own."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from selbuild.formats.cpp import without_comments
from selbuild.formats.cpp_header import (
    QUOTED,
    dtype_function,
    foreign,
    macros_in,
    read_header,
    tested_dtypes,
    unescaped,
)
from selbuild.model.build import DtypeTable
from selbuild.model.dtype import DType
from selbuild.model.selector import Selector
from selbuild.pytorch.plan import PyTorchBuild, dtype_table
from selbuild.pytorch.render import LISTS, MOBILE_OPS_PATH, checksum

_TAG_CASE = re.compile(
    rf"(?:else )?if \((?:tag == {QUOTED}|kernel_tag_sv\.compare ?\({QUOTED}\) == 0)\) "
    r"\{ return ([^;{}]*); \}"
)
_CHECKSUM = re.compile(r"selbuild_detail::checksum\(C10_STRINGIZE\((\w+)\)\)==([0-9]+)")
_TAG_DEFAULT = re.compile(r"(?:[^;]*string_view[^;]*; *)?return (true|false);.*")


def read_headers(selector: Selector, headers: Mapping[str, Path]) -> PyTorchBuild:
    if header := headers.get(MOBILE_OPS_PATH):
        code = without_comments(read_header(header))
        macros, table = _unformatted(macros_in(code), code), _tag_table(code, str(header))
        lists: dict[str, Any] = {f: _allowlist(macros.get(m)) for f, (m, _) in LISTS.items()}
    else:  # PyTorch's own header lists the roots as they are written, and nothing that they imply.
        keeps_all = selector.include_all_operators or selector.include_all_non_op_selectives
        roots = frozenset(name for name, op in selector.operators.items() if op.is_root_operator)
        table = DtypeTable() if keeps_all else dtype_table(selector)
        lists = {field: None if keeps_all else getattr(selector, field) for field in LISTS}
        lists["operators"] = None if selector.include_all_operators else roots
    return PyTorchBuild(target="pytorch", selector=selector, dtypes=table, **lists)


def _unformatted(macros: dict[str, str], code: str) -> dict[str, str]:
    """Takes a formatter's spaces out of each list whose checksum proves that it had none."""
    for name, expected in _CHECKSUM.findall("".join(code.split())):
        joined = macros.get(name, "").replace(" ", "").replace('""', "")
        if name in macros and str(checksum(joined)) == expected:
            macros[name] = joined
    return macros


def _allowlist(value: str | None) -> frozenset[str] | None:
    # As in the runtime, a space after a semicolon belongs to the next name.
    return None if value is None else frozenset(value.split(";")) - {"", '"'}


def _tag_table(code: str, path: str) -> DtypeTable:
    body = dtype_function(code, path)
    default = _TAG_DEFAULT.fullmatch(_TAG_CASE.sub("", body).strip()[:1000])
    if default is None:
        raise foreign(path)
    labels: dict[str, frozenset[DType]] = {}
    for ours, theirs, tests in _TAG_CASE.findall(body):
        labels.setdefault(unescaped(ours or theirs), tested_dtypes(tests, path))
    return DtypeTable(labels=labels, keeps_others=default[1] == "true")
