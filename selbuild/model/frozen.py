"""The base of every model, and the forms of value that files and programs may give one."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    GetJsonSchemaHandler,
    GetPydanticSchema,
    PlainSerializer,
)
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import PydanticCustomError
from pydantic_core.core_schema import any_schema

T = TypeVar("T")


class Frozen(BaseModel):
    """An immutable value. Its validator is built on first use, to keep start-up short."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", defer_build=True, protected_namespaces=()
    )


class Foreign(Frozen):
    """An entry of another tool's file, which has more keys than selbuild reads."""

    model_config = ConfigDict(extra="ignore")


def invalid(code: str, message: str, help: str | Callable[[], str], *at: str | int) -> ValueError:
    """What a validator raises. `at` leads from the value to the part that is wrong.

    Help that is slow to find is a function, since only the first problems of a file are shown.
    """
    context = {"message": message, "help": help, "at": at}
    return PydanticCustomError(code, "{message}", context)


def as_list(value: Any) -> Any:
    """Null is an empty list, and one name a list of one."""
    if isinstance(value, str):
        return [value]
    return [] if value is None or value == {} else value


def as_mapping(value: Any) -> Any:
    """Null is an empty mapping, and so is the `[]` that model_tracer writes for one."""
    return {} if value is None or value == [] else value


def also(**keywords: Any) -> GetPydanticSchema:
    """Adds to a type's JSON Schema."""
    return GetPydanticSchema(get_pydantic_json_schema=lambda core, then: then(core) | keywords)


def _one_or_many(core: Any, then: GetJsonSchemaHandler) -> dict[str, Any]:
    many = then(core)
    return {"anyOf": [many, many["items"], {"type": "null"}]}


# Each coercion stands beside what it adds to the JSON Schema.
Listed = Annotated[
    T, BeforeValidator(as_list), GetPydanticSchema(get_pydantic_json_schema=_one_or_many)
]
Mapped = Annotated[
    T, BeforeValidator(as_mapping), also(type=["object", "array", "null"], maxItems=0)
]
# Only selbuild makes such a value, so Pydantic neither checks nor describes it.
Own = Annotated[T, GetPydanticSchema(lambda *_: any_schema()), SkipJsonSchema()]
SortedSet = Annotated[
    frozenset[T], PlainSerializer(lambda names: sorted(names), return_type=list[str])
]
