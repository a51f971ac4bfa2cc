"""PyTorch Mobile models in the zip format. The entries that hold weights are never opened."""

from collections.abc import Iterator

from selbuild.diagnostics import Location
from selbuild.formats import limits
from selbuild.formats.archive import Archive
from selbuild.formats.file_kinds import kind_of_archive
from selbuild.formats.flatbuffer import Damaged, reporting_damage
from selbuild.formats.pickles import Pickles, Span
from selbuild.formats.text import Buffer
from selbuild.model.selector import Selector
from selbuild.pytorch.program.bytecode import MODEL, check_version, lite_selector

_BYTECODE = "bytecode.pkl"
# The last version of bytecode that did not begin with its number.
_UNSTATED_VERSION = 3
_MALFORMED = "its bytecode is not a table of functions"


def read_lite_zip(data: Buffer, path: str) -> Selector:
    with reporting_damage(path, "zip archive"):
        archive = Archive(data, path)
    folder = _model_folder(archive)
    if folder is None:
        raise kind_of_archive(archive.names).refusal(path)
    with reporting_damage(path, MODEL):
        pickles, tables = Pickles(path), _Tables(path)
        bytecode = archive.read(folder + _BYTECODE)
        functions = tables.items(pickles.skeleton(Span(bytecode, 0, len(bytecode))))
        version = functions[0] if functions else None
        check_version(version if isinstance(version, int) else _UNSTATED_VERSION, path)
        for function in functions[1:]:
            tables.add_function(function)
        for name in (f"{folder}data.pkl", f"{folder}constants.pkl"):
            if name in archive.names:
                pickles.scan(archive.span(name))
        types = tables.types | pickles.globals
        return lite_selector(tables.operators, types, _operator_version(archive, folder))


def _model_folder(archive: Archive) -> str | None:
    """PyTorch puts all entries in one folder, named after the file that it first wrote."""
    models = (name for name in archive.names if name.partition("/")[2] == _BYTECODE)
    return next((name.removesuffix(_BYTECODE) for name in models), None)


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
        if self._visited > limits.VALUES:
            raise limits.exceeded("values in bytecode", limits.VALUES, Location(self._path))
