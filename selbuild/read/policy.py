"""Policy files."""

from __future__ import annotations

import re
from collections.abc import Iterator

from selbuild.diagnostics import quoted
from selbuild.model.policy import Budgets, Denied, Policy
from selbuild.read.document import Document, KeyPath
from selbuild.read.limits import exceeded
from selbuild.read.names import operator_name, read_dtype, read_operator_name

# Each glob is tried on each operator.
_MOST_PATTERNS = 2000
_WILDCARD = re.compile(r"[*?]")
_GLOB = re.compile(r"[\w:.*?]{1,200}", re.ASCII)


def read_policy(document: Document) -> Policy:
    """Raises SelbuildError with all the file's problems."""
    version = document.data.get("version", 1) if isinstance(document.data, dict) else 1
    if str(version) != "1":
        # Another version's keys would only add noise to this.
        message = f"this selbuild reads policy version 1, not {quoted(str(version))}"
        hint = "write 'version: 1', or upgrade selbuild"
        document.error("unsupported-version", message, ("version",), hint)
        document.raise_problems()
    data = document.mapping(document.data, (), {*Policy.model_fields, "$schema"})
    deny = document.mapping(data.get("deny"), ("deny",), Denied.model_fields)
    budgets = document.mapping(data.get("budgets"), ("budgets",), Budgets.model_fields)
    patterns = tuple(_patterns(document, deny.get("operators")))
    if len(patterns) > _MOST_PATTERNS:
        raise exceeded("denied operators", _MOST_PATTERNS, document.locate(("deny", "operators")))
    dtypes = tuple(
        dtype.name
        for spelling, at in document.strings(deny.get("dtypes"), ("deny", "dtypes"))
        if (dtype := read_dtype(document, spelling, at))
    )
    limits = {
        name: _limit(document, budgets.get(name), ("budgets", name))
        for name in Budgets.model_fields
    }
    document.raise_problems()
    return Policy(deny=Denied(operators=patterns, dtypes=dtypes), budgets=Budgets(**limits))


def _patterns(document: Document, section: object) -> Iterator[str]:
    for spelling, at in document.strings(section, ("deny", "operators")):
        if not _WILDCARD.search(spelling):
            if name := read_operator_name(document, spelling, at):
                yield name
        elif pattern := _glob(spelling):
            yield pattern
        else:
            message = f"{quoted(spelling)} can match no operator"
            hint = "write a name with its namespace and * or ?, such as 'aten::fft_*'"
            document.error("bad-name", message, at, hint)


def _glob(spelling: str) -> str | None:
    if not _GLOB.fullmatch(spelling):
        return None
    if "::" in spelling or spelling.startswith("*"):
        return spelling
    # Stand-ins for the wildcards let `torch.ops.aten.fft_*` be read as any other name is.
    name = operator_name(spelling.replace("*", "_ANY_").replace("?", "_ONE_"))
    return name and name.replace("_ANY_", "*").replace("_ONE_", "?")


def _limit(document: Document, value: object, at: KeyPath) -> int | None:
    if isinstance(value, str) and re.fullmatch("[0-9]{1,18}", value):
        return int(value)
    if value is None or (type(value) is int and value >= 0):
        return value
    document.wrong_type(value, at, "a whole number, 0 or more")
    return None
