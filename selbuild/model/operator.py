"""Operators: their names as people write them and as they are kept, and how one is selected."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Annotated, Any

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    StrictBool,
    StringConstraints,
    WithJsonSchema,
)

from selbuild.diagnostics import did_you_mean, quoted
from selbuild.model.call import DEFAULT_KEY, KEY_PATTERN, KernelKey, TensorType
from selbuild.model.dtype import EXECUTORCH_DTYPES, DType, dtype_names
from selbuild.model.frozen import Frozen, Listed, invalid

_IDENTIFIER = "[A-Za-z_][A-Za-z0-9_]*"
# Overload names are looser than identifiers: TorchScript has `aten::__getitem__.1`.
NAME_PATTERN = rf"{_IDENTIFIER}(?:::{_IDENTIFIER})+(?:\.[A-Za-z0-9_]+)?"
_NAME = re.compile(NAME_PATTERN)
_PYTHON_PREFIX = re.compile(
    r"torch\.ops\.|exir_ops\.edge\.|executorch\.exir\.dialects\.edge\._ops\."
)
# `aten.add` is an operator and `add.out` lacks its namespace; only the first word tells them apart.
_NAMESPACES = frozenset(
    {"aten", "prim", "prims", "quantized", "quantized_decomposed", "executorch_prim", "prepacked"}
)


class Exact(str):
    """A name as a runtime has it, where an overload called `default` is just that."""


def is_operator_name(text: str) -> bool:
    """Whether `text` has the form `namespace::name` or `namespace::name.overload`."""
    return _NAME.fullmatch(text) is not None


@lru_cache(maxsize=16384)
def operator_name(spelling: str) -> str | None:
    """`aten::add.Tensor` for that, `torch.ops.aten.add.Tensor` or `aten.add.Tensor`; or None."""
    name = spelling.strip()
    if "::" not in name:
        prefix = _PYTHON_PREFIX.match(name)
        namespace, _, rest = name[prefix.end() if prefix else 0 :].partition(".")
        if not (prefix or namespace in _NAMESPACES or "." in rest):
            return None
        name = f"{namespace}::{rest}"
    # In Python `.default` is the overload with no name. ExecuTorch's own prim operators alone
    # are registered with the word in theirs.
    if not name.startswith("executorch_prim::"):
        name = name.removesuffix(".default")
    return name if is_operator_name(name) else None


def malformed_name(spelling: str) -> tuple[str, str]:
    """The message and the help for a spelling that `operator_name` refuses."""
    text = spelling.strip()[:200]
    repairs = (
        re.sub(":+", "::", text, count=1),
        text.partition("(")[0],
        text.replace(" ", ""),
        text.rstrip(".,;"),
        f"aten::{text}",
    )
    repaired = next(filter(None, map(operator_name, repairs)), None)
    hint = f"did you mean '{repaired}'?" if repaired else "write 'namespace::name[.overload]'"
    return f"{quoted(spelling)} is not an operator name", hint


def to_operator_name(spelling: Any) -> str:
    if isinstance(spelling, Exact) and is_operator_name(spelling):
        return str(spelling)
    name = operator_name(spelling) if isinstance(spelling, str) else None
    if name is None:
        raise invalid("bad-name", *malformed_name(str(spelling)))
    return name


def _nearest(word: str, choices: Iterable[str], otherwise: str) -> Callable[[], str]:
    return lambda: did_you_mean(word, choices) or otherwise


_DTYPE_NAMES = frozenset(DType.__members__)
_parse_dtype = lru_cache(maxsize=1024)(DType.parse)


def to_dtype(value: Any) -> DType:
    """Also takes a `torch.dtype`, which prints as one of the spellings."""
    dtype = value if isinstance(value, DType) else _parse_dtype(str(value))
    if dtype is None:
        hint = _nearest(str(value), DType.__members__, "write a name such as Float or Long")
        raise invalid("unknown-dtype", f"unknown dtype {quoted(str(value))}", hint)
    return dtype


def _to_dtype_name(value: Any) -> str:
    return value if type(value) is str and value in _DTYPE_NAMES else to_dtype(value).name


def _to_key(value: Any) -> str:
    text = value.name if isinstance(value, DType) else str(value).strip()
    try:
        return _canonical_key(text)
    except ValueError as problem:
        form = "write each tensor's dtype code and dim order, a dtype's name, or 'default'"
        hint = _nearest(text, [DEFAULT_KEY, *DType.__members__], form)
        raise invalid("bad-kernel-key", f"bad kernel key {quoted(text)}: {problem}", hint) from None


@lru_cache(maxsize=8192)
def _canonical_key(text: str) -> str:
    if text == DEFAULT_KEY:
        return text
    dtype = DType.parse(text)
    if dtype in EXECUTORCH_DTYPES:
        return str(KernelKey(tensors=(TensorType(dtype=dtype),)))
    return str(KernelKey.parse(text.replace(" ", "")))


_AN_OPERATOR = WithJsonSchema({"type": "string", "pattern": f"^{NAME_PATTERN}$"})
_A_DTYPE = {"enum": list(DType.__members__)}
_KEYS = [{"const": DEFAULT_KEY}, {"type": "string", "pattern": f"^(?:{KEY_PATTERN})$"}, _A_DTYPE]

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
OperatorName = Annotated[str, PlainValidator(to_operator_name), _AN_OPERATOR]
ExactName = Annotated[str, PlainValidator(lambda name: to_operator_name(Exact(name))), _AN_OPERATOR]
KeyText = Annotated[str, PlainValidator(_to_key), WithJsonSchema({"anyOf": _KEYS})]
DtypeName = Annotated[str, PlainValidator(_to_dtype_name), WithJsonSchema(_A_DTYPE)]
NamedDType = Annotated[
    DType,
    PlainValidator(to_dtype),
    PlainSerializer(lambda dtype: dtype.name),
    WithJsonSchema(_A_DTYPE),
]
DtypeSet = Annotated[frozenset[NamedDType], PlainSerializer(dtype_names)]


def _as_texts(entries: Any) -> Any:
    if not isinstance(entries, list | tuple) or set(map(type, entries)) == {str}:
        return entries
    # Upstream writes a null where it knows no model, and torchgen reads that as "None".
    return [entry if isinstance(entry, dict | list) else str(entry) for entry in entries]


_Note = Annotated[str, WithJsonSchema({"type": ["string", "null"]})]
Notes = Listed[Annotated[tuple[_Note, ...], BeforeValidator(_as_texts)]]


def base_name(name: str) -> str:
    """`aten::add` for `aten::add.Tensor`."""
    return name.partition(".")[0]


def namespace_of(name: str) -> str:
    return name.rpartition("::")[0]


def _describe_entry(schema: dict[str, Any]) -> None:
    """In a file the key gives the name, and an entry with no flags may be null."""
    del schema["required"]
    schema["type"] = ["object", "null"]


class Operator(Frozen):
    """How one operator is selected. The defaults are the selector format's."""

    model_config = ConfigDict(json_schema_extra=_describe_entry)

    name: OperatorName = Field(description="Its name. In a file it may only repeat the key.")
    is_root_operator: StrictBool = Field(
        default=True, description="A model calls it directly, not only through other operators."
    )
    is_used_for_training: StrictBool = Field(default=True, description="Its gradient is needed.")
    include_all_overloads: StrictBool = Field(
        default=True, description="On a base name such as aten::add, selects every overload too."
    )
    debug_info: Notes | None = Field(default=None, description="The models that need it.")

    @property
    def is_family(self) -> bool:
        """Whether this entry stands for more names than its own."""
        return self.include_all_overloads and "." not in self.name

    @property
    def _debug_info(self) -> tuple[str, ...] | None:
        return self.debug_info

    @property
    def flags(self) -> tuple[bool, bool, bool]:
        return self.is_root_operator, self.is_used_for_training, self.include_all_overloads

    def for_models(self, models: tuple[str, ...] | None) -> "Operator":
        return shared_operator(self.name, *self.flags, models)

    def to_dict(self) -> dict[str, object]:
        return {k: value for k, value in vars(self).items() if k != "name" and value is not None}


@lru_cache(maxsize=16384)
def shared_operator(
    name: str,
    root: bool,
    training: bool,
    all_overloads: bool,
    models: tuple[str, ...] | None = None,
) -> Operator:
    """One object for all equal entries, which keeps a thousand selectors small in memory."""
    return Operator(
        name=Exact(name),
        is_root_operator=root,
        is_used_for_training=training,
        include_all_overloads=all_overloads,
        debug_info=models,
    )


def entries_of(
    names: Iterable[str], root: bool = True, training: bool = False, all_overloads: bool = False
) -> dict[str, Operator]:
    """By default, as a model asks for them: exact roots that are not trained."""
    return {name: shared_operator(name, root, training, all_overloads) for name in sorted(names)}
