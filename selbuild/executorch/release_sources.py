"""The facts of a release, read from its checkout."""

import json
from collections.abc import Collection, Container, Iterator
from pathlib import Path
from typing import Any

from selbuild.executorch.backends import selectable
from selbuild.executorch.kernels.checkout import declared_kernels, kernel_files, llm_kernels
from selbuild.executorch.kernels.registry import prim_entries_in
from selbuild.executorch.release.calls import Term
from selbuild.executorch.release.facts import FILES, OTHERS, PRIMS, Facts
from selbuild.executorch.release.proof.expressions import Program, parameter_name
from selbuild.executorch.release.proof.syntax import Tokens, flattened
from selbuild.executorch.release.proof.terms import among, parts_of, weakened
from selbuild.executorch.release.stock import LIBRARIES
from selbuild.formats.text import read_text
from selbuild.model.features import OLD_CONSTANTS

_HELPERS = (
    "kernels/portable/cpu/*/*",
    "kernels/*/cpu/*.h",
    "kernels/*/cpu/[!o]*.cpp",
    "backends/cortex_m/ops/*.h",
    "runtime/core/error.h",
    "runtime/core/exec_aten/util/*.h",
    "runtime/core/exec_aten/util/*_portable.cpp",
    "runtime/platform/assert.h",
)
# The kinds of value that a parameter takes, by its type.
_KINDS = {
    "Tensor": "tensor",
    "ArrayRef < Tensor": "list",
    "TensorList": "list",
    "Scalar": "int float bool",
    "int64_t": "int",
    "double": "float",
    "bool": "bool",
}


def read_release(checkout: Path, operators: Container[str] | None = None) -> Facts:
    """Only the kernels of `operators` are read, if given. The others are just listed."""
    places = {name: checkout / stock.place for name, stock in LIBRARIES.items() if stock.place}
    folders = {n: p.parent if p.suffix else p for n, p in places.items() if p.exists()}
    files = sorted(file for folder in folders.values() for file in kernel_files(folder))
    helpers = (file for pattern in _HELPERS for file in checkout.glob(pattern))
    program = Program(
        (file for file in helpers if file.suffix in (".h", ".cpp")),
        {file: read_text(file) for file in files if file.suffix == ".cpp"},
    )
    facts: dict[str, dict[str, Any]] = {
        library: {
            name: _kernel(program, function, places[library])
            if operators is None or name in operators
            else {}
            for name, function in _kernels(places[library], program)
        }
        for library in folders
    }
    prims = prim_entries_in(checkout)
    facts[PRIMS] = _listed(prims if all(prims) else ())
    facts |= {backend.name: _listed(backend.kinds_in(checkout)) for backend in selectable()}
    build = checkout / "CMakeLists.txt"
    is_off = build.is_file() and "DEPRECATED_CONSTANT_BUFFER=0" in read_text(build)
    facts[FILES] = {} if is_off else {OLD_CONSTANTS: {}}
    return facts


def _listed(names: Collection[str]) -> dict[str, Any]:
    return {name: {} for name in sorted(names) or [OTHERS]}


def _kernels(place: Path, program: Program) -> Iterator[tuple[str, str]]:
    if place.is_file():
        # Its device copies have a file of their own.
        for file in filter(Path.is_file, (place, place.with_name("et_copy_ops.yaml"))):
            yield from declared_kernels(file)
    else:
        texts = (text for file, text in program.kernels.items() if file.is_relative_to(place))
        yield from llm_kernels(texts)


def _kernel(program: Program, name: str, place: Path) -> Any:
    name = name.rpartition("::")[2]
    found = [
        (file, function)
        for file in program.files_with(name)
        if file.is_relative_to(place.parent)
        for function in program.functions(file)
        if function.name == name and function.parameters
        if any(word.endswith("RuntimeContext") for word in flattened(function.parameters[0]))
    ]
    if len(found) != 1:
        return {}
    file, function = found[0]
    parameters = function.parameters[1:]
    symbols = [_symbol(index, _kinds(parameter)) for index, parameter in enumerate(parameters)]
    try:
        needs = weakened(program.outcome(file, function, [None, *symbols]).survives)
    except RecursionError:
        needs = True
    kernel = {
        "arguments": [f"{parameter_name(p)}: {_kinds(p)}".rstrip() for p in parameters],
        "needs": parts_of(needs, "and") if isinstance(needs, tuple) else [],
    }
    return json.loads(json.dumps(kernel if place.is_file() else kernel | {"is_counted": False}))


def _symbol(index: int, kinds: str) -> Term:
    if kinds == "bool":
        return among(("flag", ("argument", index)), ["true"])
    return ({"list": "list", "int": "integer"}.get(kinds, "argument"), index)


def _kinds(parameter: Tokens) -> str:
    words = [
        word.rpartition("::")[2] for word in flattened(parameter) if word not in ("const", "&")
    ]
    is_optional = words[:2] == ["optional", "<"]
    kinds = _KINDS.get(" ".join(words[2 * is_optional : -1]), "")
    return kinds + " none" * bool(kinds and is_optional)
