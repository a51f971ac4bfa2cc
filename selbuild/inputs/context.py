"""The options that commands share, made into the run's one `Context`."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import TypedDict

from selbuild.catalog.aten import Aten
from selbuild.catalog.operators import Catalog
from selbuild.diagnostics import all_problems
from selbuild.model.build import Target
from selbuild.model.frozen import as_list
from selbuild.model.selection import Source
from selbuild.read.text import STDIN, StrPath, as_paths
from selbuild.runtimes import Context, choose_runtime
from selbuild.runtimes.executorch.kernel_library import read_kernel_library
from selbuild.runtimes.executorch.prim_ops import PRIM_OPERATORS

NO_ATEN = "none"


class SharedOptions(TypedDict, total=False):
    """The keywords of `make_context` that every command with a runtime takes."""

    aten: StrPath | None
    kernels: Iterable[StrPath]
    runtime_src: StrPath | None
    links: Iterable[str]


class Options(SharedOptions, total=False):
    target: Target | None


def make_context(
    sources: Sequence[Source],
    built_for: Collection[Target] = (),
    *,
    target: Target | None = None,
    aten: StrPath | None = None,
    kernels: Iterable[StrPath] = (),
    runtime_src: StrPath | None = None,
    links: Iterable[str] = (),
    may_guess: bool = True,
) -> Context:
    """`built_for` are the runtimes of the emitted builds at hand. Raises SelbuildError."""
    catalog = load_catalog(aten, kernels)
    return Context(
        choose_runtime(target, sources, catalog, built_for, may_guess=may_guess),
        catalog,
        checkout=None if runtime_src is None else Path(runtime_src),
        links=frozenset(
            word for names in as_list(links) for word in names.replace(",", " ").split()
        ),
    )


def load_catalog(aten: StrPath | None = None, kernels: Iterable[StrPath] = ()) -> Catalog:
    """What ATen, TorchScript, ExecuTorch's runtime and the given libraries offer.

    `aten` is the path of a `native_functions.yaml`, the word `none`, or None for an installed
    torchgen's, if there is one. `kernels` are kernel-library YAMLs and `.py` files of custom
    operators. Files that are named here are read at once, and raise SelbuildError with all their
    problems; the rest is read when a question first needs it.
    """
    files = list({os.path.realpath(path): path for path in as_paths(kernels)}.values())
    libraries, declared = [], []
    with all_problems() as step:
        with step():
            named_aten = None if aten is None or aten == NO_ATEN else Aten(aten)
        for path in sorted(files, key=os.fspath):
            with step():
                if os.fspath(path).lower().endswith(".py"):
                    from selbuild.catalog.custom_operators import read_custom_library

                    declared.append(read_custom_library(path))
                else:
                    libraries.append(read_kernel_library(path))
    if aten is not None and named_aten:
        files.append(aten)
    read = [Path(path) for path in files if path != STDIN]
    return Catalog(named_aten, aten is None, libraries, declared, read, PRIM_OPERATORS)
