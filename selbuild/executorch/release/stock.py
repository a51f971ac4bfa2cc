"""What comes with ExecuTorch: its prim operators, its kernel libraries and its backends."""

from functools import cache
from typing import NamedTuple

from selbuild.executorch.release.facts import PRIMS, in_any_release, known_releases
from selbuild.formats.packaged import table_rows
from selbuild.model.operator import namespace_of

PRIM_NAMESPACE = "executorch_prim::"
PRIM_OPERATORS = frozenset(in_any_release(PRIMS))


def is_prim(name: str) -> bool:
    return name in PRIM_OPERATORS or name.startswith(PRIM_NAMESPACE)


class StockLibrary(NamedTuple):
    # Its YAML, or the folder of sources that register themselves, in a checkout and in the wheel.
    # Empty where the sources do not spell out what they register.
    place: str
    # Its CMake target, and the end of the option that builds it.
    target: str
    option: str
    # A pattern for its libraries' names, without `lib` and their suffixes.
    libraries: str
    # The namespaces that only it has kernels in.
    namespaces: str = ""


class StockBackend(NamedTuple):
    # Its CMake target, and the end of the option that builds it.
    target: str
    option: str
    # A pattern for its libraries' names, without `lib` and their suffixes.
    libraries: str = ""
    # The folder of its `Backend`.
    folder: str = ""


PORTABLE, OPTIMIZED = "portable", "optimized"
LIBRARIES = {name: StockLibrary(*row) for name, *row in table_rows(__file__, "libraries.txt")}
BACKENDS = {name: StockBackend(*row) for name, *row in table_rows(__file__, "backends.txt")}
_BY_NAMESPACE = {space: name for name in LIBRARIES for space in LIBRARIES[name].namespaces.split()}


def is_stock_operator(name: str) -> bool:
    return any(release.libraries_with(name) for release in known_releases().values())


@cache
def library_of(name: str) -> str | None:
    """None for a prim operator, and for an ATen operator that no known library has."""
    namespace = namespace_of(name)
    if is_prim(name) or namespace == "prim":
        return None
    for release in known_releases().values():
        if libraries := release.libraries_with(name):
            return PORTABLE if PORTABLE in libraries else libraries[0]
    return None if namespace == "aten" else _BY_NAMESPACE.get(namespace, namespace)
