"""A team's own operators, from their Python files, and as ExecuTorch's generator wants them."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from string import ascii_lowercase

from selbuild.catalog.operators import Kernel, Library
from selbuild.catalog.python.registrations import CustomOperator, read_registrations
from selbuild.catalog.schema import Argument, Schema, is_in_place, out_variant
from selbuild.diagnostics import Diagnostic, SelbuildError, error, failure, gathered, warning
from selbuild.formats.text import StrPath, as_paths, display_path
from selbuild.model.operator import base_name

NO_OPERATORS_HELP = "selbuild looks for torch.library's custom_op, define and Library.define"
_WRITTEN = re.compile(r"\(\w+!\)")
_RESERVED_NAME = re.compile(r"::__\w+__$|_out$|_functional_$|::_$")

# The generator splits a schema at these without regard to quotes.
_SPLITS_SCHEMA = re.compile(r", |=|\) -> |::")
_ENDS_PLAIN_YAML = re.compile(r": | #")


def infer_schemas(files: StrPath | Iterable[StrPath]) -> list[str]:
    """The schemas of the operators that Python files register, sorted. The files are not run.

    Each is `ns::name(args) -> returns`, as `torch.library.infer_schema` gives it. Raises
    SelbuildError with all that torch would refuse, or that only running a file would tell.
    """
    return [str(operator.schema) for operator in read_custom_operators(files)]


def read_custom_operators(files: StrPath | Iterable[StrPath]) -> list[CustomOperator]:
    operators: dict[str, CustomOperator] = {}
    problems: list[Diagnostic] = []
    for path in sorted({os.fspath(path) for path in as_paths(files)}):
        with gathered(problems):
            for new in read_registrations(path):
                first = operators.setdefault(new.schema.name, new)
                if first.schema != new.schema:
                    message = f"{new.schema.name} has another schema at {first.location}"
                    problems.append(error("bad-custom-op", message, new.location, "rename one"))
    if problems:
        raise SelbuildError(*problems)
    return [operators[name] for name in sorted(operators)]


def read_custom_library(path: StrPath) -> Library:
    """A file's operators and their out variants, each with a kernel that takes anything."""
    operators = read_custom_operators(path)
    if not operators:
        message = "this file registers no operator"
        raise failure("no-custom-ops", message, display_path(path), NO_OPERATORS_HELP)
    named = {operator.schema.name: operator for operator in operators}
    for operator in operators:
        variant = executorch_form(operator.schema)
        if isinstance(variant, Schema):
            named.setdefault(variant.name, replace(operator, schema=variant))
    return Library(
        display_path(path),
        tuple(Kernel(name, None, operator.location) for name, operator in named.items()),
        tuple(operator.schema for operator in named.values()),
    )


def executorch_form(schema: Schema) -> Schema | str:
    """What an ExecuTorch kernel for `schema` implements, or else why there can be none."""
    results = [result.without_alias().type.strip("()") for result in schema.returns]
    returns_first = bool(schema.arguments) and schema.arguments[0].is_mutated
    returns_first = returns_first and schema.returns == (Argument(schema.arguments[0].type),)
    if _RESERVED_NAME.search(base_name(schema.name)) or "functional" in _overload(schema):
        return "its name has a form that ExecuTorch's generator reserves"
    if is_in_place(schema.name) and not returns_first:
        return "a name that ends in '_' must return its first argument, as torch.Tag.inplace does"
    if any(a.is_mutated and a.type.endswith("?[]") for a in schema.arguments):
        return "it mutates a list of optional tensors"
    if sum(a.is_mutated for a in schema.arguments) + len(results) > len(ascii_lowercase):
        return "it writes more tensors than a schema has letters for"
    # ExecuTorch passes arguments by position, so their names can be those that its parser wants.
    schema = replace(schema, arguments=tuple(_with_self(schema.arguments, returns_first)))
    if outputs := schema.outputs:
        are_last = schema.arguments[-len(outputs) :] == outputs
        return _lettered(schema) if are_last else "its outputs are not its last parameters"
    if returns_first:
        return _lettered(schema)
    if not results or not {"Tensor", "Tensor[]"}.issuperset(results):
        return "an out variant can return tensors alone, and at least one"
    functional = _lettered(replace(schema, returns=tuple(map(Argument, results))))
    name = f"{schema.name}_out" if _overload(schema) else f"{schema.name}.out"
    return out_variant(functional, name)


def _with_self(arguments: tuple[Argument, ...], is_first: bool) -> Iterator[Argument]:
    """An argument that is mutated and returned must be `self`, and none may be mutated before."""
    follows_mutated = False
    for index, argument in enumerate(arguments):
        if is_first and index == 0 and not argument.keyword_only:
            yield replace(argument, name="self")
        elif follows_mutated and argument.name == "self":
            yield replace(argument, name="self_")
        else:
            yield argument
        follows_mutated |= argument.is_mutated


def _overload(schema: Schema) -> str:
    return schema.name.partition(".")[2]


def _lettered(schema: Schema) -> Schema:
    """torch infers the aliases `a0!` and `a3!`; ExecuTorch's parser takes one letter each."""
    written = dict.fromkeys(_WRITTEN.findall("".join(a.type for a in schema.arguments)))
    letters = {old: f"({new}!)" for old, new in zip(written, ascii_lowercase, strict=False)}

    def lettered(argument: Argument) -> Argument:
        spelled = _WRITTEN.sub(lambda alias: letters.get(alias[0], alias[0]), argument.type)
        return replace(argument, type=spelled)

    arguments, returns = (tuple(map(lettered, part)) for part in (schema.arguments, schema.returns))
    return Schema(schema.name, arguments, returns)


def kernel_library(operators: Sequence[CustomOperator]) -> tuple[str, list[Diagnostic]]:
    """The text, and a warning for each operator that ExecuTorch can have no kernel for."""
    written = {operator.schema.name for operator in operators}
    entries: dict[str, Schema] = {}
    diagnostics = []
    for operator in operators:
        name, schema = operator.schema.name, executorch_form(operator.schema)
        if isinstance(schema, str):
            message = f"left out {name}, which ExecuTorch cannot register: {schema}"
            diagnostics.append(warning("no-out-variant", message, operator.location))
        elif schema.name == name or schema.name not in written:
            first = entries.setdefault(schema.name.partition("::")[2], schema)
            if first is not schema:
                message = f"ExecuTorch's generator takes {schema.name} for {first.name}"
                hint = "it ignores namespaces; write one library for each, or rename one"
                diagnostics.append(error("bad-custom-op", message, operator.location, hint))
    if any(diagnostic.severity == "error" for diagnostic in diagnostics):
        raise SelbuildError(*diagnostics)
    ordered = sorted(entries.values(), key=lambda schema: schema.name)
    text = "\n".join(map(_entry, ordered)) or "[]\n"
    return f"# Generated by selbuild schema.\n{text}", diagnostics


def _entry(schema: Schema) -> str:
    # A program passes every argument, so a kernel loses nothing with a default.
    arguments = tuple(
        replace(a, default=None) if _SPLITS_SCHEMA.search(a.default or "") else a
        for a in schema.arguments
    )
    func = str(replace(schema, arguments=arguments))
    if _ENDS_PLAIN_YAML.search(func) or not (func.isascii() and func.isprintable()):
        func = json.dumps(func)
    return (
        f"- func: {func}\n"
        "  kernels:\n"
        "    - arg_meta: null\n"
        f"      kernel_name: {schema.name.replace('.', '_')}\n"
    )
