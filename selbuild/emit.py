"""All the files that one runtime's build reads, as text."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from selbuild.catalog.operators import Catalog, load_catalog
from selbuild.diagnostics import Diagnostic, SelbuildError, error, listed, note
from selbuild.inputs.selection import as_selection
from selbuild.model.build import (
    MAX_KERNEL_NUM_PATH,
    MOBILE_OPS_PATH,
    OP_VARIANTS_PATH,
    PRIM_OPS_PATH,
    SELECTOR_PATH,
    Target,
)
from selbuild.model.selection import Selection
from selbuild.model.selector import Selector
from selbuild.read.text import StrPath
from selbuild.runtimes.executorch import dtype_header, prim_header, registry_header
from selbuild.runtimes.executorch.dtypes import resolve_dtypes
from selbuild.runtimes.executorch.plan import registered_selector
from selbuild.runtimes.executorch.registry import registry_size
from selbuild.runtimes.overloads import expand_overloads, unknown_operators
from selbuild.runtimes.pytorch import header
from selbuild.runtimes.pytorch.plan import resolve_pytorch
from selbuild.write.selector_file import dumps
from selbuild.write.writer import under, write_files


@dataclass(frozen=True)
class Generated:
    # Path inside the output directory to text.
    files: Mapping[str, str]
    # What was kept beyond the selection, and why.
    diagnostics: tuple[Diagnostic, ...]
    # Every file and directory that the text depends on.
    read: tuple[Path, ...]

    def write(self, directory: StrPath) -> list[Path]:
        """Writes the files that changed, all or none, and returns their paths."""
        return write_files(under(directory, self.files))


def generate(
    selection: Selection | Selector,
    target: Target,
    *,
    aten: StrPath | None = None,
    kernels: Iterable[StrPath] = (),
    runtime_src: StrPath | None = None,
    trace: bool = False,
    extra_kernels: int | None = None,
) -> Generated:
    """The files behind `selbuild emit`; the keywords are its options. Raises SelbuildError."""
    selection = as_selection(selection)
    if target not in ("pytorch", "executorch"):
        raise ValueError(f"unknown target {target!r}")
    if target == "pytorch" and (runtime_src is not None or trace or extra_kernels is not None):
        message = "--runtime-src, --trace and --extra-kernels are for --target executorch"
        raise SelbuildError(error("usage", message))
    catalog = load_catalog(aten, kernels)
    selector, diagnostics = expand_overloads(selection.selector, catalog, target)
    diagnostics += unknown_operators(selection, catalog)
    if target == "pytorch":
        part = _for_pytorch(selector)
    else:
        checkout = None if runtime_src is None else Path(runtime_src)
        part = _for_executorch(selector, catalog, checkout, trace, extra_kernels)
    read = sorted({*selection.files, *catalog.files, *part.read})
    return Generated(part.files, (*diagnostics, *part.diagnostics), tuple(read))


def build_advice(target: Target, directory: Path, trace: bool) -> list[str]:
    """Lines that tell the user how to make their build use the files in `directory`."""
    selector = shlex.quote(str(directory / SELECTOR_PATH))
    if target == "pytorch":
        # PyTorch includes the header as <ATen/selected_mobile_ops.h>.
        is_placed = directory.name == "ATen"
        include = shlex.quote(str(directory.parent)) if is_placed else "DIR"
        return [
            f"To use them, give torchgen --op-selection-yaml-path {selector}",
            "and compile with",
            f"  -DTEMPLATE_SELECTIVE_BUILD -I{include}",
            *([] if is_placed else [f"where the header is DIR/ATen/{MOBILE_OPS_PATH}."]),
        ]
    flags = shlex.join(dtype_header.compile_flags(str(directory)))
    return [
        f"To use them, give ExecuTorch's code generator {selector}",
        "and compile the kernels with",
        f"  {flags}",
        *(
            ["Then run every model, and pass the log to selbuild as one more input."]
            if trace
            else []
        ),
        "With CMake, the module in 'selbuild cmake-dir' does this for you.",
    ]


def _for_pytorch(selector: Selector) -> Generated:
    build = resolve_pytorch(selector)
    files = {
        SELECTOR_PATH: dumps(build.selector),
        MOBILE_OPS_PATH: header.mobile_ops_header(build),
    }
    return Generated(files, build.diagnostics, ())


def _for_executorch(
    selector: Selector,
    catalog: Catalog,
    checkout: Path | None,
    trace: bool,
    extra_kernels: int | None,
) -> Generated:
    selector, sources = registered_selector(selector), None
    if checkout is not None:
        from selbuild.runtimes.executorch.checkout import read_runtime_sources

        sources = read_runtime_sources(checkout)
    plan = resolve_dtypes(selector, sources)
    registry = registry_size(selector, catalog, checkout, extra_kernels)
    files = {
        SELECTOR_PATH: dumps(selector),
        OP_VARIANTS_PATH: (
            dtype_header.trace_header() if trace else dtype_header.op_variants_header(plan)
        ),
        PRIM_OPS_PATH: prim_header.prim_ops_header(selector),
        MAX_KERNEL_NUM_PATH: registry_header.max_kernel_num_header(registry),
    }
    diagnostics = [*(() if trace else plan.notes), *registry.diagnostics]
    if selector.delegates:
        message = f"the app must also link these backends: {listed(sorted(selector.delegates))}"
        diagnostics.append(note("delegates", message))
    read = (*(sources.files if sources else ()), *registry.files)
    return Generated(files, tuple(diagnostics), read)
