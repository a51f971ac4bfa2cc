"""The operators that one Python file registers with `torch.library`."""

import ast
import re
import warnings
from dataclasses import dataclass

from selbuild.catalog.python import values
from selbuild.catalog.python.expressions import Evaluator
from selbuild.catalog.python.signatures import WRITE_SCHEMA, Inference, Options
from selbuild.catalog.python.statements import Module
from selbuild.catalog.python.values import Call, Function, Given, Refusal, Symbol, Unknown
from selbuild.catalog.schema import Schema
from selbuild.diagnostics import Diagnostic, Location, SelbuildError, error, failure, quoted
from selbuild.formats import limits
from selbuild.formats.document import in_file_order
from selbuild.formats.text import StrPath, decode, display_path, open_buffer, reject_broken_text

# Python's parser needs several hundred bytes of memory for each byte of dense source.
LONGEST_SOURCE = 2**19
# Expressions, list members and statements visited in one file.
MOST_STEPS = 300_000
_NAME = re.compile(r"(?!prim::)[A-Za-z_]\w*::[A-Za-z_]\w*(?:\.(?!default$)[A-Za-z_]\w*)?", re.ASCII)
_KEYWORDS = ("mutates_args", "device_types", "schema", "tags")
_WRITE_LITERAL = "write it as a literal, or as a constant of this file"


@dataclass(frozen=True)
class CustomOperator:
    schema: Schema
    location: Location


def read_registrations(path: StrPath) -> list[CustomOperator]:
    """Raises SelbuildError with all the file's problems."""
    shown = display_path(path)
    with open_buffer(path) as data:
        if len(data) > LONGEST_SOURCE:
            raise limits.exceeded("bytes of Python", LONGEST_SOURCE, Location(shown))
        source = data[:]
    try:
        return _Registry(_parse(source, "exec"), shown).read()
    except (SyntaxError, ValueError) as problem:
        reject_broken_text(decode(source, shown), shown)
        line, column = (getattr(problem, field, 0) or 0 for field in ("lineno", "offset"))
        message = f"this is not valid Python: {getattr(problem, 'msg', problem)}"
        place = Location(shown, line, max(column, 0))
        raise SelbuildError(error("python-syntax", message, place)) from None
    except (RecursionError, MemoryError):
        raise failure("limit-exceeded", "the code is nested too deeply", shown) from None


def _parse(source: str | bytes, mode: str) -> ast.AST:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About the file's escapes, which are not our concern.
        tree: ast.AST = ast.parse(source, mode=mode)
        return tree


class _Registry:
    def __init__(self, tree: ast.AST, path: str) -> None:
        assert isinstance(tree, ast.Module)
        self.path = path
        self.module = Module(tree, Evaluator(self._on_call, self._spend))
        self.steps = 0
        self.operators: dict[str, CustomOperator] = {}
        self.problems: list[Diagnostic] = []
        # The `custom_op(...)` decorators that no function has been given to yet.
        self.waiting: dict[ast.expr, None] = {}

    def read(self) -> list[CustomOperator]:
        self.module.visit()
        for node in self.waiting:
            hint = "put it on the function as a decorator"
            self._report(Unknown().refusal(node, "which function this registers", hint))
        if self.problems:
            raise SelbuildError(*in_file_order(self.problems, self.path))
        return list(self.operators.values())

    def _spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > MOST_STEPS:
            raise limits.exceeded("steps to follow the code", MOST_STEPS, Location(self.path))

    def _on_call(self, call: Call) -> object:
        if call.function in values.DECORATORS and len(call.positional) < 2:
            self.waiting[call.node] = None
            return call
        self.waiting.pop(call.node, None)
        try:
            is_custom_op = call.function in values.DECORATORS
            if schema := self._custom_op(call) if is_custom_op else _defined(call):
                self._add(schema, call.node)
        except Refusal as refusal:
            self._report(refusal)
        return Unknown()

    def _custom_op(self, call: Call) -> Schema | None:
        for keyword, given in call.keywords.items():
            if keyword is None:
                raise Unknown().refusal(given.node, "what '**' passes", "write each argument out")
            if keyword not in _KEYWORDS:
                hint = f"after the name, it takes {', '.join(_KEYWORDS)}"
                raise Refusal(given.node, f"custom_op has no keyword {quoted(keyword)}", hint)
        name = _checked_name(_text(call.positional[0], "the name"), call.positional[0].node)
        options, function = _options(call), call.positional[1]
        written = call.get(None, "schema")
        if written and written.value is not None:
            schema = _parsed(name + _text(written, "the schema"), written.node)
            if frozenset(a.name for a in schema.arguments if a.is_mutated) != options.mutated:
                message = "mutates_args must name exactly what the schema marks with '!'"
                raise Refusal(options.node, message)
            return schema
        if not isinstance(function.value, Function):
            unknown = values.first_unknown([function.value]) or Unknown("it is not defined here")
            raise unknown.refusal(function.node, "the function's signature", WRITE_SCHEMA)
        self._spend(4 * len(function.value.values))
        inference = Inference(function.value, self._string_annotation)
        schema = inference.schema(name, options)
        for refusal in inference.problems:
            self._report(refusal)
        return None if inference.problems else schema

    def _string_annotation(self, text: str) -> object:
        """torch evaluates these in the module's globals, wherever the function is."""
        self._spend(len(text) // 4)
        try:
            tree = _parse(text.strip(), "eval")
        except (SyntaxError, ValueError):
            return Unknown(f"{quoted(text)} is not an expression")
        assert isinstance(tree, ast.Expression)
        evaluator = Evaluator(lambda _: Unknown(), self._spend)
        return evaluator.value(tree.body, self.module.globals.new_child())

    def _add(self, schema: Schema, node: ast.expr) -> None:
        earlier = self.operators.get(schema.name)
        # torch lets a later definition replace an earlier one.
        if earlier and earlier.schema != schema and not self.module.is_certain:
            unknown = Unknown(f"line {earlier.location.line} gives it another one")
            raise unknown.refusal(node, f"the schema of {schema.name}", "define it once")
        self.operators[schema.name] = CustomOperator(schema, self._location(node))

    def _report(self, refusal: Refusal) -> None:
        place = self._location(refusal.node)
        self.problems.append(error(refusal.code, refusal.message, place, refusal.help))
        if len(self.problems) >= limits.PROBLEMS_PER_FILE:
            raise SelbuildError(*in_file_order(self.problems, self.path))

    def _location(self, node: ast.AST) -> Location:
        return Location(self.path, getattr(node, "lineno", 0), getattr(node, "col_offset", -1) + 1)


def _defined(call: Call) -> Schema:
    """Of `torch.library.define(name, schema)`, or of `Library(namespace, ...).define(schema)`."""
    first, second = call.get(0, "qualname"), call.get(1, "schema")
    if first is None or second is None:
        raise Refusal(call.node, "define needs the operator's name and schema")
    prefix, text = _text(first, "the name"), _text(second, "the schema")
    if call.function == values.LIBRARY:
        prefix = "" if "::" in text.partition("(")[0] else f"{prefix}::"
    schema = _parsed(prefix + text.strip(), second.node)
    _checked_name(schema.name, first.node)
    return schema


def _text(given: Given, subject: str) -> str:
    if isinstance(given.value, str):
        return given.value
    if isinstance(given.value, Unknown | Symbol):
        unknown = values.first_unknown([given.value]) or Unknown("it comes from another file")
        raise unknown.refusal(given.node, subject, _WRITE_LITERAL)
    raise Refusal(given.node, f"{subject} must be a string")


def _checked_name(name: str, node: ast.expr) -> str:
    if not _NAME.fullmatch(name):
        raise Refusal(node, f"torch refuses the name {quoted(name)}", "write 'namespace::name'")
    return name


def _parsed(text: str, node: ast.expr) -> Schema:
    try:
        return Schema.parse(text)
    except ValueError as problem:
        raise Refusal(
            node, f"{quoted(text)} is not a schema: {problem}", None, "bad-schema"
        ) from None


def _options(call: Call) -> Options:
    mutates = call.get(None, "mutates_args")
    if mutates is None:
        hint = "pass mutates_args=() if it mutates nothing"
        raise Refusal(call.node, "custom_op needs mutates_args", hint)
    mutated = None
    if isinstance(mutates.value, list):
        names = (Given(name, mutates.node) for name in mutates.value)
        mutated = frozenset(_text(name, "an entry of mutates_args") for name in names)
    elif not isinstance(mutates.value, Unknown | Symbol) and mutates.value != "unknown":
        message = "mutates_args must be a sequence of parameter names, or 'unknown'"
        raise Refusal(mutates.node, message, "a tuple of one needs its comma: ('x',)")
    else:
        _text(mutates, "mutates_args")
    tags = _tags(call.get(None, "tags") or Given(None, call.node))
    if {"inplace", "out"} <= tags:
        raise Refusal(call.node, "torch.Tag.inplace and torch.Tag.out exclude each other")
    return Options(mutated, "inplace" in tags, "out" in tags, mutates.node)


def _tags(given: Given) -> set[str]:
    tags = given.value if isinstance(given.value, list) else [given.value]
    names = [tag.name for tag in tags if isinstance(tag, Symbol)]
    is_known = len(names) == len(tags) and all(name.startswith("torch.Tag.") for name in names)
    if given.value is not None and not is_known:
        unknown = values.first_unknown(tags) or Unknown("they are not members of torch.Tag")
        raise unknown.refusal(given.node, "the tags", "write them as torch.Tag.NAME")
    return {name.removeprefix("torch.Tag.") for name in names}
