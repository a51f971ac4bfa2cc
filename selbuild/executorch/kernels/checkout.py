"""Reads a checkout, and other kernels' sources, for their labels and for what calls what.

A kernel's labels are those of its function and of everything that the function names, however
indirectly. Names are matched without their namespaces, which errs towards too much.
"""

import os
import re
from collections.abc import Collection, Container, Iterable, Iterator
from functools import cache, reduce
from itertools import islice
from operator import or_
from os.path import normpath
from pathlib import Path
from typing import Any

from selbuild.catalog.operators import Kernel
from selbuild.catalog.schema import qualified
from selbuild.collect import closure, grouped
from selbuild.diagnostics import failure
from selbuild.executorch.dtypes.plan import LAMBDA_LABEL
from selbuild.executorch.dtypes.rules import KernelFacts as KernelFacts
from selbuild.formats.cpp import STRING, Definition, definitions_in, without_comments
from selbuild.formats.document import read_document
from selbuild.formats.text import read_text
from selbuild.model.dtype import DType

HEADERS, UNITS = {".h", ".hpp"}, {".cpp", ".cc", ".cxx", ".mm"}

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*[<"]([^>"\n]+\.\w+)[>"]', re.MULTILINE)
_CALLED = re.compile(r"\b(\w+)\s*[(<]")
# A switch's arguments up to its body, or the arguments of the macro that declares a label.
_ASKING = re.compile(
    rf"ET_(?:SWITCH_\w+|DEFINE_OPERATOR_NAME)\s*\(((?:{STRING}|\[(?![&=\]])|[^\"\[;])*)"
)
# A label on its way to a switch: any word put in a variable, or one like `add.out` anywhere.
_HANDED_ON = re.compile(rf'(?:[^=!]=|\{{)\s*"([\w:.]+)"\s*[;}}]|"([\w:]+\.\w+)"|{STRING}')
_REGISTERED = re.compile(r'\bEXECUTORCH_LIBRARY\s*\(\s*(\w+)\s*,\s*"([\w.]+)"\s*,\s*([\w:]+)')
_REGISTERED_BY_HAND = re.compile(
    r'\bKernel\s*(?:\w+\s*)?[({]\s*"(\w+)::([\w.]+)"\s*,\s*&?([\w:]+)\s*[)}]'
)
_PROMOTING = re.compile(r"(?:promoteTypes|promote_type_with_scalar|get_compute_type)\s*\(")
_SCALAR_DTYPE = re.compile(r"\b(\w+)\s*=\s*[\w:]*get_scalar_dtype\s*\(")
_CHOSEN_DTYPE = re.compile(r"(?:[^=!<>]=|\?|\s:|\breturn)\s*[\w:]*ScalarType::(\w+)\s*[;:]")
# Helpers whose dtypes the rules already know, and a label for builds without the header.
_LEAVES = {"get_scalar_dtype", "promote_type_with_scalar", "get_compute_type"}
_LEAVES |= {"specialized_output_scalar_type", "kGenericElementwiseOpName"}

_LANDMARK = "kernels/portable/functions.yaml"
_CORTEX_M = "backends/cortex_m/ops"
_KERNEL_DIRECTORIES = ("kernels", "extension/llm/custom_ops", _CORTEX_M)
_STOCK_NAMESPACE = "torch::executor::"
# ATen-mode kernels dispatch through PyTorch, and never ask.
_SKIPPED = {"test", "tests", "aten", "third-party"}
# A folder with more is no kernel library's own.
MOST_FILES_BESIDE = 2_000


def _facts_in(piece: Definition) -> KernelFacts:
    def find(needle: str, pattern: re.Pattern[str]) -> list[Any]:
        """The matches, all of which hold `needle`. Looking for that first is much faster."""
        return pattern.findall(piece.text) if needle in piece.text else []

    asking = Definition(frozenset(), " ".join(_ASKING.findall(piece.text)))
    labels = asking.literals.union(assigned or dotted for assigned, dotted in find('"', _HANDED_ON))
    if not asking.mentions.isdisjoint({"__func__", "__FUNCTION__"}):
        labels.add(LAMBDA_LABEL)
    chosen = set(find("ScalarType::", _CHOSEN_DTYPE)) & DType.__members__.keys()
    scalars = {"get_scalar_dtype", *find("get_scalar_dtype", _SCALAR_DTYPE)}
    return KernelFacts(
        # A label with an escape in it stays unknown, which keeps every dtype.
        labels=frozenset(label for label in labels if label and "\\" not in label),
        promotes=bool(_PROMOTING.search(piece.text)),
        asks_scalars="ET_SWITCH_SCALAR_OBJ" in piece.text or bool(asking.mentions & scalars),
        chosen=frozenset(DType[name] for name in chosen),
    )


class KernelCode:
    """Every definition in the kernel sources, by name."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._pieces = {path: definitions_in(path) for path in paths}
        self._used_by, self._facts_in = cache(self._uses), cache(_facts_in)
        # Each operator that `EXECUTORCH_LIBRARY` registers, with its function.
        self.registered = {
            path: [pair for piece in pieces for pair in self_registered(piece.text)]
            for path, pieces in self._pieces.items()
        }
        everything = (piece for pieces in self._pieces.values() for piece in pieces)
        self._named = grouped((name, piece) for piece in everything for name in piece.names)

    def defined_in(self, function: str) -> set[Path]:
        return {piece.file for piece in self._named.get(function, ())}

    def facts(self, function: str, files: Collection[Path]) -> KernelFacts:
        """Of the function that has this name in `files`, and of all that it names."""
        return self._facts(self._reached(p for p in self._named[function] if p.file in files))

    def labels_of(self, unit: Path) -> frozenset[str]:
        """What the code of one source may ask under, with what it takes from headers."""
        pieces = self._reached(self._pieces[unit], within=unit)
        return self._facts(pieces).labels.union(*(p.literals for p in self._pieces[unit]))

    def exports(self, unit: Path) -> set[str]:
        return {name for piece in self._pieces[unit] for name in piece.exports}

    def mentions(self, unit: Path) -> set[str]:
        """The names in one source, and in what it takes from headers."""
        pieces = self._reached(self._pieces[unit], within=unit, leaves=())
        return {name for piece in pieces for name in piece.mentions}

    def _reached(
        self,
        start: Iterable[Definition],
        within: Path | None = None,
        leaves: Container[str] = _LEAVES,
    ) -> set[Definition]:
        def step(piece: Definition) -> Iterator[Definition]:
            for name, used in self._used_by(piece):
                if name not in leaves and (
                    within in (None, used.file) or used.file.suffix in HEADERS
                ):
                    yield used

        return closure(start, step)

    def _uses(self, piece: Definition) -> list[tuple[str, Definition]]:
        called = set(_CALLED.findall(piece.code))
        return [
            (name, other)
            for name in piece.mentions
            for other in self._named.get(name, ())
            # Another file's constant is private to it, but its function may not be.
            if other.file == piece.file or other.file.suffix in HEADERS or name in called
        ]

    def _facts(self, pieces: Iterable[Definition]) -> KernelFacts:
        return reduce(or_, set(map(self._facts_in, pieces)), KernelFacts())


def self_registered(code: str) -> list[tuple[str, str]]:
    """Each operator that `code` registers without the generator, with its function."""
    found = _REGISTERED.findall(code) if "EXECUTORCH_LIBRARY" in code else []
    found += _REGISTERED_BY_HAND.findall(code) if "register_kernel" in code else []
    return [(f"{namespace}::{name}", function) for namespace, name, function in found]


def llm_kernels(texts: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Of the LLM library's folder, which also holds an operator that its build leaves out."""
    found = (pair for text in texts for pair in self_registered(without_comments(text)))
    return (pair for pair in found if pair[0].startswith("llama::"))


def with_includes(files: Iterable[Path], directories: Iterable[Path], checkout: Path) -> set[Path]:
    """`files`, and the headers that they include however indirectly, but for the runtime's own."""
    # The runtime's headers define the macros that ask, and PyTorch's never ask.
    skipped = ("executorch/runtime/", "ATen/", "c10/", "torch/")
    directories = sorted({*directories, checkout.parent})

    def included(path: Path) -> Iterator[Path]:
        for name in _INCLUDE.findall(read_text(path)):
            places = (Path(normpath(place / name)) for place in (path.parent, *directories))
            header = None if name.startswith(skipped) else next(filter(Path.is_file, places), None)
            if header and not (header.is_relative_to(checkout) and "third-party" in header.parts):
                yield header

    return closure(files, included)


class RuntimeSources:
    """Raises SelbuildError if `root` is not the top of an ExecuTorch checkout.

    `kernels` are those of other libraries. They are looked for in `sources`, or else beside the
    files that declare them.
    """

    def __init__(
        self, root: Path, kernels: Collection[Kernel] = (), sources: Collection[Path] | None = None
    ) -> None:
        if not (root / _LANDMARK).is_file():
            message = f"this is not an ExecuTorch checkout: it has no {_LANDMARK}"
            hint = (
                "pass the directory that holds kernels/ and runtime/; a wheel has no kernel sources"
            )
            raise failure("not-a-checkout", message, str(root), hint)
        # The checkout's own kernel sources.
        self.stock = stock = {p for name in _KERNEL_DIRECTORIES for p in kernel_files(root / name)}
        if sources is None:
            sources = _sources_beside({Path(kernel.library) for kernel in kernels}, root)
        own = set(sources) - stock
        self.files = sorted(stock | own)
        self.code = code = KernelCode(path for path in self.files if path.suffix != ".yaml")
        cortex_m = {path for path in stock if path.is_relative_to(root / _CORTEX_M)}
        declared = [
            (*pair, cortex_m if path in cortex_m else stock)
            for path in sorted(stock)
            for pair in (
                declared_kernels(path) if path.suffix == ".yaml" else code.registered[path]
            )
        ]
        others = [(kernel.operator, kernel.function or "", own) for kernel in kernels]
        others += ((*pair, own) for path in sorted(own) for pair in code.registered[path])
        # Every operator that one of the checkout's kernel libraries declares or registers.
        self.operators = {operator for operator, *_ in declared}
        self.functions = {function.rpartition("::")[2] for _, function, _ in declared + others}
        # Only operators whose kernels were all found: those of other libraries, and all.
        self.others, facts = _facts(code, others), _facts(code, declared)
        self.kernels = facts | {n: facts.get(n, found) | found for n, found in self.others.items()}


def _facts(code: KernelCode, kernels: list[tuple[str, str, set[Path]]]) -> dict[str, KernelFacts]:
    """Of each operator whose functions are all in the files that are given with them."""
    facts: dict[str, KernelFacts] = {}
    unseen = set()
    for operator, function, near in kernels:
        name = function.rpartition("::")[2]
        # Names repeat between namespaces, and only ExecuTorch's own is open to every library.
        files = code.defined_in(name)
        if files := files if function.startswith(_STOCK_NAMESPACE) else files & near:
            facts[operator] = facts.get(operator, KernelFacts()) | code.facts(name, files)
        else:
            unseen.add(operator)
    return {operator: facts[operator] for operator in sorted(facts.keys() - unseen)}


def kernel_files(top: Path, checkout: Path | None = None) -> Iterator[Path]:
    """Passes over tests, builds, hidden folders and `checkout`."""
    for directory, folders, names in os.walk(top):
        if "CMakeCache.txt" in names or (checkout and checkout.samefile(directory)):
            folders.clear()
            continue
        folders[:] = (name for name in folders if name not in _SKIPPED and name[0] != ".")
        for path in (Path(directory, name) for name in names):
            is_test = path.stem.endswith("_test")
            if path.suffix in {*HEADERS, *UNITS, ".yaml"} and not is_test and path.is_file():
                yield path


def _sources_beside(libraries: Iterable[Path], root: Path) -> set[Path]:
    found: set[Path] = set()
    for library in filter(Path.is_file, libraries):
        # A backend keeps its YAML files and its kernels in different folders.
        backends = (root / "backends").resolve()
        parents = library.resolve().parents
        top = next((p for p in parents if p.parent == backends), library.parent)
        files = (path for path in kernel_files(top, root) if path.suffix != ".yaml")
        some = list(islice(files, MOST_FILES_BESIDE + 1))
        found.update(some if len(some) <= MOST_FILES_BESIDE else ())
    return found


def declared_kernels(path: Path) -> Iterator[tuple[str, str]]:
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
