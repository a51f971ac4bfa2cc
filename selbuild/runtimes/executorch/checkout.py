"""Reads an ExecuTorch checkout for the labels that each operator's kernels ask under.

A kernel's labels are those of its function and of everything that the function names, however
indirectly. Names are matched without their namespaces, which errs towards too many labels.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from selbuild.catalog.schema import qualified
from selbuild.diagnostics import failure
from selbuild.model.dtype import DType
from selbuild.read.document import read_document
from selbuild.read.text import StrPath, display_path, read_text
from selbuild.runtimes.executorch.cpp_outline import STRING, Definition, outline
from selbuild.runtimes.executorch.kernel_labels import LAMBDA_LABEL

_LANDMARK = "kernels/portable/functions.yaml"
_KERNEL_DIRECTORIES = ("kernels", "extension/llm/custom_ops")
# ATen-mode kernels dispatch through PyTorch, and never ask.
_SKIPPED = {"test", "tests", "aten", "third-party"}
_HEADERS, _UNITS = {".h", ".hpp"}, {".cpp", ".cc"}

_NAME = re.compile(r"[A-Za-z_]\w*")
_CALLED = re.compile(r"\b(\w+)\s*[(<]")
# A switch's arguments up to its body, or the arguments of the macro that declares a label.
_ASKING = re.compile(
    rf"ET_(?:SWITCH_\w+|DEFINE_OPERATOR_NAME)\s*\(((?:{STRING}|\[(?![&=\]])|[^\"\[;])*)"
)
# A label on its way to a switch: any word put in a variable, or one like `add.out` anywhere.
_HANDED_ON = re.compile(rf'(?:[^=!]=|\{{)\s*"([\w:.]+)"\s*[;}}]|"([\w:]+\.\w+)"|{STRING}')
_REGISTERED = re.compile(r'\bEXECUTORCH_LIBRARY\s*\(\s*(\w+)\s*,\s*"([\w.]+)"\s*,\s*([\w:]+)')
_PROMOTING = re.compile(r"(?:promoteTypes|promote_type_with_scalar|get_compute_type)\s*\(")
_SCALAR_DTYPE = re.compile(r"\b(\w+)\s*=\s*[\w:]*get_scalar_dtype\s*\(")
_CHOSEN_DTYPE = re.compile(r"(?:[^=!<>]=|\?|\s:|\breturn)\s*[\w:]*ScalarType::(\w+)\s*[;:]")


@dataclass(frozen=True)
class KernelFacts:
    """What the sources say about one operator, over every kernel library that implements it."""

    labels: frozenset[str] = frozenset()
    # It works out a dtype from those of its operands.
    promotes: bool = False
    # It switches on the dtype of a scalar argument.
    asks_scalars: bool = False
    # Dtypes that its code picks by name, as in `compute_type = ScalarType::Double`.
    chosen: frozenset[DType] = frozenset()

    def __or__(self, other: KernelFacts) -> KernelFacts:
        return KernelFacts(
            self.labels | other.labels,
            self.promotes or other.promotes,
            self.asks_scalars or other.asks_scalars,
            self.chosen | other.chosen,
        )


_NO_FACTS = KernelFacts()


@dataclass(frozen=True)
class RuntimeSources:
    # Only operators whose kernels were all found.
    kernels: Mapping[str, KernelFacts]
    # Every operator that one of its kernel libraries declares or registers.
    operators: frozenset[str]
    # Everything that was read, for a depfile.
    files: tuple[Path, ...]


def read_runtime_sources(directory: StrPath) -> RuntimeSources:
    """Raises SelbuildError if `directory` is not the top of an ExecuTorch checkout."""
    root = Path(directory)
    if not (root / _LANDMARK).is_file():
        raise failure(
            "not-a-checkout",
            f"this is not an ExecuTorch checkout: it has no {_LANDMARK}",
            display_path(directory),
            "pass the directory that holds kernels/ and runtime/; a wheel has no kernel sources",
        )
    files = sorted(_kernel_files(root))
    code = _Code(path for path in files if path.suffix != ".yaml")
    functions: defaultdict[str, set[str]] = defaultdict(set)
    for path in files:
        found = _declared_kernels(path) if path.suffix == ".yaml" else code.registered[path]
        for operator, function in found:
            functions[operator].add(function.rpartition("::")[2])
    kernels = {
        operator: code.facts(names)
        for operator, names in sorted(functions.items())
        if all(name in code.everywhere for name in names)
    }
    return RuntimeSources(kernels, frozenset(functions), tuple(files))


def _kernel_files(root: Path) -> Iterator[Path]:
    for directory in _KERNEL_DIRECTORIES:
        for path in (root / directory).rglob("*"):
            if (
                path.suffix in {*_HEADERS, *_UNITS, ".yaml"}
                and _SKIPPED.isdisjoint(path.relative_to(root).parts)
                and not path.stem.endswith("_test")
                and path.is_file()
            ):
                yield path


def _declared_kernels(path: Path) -> Iterator[tuple[str, str]]:
    """Each operator of a kernel library with its functions. Other YAML files yield nothing."""
    entries = read_document(path).data
    for entry in entries if isinstance(entries, list) else ():
        if not isinstance(entry, dict):
            continue
        name = str(entry.get("op") or entry.get("func") or "").partition("(")[0].strip()
        kernels, dispatch = entry.get("kernels"), entry.get("dispatch")
        functions = list(dispatch.values()) if isinstance(dispatch, dict) else []
        if isinstance(kernels, list):
            functions += (k.get("kernel_name") for k in kernels if isinstance(k, dict))
        for function in functions:
            if name and isinstance(function, str):
                yield qualified(name), function


class _Piece:
    """One definition, and the file that it is in."""

    def __init__(self, definition: Definition, path: Path) -> None:
        self.text, self.path = definition.text, path
        self.is_shared = path.suffix in _HEADERS

    def _find(self, needle: str, pattern: re.Pattern[str]) -> list[Any]:
        """The matches, all of which hold `needle`. Looking for that first is much faster."""
        return pattern.findall(self.text) if needle in self.text else []

    @cached_property
    def facts(self) -> KernelFacts:
        asking = " ".join(_ASKING.findall(self.text))
        asked_names = set(_NAME.findall(asking))
        labels = {literal[1:-1] for literal in re.findall(STRING, asking)}
        labels.update(assigned or dotted for assigned, dotted in self._find('"', _HANDED_ON))
        if not asked_names.isdisjoint({"__func__", "__FUNCTION__"}):
            labels.add(LAMBDA_LABEL)
        chosen = set(self._find("ScalarType::", _CHOSEN_DTYPE)) & DType.__members__.keys()
        scalars = self._find("get_scalar_dtype", _SCALAR_DTYPE)
        return KernelFacts(
            # A label with an escape in it stays unknown, which keeps every dtype.
            labels=frozenset(label for label in labels if label and "\\" not in label),
            promotes=bool(_PROMOTING.search(self.text)),
            asks_scalars="ET_SWITCH_SCALAR_OBJ" in self.text
            or not asked_names.isdisjoint(["get_scalar_dtype", *scalars]),
            chosen=frozenset(DType[name] for name in chosen),
        )


class _Code:
    """Every definition in the kernel sources, by name."""

    # Helpers whose dtypes the rules already know, and a label for builds without the header.
    _LEAVES = frozenset(
        {
            *("get_scalar_dtype", "promote_type_with_scalar", "get_compute_type"),
            *("specialized_output_scalar_type", "kGenericElementwiseOpName"),
        }
    )

    def __init__(self, paths: Iterable[Path]) -> None:
        self.everywhere: dict[str, list[_Piece]] = {}
        self.registered: dict[Path, list[tuple[str, str]]] = {}
        self._used: dict[_Piece, list[_Piece]] = {}
        for path in paths:
            self.registered[path] = []
            for definition in outline(read_text(path)):
                piece = _Piece(definition, path)
                for name in definition.names:
                    self.everywhere.setdefault(name, []).append(piece)
                if "EXECUTORCH_LIBRARY" in piece.text:
                    for namespace, name, function in _REGISTERED.findall(piece.text):
                        self.registered[path].append((f"{namespace}::{name}", function))

    def facts(self, functions: Iterable[str]) -> KernelFacts:
        pending = [piece for function in functions for piece in self.everywhere[function]]
        reached, facts = set(pending), _NO_FACTS
        while pending:
            piece = pending.pop()
            if piece.facts != _NO_FACTS:
                facts |= piece.facts
            pending += (used for used in self._used_by(piece) if used not in reached)
            reached.update(pending)
        return facts

    def _used_by(self, piece: _Piece) -> list[_Piece]:
        if piece not in self._used:
            code = re.sub(STRING, "", piece.text)
            called = set(_CALLED.findall(code))
            self._used[piece] = [
                other
                for name in set(_NAME.findall(code)) - self._LEAVES
                for other in self.everywhere.get(name, ())
                # Another file's constant is private to it, but its function may not be.
                if other.path == piece.path or other.is_shared or name in called
            ]
        return self._used[piece]
