"""A YAML or JSON document, and the means to check its values and say where they are wrong.

Readers work on plain values and name a problem's place by its keys. Lines and columns are worked
out only when there is a problem.
"""

import json
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import PydanticCustomError

from selbuild.diagnostics import Diagnostic, Location, SelbuildError, did_you_mean, error, quoted
from selbuild.formats import limits
from selbuild.formats.text import StrPath, display_path, read_text, reject_broken_text
from selbuild.formats.yaml_block import parse_block
from selbuild.model.frozen import as_mapping

# The keys and indices that lead from the top of a document to a value.
KeyPath = tuple[str | int, ...]
T = TypeVar("T")
Model = TypeVar("Model", bound=BaseModel)

_A_LIST = ("a list", "write one '- entry' per line")
_A_MAPPING = ("a mapping", "write one 'name: value' per line")
# What a value must be, and how to write that, for each of Pydantic's kinds of error.
_WANTED: dict[str, tuple[str, str | None]] = {
    **dict.fromkeys(("list_type", "tuple_type", "frozen_set_type"), _A_LIST),
    **dict.fromkeys(("dict_type", "model_type"), _A_MAPPING),
    **dict.fromkeys(("string_type", "string_too_short"), ("a name", None)),
    **dict.fromkeys(("int_type", "greater_than_equal"), ("a whole number, 0 or more", None)),
    "bool_type": ("true or false", "write true or false"),
}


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
        from selbuild.formats.yaml_events import parse_positions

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
                self.wrong_type(value, at, *_A_MAPPING)
            return {}
        if known_keys is not None:
            for name in value:
                if name not in known_keys:
                    self._unknown_key((*at, name), known_keys)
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
            self.wrong_type(value, at, *_A_LIST)

    def strings(self, value: object, at: KeyPath) -> Iterator[tuple[str, KeyPath]]:
        """Like `items`, for a list of names, without stray spaces."""
        for item, place in self.items(value, at):
            if isinstance(item, str) and item.strip():
                yield item.strip(), place
            else:
                self.wrong_type(item, place, "a name")

    def parsed(self, parse: Callable[[Any], T], value: object, at: KeyPath) -> T | None:
        """What one of the models' validators makes of `value`; None if it refuses it."""
        try:
            return parse(value)
        except PydanticCustomError as problem:
            self._invalid(problem.type, problem.context or {}, at, key=False)
            return None

    def validated(self, model: type[Model], data: object) -> Model:
        """`data` as a `model`. Raises SelbuildError with all the file's problems, located."""
        data = as_mapping(data)
        if isinstance(data, dict):  # Editors look for a JSON file's schema under this key.
            data = {key: value for key, value in data.items() if key != "$schema"}
        try:
            value = model.model_validate(data)
        except ValidationError as problem:
            details = problem.errors(include_url=False)
            # The keys of another version would only add noise.
            for detail in [d for d in details if d["loc"] == ("version",)] or details:
                self._refused(model, dict(detail))
        self.raise_problems()
        return value

    def _refused(self, model: type[BaseModel], detail: dict[str, Any]) -> None:
        kind, value, context = detail["type"], detail["input"], detail.get("ctx", {})
        at, key = _as_written(self.data, (*detail["loc"], *context.get("at", ())))
        if "at" in context:
            self._invalid(kind, context, at, key=key)
        elif at == ("version",):
            message = f"this selbuild reads version {context['expected']}, not {quoted(str(value))}"
            self.error("unsupported-version", message, at, "upgrade selbuild, or correct it")
        elif kind == "extra_forbidden":
            self._unknown_key(at, _model_at(model, at[:-1]).model_fields)
        elif kind == "missing":
            self.error("wrong-type", f"{quoted(detail['loc'][-1])} is missing here", at, key=key)
        elif kind == "too_long":
            self.problems += limits.exceeded(
                "entries", context["max_length"], self.locate(at)
            ).diagnostics
        else:
            wanted, hint = _WANTED.get(kind) or (context.get("expected", "of another kind"), None)
            if kind == "bool_type" and isinstance(value, str):
                hint = did_you_mean(value, ["true", "false"]) or hint
            self.wrong_type(value, at, wanted, hint)

    def _invalid(self, code: str, context: dict[str, Any], at: KeyPath, *, key: bool) -> None:
        hint = context["help"]
        self.error(code, context["message"], at, hint() if callable(hint) else hint, key=key)

    def _unknown_key(self, at: KeyPath, known: Collection[str]) -> None:
        hint = did_you_mean(str(at[-1]), known) or f"the keys here are {', '.join(sorted(known))}"
        self.error("unknown-key", f"unknown key {quoted(str(at[-1]))}", at, hint, key=True)


def _as_written(data: Any, path: KeyPath) -> tuple[KeyPath, bool]:
    """As much of `path` as the file has, and whether the problem is with the key there."""
    at: KeyPath = ()
    for step in path:
        if isinstance(data, dict) and step not in data:
            # A validator made a list of the keys, or a value of the key that leads here.
            return ((*at, list(data)[step]) if isinstance(step, int) else at), True
        if not isinstance(data, dict) and not (isinstance(data, list) and isinstance(step, int)):
            return at, isinstance(step, str)
        container: Any = data
        at, data = (*at, step), container[step]
    return at, False


def _model_at(model: type[BaseModel], at: KeyPath) -> type[BaseModel]:
    for step in at:
        pending = [model.model_fields[step].annotation] if step in model.model_fields else []
        while pending:
            inner = pending.pop()
            if isinstance(inner, type) and not get_args(inner) and issubclass(inner, BaseModel):
                model = inner
            pending += get_args(inner)
    return model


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
    from selbuild.formats.yaml_events import parse_values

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
