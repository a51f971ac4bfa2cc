"""PyTorch's `derivatives.yaml`: the backward nodes of each operator, and what they call."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from selbuild.catalog.aten import installed_torchgen_file
from selbuild.catalog.schema import Schema
from selbuild.catalog.variants import is_in_place, out_of_place
from selbuild.diagnostics import SelbuildError, error, failure, quoted
from selbuild.formats.document import Document, KeyPath, read_document
from selbuild.formats.text import STDIN, StrPath
from selbuild.model.operator import base_name
from selbuild.pytorch.autograd import AutogradOperators
from selbuild.pytorch.formulas import calls_in, is_implemented

INSTALLED = "installed"

_NATIVE_FUNCTIONS = "native_functions.yaml"
# From the folder of derivatives.yaml: beside it, in a wheel, and in a checkout of PyTorch.
_NATIVE_FOLDERS = (".", "../ATen/native", "../../aten/src/ATen/native")
_FOREACH = "aten::_foreach_"
_DEFAULT_KEY = "Default"


@dataclass(frozen=True)
class Derivative:
    """The backward formulas of one operator. Forward-mode ones are left out."""

    # Class names such as `AddBackward0`, one for each dispatch key that has formulas.
    nodes: tuple[str, ...]
    # False if the formulas only raise an error.
    is_implemented: bool
    # Base names.
    operators: frozenset[str]
    helpers: frozenset[str]


class Derivatives:
    def __init__(
        self, aten: AutogradOperators, entries: dict[str, Derivative], files: tuple[Path, ...]
    ) -> None:
        self.aten, self.files = aten, files
        self._entries = entries

    def of(self, name: str) -> Derivative | None:
        """The derivative that PyTorch's generator gives an operator: its own, or a variant's."""
        if name not in self.aten or self.aten.schema(name).outputs:
            return None
        borrowed = self._of_foreach if name.startswith(_FOREACH) else self._of_variant
        found = self._entries.get(name) or borrowed(name)
        return found if found and found.nodes else None

    def _of_variant(self, name: str) -> Derivative | None:
        """In-place and functional variants share formulas, and a view's copy takes the view's."""
        base = out_of_place(name).removesuffix("_functional")
        is_generated = self.aten.declarations[name].is_generated
        for other in self._entries_like(name, base, f"{base}_"):
            if is_generated or not is_in_place(other):
                return self._entries[other]
        for view in self._entries_like(name, base.removesuffix("_copy")):
            if self.aten.is_view(view):
                found = self._entries[view]
                return replace(found, nodes=tuple(f"{node}_copy" for node in found.nodes))
        return None

    def _entries_like(self, name: str, *bases: str) -> Iterator[str]:
        wanted = _parameters(self.aten.schema(name))
        for other in self._entries_under(*bases):
            if _parameters(self.aten.schema(other)) == wanted:
                yield other

    def _entries_under(self, *bases: str) -> list[str]:
        return [n for base in bases for n in self.aten.overloads(base) if n in self._entries]

    def _of_foreach(self, name: str) -> Derivative | None:
        """`_foreach_add` applies the formulas of `add` to each tensor of its lists."""
        base = out_of_place(name).replace(_FOREACH, "aten::")
        types = [argument.type for argument in self.aten.schema(name).inputs]
        for other in self._entries_under(base, *[f"{base}_"] * is_in_place(name)):
            single = self.aten.schema(other).inputs
            fits = all(t in (a.type, f"{a.type}[]") for t, a in zip(types, single, strict=False))
            # The lists' `add` and `sub` with a number have no `alpha`.
            if fits and len(types) in (len(single), sum(a.name != "alpha" for a in single)):
                found = self._entries[other]
                nodes = found.nodes[:1]
                if not is_in_place(name):
                    nodes = tuple(f"Foreach{node}{name.partition('.')[2]}" for node in nodes)
                return replace(found, nodes=nodes)
        return None


def _parameters(schema: Schema) -> list[tuple[str, str, bool]]:
    return [(argument.type, argument.name, argument.keyword_only) for argument in schema.inputs]


def read_derivatives(path: StrPath) -> Derivatives:
    """`path` is a `derivatives.yaml`, or the word `installed` for an installed torchgen's."""
    if path == INSTALLED:
        path = _installed_derivatives()
    document = read_document(path)
    entries = document.data if isinstance(document.data, list) else []
    names = (entry.get("name") for entry in entries if isinstance(entry, dict))
    if not any(isinstance(name, str) and "(" in name for name in names):
        message = "this is not a derivatives.yaml, whose entries each have a schema as their 'name'"
        hint = f"pass PyTorch's tools/autograd/derivatives.yaml, or '{INSTALLED}'"
        raise failure("unknown-format", message, document.path, hint)
    native = _native_functions(Path(path), document.path)
    aten = AutogradOperators(native)
    files = (native,) if path == STDIN else (Path(path), native)
    return Derivatives(aten, _Reader(document, aten).entries(), files)


def _installed_derivatives() -> Path:
    if path := installed_torchgen_file("autograd/derivatives.yaml"):
        return path
    message = "torch is not installed, so there is no derivatives.yaml to read"
    hint = "pass PyTorch's tools/autograd/derivatives.yaml with --derivatives"
    raise SelbuildError(error("no-derivatives", message, help=hint))


def _native_functions(derivatives: Path, shown: str) -> Path:
    """The file of the same release, which tells operators from helpers."""
    nearby = (derivatives.parent / folder / _NATIVE_FUNCTIONS for folder in _NATIVE_FOLDERS)
    found = next(filter(Path.is_file, nearby), None)
    if found := found or installed_torchgen_file(f"ATen/native/{_NATIVE_FUNCTIONS}"):
        return found
    message = f"cannot find the {_NATIVE_FUNCTIONS} that goes with it"
    raise failure("no-derivatives", message, shown, "copy that file into the same directory")


class _Reader:
    def __init__(self, document: Document, aten: AutogradOperators) -> None:
        self._document, self._aten = document, aten
        self._node_numbers: Counter[str] = Counter()

    def entries(self) -> dict[str, Derivative]:
        entries = {}
        for value, at in self._document.items(self._document.data, ()):
            entry = self._document.mapping(value, at)
            if schema := self._schema(entry.get("name"), (*at, "name")):
                entries[schema.name] = self._derivative(schema, entry, at)
        self._document.raise_problems()
        return entries

    def _schema(self, text: object, at: KeyPath) -> Schema | None:
        if not isinstance(text, str):
            self._document.wrong_type(text, at, "a schema")
            return None
        try:
            return Schema.parse(text)
        except ValueError as problem:
            self._document.error("bad-schema", f"{quoted(text)} is not a schema: {problem}", at)
            return None

    def _derivative(self, schema: Schema, entry: dict[str, Any], at: KeyPath) -> Derivative:
        if "dispatch" in entry:
            keys = self._document.mapping(entry["dispatch"], (*at, "dispatch"))
            by_key = {k: list(self._formulas(schema, keys[k], (*at, "dispatch", k))) for k in keys}
        else:
            own = {key: value for key, value in entry.items() if key != "name"}
            by_key = {_DEFAULT_KEY: list(self._formulas(schema, own, at))}
        formulas = [formula for group in by_key.values() for formula in group]
        calls = [calls_in(formula, self._aten.base_names) for formula in formulas]
        return Derivative(
            nodes=tuple(self._node(schema.name, key) for key, group in by_key.items() if group),
            is_implemented=any(map(is_implemented, formulas)),
            operators=frozenset(name for found in calls for name in found.operators),
            helpers=frozenset(name for found in calls for name in found.helpers),
        )

    def _formulas(self, schema: Schema, group: object, at: KeyPath) -> Iterator[str]:
        """Those under the names of arguments. The ones under results are for forward mode."""
        arguments = {argument.name for argument in schema.arguments}
        for names, formula in self._document.mapping(group, at).items():
            if str(names).partition(",")[0].strip() not in arguments:
                continue
            if not isinstance(formula, str):
                self._document.wrong_type(formula, (*at, names), "a C++ expression")
            elif formula.strip() != "non_differentiable":
                yield formula

    def _node(self, name: str, key: str) -> str:
        """Nodes of one name are numbered in the order of the file."""
        words = base_name(name).rpartition("::")[2].split("_")
        stem = f"{''.join(map(str.title, words))}Backward".replace("ForwardBackward", "Backward")
        stem += "" if key == _DEFAULT_KEY else str(key)
        self._node_numbers[stem] += 1
        return f"{stem}{self._node_numbers[stem] - 1}"
