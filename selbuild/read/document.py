"""A YAML or JSON document, and the means to check its values and say where they are wrong.

Readers work on plain values and name a problem's place by its keys. Lines and columns are worked
out only when there is a problem.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from selbuild.diagnostics import Diagnostic, Location, SelbuildError, did_you_mean, error, quoted
from selbuild.read import limits
from selbuild.read.text import StrPath, display_path, read_text, reject_broken_text
from selbuild.read.yaml_block import parse_block

# The keys and indices that lead from the top of a document to a value.
KeyPath = tuple[str | int, ...]


class Document:
    """Check `data` with the methods below, then call `raise_problems`."""

    def __init__(self, path: str, data: Any, text: str = "") -> None:
        self.path = path
        self.data = data
        self.problems: list[Diagnostic] = []
        self._text = text
        self._positions: dict[tuple[KeyPath, bool], tuple[int, int]] = {}

    @cached_property
    def _unseen_positions(self) -> Iterator[tuple[KeyPath, bool, int, int]]:
        from selbuild.read.yaml_events import parse_positions

        return parse_positions(self._text, self.path)

    def locate(self, at: KeyPath, *, key: bool = False) -> Location:
        """The place of a value or its key, or else of the nearest value that encloses it."""
        with suppress(SelbuildError):  # JSON allows a few escapes that YAML does not.
            while (at, key) not in self._positions and (seen := next(self._unseen_positions, None)):
                self._positions.setdefault(seen[:2], seen[2:])
        while (at, key) not in self._positions and at:
            at, key = at[:-1], False
        return Location(self.path, *self._positions.get((at, key), ()))

    def error(
        self, code: str, message: str, at: KeyPath, help: str | None = None, *, key: bool = False
    ) -> None:
        self.problems.append(error(code, message, self.locate(at, key=key), help))
        if len(self.problems) >= limits.PROBLEMS_PER_FILE:
            self.raise_problems()

    def raise_problems(self) -> None:
        if self.problems:
            raise SelbuildError(*in_file_order(self.problems, self.path))

    def wrong_type(self, value: object, at: KeyPath, wanted: str, help: str | None = None) -> None:
        owner = next((quoted(step) for step in reversed(at) if isinstance(step, str)), "the file")
        subject = f"an entry of {owner}" if at and isinstance(at[-1], int) else owner
        self.error("wrong-type", f"{subject} must be {wanted}, not {_describe(value)}", at, help)

    def mapping(
        self, value: object, at: KeyPath, known_keys: Collection[str] | None = None
    ) -> dict[str, Any]:
        """`value` as a mapping; null and `[]` are empty ones."""
        if not isinstance(value, dict):
            if value is not None and value != []:
                self.wrong_type(value, at, "a mapping", "write one 'name: value' per line")
            return {}
        if known_keys is not None:
            for name in value:
                if name not in known_keys:
                    hint = did_you_mean(str(name), known_keys)
                    hint = hint or f"the keys here are {', '.join(sorted(known_keys))}"
                    message = f"unknown key {quoted(str(name))}"
                    self.error("unknown-key", message, (*at, name), hint, key=True)
        return value

    def items(self, value: object, at: KeyPath) -> Iterator[tuple[Any, KeyPath]]:
        """Each entry of a list with its place; null is an empty list, one value a list of one."""
        if isinstance(value, set | frozenset):
            value = sorted(value, key=str)
        if isinstance(value, list | tuple):
            for index, item in enumerate(value):
                yield item, (*at, index)
        elif isinstance(value, str):
            yield value, at
        elif value is not None and value != {}:
            self.wrong_type(value, at, "a list", "write one '- entry' per line")

    def strings(self, value: object, at: KeyPath) -> Iterator[tuple[str, KeyPath]]:
        """Like `items`, for a list of names, without stray spaces."""
        for item, place in self.items(value, at):
            if isinstance(item, str) and item.strip():
                yield item.strip(), place
            else:
                self.wrong_type(item, place, "a name")

    def flag(self, mapping: dict[str, Any], name: str, at: KeyPath, default: bool) -> bool:
        value = mapping.get(name, default)
        if value is True or value is False:
            return value
        hint = did_you_mean(value, ["true", "false"]) if isinstance(value, str) else None
        self.wrong_type(value, (*at, name), "true or false", hint or "write true or false")
        return default


def in_file_order(problems: list[Diagnostic], path: str) -> list[Diagnostic]:
    ordered = sorted(
        problems, key=lambda p: (p.location.line, p.location.column) if p.location else ()
    )
    if len(problems) >= limits.PROBLEMS_PER_FILE:
        message = f"stopped after {len(problems)} problems in this file"
        ordered.append(error("limit-exceeded", message, Location(path)))
    return ordered


def _describe(value: object) -> str:
    if isinstance(value, str):
        return f"the text {quoted(value)}"
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    if isinstance(value, bool | int | float):
        return json.dumps(value)
    return "empty" if value is None else f"a {type(value).__name__}"


def read_document(path: StrPath) -> Document:
    text = read_text(path)
    reject_broken_text(text, display_path(path))
    return parse_document(text, display_path(path))


def parse_document(text: str, path: str) -> Document:
    data = parse_block(text)
    if data is None and text.lstrip()[:1] in ("{", "["):
        # JSON may be indented with tabs; one space each keeps the columns.
        text = text.replace("\t", " ")
        data = _parse_json(text)
    if data is not None:
        return Document(path, data, text)
    from selbuild.read.yaml_events import parse_values

    data, conflicts = parse_values(text, path)
    document = Document(path, data, text)
    document.problems += conflicts
    return document


def _parse_json(text: str) -> object | None:
    """None where the YAML parser must take over, to locate a problem or to apply a limit."""
    if 2 * sum(map(text.count, ",[{")) > limits.VALUES:
        return None
    try:
        data: object = json.loads(text, object_pairs_hook=_unique_keys)
    except (ValueError, RecursionError):
        return None
    level = [data]
    for _ in range(limits.NESTING):
        level = [
            inner
            for outer in level
            if isinstance(outer, dict | list)
            for inner in (outer.values() if isinstance(outer, dict) else outer)
            if isinstance(inner, dict | list)
        ]
    return None if level else data


def _unique_keys(pairs: list[tuple[str, object]]) -> dict[str, object]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise ValueError("duplicate key")
    return mapping
