"""A selector as YAML, JSON or a list of names.

The merge of 1,000 selectors is written in 0.05 s. PyYAML's `CSafeDumper` takes 0.9 s and 43 MB
more, and importing PyYAML would add a tenth to a small run.
"""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, Literal

from selbuild.diagnostics import Diagnostic, note, warning
from selbuild.formats.yaml_block import is_plain_string
from selbuild.model.selector import Selector

SelectorFormat = Literal["yaml", "json", "list"]

_NEEDS_ESCAPE = re.compile(r'[^ -~]|["\\]')
# YAML needs the explicit `? key` form beyond 1,024 characters.
_LONGEST_SIMPLE_KEY = 1000


def dumps(selector: Selector, format: SelectorFormat = "yaml") -> str:
    """The text of a selector file. `list` holds the operators' names and nothing else."""
    if format == "list":
        return "".join(f"{name}\n" for name in sorted(selector.operators))
    data = selector.to_dict()
    if format == "json":
        return json.dumps(data, indent=2) + "\n"
    if format != "yaml":
        raise ValueError(f"unknown format {format!r}")
    return "".join(_lines(data, ""))


def yaml_sequence(items: Iterable[str], indent: str = "") -> str:
    return "".join(f"{indent}- {_written(item)}\n" for item in items) or f"{indent}[]\n"


def losses(selector: Selector, format: SelectorFormat) -> Iterator[Diagnostic]:
    """Warns where the text, read back, would select less than `selector` does."""
    if format != "list":
        return
    if selector.include_all_operators:
        message = "a list cannot say include_all_operators, so it names only the listed operators"
        yield warning("lossy-format", message, help="use --format yaml")
    elif any(operator.is_used_for_training for operator in selector.operators.values()):
        yield note("lossy-format", "a list does not say which operators are used for training")


def _lines(mapping: dict[str, Any], indent: str) -> Iterator[str]:
    for name, value in mapping.items():
        key = _written(name)
        key = f"{indent}{key}" if len(key) < _LONGEST_SIMPLE_KEY else f"{indent}? {key}\n{indent}"
        if isinstance(value, bool):
            yield f"{key}: {str(value).lower()}\n"
        elif not value:
            yield f"{key}: {'{}' if isinstance(value, dict) else '[]'}\n"
        elif isinstance(value, dict):
            yield f"{key}:\n"
            yield from _lines(value, indent + "  ")
        else:
            yield f"{key}:\n{yaml_sequence(value, indent)}"


@lru_cache(maxsize=16384)
def _written(text: str) -> str:
    """ASCII only, because torchgen opens the file in the locale's encoding."""
    return text if is_plain_string(text) else f'"{_NEEDS_ESCAPE.sub(_escape, text)}"'


def _escape(match: re.Match[str]) -> str:
    return '\\"' if match[0] == '"' else match[0].encode("unicode_escape").decode()
