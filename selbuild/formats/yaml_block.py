"""A short cut for the plain block YAML that generators write.

It is many times faster than PyYAML's `CSafeLoader`: selectors repeat a few thousand lines and
blocks, and each distinct one is parsed once. On anything unusual it gives up and the full parser
decides, so both always give the same values.
"""

import re
from functools import lru_cache

from selbuild.formats import limits

# Text that YAML can only read as a string, unless it is one of the words below.
_PLAIN = r"[A-Za-z_/](?:[\w./;,|()\[\]@+=-]|:+(?=\w)| (?=-?[\w\[]))*"
_PLAIN_STRING = re.compile(_PLAIN, re.ASCII)
_PAIR = re.compile(rf"({_PLAIN}):(?: (.+))?", re.ASCII)
_INDENT = re.compile("\n *")
_SKIPPED = re.compile("\n(?:#[ -~]*)?(?=\n)")
_WORDS: dict[str, object] = {"true": True, "false": False, "null": None}
_RESERVED_WORDS = frozenset({*_WORDS, "yes", "no", "on", "off"})
_LONGEST_LINE = 1000
_DEEPEST_INDENT = 16


def is_plain_string(text: str) -> bool:
    """Whether YAML reads `text`, unquoted, as that same string."""
    return _PLAIN_STRING.fullmatch(text) is not None and text.lower() not in _RESERVED_WORDS


def parse_block(text: str) -> object | None:
    """The document's values, or None if it needs the full parser."""
    # A line holds at most a key and a value.
    if 2 * text.count("\n") + 4 > limits.VALUES:
        return None
    try:
        return _block(_SKIPPED.sub("", f"\n{text}\n")[:-1], "", {})
    except ValueError:
        return None


def _block(text: str, outer: str, known: dict[tuple[str, str], object]) -> object:
    """Of whole lines, each after its line break. `outer` is the start of its key's line."""
    start = indent[0] if (indent := _INDENT.match(text)) else ""
    is_list = text.startswith(f"{start}- ")
    # A list may sit at its key's own indentation.
    if not len(outer) - is_list < len(start) <= _DEEPEST_INDENT:
        raise ValueError
    if is_list:
        return list(map(_scalar, text.split(f"{start}- ")[1:]))
    before, *entries = re.split(f"{start}(?![ -])", text)
    mapping = {}
    for entry in entries:
        line, _, body = entry.partition("\n")
        key, value = _pair(line)
        if not body:
            mapping[key] = (
                [] if value == "[]" else {} if value == "{}" else value and _scalar(value)
            )
        elif value is not None:
            raise ValueError
        else:
            if (start, body) not in known:
                known[start, body] = _block(f"\n{body}", start, known)
            mapping[key] = known[start, body]
    if before or len(mapping) < len(entries):
        raise ValueError
    return mapping


@lru_cache(maxsize=16384)
def _pair(line: str) -> tuple[str, str | None]:
    if len(line) > _LONGEST_LINE or not (match := _PAIR.fullmatch(line)):
        raise ValueError
    return match[1], match[2]


@lru_cache(maxsize=16384)
def _scalar(text: str) -> object:
    if len(text) <= _LONGEST_LINE and is_plain_string(text):
        return text
    if text in _WORDS:
        return _WORDS[text]
    if not re.fullmatch("0|[1-9][0-9]{0,30}", text):
        raise ValueError
    return int(text)
