"""Dependency files for Make and Ninja."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from selbuild.diagnostics import failure

_SEPARATOR = re.compile(r"(\\*)([ #])")
# Make and Ninja disagree on how to escape these, or have no escape for them.
_UNWRITABLE = re.compile(r"[\n\r\t;|=]|\\$")


def depfile_text(outputs: Iterable[Path], inputs: Iterable[Path]) -> str:
    """One rule, with the paths as they were given."""
    targets = " ".join(map(_escaped, outputs))
    return " \\\n  ".join([f"{targets}:", *sorted(set(map(_escaped, inputs)))]) + "\n"


def _escaped(path: Path) -> str:
    text = path.as_posix()
    if _UNWRITABLE.search(text):
        message = "a depfile cannot name a path with a line break, a tab, ';', '|' or '='"
        raise failure("unwritable", message, text, "rename it, or leave out --depfile")
    text = _SEPARATOR.sub(r"\1\1\\\2", text).replace("$", "$$")
    return text[: len(path.drive)] + text[len(path.drive) :].replace(":", "\\:")
