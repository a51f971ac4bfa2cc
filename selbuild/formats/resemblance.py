"""Whether a text was meant as a selector or a list, however many mistakes it has.

Such a text's mistakes stop the run. A label file or a tokenizer beside the models does not.
"""

import re

from selbuild.formats.text import Buffer, as_text
from selbuild.model.names import operator_name

_KEY = (
    r"""["']?(?:(?:root_|traced_)?operators|(?:et_)?kernel_metadata|include_all_\w+"""
    # In a vocabulary, these words map to numbers.
    r"""|debug_info|custom_classes|build_features)["']?[ \t]*:(?![ \t]*[0-9:])"""
)
_FIRST_KEY = re.compile(_KEY)
_FLOW_KEY = re.compile(rf"[{{,]\s*{_KEY}")
_COMMENT = re.compile(r"(?<!\S)#.*|^(?:---|\.\.\.|%YAML.*)(?!\S)", re.MULTILINE)
_WORD = re.compile(r"""[^\s,;"'\[\]{}]+""")
_STRUCTURE = frozenset({"-", ":", "name", "depends", "__BASE__", "__ROOT__"})
# With the usual slips: one colon, or no namespace.
_OPERATOR = re.compile(r"(?:aten|prim|quantized)[:.]+\w[\w.]*|\w+\.(?:\w+_)?(?:out|Tensor|Scalar)")
_REPORT = re.compile(r'\{\s*"report"\s*:')
_LOOKED_AT = 2**16


def opens_with_selector_key(data: Buffer) -> bool:
    """As generators write it. The first line is enough to tell."""
    return _FIRST_KEY.match(as_text(data[:80])) is not None


def resembles_selection(text: str) -> bool:
    content = _content(text)
    if _REPORT.match(content.lstrip()):
        return False
    if _has_selector_key(content):
        return True
    lines = [words for line in content.split("\n") if (words := _words(line))]
    if any(len(words) == 1 and _OPERATOR.fullmatch(words[0]) for words in lines):
        return True
    words = [word for line in lines for word in line]
    return 4 * sum(map(_is_operator, words)) >= len(words)


def starts_as_selection(text: str) -> bool:
    """Stricter than `resembles_selection`: no device's log does."""
    content = _content(text)
    first = _words(content.lstrip().partition("\n")[0])
    return _has_selector_key(content) or (bool(first) and all(map(_is_operator, first)))


def _content(text: str) -> str:
    return _COMMENT.sub("", text[:_LOOKED_AT])


def _has_selector_key(content: str) -> bool:
    start = len(content) - len(content.lstrip())
    if content.startswith("{", start):
        return _FLOW_KEY.search(content) is not None
    indent = content[:start].rpartition("\n")[2]
    return re.search(f"^{indent}{_KEY}", content, re.MULTILINE) is not None


def _words(line: str) -> list[str]:
    words = (word.removesuffix(":") for word in _WORD.findall(line))
    return [word for word in words if word and word not in _STRUCTURE]


def _is_operator(word: str) -> bool:
    return operator_name(word) is not None or _OPERATOR.fullmatch(word) is not None
