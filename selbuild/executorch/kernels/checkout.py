"""Reads an ExecuTorch checkout, and other kernels' sources, for the labels that they ask under."""

import os
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path

from selbuild.catalog.operators import Kernel
from selbuild.catalog.schema import qualified
from selbuild.diagnostics import failure
from selbuild.executorch.dtypes.rules import KernelFacts
from selbuild.executorch.kernels.code import HEADERS, UNITS, KernelCode
from selbuild.formats.document import read_document

_LANDMARK = "kernels/portable/functions.yaml"
_CORTEX_M = "backends/cortex_m/ops"
_KERNEL_DIRECTORIES = ("kernels", "extension/llm/custom_ops", _CORTEX_M)
_STOCK_NAMESPACE = "torch::executor::"
# ATen-mode kernels dispatch through PyTorch, and never ask.
_SKIPPED = {"test", "tests", "aten", "third-party"}
# A folder with more is no kernel library's own.
MOST_FILES_BESIDE = 2_000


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
