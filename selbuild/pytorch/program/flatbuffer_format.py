"""PyTorch Mobile models in the flatbuffer format. Weights are checked to exist, but not read."""

import struct
from collections.abc import Iterator

from selbuild.formats.flatbuffer import Flatbuffer, Table, reporting_damage
from selbuild.formats.text import Buffer
from selbuild.model.selector import Selector
from selbuild.pytorch.program.bytecode import MODEL, check_version, lite_selector

# Field numbers and a union member of mobile_bytecode.fbs.
FIELDS = {
    "Module": {
        "bytecode_version": 0,
        "ivalues": 4,
        "storage_data": 6,
        "object_types": 7,
        "operator_version": 10,
    },
    "StorageData": {"data": 0},
    "ObjectType": {"type_name": 0},
    "IValue": {"val_type": 0, "val": 1},
    "Function": {"operators": 2, "type_annotations": 4, "schema": 6},
    "Operator": {"name": 0, "overload_name": 1},
    "Schema": {"arguments": 0, "returns": 1},
    "Arg": {"type": 1},
}
FUNCTION = 16

_OFFSET = struct.Struct("<I")


def read_lite_flatbuffer(data: Buffer, path: str) -> Selector:
    fields = FIELDS["Module"]
    with reporting_damage(path, MODEL):
        buffer = Flatbuffer(data, path)
        module = buffer.root
        check_version(module.number(fields["bytecode_version"], "I"), path)
        for storage in module.tables(fields["storage_data"]):
            storage.span(FIELDS["StorageData"]["data"])
        types = {
            entry.string(FIELDS["ObjectType"]["type_name"])
            for entry in module.tables(fields["object_types"])
        }
        operators: set[tuple[str, str]] = set()
        # The module's list of methods leaves out the functions of its submodules.
        for value in module.tables(fields["ivalues"]):
            if value.number(FIELDS["IValue"]["val_type"], "B") == FUNCTION:
                function = value.table(FIELDS["IValue"]["val"])
                operators.update(_operators(function))
                types.update(_types(buffer, function))
        return lite_selector(operators, types, module.number(fields["operator_version"], "I"))


def _operators(function: Table) -> Iterator[tuple[str, str]]:
    fields = FIELDS["Operator"]
    for operator in function.tables(FIELDS["Function"]["operators"]):
        yield operator.string(fields["name"]), operator.string(fields["overload_name"])


def _types(buffer: Flatbuffer, function: Table) -> Iterator[str]:
    for pointer in function.span(FIELDS["Function"]["type_annotations"], _OFFSET.size):
        yield _string_at(buffer, pointer)
    if function.number(FIELDS["Function"]["schema"], "I"):  # A function need not have one.
        schema = function.table(FIELDS["Function"]["schema"])
        for field in FIELDS["Schema"].values():
            yield from (argument.string(FIELDS["Arg"]["type"]) for argument in schema.tables(field))


def _string_at(buffer: Flatbuffer, pointer: int) -> str:
    start = pointer + _OFFSET.unpack_from(buffer.data, pointer)[0] + _OFFSET.size
    (size,) = _OFFSET.unpack_from(buffer.data, start - _OFFSET.size)
    buffer.require(start + size)
    buffer.spend(1 + size // 64)
    return buffer.data[start : start + size].decode()
