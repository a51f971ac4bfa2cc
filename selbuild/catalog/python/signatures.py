"""The schema of an annotated function, by the rules of `torch.library.infer_schema`."""

import ast
import math
import re
from dataclasses import dataclass

from selbuild.catalog.python.module import Function, Given, Module
from selbuild.catalog.python.values import UNION, Generic, Symbol, Unknown
from selbuild.catalog.schema import Argument, Schema
from selbuild.diagnostics import SelbuildError, all_problems, did_you_mean, quoted
from selbuild.model.dtype import DType

IN_PLACE, OUT = "torch.Tag.inplace", "torch.Tag.out"
WRITE_SCHEMA = "pass schema='(...) -> ...' to custom_op"
_PARAMETER_HELP = (
    "use Tensor, int, float, bool, str, Number, dtype or device, an Optional of one, "
    "or a list of tensors or numbers"
)
_RESULT_HELP = "return None, or Tensor, list[Tensor], int, float, bool, Number or a tuple of these"
_SIMPLE_TYPES = {
    "builtins.bool": "bool",
    "builtins.float": "float",
    "builtins.int": "SymInt",
    "builtins.str": "str",
    "torch.Tensor": "Tensor",
    "torch.device": "Device",
    "torch.distributed.distributed_c10d.GroupName": "str",
    "torch.dtype": "ScalarType",
}
_NUMBER = frozenset({"SymInt", "float", "bool"})
_LISTS = ("builtins.list", "typing.List")
_SEQUENCES = (*_LISTS, "collections.abc.Sequence", "typing.Sequence")
_PARAMETER_TYPE = re.compile(r"\w+\??|(SymInt|float|bool)\[\]\??|(Tensor\??|Scalar)\[\]")
_RESULT_TYPES = _NUMBER | {"Tensor", "Tensor[]", "Scalar"}
# The modules whose names are all known, so that any other type from them is surely refused.
_KNOWN_MODULES = ("builtins.", "collections.", "numpy.", "torch.", "typing.")
# torch puts a default between quotes as it is, and then has to parse it.
_QUOTABLE = re.compile(r"""(?:[^"\\\n\0]|\\[\\'"abfnrtv])*""")
# The dtypes that `str(dtype)` spells otherwise than their enumerator in lower case.
_PRINTED = "uint8 int8 int16 int32 int64 float16 float32 float64 complex32 complex64 complex128"
_PRINTED_DTYPES = {DType.parse(name): name for name in _PRINTED.split()}
_DTYPE_ALIASES = ("short", "int", "long", "half", "float", "double", "chalf", "cfloat", "cdouble")


@dataclass(frozen=True)
class Inference:
    """Of one call of `custom_op`."""

    module: Module
    function: Function
    # None for "unknown".
    mutated: frozenset[str] | None
    mutates_args: ast.AST
    tags: set[str]

    def schema(self, name: str) -> Schema:
        """Raises SelbuildError with all that torch would refuse."""
        given, arguments = self.function.args, []
        parameters = [*given.args, *given.kwonlyargs]
        defaults = [*[None] * len(given.args), *given.defaults][len(given.defaults) :]
        names = {parameter.arg for parameter in (*given.posonlyargs, *parameters)}
        with all_problems() as step:
            for parameter in filter(None, [*given.posonlyargs, given.vararg, given.kwarg]):
                with step():
                    message = "a schema cannot have *args, **kwargs or positional-only parameters"
                    raise self.module.refusal(parameter, message, "name each parameter plainly")
            for missing in sorted((self.mutated or set()) - names):
                with step():
                    message = f"mutates_args names {quoted(missing)}: no such parameter"
                    hint = did_you_mean(missing, names)
                    raise self.module.refusal(self.mutates_args, message, hint)
            for index, default in enumerate([*defaults, *given.kw_defaults]):
                with step():
                    arguments.append(self._argument(parameters[index], index, default))
            with step():
                if (returns := self.function.returns) is None:
                    message = "the function has no return annotation"
                    raise self.module.refusal(self.function, message, _RESULT_HELP)
                results = _Annotation(self.module, returns, "the result", _RESULT_HELP).results()
        if self.tags & {IN_PLACE, OUT}:
            results = self._returned(arguments, results)
        return Schema(name, tuple(arguments), tuple(map(Argument, results)))

    def _argument(self, node: ast.arg, index: int, default: ast.expr | None) -> Argument:
        refusal, subject = self.module.refusal, f"parameter {quoted(node.arg)}"
        if not node.arg.isascii():
            raise refusal(node, f"the name of {subject} is not ASCII, as a schema's must be")
        if node.annotation is None:
            raise refusal(node, f"{subject} has no type annotation", _PARAMETER_HELP)
        annotation = _Annotation(self.module, node.annotation, subject, _PARAMETER_HELP)
        spelled = annotation.parameter_type()
        text = self._default(default, spelled, subject) if default else None
        is_tensor = spelled.startswith("Tensor")
        keyword_only = index >= len(self.function.args.args)
        if is_tensor and keyword_only and OUT not in self.tags:
            message = f"custom_op refuses the keyword-only tensor {quoted(node.arg)}"
            raise refusal(node, message, "move it before '*', or tag an output with torch.Tag.out")
        if self.mutated is None or node.arg in self.mutated:
            if self.mutated and not is_tensor:
                raise refusal(node, f"{quoted(node.arg)} is in mutates_args, and is not a tensor")
            spelled = spelled.replace("Tensor", f"Tensor(a{index}!)")
        return Argument(spelled, node.arg, text, keyword_only)

    def _default(self, node: ast.expr, spelled: str, subject: str) -> str:
        value = self.module.values[node]
        if value is None and not spelled.endswith("[]"):
            return "None"
        if isinstance(value, Unknown) or _is_foreign(value):
            hint = "write the value itself"
            raise self.module.doubt(Given(value, node), f"the default of {subject}", hint)
        if not (spelled.startswith("Tensor") or "[]" in spelled) and (text := _literal(value)):
            return text
        message = f"a schema cannot hold {quoted(ast.unparse(node))} as the default of {subject}"
        can_be_none = not spelled.startswith(("Tensor[]", "Tensor?[]", "Scalar[]"))
        hint = "make it Optional, with the default None" if can_be_none else "give it no default"
        raise self.module.refusal(node, message, hint)

    def _returned(self, arguments: list[Argument], results: list[str]) -> list[str]:
        """The results of an in-place or out operator are the arguments that it mutates."""
        mutated = [argument for argument in arguments if argument.is_mutated]
        is_out = OUT in self.tags
        fits = all(a.type.endswith(")") and a.keyword_only == is_out for a in mutated)
        if is_out:
            tag, wanted = OUT, "keyword-only Tensors"
        else:
            tag, wanted = IN_PLACE, "the first parameter, a positional Tensor,"
            fits = fits and self.mutated is not None and mutated == arguments[:1]
        if not (mutated and fits):
            message = f"{tag} needs mutates_args to name {wanted} alone"
            raise self.module.refusal(self.mutates_args, message)
        if results != ["Tensor"] * len(mutated):
            wanted = "Tensor" if len(mutated) == 1 else f"a tuple of {len(mutated)} Tensors"
            message = f"with {tag} the function must return what it mutates: {wanted}"
            raise self.module.refusal(self.function.returns or self.function, message)
        return [argument.type for argument in mutated]


@dataclass
class _Annotation:
    """Spells a type in a schema's notation, with `!` for each part that has none."""

    module: Module
    node: ast.expr
    subject: str
    help: str

    def parameter_type(self) -> str:
        spelled = self._spelled(self._value(), _SEQUENCES)
        if not _PARAMETER_TYPE.fullmatch(spelled):
            raise self._refusal()
        return spelled

    def results(self) -> list[str]:
        """A tuple of one is a single result, whose type is in brackets."""
        match value := self._value():
            case None | Symbol("typing.Tuple"):
                return []
            case Generic("builtins.tuple" | "typing.Tuple", members):
                types = [self._spelled(member, _LISTS) for member in members]
                results = [f"({types[0]})"] if len(types) == 1 else types
            case _:
                results = types = [self._spelled(value, _LISTS)]
        if not _RESULT_TYPES.issuperset(types):
            raise self._refusal()
        return results

    def _value(self) -> object:
        return self._without_strings(self.module.values[self.node])

    def _without_strings(self, value: object) -> object:
        """Resolves strings as far as torch does: once, and not in `typing`'s generics."""
        self.module.spend(1)
        if isinstance(value, str):
            return self.module.evaluated(value)
        if not isinstance(value, Generic) or value.origin == UNION:
            return value
        keeps_strings = value.origin.startswith("typing.")
        arguments = (
            inner if keeps_strings and isinstance(inner, str) else self._without_strings(inner)
            for inner in value.arguments
        )
        return Generic(value.origin, tuple(arguments))

    def _spelled(self, value: object, containers: tuple[str, ...]) -> str:
        alternatives = self._alternatives(value, containers)
        types = alternatives - {None}
        spelled = "Scalar" if types == _NUMBER else f"{types.pop()}" if len(types) == 1 else "!"
        return f"{spelled}?" if None in alternatives else spelled

    def _alternatives(self, value: object, containers: tuple[str, ...]) -> set[str | None]:
        self.module.spend(1)
        match value:
            case None:
                return {None}
            case Symbol("torch.types.Number"):
                return set(_NUMBER)
            case Symbol(name) if _is_foreign(value):
                raise self._doubt(Unknown(f"{name} may be an alias or an opaque type"))
            case Symbol(name):
                return {_SIMPLE_TYPES.get(name, "!")}
            case Unknown():
                raise self._doubt(value)
            case Generic("typing.Union", members):
                return {one for member in members for one in self._alternatives(member, containers)}
            case Generic(origin, (member,)) if origin in containers:
                return {f"{self._spelled(member, containers)}[]"}
            case str():
                self.help = "torch does not look into these quotes; take them out"
        return {"!"}

    def _refusal(self) -> SelbuildError:
        message = f"torch does not take {quoted(ast.unparse(self.node))} for {self.subject}"
        return self.module.refusal(self.node, message, self.help)

    def _doubt(self, unknown: Unknown) -> SelbuildError:
        hint = f"write the type out in this file, or {WRITE_SCHEMA}"
        return self.module.doubt(Given(unknown, self.node), f"the type of {self.subject}", hint)


def _is_foreign(value: object) -> bool:
    return isinstance(value, Symbol) and not value.name.startswith(_KNOWN_MODULES)


def _literal(value: object) -> str | None:
    match value:
        case str() if _QUOTABLE.fullmatch(value):
            return f'"{value}"'
        case int() if -(2**63) <= value < 2**63:
            return str(value)
        case float() if math.isfinite(value):
            return repr(value)
        case Symbol(name) if name.startswith("torch.") and (dtype := DType.parse(name)):
            printed = _PRINTED_DTYPES.get(dtype, dtype.name.lower())
            return printed if name.removeprefix("torch.") in (printed, *_DTYPE_ALIASES) else None
    return None
