"""How generated files on disk differ from what they should be."""

import difflib
from collections.abc import Iterator, Mapping
from pathlib import Path

from selbuild.formats.writer import current_text


def stale_files(files: Mapping[Path, str]) -> dict[Path, list[str]]:
    """For each file that is missing or differs, the lines of a unified diff."""
    differences = {path: list(_difference(path, text)) for path, text in files.items()}
    return {path: lines for path, lines in differences.items() if lines}


def _difference(path: Path, wanted: str) -> Iterator[str]:
    found = current_text(path)
    # Git may check a committed file out with CRLF, which changes nothing for a compiler.
    before = [] if found is None else found.replace("\r\n", "\n").split("\n")
    label = "(missing)" if found is None else "(on disk)"
    return difflib.unified_diff(
        before, wanted.split("\n"), f"{path} {label}", f"{path} (generated)", lineterm=""
    )
