"""The operators that one Python file registers with `torch.library`."""

import ast
import re
from dataclasses import dataclass

from selbuild.catalog.python.module import Call, Function, Given, Module
from selbuild.catalog.python.signatures import IN_PLACE, OUT, WRITE_SCHEMA, Inference
from selbuild.catalog.python.values import CUSTOM_OP, Symbol, Unknown, first_unknown
from selbuild.catalog.schema import Schema
from selbuild.diagnostics import Diagnostic, Location, failure, gathered, quoted
from selbuild.formats import limits
from selbuild.formats.document import raise_any
from selbuild.formats.text import StrPath, decode, display_path, open_buffer, reject_broken_text

# Python's parser needs several hundred bytes of memory for each byte of dense source.
LONGEST_SOURCE = 2**19
_NAME = re.compile(r"(?!prim::)[A-Za-z_]\w*::[A-Za-z_]\w*(?:\.(?!default$)[A-Za-z_]\w*)?", re.ASCII)
_KEYWORDS = ("mutates_args", "device_types", "schema", "tags")


@dataclass(frozen=True)
class CustomOperator:
    schema: Schema
    location: Location


def read_registrations(path: StrPath) -> list[CustomOperator]:
    """Raises SelbuildError with all the file's problems."""
    shown = display_path(path)
    with open_buffer(path) as data:
        limits.require(len(data), LONGEST_SOURCE, "bytes of Python", shown)
        source = data[:]
    try:
        return _Registry(shown).read(source)
    except (SyntaxError, ValueError) as problem:
        reject_broken_text(decode(source, shown), shown)
        line, column = (getattr(problem, field, 0) or 0 for field in ("lineno", "offset"))
        message = f"this is not valid Python: {getattr(problem, 'msg', problem)}"
        place = Location(shown, line, max(column, 0))
        raise failure("python-syntax", message, place) from None
    except (RecursionError, MemoryError):
        raise failure("limit-exceeded", "the code is nested too deeply", shown) from None


class _Registry:
    def __init__(self, path: str) -> None:
        self.module = Module(path, self._on_call)
        self.operators: dict[str, CustomOperator] = {}
        self.problems: list[Diagnostic] = []
        # The `custom_op(...)` decorators that no function has been given to yet.
        self.waiting: set[ast.AST] = set()

    def read(self, source: bytes) -> list[CustomOperator]:
        self.module.follow(source)
        for node in self.waiting:
            subject, hint = "which function this registers", "put it on the function as a decorator"
            self.problems += self.module.doubt(Given(Unknown(), node), subject, hint).diagnostics
        raise_any(self.problems, self.module.path)
        return list(self.operators.values())

    def _on_call(self, call: Call, is_certain: bool) -> object:
        if call.function == CUSTOM_OP and len(call.positional) < 2:
            self.waiting.add(call.node)
            return call
        self.waiting.discard(call.node)
        if len(self.problems) >= limits.PROBLEMS_PER_FILE:
            raise_any(self.problems, self.module.path)
        with gathered(self.problems):
            schema = self._custom_op(call) if call.function == CUSTOM_OP else self._defined(call)
            earlier = self.operators.get(schema.name)
            # torch lets a later definition replace an earlier one.
            if earlier and earlier.schema != schema and not is_certain:
                other = Unknown(f"line {earlier.location.line} gives it another one")
                subject = f"the schema of {schema.name}"
                raise self.module.doubt(Given(other, call.node), subject, "define it once")
            self.operators[schema.name] = CustomOperator(schema, self.module.location(call.node))
        return Unknown()

    def _custom_op(self, call: Call) -> Schema:
        module, (named, function, *_) = self.module, call.positional
        for keyword, (_, node) in call.keywords.items():
            if keyword is None:
                hint = "write each argument out"
                raise module.doubt(Given(Unknown(), node), "what '**' passes", hint)
            if keyword not in _KEYWORDS:
                hint = f"after the name, it takes {', '.join(_KEYWORDS)}"
                raise module.refusal(node, f"custom_op has no keyword {quoted(keyword)}", hint)
        name = self._checked_name(self._text(named, "the name"), named.node)
        if not (mutates := call.keywords.get("mutates_args")):
            hint = "pass mutates_args=() if it mutates nothing"
            raise module.refusal(call.node, "custom_op needs mutates_args", hint)
        mutated, tags = self._mutated(mutates), self._tags(call)
        written = call.keywords.get("schema")
        if written and written.value is not None:
            schema = self._parsed(name, written)
            if frozenset(a.name for a in schema.arguments if a.is_mutated) != mutated:
                message = "mutates_args must name exactly what the schema marks with '!'"
                raise module.refusal(mutates.node, message)
            return schema
        if not isinstance(function.value, Function):
            raise module.doubt(function, "the function's signature", WRITE_SCHEMA)
        return Inference(module, function.value, mutated, mutates.node, tags).schema(name)

    def _defined(self, call: Call) -> Schema:
        """Of `torch.library.define(name, schema)`, or `Library(namespace, ...).define(schema)`."""
        first, written = call.get(0, "qualname"), call.get(1, "schema")
        if is_library := first and isinstance(first.value, Call):
            first = first.value.get(0, "ns") or Given(Unknown(), call.node)
        if first is None or written is None:
            raise self.module.refusal(call.node, "define needs the operator's name and schema")
        prefix = self._text(first, "the name")
        if is_library:
            is_qualified = "::" in self._text(written, "the schema").partition("(")[0]
            prefix = "" if is_qualified else f"{prefix}::"
        schema = self._parsed(prefix, written)
        self._checked_name(schema.name, first.node)
        return schema

    def _text(self, given: Given, subject: str) -> str:
        if isinstance(given.value, str):
            return given.value
        if isinstance(given.value, Unknown | Symbol):
            hint = "write it as a literal, or as a constant of this file"
            raise self.module.doubt(given, subject, hint)
        raise self.module.refusal(given.node, f"{subject} must be a string")

    def _checked_name(self, name: str, node: ast.AST) -> str:
        if not _NAME.fullmatch(name):
            message = f"torch refuses the name {quoted(name)}"
            raise self.module.refusal(node, message, "write 'namespace::name'")
        return name

    def _parsed(self, prefix: str, written: Given) -> Schema:
        text = prefix + self._text(written, "the schema").strip()
        try:
            return Schema.parse(text)
        except ValueError as problem:
            message, place = f"{quoted(text)} is not a schema: {problem}", written.node
            raise failure("bad-schema", message, self.module.location(place)) from None

    def _mutated(self, given: Given) -> frozenset[str] | None:
        """None for "unknown"."""
        if isinstance(given.value, list):
            names = (Given(name, given.node) for name in given.value)
            return frozenset(self._text(name, "an entry of mutates_args") for name in names)
        if isinstance(given.value, Unknown | Symbol):
            self._text(given, "mutates_args")
        if given.value != "unknown":
            message = "mutates_args must be a sequence of parameter names, or 'unknown'"
            raise self.module.refusal(given.node, message, "a tuple of one needs its comma: ('x',)")
        return None

    def _tags(self, call: Call) -> set[str]:
        value, node = call.keywords.get("tags") or (None, call.node)
        tags = value if isinstance(value, list) else [] if value is None else [value]
        names = [tag.name if isinstance(tag, Symbol) else "" for tag in tags]
        if not all(name.startswith("torch.Tag.") for name in names):
            unknown = first_unknown(tags) or Unknown("they are not members of torch.Tag")
            raise self.module.doubt(Given(unknown, node), "the tags", "write torch.Tag.NAME")
        if {IN_PLACE, OUT}.issubset(names):
            message = "torch.Tag.inplace and torch.Tag.out exclude each other"
            raise self.module.refusal(call.node, message)
        return set(names)
