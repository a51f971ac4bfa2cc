"""How an operator is selected."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field, StrictBool, WithJsonSchema

from selbuild.model.frozen import Frozen, Listed
from selbuild.model.names import Exact, OperatorName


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

    def for_models(self, models: tuple[str, ...] | None) -> "Operator":
        flags = (self.is_root_operator, self.is_used_for_training, self.include_all_overloads)
        return shared_operator(self.name, *flags, models)

    def to_dict(self) -> dict[str, object]:
        return {
            key: value for key, value in vars(self).items() if key != "name" and value is not None
        }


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
