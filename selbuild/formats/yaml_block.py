"""A short cut for the plain block YAML that generators write.

It reads 200 traced selectors in 0.2 s where PyYAML's `CSafeLoader` takes 2.5 s: they repeat the
same few thousand lines, and each distinct line is parsed once. On anything unusual it gives up and
the full parser decides, so both always give the same values.
"""

import re
from functools import lru_cache
from typing import Any

from selbuild.formats import limits

# Text that YAML can only read as a string, unless it is one of the words below.
_PLAIN = r"[A-Za-z_/](?:[\w./;,|()\[\]@+-]|:+(?=\w)| (?=[\w\[]))*"
_PLAIN_STRING = re.compile(_PLAIN, re.ASCII)
_LINE = re.compile(
    rf"( *)(?:(?P<key>{_PLAIN}):|-)(?: (?P<value>{_PLAIN}|[0-9]+|\[\]|\{{\}}))?", re.ASCII
)
_WORDS: dict[str, object] = {"true": True, "false": False, "null": None}
_RESERVED_WORDS = frozenset({*_WORDS, "yes", "no", "on", "off"})
_LONGEST_LINE = 1000
_NESTED = object()


def is_plain_string(text: str) -> bool:
    """Whether YAML reads `text`, unquoted, as that same string."""
    return _PLAIN_STRING.fullmatch(text) is not None and text.lower() not in _RESERVED_WORDS


def parse_block(text: str) -> object | None:
    """The document's values, or None if it needs the full parser."""
    # A line holds at most a key and a value.
    if 2 * text.count("\n") + 4 > limits.VALUES:
        return None
    document: dict[str, object] = {}
    outer: list[tuple[int, Any]] = []
    indent = -1
    current: Any = document
    open_key: str | None = ""
    for line in map(_parse_line, text.split("\n")):
        if not line:
            if line is None:
                return None
            continue
        column, key, value = line
        if open_key is not None:
            if column > indent or (column == indent and key is None):
                outer.append((indent, current))
                if len(outer) >= limits.NESTING:
                    return None
                nested: Any = [] if key is None else {}
                current[open_key] = nested
                indent, current = column, nested
            open_key = None
        # A list may sit at its key's own indentation, so there the next key ends it.
        while column < indent or (key is not None and type(current) is list):
            indent, current = outer.pop()
        if column != indent:
            return None
        if key is None:
            if type(current) is not list:
                return None
            current.append(value)
        elif key in current:
            return None
        elif value is _NESTED:
            current[key], open_key = None, key
        else:
            current[key] = value() if value is list or value is dict else value
    return document.get("")


@lru_cache(maxsize=16384)
def _parse_line(line: str) -> tuple[int, str | None, Any] | tuple[()] | None:
    """(indentation, key or None for a list item, value); () to skip it; None to give up."""
    if len(line) > _LONGEST_LINE:
        return None
    if not line or (line[0] == "#" and line.isascii() and line.isprintable()):
        return ()
    match = _LINE.fullmatch(line)
    if match is None:
        return None
    column, key, text = len(match[1]), match["key"], match["value"]
    if text is None or text in ("[]", "{}"):
        return None if key is None else (column, key, {None: _NESTED, "[]": list, "{}": dict}[text])
    if text in _WORDS:
        return column, key, _WORDS[text]
    if text.isdigit():
        return (column, key, int(text)) if str(int(text)) == text else None
    return None if text.lower() in _RESERVED_WORDS else (column, key, text)
