"""PyTorch's `derivatives.yaml`: the backward nodes of each operator, and what they call."""

import re
from collections import Counter
from collections.abc import Container, Mapping, Set
from dataclasses import dataclass, replace
from pathlib import Path

from selbuild.catalog.aten import Aten, installed_torchgen_file
from selbuild.catalog.operators import by_base_name
from selbuild.catalog.schema import Argument, SchemaText, is_in_place, out_of_place
from selbuild.diagnostics import failure
from selbuild.formats.document import read_document
from selbuild.formats.text import STDIN, StrPath
from selbuild.model.frozen import Frozen
from selbuild.model.operator import base_name

# A formula is a C++ expression. pycparser rejects 186 of the 1,336. tree-sitter reads them all, but
# would add 5.6 MB of compiled code to every install, to replace this pattern.
_TOKEN = re.compile(
    r"""
      "(?:[^"\\]|\\.)*"? | [0-9][0-9.]*(?:e[-+]?[0-9]+)? | && | \|\| | \[&\]
    | (?P<member>(?:\.|->)\s*)? (?P<name>[A-Za-z_]\w*(?:::\w+)*)
      (?:<[\w:,\s<>]{1,200}>)? (?P<call>\s*\()?
    | (?P<symbol>[<>=!]=|[-+*/%&|^~<>])
    """,
    re.VERBOSE | re.ASCII,
)
# With a number on the left, ATen makes a tensor of it and works on that in place.
_FILLED = ("empty_like", "fill_")
# What ATen/TensorOperators.h turns each symbol into. Types are not known, so any form counts.
_SYMBOLS = {
    "+": ("add",),
    "*": ("mul",),
    "-": ("neg", "sub", "sub_", *_FILLED),
    "/": ("div", "div_", *_FILLED),
    "%": ("remainder", "remainder_", *_FILLED),
    "&": ("bitwise_and",),
    "|": ("bitwise_or",),
    "^": ("bitwise_xor",),
    "~": ("bitwise_not",),
    "<": ("lt", "gt"),
    ">": ("lt", "gt"),
    "<=": ("le", "ge"),
    ">=": ("le", "ge"),
    "==": ("eq",),
    "!=": ("ne",),
}
_NOT_IMPLEMENTED = ("not_implemented", "not_implemented_list")
# The standard library, constructors, and words of the generator run no operator.
_INERT = re.compile(rf"std::.*|(?:\w+::)?[A-Z].*|wrap_opt_if|{'|'.join(_NOT_IMPLEMENTED)}")

# PyTorch writes the autograd code of these by hand, and every build with autograd has it.
HAND_WRITTEN = frozenset(
    {
        *("_backward", "_fw_primal", "_make_dual", "_version", "copy_", "data", "detach"),
        *("detach_", "is_leaf", "options", "output_nr", "requires_grad_", "resize_"),
        *("resize_as_", "retain_grad", "set_data"),
    }
)
_COMPOSITE = "CompositeImplicitAutograd"
INSTALLED = "installed"

_NATIVE_FUNCTIONS = "native_functions.yaml"
# From the folder of derivatives.yaml: beside it, in a wheel, and in a checkout of PyTorch.
_NATIVE_FOLDERS = (".", "../ATen/native", "../../aten/src/ATen/native")
_FOREACH = "aten::_foreach_"
_DEFAULT_KEY = "Default"


def calls_in(formula: str, known: Container[str]) -> tuple[set[str], set[str]]:
    """The operators among `known`, and the helpers. C++ picks the overload, so names are bases."""
    operators: set[str] = set()
    helpers: set[str] = set()
    for token in _TOKEN.finditer(formula):
        if token["symbol"]:
            operators.update(f"aten::{word}" for word in _SYMBOLS[token["symbol"]])
        elif token["call"]:
            name = "aten::" + token["name"].removeprefix("at::").removesuffix("_symint")
            if name in known:
                operators.add(name)
            elif not token["member"] and not _INERT.fullmatch(token["name"]):
                helpers.add(token["name"])
    return operators, helpers


class AutogradOperators(Aten):
    """What `native_functions.yaml` says about how autograd treats each operator."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, in_full=True)
        self.base_names = by_base_name(self.declarations)

    def __contains__(self, name: str) -> bool:
        return name in self.declarations

    def overloads(self, base: str) -> tuple[str, ...]:
        return self.base_names.get(base, ())

    def called_as(self, base: str) -> list[str]:
        """The operators that C++ code may dispatch to when it calls a function of this name."""
        # Out variants have a C++ name of their own.
        names = (name for name in self.overloads(base) if not self.schema(name).outputs)
        return [name for name in names if not self._is_accessor(name)]

    def _is_accessor(self, name: str) -> bool:
        """Whether C++ reads the answer off the tensor, as for `dim`."""
        gives_tensor = any("Tensor" in result.type for result in self.schema(name).returns)
        return "manual_cpp_binding" in self.declarations[name].fields and not gives_tensor

    def _keys(self, name: str) -> list[str]:
        """Its dispatch keys."""
        fields = self.declarations[name].fields
        keys = fields.get("dispatch", "").replace(",", " ").split()
        if "structured_delegate" in fields or "ufunc_inner_loop" in fields:
            return [*keys, "CPU"]
        return keys if "dispatch" in fields else [_COMPOSITE]

    def is_view(self, name: str) -> bool:
        return any(r != r.without_alias() and not r.is_mutated for r in self.schema(name).returns)

    def is_hand_written(self, name: str) -> bool:
        word = base_name(name).removeprefix("aten::")
        return word in HAND_WRITTEN and not self.schema(name).outputs

    def is_composite(self, name: str) -> bool:
        """Whether, on the CPU, autograd sees only the operators that this one calls."""
        keys = self._keys(name)
        return _COMPOSITE in keys and "CPU" not in keys

    def gets_wrapper(self, name: str) -> bool:
        """Whether `gen_autograd` registers code for `name` if that is selected for training."""
        keys = self._keys(name)
        only_composite = bool(keys) and all(key.startswith(_COMPOSITE) for key in keys)
        return not only_composite and not self.is_hand_written(name)


class _Entry(Frozen, extra="allow"):
    """Its other keys hold formulas."""

    __pydantic_extra__: dict[str, str]
    name: SchemaText
    output_differentiability: object = None
    dispatch: dict[str, dict[str, object]] | None = None


@dataclass(frozen=True)
class Derivative:
    """The backward formulas of one operator. Forward-mode ones are left out."""

    # Class names such as `AddBackward0`, one for each dispatch key that has formulas.
    nodes: tuple[str, ...]
    # False if the formulas only raise an error.
    is_implemented: bool
    # Base names.
    operators: Set[str]
    # Functions whose bodies are in PyTorch's C++ sources.
    helpers: Set[str]


@dataclass(frozen=True)
class Derivatives:
    aten: AutogradOperators
    entries: Mapping[str, Derivative]
    files: tuple[Path, ...]

    def of(self, name: str) -> Derivative | None:
        """The derivative that PyTorch's generator gives an operator: its own, or a variant's."""
        if name not in self.aten or self.aten.schema(name).outputs:
            return None
        borrowed = self._of_foreach if name.startswith(_FOREACH) else self._of_variant
        found = self.entries.get(name) or borrowed(name)
        return found if found and found.nodes else None

    def _of_variant(self, name: str) -> Derivative | None:
        """In-place and functional variants share formulas, and a view's copy takes the view's."""
        base = out_of_place(name).removesuffix("_functional")
        is_generated = self.aten.declarations[name].is_generated
        for other in self._entries_like(name, base, f"{base}_"):
            if is_generated or not is_in_place(other):
                return self.entries[other]
        for view in self._entries_like(name, base.removesuffix("_copy")):
            if self.aten.is_view(view):
                found = self.entries[view]
                return replace(found, nodes=tuple(f"{node}_copy" for node in found.nodes))
        return None

    def _entries_like(self, name: str, *bases: str) -> list[str]:
        wanted = self._parameters(name)
        return [other for other in self._entries_under(*bases) if self._parameters(other) == wanted]

    def _parameters(self, name: str) -> list[Argument]:
        return [replace(argument, default=None) for argument in self.aten.schema(name).inputs]

    def _entries_under(self, *bases: str) -> list[str]:
        return [n for base in bases for n in self.aten.overloads(base) if n in self.entries]

    def _of_foreach(self, name: str) -> Derivative | None:
        """`_foreach_add` applies the formulas of `add` to each tensor of its lists."""
        base = out_of_place(name).replace(_FOREACH, "aten::")
        types = [argument.type for argument in self.aten.schema(name).inputs]
        for other in self._entries_under(base, *[f"{base}_"] * is_in_place(name)):
            single = self.aten.schema(other).inputs
            fits = all(t in (a.type, f"{a.type}[]") for t, a in zip(types, single, strict=False))
            # The lists' `add` and `sub` with a number have no `alpha`.
            if fits and len(types) in (len(single), sum(a.name != "alpha" for a in single)):
                found = self.entries[other]
                nodes = found.nodes[:1]
                if not is_in_place(name):
                    nodes = tuple(f"Foreach{node}{name.partition('.')[2]}" for node in nodes)
                return replace(found, nodes=nodes)
        return None


def read_derivatives(path: StrPath) -> Derivatives:
    """`path` is a `derivatives.yaml`, or the word `installed` for an installed torchgen's."""
    if path == INSTALLED:
        if not (installed := installed_torchgen_file("autograd/derivatives.yaml")):
            message = "torch is not installed, so there is no derivatives.yaml to read"
            hint = "pass PyTorch's tools/autograd/derivatives.yaml with --derivatives"
            raise failure("no-derivatives", message, help=hint)
        path = installed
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
    numbers: Counter[str] = Counter()
    parsed = document.validated(list[_Entry], entries)
    return Derivatives(aten, {e.name.name: _derivative(e, aten, numbers) for e in parsed}, files)


def _native_functions(derivatives: Path, shown: str) -> Path:
    """The file of the same release, which tells operators from helpers."""
    nearby = (derivatives.parent / folder / _NATIVE_FUNCTIONS for folder in _NATIVE_FOLDERS)
    found = next(filter(Path.is_file, nearby), None)
    if found := found or installed_torchgen_file(f"ATen/native/{_NATIVE_FUNCTIONS}"):
        return found
    message = f"cannot find the {_NATIVE_FUNCTIONS} that goes with it"
    raise failure("no-derivatives", message, shown, "copy that file into the same directory")


def _derivative(entry: _Entry, aten: AutogradOperators, numbers: Counter[str]) -> Derivative:
    """Nodes of one name are numbered in the order of the file, which `numbers` keeps count of."""
    arguments = {argument.name for argument in entry.name.arguments}
    words = base_name(entry.name.name).rpartition("::")[2].split("_")
    stem = f"{''.join(map(str.title, words))}Backward".replace("ForwardBackward", "Backward")
    nodes, formulas = [], []
    for key, group in (entry.dispatch or {_DEFAULT_KEY: entry.model_extra or {}}).items():
        # Those under the names of results are for forward mode.
        backward = (f for names, f in group.items() if names.split(",")[0].strip() in arguments)
        if found := [str(f) for f in backward if str(f).strip() != "non_differentiable"]:
            node = stem if key == _DEFAULT_KEY else stem + key
            nodes.append(f"{node}{numbers[node]}")
            numbers[node] += 1
            formulas += found
    operators, helpers = calls_in(";".join(formulas), aten.base_names)
    works = any(formula.partition("(")[0].strip() not in _NOT_IMPLEMENTED for formula in formulas)
    return Derivative(tuple(nodes), works, operators, helpers)
