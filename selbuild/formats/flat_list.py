"""Flat lists of operator names: a YAML or JSON list, or plain text."""

import re
from typing import Annotated

from pydantic import AfterValidator

from selbuild.diagnostics import Diagnostic, SelbuildError, error, failure
from selbuild.formats import limits
from selbuild.formats.document import Document, in_file_order
from selbuild.formats.text import location_at
from selbuild.model.frozen import as_list
from selbuild.model.names import Name, malformed_name, operator_name, to_operator_name
from selbuild.model.operator import entries_of
from selbuild.model.selector import Selector

_Entry = Annotated[Name, AfterValidator(to_operator_name)]
_FIRST_CONTENT = re.compile(r"^[ \t]*(?!#|(?:---|\.\.\.)[ \t]*(?:#|$))(\S.{0,2000})", re.MULTILINE)
_YAML_START = re.compile(r"[-\[{?%!&]|[^#]*?:(?:\s|$)")
_COMMENT_OR_WORD = re.compile(r"#.*|^(?:---|\.\.\.)(?!\S)|([^\s,;#\"']+)", re.MULTILINE)
_C_COMMENT = ("the file starts with a C or C++ comment", "in an input, comments start with #")
_FOREIGN = {
    "```": ("the file starts with a Markdown code fence", "remove the fence lines"),
    "//": _C_COMMENT,
    "/*": _C_COMMENT,
    "<": ("this is HTML or XML", "a failed download can leave a web page in a model's place"),
}
_FOREIGN_START = re.compile(rf"\s*({'|'.join(map(re.escape, _FOREIGN))})")


def is_plain_list(text: str) -> bool:
    """Whether `text` is names or comments alone, with no YAML structure."""
    first = _FIRST_CONTENT.search(text)
    return first is None or not _YAML_START.match(first[1]) or bool(_FOREIGN_START.match(text))


def read_plain_list(text: str, path: str) -> Selector:
    """Names split by lines, spaces, commas or semicolons."""
    if start := _FOREIGN_START.match(text):
        place = location_at(text, start.start(1), path)
        message, hint = _FOREIGN[start[1]]
        raise failure("syntax", message, place, hint)
    names: set[str] = set()
    problems: list[Diagnostic] = []
    for count, word in enumerate(_COMMENT_OR_WORD.finditer(text)):
        if count >= limits.VALUES:
            raise limits.exceeded("names", limits.VALUES, location_at(text, word.start(), path))
        if word[1] is None:
            continue
        if name := operator_name(word[1]):
            names.add(name)
            continue
        message, hint = malformed_name(word[1])
        problems.append(error("bad-name", message, location_at(text, word.start(), path), hint))
        if len(problems) >= limits.PROBLEMS_PER_FILE:
            break
    if problems:
        raise SelbuildError(*in_file_order(problems, path))
    return _selector(names, path)


def read_flat_list(document: Document) -> Selector:
    names = document.validated(list[_Entry], as_list(document.data))
    return _selector(set(names), document.path)


def _selector(names: set[str], path: str) -> Selector:
    limits.require(len(names), limits.OPERATORS, "operators", path)
    return Selector(
        operators=entries_of(names, all_overloads=True), include_all_non_op_selectives=True
    )
