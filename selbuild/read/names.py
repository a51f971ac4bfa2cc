"""Operator and dtype names, as people write them."""

from __future__ import annotations

import re
from functools import lru_cache

from selbuild.diagnostics import did_you_mean, quoted
from selbuild.model.dtype import DType
from selbuild.model.operator import is_operator_name
from selbuild.read.document import Document, KeyPath

_PYTHON_PREFIX = re.compile(
    r"torch\.ops\.|exir_ops\.edge\.|executorch\.exir\.dialects\.edge\._ops\."
)
# `aten.add` is an operator and `add.out` lacks its namespace; only the first word tells them apart.
_NAMESPACES = frozenset(
    {"aten", "prim", "prims", "quantized", "quantized_decomposed", "executorch_prim", "prepacked"}
)


@lru_cache(maxsize=16384)
def operator_name(spelling: str) -> str | None:
    """`aten::add.Tensor` for that, `torch.ops.aten.add.Tensor` or `aten.add.Tensor`; or None."""
    name = spelling.strip()
    if "::" not in name:
        prefix = _PYTHON_PREFIX.match(name)
        namespace, _, rest = name[prefix.end() if prefix else 0 :].partition(".")
        if not (prefix or namespace in _NAMESPACES or "." in rest):
            return None
        name = f"{namespace}::{rest}"
    # In Python `.default` is the overload with no name. ExecuTorch's own prim operators alone
    # are registered with the word in theirs.
    if not name.startswith("executorch_prim::"):
        name = name.removesuffix(".default")
    return name if is_operator_name(name) else None


def malformed_name(spelling: str) -> tuple[str, str]:
    """The message and the help for a spelling that `operator_name` refuses."""
    text = spelling.strip()[:200]
    repairs = (
        re.sub(":+", "::", text, count=1),
        text.partition("(")[0],
        text.replace(" ", ""),
        text.rstrip(".,;"),
        f"aten::{text}",
    )
    repaired = next(filter(None, map(operator_name, repairs)), None)
    hint = f"did you mean '{repaired}'?" if repaired else "write 'namespace::name[.overload]'"
    return f"{quoted(spelling)} is not an operator name", hint


def read_operator_name(
    document: Document, spelling: object, at: KeyPath, *, key: bool = False
) -> str | None:
    name = operator_name(spelling) if isinstance(spelling, str) else None
    if name is None:
        message, hint = malformed_name(str(spelling))
        document.error("bad-name", message, at, hint, key=key)
    return name


_parse_dtype = lru_cache(maxsize=1024)(DType.parse)


def read_dtype(document: Document, spelling: str, at: KeyPath) -> DType | None:
    dtype = _parse_dtype(spelling)
    if dtype is None:
        hint = did_you_mean(spelling, DType.__members__) or "write a name such as Float or Long"
        document.error("unknown-dtype", f"unknown dtype {quoted(spelling)}", at, hint)
    return dtype
