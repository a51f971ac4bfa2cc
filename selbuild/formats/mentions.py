"""Where inputs mention names, for reports that ask about hundreds of names in large files."""

import re
from functools import lru_cache
from pathlib import Path

from selbuild.diagnostics import Location, SelbuildError
from selbuild.formats.text import location_at, read_text
from selbuild.model.selection import Source

_KEPT_TEXTS = 32


class Mentions:
    """Keeps the files that it has read lately, so make a new one for each report."""

    def __init__(self) -> None:
        self._text_of = lru_cache(_KEPT_TEXTS)(_text_of)

    def locate(self, source: Source, name: str) -> Location:
        """Where a text input first mentions `name`; otherwise just the file."""
        text = self._text_of(source.path) if name and source.shape not in ("pte", "ptl") else ""
        for spelling in dict.fromkeys((name, name.replace("::", ".", 1))):
            # The name comes first in the pattern, so that it is searched for as plain text.
            escaped = re.escape(spelling)
            pattern = rf"{escaped}(?<![\w:]{escaped})(?:\.default)?(?![\w.])"
            if spelling in text and name and (found := re.search(pattern, text)):
                return location_at(text, found.start(), source.path)
        return Location(source.path)


def _text_of(path: str) -> str:
    try:
        # A pipe cannot be read twice.
        return read_text(path) if Path(path).is_file() else ""
    except SelbuildError:
        return ""
