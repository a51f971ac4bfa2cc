"""The schema of an annotated function, by the rules of `torch.library.infer_schema`."""

import ast
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from selbuild.catalog.python import annotations as types
from selbuild.catalog.python.values import Device, Function, Refusal, Symbol, Unknown, dtype_name
from selbuild.catalog.schema import Argument, Schema
from selbuild.diagnostics import did_you_mean, quoted

WRITE_SCHEMA = "pass schema='(...) -> ...' to custom_op"
_PARAMETER_HELP = (
    "use Tensor, int, float, bool, str, Number, dtype or device, an Optional of one, "
    "or a list of tensors or numbers"
)
_RESULT_HELP = "return None, or Tensor, list[Tensor], int, float, bool, Number or a tuple of these"
# torch puts a default between quotes as it is, and then has to parse it.
_QUOTABLE = re.compile(r"""(?:[^"\\\n\0]|\\[\\'"abfnrtv])*""")


@dataclass(frozen=True)
class Options:
    """What `custom_op` is told beside the function."""

    # None for "unknown".
    mutated: frozenset[str] | None
    is_in_place: bool
    is_out: bool
    # Where `mutates_args` is.
    node: ast.expr


class Inference:
    """`schema` is complete only if it leaves `problems` empty."""

    def __init__(self, function: Function, evaluate: Callable[[str], object]) -> None:
        self.function, self.node, self.evaluate = function, function.node, evaluate
        self.problems: list[Refusal] = []
        self._keyword_only = set(self.node.args.kwonlyargs)

    def schema(self, name: str, options: Options) -> Schema:
        self._check_names(options)
        arguments: list[Argument] = []
        for index, (parameter, default) in enumerate(self._parameters()):
            with self._collecting():
                argument = self._argument(parameter, default)
                arguments.append(_aliased(argument, index, options, parameter))
        results: list[str] = []
        with self._collecting():
            results = self._results()
        if not self.problems:
            with self._collecting():
                results = self._tagged(arguments, results, options)
        return Schema(name, tuple(arguments), tuple(map(Argument, results)))

    @contextmanager
    def _collecting(self) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            self.problems.append(refusal)

    def _parameters(self) -> list[tuple[ast.arg, ast.expr | None]]:
        given = self.node.args
        defaults = [*[None] * len(given.args), *given.defaults][len(given.defaults) :]
        pairs = zip([*given.args, *given.kwonlyargs], [*defaults, *given.kw_defaults], strict=True)
        return list(pairs)

    def _check_names(self, options: Options) -> None:
        given = self.node.args
        for parameter in filter(None, [*given.posonlyargs, given.vararg, given.kwarg]):
            message = "a schema cannot have *args, **kwargs or positional-only parameters"
            self.problems.append(Refusal(parameter, message, "name each parameter plainly"))
        names = {
            parameter.arg for parameter in (*given.posonlyargs, *given.args, *given.kwonlyargs)
        }
        if missing := sorted((options.mutated or set()) - names):
            message = f"mutates_args names {', '.join(map(quoted, missing))}: no such parameter"
            self.problems.append(Refusal(options.node, message, did_you_mean(missing[0], names)))

    def _argument(self, parameter: ast.arg, default: ast.expr | None) -> Argument:
        subject = f"parameter {quoted(parameter.arg)}"
        if not parameter.arg.isascii():
            raise Refusal(parameter, f"the name of {subject} is not ASCII, as a schema's must be")
        if parameter.annotation is None:
            raise Refusal(parameter, f"{subject} has no type annotation", _PARAMETER_HELP)
        annotation = self._annotation(parameter.annotation)
        spelled = types.parameter_type(annotation)
        if spelled is None:
            raise _unsupported(annotation, parameter.annotation, subject, _PARAMETER_HELP)
        text = None
        if default is not None:
            text = _default(self.function.values[default], spelled, default, subject)
        return Argument(spelled, parameter.arg, text, parameter in self._keyword_only)

    def _results(self) -> list[str]:
        if self.node.returns is None:
            raise Refusal(self.node, "the function has no return annotation", _RESULT_HELP)
        annotation = self._annotation(self.node.returns)
        results = types.result_types(annotation)
        if results is None:
            raise _unsupported(annotation, self.node.returns, "the result", _RESULT_HELP)
        return results

    def _annotation(self, node: ast.expr) -> object:
        return types.without_strings(self.function.values[node], self.evaluate)

    def _tagged(self, arguments: list[Argument], results: list[str], options: Options) -> list[str]:
        """The results of an in-place or out operator are the arguments that it mutates."""
        mutated = [argument for argument in arguments if argument.is_mutated]
        if options.is_in_place:
            if options.mutated is None or not mutated or mutated != arguments[:1]:
                message = "torch.Tag.inplace needs mutates_args to name the first parameter alone"
                raise Refusal(options.node, message)
            if mutated[0].keyword_only or not mutated[0].type.endswith(")"):
                message = "torch.Tag.inplace needs a positional Tensor as the first parameter"
                raise Refusal(self.node, message)
        elif options.is_out:
            if not mutated or not all(a.keyword_only and a.type.endswith(")") for a in mutated):
                message = "torch.Tag.out needs mutates_args to name keyword-only Tensors alone"
                raise Refusal(options.node, message)
        else:
            return results
        if results != ["Tensor"] * len(mutated):
            tag = "out" if options.is_out else "inplace"
            wanted = "Tensor" if len(mutated) == 1 else f"a tuple of {len(mutated)} Tensors"
            message = f"with torch.Tag.{tag} the function must return what it mutates: {wanted}"
            raise Refusal(self.node.returns or self.node, message)
        return [argument.type for argument in mutated]


def _aliased(argument: Argument, index: int, options: Options, node: ast.arg) -> Argument:
    is_tensor = argument.type.startswith("Tensor")
    if is_tensor and argument.keyword_only and not options.is_out:
        message = f"custom_op refuses the keyword-only tensor {quoted(argument.name)}"
        raise Refusal(node, message, "move it before '*', or tag an output with torch.Tag.out")
    if not (is_tensor if options.mutated is None else argument.name in options.mutated):
        return argument
    if not is_tensor:
        raise Refusal(node, f"{quoted(argument.name)} is in mutates_args, and is not a tensor")
    return replace(argument, type=argument.type.replace("Tensor", f"Tensor(a{index}!)"))


def _unsupported(annotation: object, node: ast.expr, subject: str, help: str) -> Refusal:
    if name := types.foreign_name(annotation):
        annotation = Unknown(f"{name} may be an alias or an opaque type")
    if isinstance(annotation, Unknown):
        hint = f"write the type out in this file, or {WRITE_SCHEMA}"
        return annotation.refusal(node, f"the type of {subject}", hint)
    if types.holds_string(annotation):
        help = "torch does not look into these quotes; take them out"
    return Refusal(node, f"torch does not take {quoted(ast.unparse(node))} for {subject}", help)


def _default(value: object, spelled: str, node: ast.expr, subject: str) -> str:
    if value is None and not spelled.endswith("[]"):
        return "None"
    if isinstance(value, Unknown) or (isinstance(value, Symbol) and types.foreign_name(value)):
        unknown = value if isinstance(value, Unknown) else Unknown("it comes from another file")
        raise unknown.refusal(node, f"the default of {subject}", "write the value itself")
    text = dtype_name(value)
    if isinstance(value, Device):
        text = f'"{value.name}"'
    elif isinstance(value, str) and _QUOTABLE.fullmatch(value):
        text = f'"{value}"'
    elif isinstance(value, int) and -(2**63) <= value < 2**63:
        text = str(value)
    elif isinstance(value, float) and math.isfinite(value):
        text = repr(value)
    if text is None or spelled.startswith("Tensor") or "[]" in spelled:
        message = f"a schema cannot hold {quoted(ast.unparse(node))} as the default of {subject}"
        can_be_none = not spelled.startswith(("Tensor[]", "Tensor?[]", "Scalar[]"))
        hint = "make it Optional, with the default None" if can_be_none else "give it no default"
        raise Refusal(node, message, hint)
    return text
