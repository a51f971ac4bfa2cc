"""Where inputs mention names, for reports that ask about hundreds of names in large files."""

import re
from functools import lru_cache
from pathlib import Path

from selbuild.diagnostics import Location, SelbuildError
from selbuild.formats.text import location_at, read_text
from selbuild.model.selection import Source

_STARTS_NAME = re.compile(r"(?<![\w:])")
_ENDS_NAME = re.compile(r"(?:\.default)?(?![\w.])")
_KEPT_TEXTS = 32


class Mentions:
    """Keeps the files that it has read lately, so make a new one for each report."""

    def __init__(self) -> None:
        self._text_of = lru_cache(_KEPT_TEXTS)(_text_of)

    def locate(self, source: Source, name: str) -> Location:
        """Where a text input first mentions `name`; otherwise just the file."""
        text = self._text_of(source.path) if name and source.shape not in ("pte", "ptl") else ""
        for spelling in dict.fromkeys((name, name.replace("::", ".", 1))):
            offset = text.find(spelling) if text else -1
            while offset >= 0:
                if _STARTS_NAME.match(text, offset) and _ENDS_NAME.match(
                    text, offset + len(spelling)
                ):
                    return location_at(text, offset, source.path)
                offset = text.find(spelling, offset + 1)
        return Location(source.path)


def _text_of(path: str) -> str:
    try:
        # A pipe cannot be read twice.
        return read_text(path) if Path(path).is_file() else ""
    except SelbuildError:
        return ""
