"""Dependency files for Make and Ninja."""

import re
from collections.abc import Iterable
from pathlib import Path

_SEPARATOR = re.compile(r"(\\*)([ #])")
# Make and Ninja disagree on how to escape these, or have no escape for them. With `?` in their
# place, Make finds the file as a pattern, and Ninja finds nothing and so runs the command again.
_UNWRITABLE = re.compile(r"[\n\r\t;|=%]|[\\):]$")


def depfile_text(outputs: Iterable[Path], inputs: Iterable[Path]) -> str:
    """One rule, with the paths as they were given and one input a line.

    Each input then gets an empty rule, without which Make stops when that input is deleted.
    """
    targets = " ".join(map(_escaped, outputs))
    names = sorted(set(map(_escaped, inputs)))
    return " \\\n  ".join([f"{targets}:", *names]) + "\n" + "".join(f"\n{n}:\n" for n in names)


def _escaped(path: Path) -> str:
    # Make takes `old (1)` for a member of an archive.
    end = "/." if path.name.endswith(")") and path.is_dir() else ""
    text = _UNWRITABLE.sub("?", path.as_posix() + end)
    text = _SEPARATOR.sub(r"\1\1\\\2", text).replace("$", "$$")
    return text[: len(path.drive)] + text[len(path.drive) :].replace(":", "\\:")
