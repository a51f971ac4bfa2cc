"""YAML to plain values, and to positions, from the parser's events.

PyYAML parses. Its loader would drop a repeated key in silence and put no bound on aliases, and it
takes 2.5 s for 200 selectors where this takes 1.6 s. No tag makes an object; keys are text.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import yaml

from selbuild.diagnostics import Diagnostic, Location, SelbuildError, error, quoted
from selbuild.formats import limits
from selbuild.formats.document import KeyPath
from selbuild.formats.text import location_at

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_CORE = "tag:yaml.org,2002:"
# `yaml.dump` tags the tuples of torchgen's `to_dict` as `python/tuple`.
_COLLECTION_TAGS = {None, "!", *(_CORE + tag for tag in ("map", "seq", "set", "python/tuple"))}
_TYPED_TAGS = {_CORE + tag for tag in ("bool", "null", "int", "float")}
_RESOLVER = yaml.resolver.Resolver()
_CONSTRUCTOR = yaml.constructor.SafeConstructor()
_TAB_INDENT = re.compile(r"^ *\t", re.MULTILINE)


@dataclass(slots=True)
class _Open:
    """A list or mapping whose end has not been seen yet."""

    value: Any
    start: Any
    values_before: int
    key: Any = None
    merged: list[Any] = field(default_factory=list)


def parse_values(text: str, path: str) -> tuple[object, list[Diagnostic]]:
    """The document's values, and the duplicate keys that conflict."""
    return _Builder(text, path).build()


class _Builder:
    def __init__(self, text: str, path: str) -> None:
        self.text, self.path = text, path
        self.anchors: dict[str, tuple[object, int]] = {}
        self.conflicts: list[Diagnostic] = []

    def build(self) -> tuple[object, list[Diagnostic]]:
        documents: list[object] = []
        stack: list[_Open] = []
        count = 0
        for event in _events(self.text, self.path):
            kind, size = type(event), 1
            if kind is yaml.ScalarEvent:
                value = self._scalar(event)
            elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                if len(stack) >= limits.NESTING:
                    raise limits.exceeded("levels of nesting", limits.NESTING, self._place(event))
                stack.append(_Open({} if kind is yaml.MappingStartEvent else [], event, count))
                continue
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                closed = stack.pop()
                value, event = self._collection(closed), closed.start
                size, count = count - closed.values_before + 1, closed.values_before
            elif kind is yaml.AliasEvent:
                if event.anchor not in self.anchors:
                    raise self._syntax(f"alias *{event.anchor} has no finished anchor", event)
                value, size = self.anchors[event.anchor]
            else:
                continue
            count += size
            if count > limits.VALUES:
                raise limits.exceeded("values, aliases expanded", limits.VALUES, self._place(event))
            if event.anchor is not None:
                self.anchors[event.anchor] = value, size
            if stack:
                self._attach(stack[-1], value, event)
            elif value is not None:
                if documents:
                    raise self._syntax("a second YAML document", event, "give each its own file")
                documents.append(value)
        return (documents[0] if documents else None), self.conflicts

    def _scalar(self, event: Any) -> object:
        if event.tag is None:
            return _plain_value(event.value) if event.implicit[0] else event.value
        if event.tag in _TYPED_TAGS:
            return _plain_value(event.value)
        if event.tag in ("!", _CORE + "str"):
            return event.value
        raise self._unsupported_tag(event)

    def _collection(self, closed: _Open) -> object:
        if closed.start.tag not in _COLLECTION_TAGS:
            raise self._unsupported_tag(closed.start)
        for mapping in closed.merged:
            for key, value in mapping.items():
                closed.value.setdefault(key, value)
        return list(closed.value) if closed.start.tag == _CORE + "set" else closed.value

    def _attach(self, parent: _Open, value: Any, event: Any) -> None:
        if type(parent.value) is list:
            parent.value.append(value)
        elif parent.key is None:
            if type(event) is not yaml.ScalarEvent and type(value) is not str:
                raise self._syntax("a key must be a name, not a list or a mapping", event)
            parent.key = getattr(event, "value", value), event
        else:
            (key, key_event), parent.key = parent.key, None
            if key == "<<" and not getattr(key_event, "style", None):
                mappings = value if type(value) is list else [value]
                if not all(type(mapping) is dict for mapping in mappings):
                    raise self._syntax("'<<' takes a mapping or a list of mappings", event)
                parent.merged += mappings
            elif key not in parent.value:
                parent.value[key] = value
            elif parent.value[key] != value and len(self.conflicts) < limits.PROBLEMS_PER_FILE:
                message = f"{quoted(key)} appears again here, with another value"
                self.conflicts.append(
                    error("duplicate-key", message, self._place(key_event), "combine the two")
                )

    def _unsupported_tag(self, event: Any) -> SelbuildError:
        tag = event.tag.replace(_CORE, "!!")
        return self._syntax(f"unsupported tag {quoted(tag)}", event, "write plain YAML values")

    def _syntax(self, message: str, event: Any, help: str | None = None) -> SelbuildError:
        return SelbuildError(error("syntax", message, self._place(event), help))

    def _place(self, event: Any) -> Location:
        return _location(event.start_mark, self.path)


@lru_cache(maxsize=16384)
def _plain_value(text: str) -> object:
    # Long runs of digits convert slowly, and no field takes a number that large.
    tag = _RESOLVER.resolve(yaml.ScalarNode, text, (True, False))  # type: ignore[no-untyped-call]
    if tag not in _TYPED_TAGS or len(text) > 40:
        return text
    try:
        return _CONSTRUCTOR.yaml_constructors[tag](_CONSTRUCTOR, yaml.ScalarNode(tag, text))
    except ValueError:
        return text


def _events(text: str, path: str) -> Iterator[Any]:
    try:
        yield from iter(_LOADER(text).get_event, None)
    except yaml.MarkedYAMLError as problem:
        raise SelbuildError(_syntax_error(problem, text, path)) from None
    except yaml.reader.ReaderError as problem:
        place = location_at(text, max(text.find(chr(problem.character)), 0), path)
        message = f"YAML does not allow the character U+{problem.character:04X}"
        raise SelbuildError(error("syntax", message, place, "remove it")) from None
    except UnicodeError:
        raise SelbuildError(error("syntax", "invalid Unicode", Location(path))) from None


def _syntax_error(problem: yaml.MarkedYAMLError, text: str, path: str) -> Diagnostic:
    place = _location(problem.problem_mark, path)
    if text.lstrip().startswith("```"):
        return error(
            "syntax", "the file has a Markdown code fence", place, "remove the fence lines"
        )
    tab = _TAB_INDENT.search(text)
    if tab and (at_tab := location_at(text, tab.end() - 1, path)).line <= place.line:
        return error("tab-indent", "YAML cannot be indented with tabs", at_tab, "use spaces")
    message = ", ".join(filter(None, [problem.problem, problem.context]))
    return error("syntax", f"not valid YAML or JSON: {message}", place, "check the lines above too")


def _location(mark: Any, path: str) -> Location:
    return Location(path, mark.line + 1, mark.column + 1) if mark else Location(path)


def parse_positions(text: str, path: str) -> Iterator[tuple[KeyPath, bool, int, int]]:
    """For each value and key: its keys from the top, whether it is a key, its line and column."""
    # Per open collection: its keys, and the next index of a list or the pending key of a mapping.
    stack: list[list[Any]] = []
    for event in _events(text, path):
        if isinstance(event, yaml.CollectionEndEvent):
            stack.pop()
        elif isinstance(event, yaml.NodeEvent):
            keys: KeyPath = ()
            is_key = bool(stack) and stack[-1][1] is None
            if stack:
                parent, step = stack[-1]
                step = getattr(event, "value", "") if is_key else step
                stack[-1][1] = step if is_key else step + 1 if type(step) is int else None
                keys = (*parent, step)
            place = _location(event.start_mark, path)
            yield keys, is_key, place.line, place.column
            if isinstance(event, yaml.CollectionStartEvent):
                stack.append([keys, 0 if isinstance(event, yaml.SequenceStartEvent) else None])
