"""A YAML or JSON document, and the means to check its values and say where they are wrong.

Readers work on plain values and name a problem's place by its keys. Lines and columns are worked
out only when there is a problem.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Collection
from dataclasses import astuple
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, TypeVar, cast, get_args

from pydantic import TypeAdapter, ValidationError

from selbuild.diagnostics import Diagnostic, Location, SelbuildError, did_you_mean, error, quoted
from selbuild.formats import limits
from selbuild.formats.text import StrPath, display_path, read_text, reject_broken_text
from selbuild.formats.yaml_block import parse_block
from selbuild.model.frozen import as_mapping

if TYPE_CHECKING:
    from selbuild.formats.yaml_nodes import Tree

# The keys and indices that lead from the top of a document to a value.
KeyPath = tuple[str | int, ...]
T = TypeVar("T")
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)

_A_LIST = ("a list", "write one '- entry' per line")
_A_MAPPING = ("a mapping", "write one 'name: value' per line")
# What a value must be, and how to write that, for each of Pydantic's kinds of error.
_WANTED: dict[str, tuple[str, str | None]] = {
    **dict.fromkeys(("list_type", "tuple_type", "frozen_set_type"), _A_LIST),
    **dict.fromkeys(("dict_type", "model_type"), _A_MAPPING),
    **dict.fromkeys(("string_type", "string_too_short"), ("a name", None)),
    **dict.fromkeys(
        ("int_type", "int_parsing", "greater_than_equal"), ("a whole number, 0 or more", None)
    ),
    "bool_type": ("true or false", "write true or false"),
}


class Document:
    def __init__(self, path: str, data: Any, text: str = "") -> None:
        self.path = path
        self.data = data
        self.problems: list[Diagnostic] = []
        self._text = text

    @cached_property
    def tree(self) -> Tree:
        from selbuild.formats.yaml_nodes import Tree

        try:
            return Tree(self._text, self.path)
        except SelbuildError:  # JSON allows a few escapes that YAML does not.
            return Tree("", self.path)

    def locate(self, at: KeyPath, *, key: bool = False) -> Location:
        return self.tree.locate(at, key)

    def error(
        self, code: str, message: str, at: KeyPath, help: str | None = None, *, key: bool = False
    ) -> None:
        self.problems.append(error(code, message, self.locate(at, key=key), help))
        if len(self.problems) >= limits.PROBLEMS_PER_FILE:
            raise_any(self.problems, self.path)

    def validated(self, kind: type[T], data: object) -> T:
        """`data` as a model, or a list of them. Raises SelbuildError with all problems, located."""
        if isinstance(data, dict):  # Editors look for a JSON file's schema under this key.
            data = {key: value for key, value in data.items() if key != "$schema"}
        try:
            value = _adapter(kind).validate_python(data if get_args(kind) else as_mapping(data))
        except ValidationError as problem:
            details = problem.errors(include_url=False)
            # The keys of another version would only add noise.
            for detail in [d for d in details if d["loc"] == ("version",)] or details:
                self._refused(kind, dict(detail))
        raise_any(self.problems, self.path)
        return cast(T, value)

    def _refused(self, model: Any, detail: dict[str, Any]) -> None:
        kind, value, context = detail["type"], detail["input"], detail.get("ctx", {})
        at, key = _as_written(self.data, (*detail["loc"], *context.get("at", ())))
        if "at" in context:
            hint = context["help"]
            self.error(kind, context["message"], at, hint() if callable(hint) else hint, key=key)
        elif at == ("version",):
            message = f"this selbuild reads version {context['expected']}, not {quoted(str(value))}"
            self.error("unsupported-version", message, at, "upgrade selbuild, or correct it")
        elif kind == "extra_forbidden":
            self.unknown_key(at, _keys_at(model, at[:-1]))
        elif kind == "missing":
            message = f"{quoted(str(detail['loc'][-1]))} is missing here"
            self.error("wrong-type", message, at, key=key)
        elif kind == "too_long":
            too_many = limits.exceeded("entries", context["max_length"], self.locate(at))
            self.problems += too_many.diagnostics
        else:
            wanted, hint = _WANTED.get(kind) or (context.get("expected", "of another kind"), None)
            if kind == "bool_type" and isinstance(value, str):
                hint = did_you_mean(value, ["true", "false"]) or hint
            owner = next((quoted(s) for s in reversed(at) if isinstance(s, str)), "the file")
            subject = f"an entry of {owner}" if at and isinstance(at[-1], int) else owner
            self.error(
                "wrong-type", f"{subject} must be {wanted}, not {_describe(value)}", at, hint
            )

    def unknown_key(self, at: KeyPath, known: Collection[str]) -> None:
        hint = did_you_mean(str(at[-1]), known) or f"the keys here are {', '.join(sorted(known))}"
        self.error("unknown-key", f"unknown key {quoted(str(at[-1]))}", at, hint, key=True)


def _as_written(data: Any, path: KeyPath) -> tuple[KeyPath, bool]:
    """As much of `path` as the file has, and whether the problem is with the key there."""
    at: KeyPath = ()
    for step in path:
        if isinstance(data, dict) and step not in data:
            # A validator made a list of the keys, or a value of the key that leads here.
            return ((*at, list(data)[step]) if isinstance(step, int) else at), True
        if not isinstance(data, dict) and not (
            isinstance(data, list) and type(step) is int and step < len(data)
        ):
            return at, isinstance(step, str)
        container: Any = data
        at, data = (*at, step), container[step]
    return at, False


def _keys_at(kind: Any, at: KeyPath) -> Collection[str]:
    """The fields of the model that `at` leads to, through any containers."""
    if get_args(kind):
        return [key for inner in get_args(kind) for key in _keys_at(inner, at)]
    fields = getattr(kind, "model_fields", {})
    step = next((step for step in at if step in fields), None)
    return _keys_at(fields[step].annotation, at[at.index(step) + 1 :]) if step else fields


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
    from selbuild.formats.yaml_nodes import Tree

    tree = Tree(text, path)
    document = Document(path, tree.values())
    document.tree, document.problems = tree, tree.conflicts[: limits.PROBLEMS_PER_FILE]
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


def raise_any(problems: list[Diagnostic], path: str) -> None:
    """Those of one file, in its order."""
    found = sorted(problems, key=lambda p: astuple(p.location)[1:] if p.location else ())
    if len(found) >= limits.PROBLEMS_PER_FILE:
        message = f"stopped after {len(found)} problems in this file"
        found.append(error("limit-exceeded", message, Location(path)))
    if found:
        raise SelbuildError(*found)
