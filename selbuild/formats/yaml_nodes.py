"""YAML to plain values, and to positions, from the nodes of PyYAML's composer.

Its constructor would drop a repeated key in silence, and put no bound on aliases. Here no tag makes
an object, and keys are text.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import yaml

from selbuild.diagnostics import Diagnostic, Location, SelbuildError, error, failure, quoted
from selbuild.formats import limits
from selbuild.formats.text import location_at

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_CORE = "tag:yaml.org,2002:"
_TYPED_TAGS = {_CORE + tag for tag in ("bool", "null", "int", "float")}
# `yaml.dump` tags the tuples of torchgen's `to_dict` as `python/tuple`.
_PLAIN_TAGS = ("map", "seq", "set", "python/tuple", "str", "timestamp", "value", "merge")
_TAGS = _TYPED_TAGS | {_CORE + tag for tag in _PLAIN_TAGS}
_CONSTRUCTOR = yaml.constructor.SafeConstructor()
_TAB_INDENT = re.compile(r"^ *\t", re.MULTILINE)


class Tree:
    """Raises SelbuildError unless `text` is one YAML document."""

    def __init__(self, text: str, path: str) -> None:
        self._path = path
        # The keys that appear twice with different values, once `values` has run.
        self.conflicts: list[Diagnostic] = []
        try:
            self._require_bounds(yaml.parse(text, _LOADER))
            roots = [n for n in yaml.compose_all(text, _LOADER) if n.tag != f"{_CORE}null"]
        except (yaml.YAMLError, UnicodeError) as problem:
            raise SelbuildError(self._explained(problem, text)) from None
        if roots[1:]:
            raise self._syntax("a second YAML document", roots[1], "give each its own file")
        self._root = roots[0] if roots else None

    def values(self) -> object:
        return self._root and self._value(self._root)

    def locate(self, at: Sequence[str | int], key: bool) -> Location:
        """The place of a value or its key, or else of the nearest value that encloses it."""
        node = place = self._root
        for step in at:
            if isinstance(node, yaml.SequenceNode) and isinstance(step, int):
                place = node = node.value[step] if step < len(node.value) else None
            else:
                pairs = node.value if isinstance(node, yaml.MappingNode) else ()
                if not (pair := next((pair for pair in pairs if pair[0].value == step), None)):
                    return self._place(node)
                node, place = pair[1], pair[not key]
        return self._place(place)

    def _require_bounds(self, events: Iterator[Any]) -> None:
        """The composer recurses in C, and a few aliases can stand for billions of values."""
        opened: list[tuple[str | None, int]] = []
        sizes: dict[str | None, int] = {}
        count = 0
        for event in events:
            if isinstance(event, yaml.CollectionStartEvent):
                opened.append((event.anchor, count))
                count += 1
                # Until it is closed, an alias to it leads in a circle.
                sizes[event.anchor] = limits.VALUES
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor, before = opened.pop()
                sizes[anchor] = count - before
            elif isinstance(event, yaml.NodeEvent):
                is_alias = isinstance(event, yaml.AliasEvent)
                count += sizes.get(event.anchor, 1) if is_alias else 1
            if len(opened) > limits.NESTING:
                raise limits.exceeded("levels of nesting", limits.NESTING, self._place(event))
            if count > limits.VALUES:
                raise limits.exceeded("values, aliases expanded", limits.VALUES, self._place(event))

    def _value(self, node: Any, depth: int = 0) -> Any:
        if depth > limits.NESTING:  # Through aliases.
            raise limits.exceeded("levels of nesting", limits.NESTING, self._place(node))
        if node.tag not in _TAGS:
            tag = quoted(node.tag.replace(_CORE, "!!"))
            raise self._syntax(f"unsupported tag {tag}", node, "write plain YAML values")
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item, depth + 1) for item in node.value]
        if isinstance(node, yaml.MappingNode):
            mapping = self._mapping(node, depth)
            return list(mapping) if node.tag == f"{_CORE}set" else mapping
        # Long runs of digits convert slowly, and no field takes a number that large.
        if node.tag in _TYPED_TAGS and len(node.value) <= 40:
            with suppress(ValueError, LookupError):
                return _CONSTRUCTOR.yaml_constructors[node.tag](_CONSTRUCTOR, node)
        return node.value

    def _mapping(self, node: yaml.MappingNode, depth: int) -> dict[str, object]:
        mapping: dict[str, object] = {}
        merged: list[Any] = []
        for key, inner in node.value:
            value = self._value(inner, depth + 1)
            if not isinstance(key, yaml.ScalarNode):
                raise self._syntax("a key must be a name, not a list or a mapping", key)
            if key.tag == f"{_CORE}merge":
                merged += value if isinstance(value, list) else [value]
                if not all(isinstance(other, dict) for other in merged):
                    raise self._syntax("'<<' takes a mapping or a list of mappings", inner)
            elif mapping.setdefault(key.value, value) is not value and mapping[key.value] != value:
                message = f"{quoted(key.value)} appears again here, with another value"
                conflict = error("duplicate-key", message, self._place(key), "combine the two")
                self.conflicts.append(conflict)
        for other in merged:
            mapping.update({key: value for key, value in other.items() if key not in mapping})
        return mapping

    def _explained(self, problem: Exception, text: str) -> Diagnostic:
        if isinstance(problem, yaml.reader.ReaderError):
            place = location_at(text, max(text.find(chr(problem.character)), 0), self._path)
            message = f"YAML does not allow the character U+{problem.character:04X}"
            return error("syntax", message, place, "remove it")
        if not isinstance(problem, yaml.MarkedYAMLError) or not (mark := problem.problem_mark):
            return error("syntax", "invalid Unicode", Location(self._path))
        place, tab = Location(self._path, mark.line + 1, mark.column + 1), _TAB_INDENT.search(text)
        if tab and (at_tab := location_at(text, tab.end() - 1, self._path)).line <= place.line:
            return error("tab-indent", "YAML cannot be indented with tabs", at_tab, "use spaces")
        message = f"not valid YAML or JSON: {problem.problem} {problem.context or ''}".strip()
        is_fenced = text.lstrip().startswith("```")
        hint = "remove the Markdown code fence" if is_fenced else "check the lines above too"
        return error("syntax", message, place, hint)

    def _syntax(self, message: str, node: Any, help: str | None = None) -> SelbuildError:
        return failure("syntax", message, self._place(node), help)

    def _place(self, node: Any) -> Location:
        mark = node and node.start_mark
        return Location(self._path, *((mark.line + 1, mark.column + 1) if mark else ()))
