"""Python type annotations as schema types: those that `torch.library.infer_schema` accepts."""

from collections.abc import Callable

from selbuild.catalog.python import values
from selbuild.catalog.python.values import Generic, Symbol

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
_NUMBER = (values.INT, values.FLOAT, values.BOOL)
_LISTS = ("builtins.list", "typing.List")
_SEQUENCES = (*_LISTS, "collections.abc.Sequence", "typing.Sequence")
_TUPLES = ("builtins.tuple", "typing.Tuple")
_PARAMETER_TYPES = frozenset(
    {
        *(f"{name}{mark}" for name in (*_SIMPLE_TYPES.values(), "Scalar") for mark in ("", "?")),
        *(f"{name}{mark}" for name in ("SymInt", "float", "bool") for mark in ("[]", "[]?")),
        *("Tensor[]", "Tensor?[]", "Scalar[]"),
    }
)
_RESULT_TYPES = frozenset({"Tensor", "Tensor[]", "SymInt", "float", "bool", "Scalar"})
# The modules whose names are all known, so that any other type from them is surely refused.
_KNOWN_MODULES = ("builtins.", "collections.", "numpy.", "torch.", "typing.")


def without_strings(annotation: object, evaluate: Callable[[str], object]) -> object:
    """Resolves string annotations as far as torch does: once, and not in `typing`'s generics."""
    if isinstance(annotation, str):
        return evaluate(annotation)
    if not isinstance(annotation, Generic) or annotation.origin == values.UNION:
        return annotation
    keeps_strings = annotation.origin.startswith("typing.")
    arguments = [
        inner if keeps_strings and isinstance(inner, str) else without_strings(inner, evaluate)
        for inner in annotation.arguments
    ]
    return values.generic(annotation.origin, arguments)


def parameter_type(annotation: object) -> str | None:
    spelled = _spelled(annotation, _SEQUENCES)
    return spelled if spelled in _PARAMETER_TYPES else None


def result_types(annotation: object) -> list[str] | None:
    """A tuple of one is a single result, whose type is in brackets."""
    if annotation is None or annotation == Symbol("typing.Tuple"):
        return []
    is_tuple = isinstance(annotation, Generic) and annotation.origin in _TUPLES
    members = annotation.arguments if isinstance(annotation, Generic) and is_tuple else [annotation]
    types = [_spelled(member, _LISTS) for member in members]
    if not _RESULT_TYPES.issuperset(types):
        return None
    return [f"({types[0]})"] if is_tuple and len(types) == 1 else types


def foreign_name(annotation: object) -> str | None:
    """A name in it that may be an alias from another file, or a registered opaque type."""
    if isinstance(annotation, Generic):
        return next(filter(None, map(foreign_name, annotation.arguments)), None)
    is_foreign = isinstance(annotation, Symbol) and not annotation.name.startswith(_KNOWN_MODULES)
    return annotation.name if isinstance(annotation, Symbol) and is_foreign else None


def holds_string(annotation: object) -> bool:
    if isinstance(annotation, Generic):
        return any(map(holds_string, annotation.arguments))
    return isinstance(annotation, str)


def _spelled(annotation: object, containers: tuple[str, ...]) -> str:
    """The type in a schema's notation, with `!` for each part that has none."""
    if isinstance(annotation, Symbol):
        return _SIMPLE_TYPES.get(annotation.name, "!")
    if not isinstance(annotation, Generic):
        return "!"
    members = list(annotation.arguments)
    if annotation.origin in containers and len(members) == 1:
        return f"{_spelled(members[0], containers)}[]"
    if annotation.origin != values.UNION:
        return "!"
    if None in members:
        members.remove(None)
        return f"{_spelled(values.union(members), containers)}?"
    return "Scalar" if len(members) == 3 and all(kind in members for kind in _NUMBER) else "!"
