"""What a PyTorch Mobile model needs, in either container. Its weights are never read."""

import re
from collections.abc import Iterable, Iterator

from selbuild.diagnostics import failure
from selbuild.formats import limits
from selbuild.formats.archive import Archive
from selbuild.formats.file_kinds import kind_of_archive
from selbuild.formats.flatbuffer import (
    Damaged,
    Flatbuffer,
    parse_schema,
    reporting_damage,
    stored_name,
)
from selbuild.formats.pickles import Pickles, Span
from selbuild.formats.text import Buffer
from selbuild.model.operator import entries_of
from selbuild.model.selector import Selector

_MODEL = "PyTorch Mobile model"
_VERSIONS = range(4, 10)
# The allowlist is asked for a class without its namespace.
_CLASS = re.compile(r"__torch__\.torch\.classes\.\w+\.(\w+)", re.ASCII)

_IS_FLOAT, _CAST = "aten::is_floating_point", "prim::unchecked_cast"
# Where an operator has changed, the runtime runs an upgrader in its place for older models.
# Each has the last operator version that it is used for, and the other operators that it calls.
UPGRADERS = {
    "aten::div.Scalar": (3, (_IS_FLOAT, _CAST, "aten::div.Scalar_mode")),
    "aten::div.Tensor": (3, (_IS_FLOAT, "aten::div.Tensor_mode")),
    "aten::div.out": (3, (_IS_FLOAT, "aten::div.out_mode")),
    "aten::div_.Scalar": (3, (_IS_FLOAT, _CAST, "aten::div_.Scalar_mode")),
    "aten::div_.Tensor": (3, (_IS_FLOAT, "aten::div_.Tensor_mode")),
    "aten::linspace": (7, (_CAST,)),
    "aten::linspace.out": (7, (_CAST,)),
    "aten::logspace": (8, (_CAST,)),
    "aten::logspace.out": (8, (_CAST,)),
}
# What is read of mobile_bytecode.fbs.
SCHEMA = parse_schema("""
    Module: 0 bytecode_version I, 4 ivalues [IValue], 6 storage_data [StorageData],
        7 object_types [ObjectType], 10 operator_version I;
    StorageData: 0 data bytes;
    ObjectType: 0 type_name string;
    IValue: 0 val_type B, 1 val union;
    Function: 2 operators [Operator], 4 type_annotations [string], 6 schema Schema?;
    Operator: 0 name string, 1 overload_name string;
    Schema: 0 arguments [Arg], 1 returns [Arg];
    Arg: 1 type string;
""")
FUNCTION = 16
_BYTECODE = "bytecode.pkl"
# The last version of bytecode that did not begin with its number.
_UNSTATED_VERSION = 3
_MALFORMED = "its bytecode is not a table of functions"


def _check_version(version: int, path: str) -> None:
    if version not in _VERSIONS:
        known = f"{_VERSIONS[0]} to {_VERSIONS[-1]}"
        message = f"this {_MODEL} has bytecode version {version}; selbuild reads {known}"
        is_old = version < _VERSIONS[0]
        hint = "save it again with a current PyTorch" if is_old else "update selbuild"
        raise failure("unsupported-version", message, path, hint)


def _lite_selector(
    operators: Iterable[tuple[str, str]], types: Iterable[str], operator_version: int
) -> Selector:
    """`operators` are names with their overloads; `types` are such as `List[__torch__.A]`."""
    names = {stored_name(*operator) for operator in sorted(operators)}
    for name, (last_version, calls) in UPGRADERS.items():
        if name in names and operator_version <= last_version:
            names.update(calls)
    return Selector(
        operators=entries_of(names),
        custom_classes=frozenset(name for text in types for name in _CLASS.findall(text)),
        # Bytecode does not say which dtypes reach a kernel.
        include_all_non_op_selectives=True,
    )


def read_lite_flatbuffer(data: Buffer, path: str) -> Selector:
    with reporting_damage(path, _MODEL):
        module = (buffer := Flatbuffer(data, path)).root(SCHEMA, "Module")
        _check_version(module["bytecode_version"], path)
        for storage in module["storage_data"]:
            buffer.require(storage["data"].stop)
        types = {entry["type_name"] for entry in module["object_types"]}
        operators: set[tuple[str, str]] = set()
        # The module's list of methods leaves out the functions of its submodules.
        for value in (value for value in module["ivalues"] if value["val_type"] == FUNCTION):
            function = value.member("val", "Function")
            operators.update((op["name"], op["overload_name"]) for op in function["operators"])
            types.update(function["type_annotations"])
            if schema := function["schema"]:
                types.update(a["type"] for a in (*schema["arguments"], *schema["returns"]))
        return _lite_selector(operators, types, module["operator_version"])


def read_lite_zip(data: Buffer, path: str) -> Selector:
    with reporting_damage(path, "zip archive"):
        archive = Archive(data, path)
    # PyTorch puts all entries in one folder, named after the file that it first wrote.
    entry = next((name for name in archive.names if name.partition("/")[2] == _BYTECODE), None)
    if entry is None:
        raise kind_of_archive(archive.names).refusal(path)
    folder = entry.removesuffix(_BYTECODE)
    with reporting_damage(path, _MODEL):
        pickles, tables = Pickles(path), _Tables(path)
        bytecode = archive.read(entry)
        functions = tables.items(pickles.skeleton(Span(bytecode, 0, len(bytecode))))
        version = functions[0] if functions else None
        _check_version(version if isinstance(version, int) else _UNSTATED_VERSION, path)
        for function in functions[1:]:
            tables.add_function(function)
        for name in (f"{folder}data.pkl", f"{folder}constants.pkl"):
            if name in archive.names:
                pickles.scan(archive.span(name))
        types = tables.types | pickles.globals
        return _lite_selector(tables.operators, types, _operator_version(archive, folder))


def _operator_version(archive: Archive, folder: str) -> int:
    for name in (f"{folder}.data/version", f"{folder}version"):
        if name in archive.names and (text := archive.read(name).strip()[:9]).isdigit():
            return int(text)
    raise Damaged("it does not state its version")


class _Tables:
    """The operators and types of the functions in bytecode, which is tuples within tuples."""

    def __init__(self, path: str) -> None:
        self.operators: set[tuple[str, str]] = set()
        self.types: set[str] = set()
        self._path, self._visited = path, 0

    def add_function(self, function: object) -> None:
        """It is a name, a table of code and, in all but early files, a table of its schema."""
        parts = self.items(function)
        if len(parts) < 2:
            raise Damaged(_MALFORMED)
        code = dict(self._rows(parts[1]))
        for operator in self.items(code.get("operators")):
            name, overload, *_ = (*self.items(operator), None, None)
            if not (isinstance(name, str) and isinstance(overload, str)):
                raise Damaged(_MALFORMED)
            if (name, overload) not in self.operators:
                self._spend(len(name) + len(overload))
                self.operators.add((name, overload))
        types = list(self.items(code.get("types")))
        for _, arguments in self._rows(parts[2] if len(parts) > 2 else ()):
            types += (dict(self._rows(argument)).get("type") for argument in self.items(arguments))
        self.types.update(text for text in types if isinstance(text, str))

    def items(self, value: object) -> tuple[object, ...]:
        if not isinstance(value, tuple):
            raise Damaged(_MALFORMED)
        self._spend(1 + len(value))
        return value

    def _rows(self, table: object) -> Iterator[tuple[str, object]]:
        for row in map(self.items, self.items(table)):
            if len(row) != 2 or not isinstance(row[0], str):
                raise Damaged(_MALFORMED)
            yield row[0], row[1]

    def _spend(self, values: int) -> None:
        # A pickle may refer to one value many times, so a small one can describe a huge tree.
        self._visited += values
        limits.require(self._visited, limits.VALUES, "values in bytecode", self._path)
