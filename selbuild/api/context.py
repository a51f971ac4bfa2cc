"""The options that commands share, made into the run's one `Context`."""

import os
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import TypedDict

from selbuild.catalog.aten import Aten
from selbuild.catalog.operators import Catalog
from selbuild.diagnostics import all_problems
from selbuild.executorch.kernels.library import (
    PLACES,
    read_kernel_library,
    read_named_library,
    with_overrides,
)
from selbuild.executorch.release.stock import PRIM_OPERATORS
from selbuild.formats.text import STDIN, StrPath, as_paths
from selbuild.model.build import Target
from selbuild.model.frozen import as_list
from selbuild.model.selection import Source
from selbuild.runtime import Context, choose_runtime

NO_ATEN = "none"


class SharedOptions(TypedDict, total=False):
    """The keywords of `make_context` that every command with a runtime takes."""

    aten: StrPath | None
    kernels: Iterable[StrPath]
    runtime_src: StrPath | None
    release: str | None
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
    release: str | None = None,
    links: Iterable[str] = (),
    may_guess: bool = True,
) -> Context:
    """`built_for` are the runtimes of the emitted builds at hand. Raises SelbuildError."""
    checkout = None if runtime_src is None else Path(runtime_src)
    catalog = load_catalog(aten, kernels, checkout)
    runtime = choose_runtime(target, sources, catalog, built_for, may_guess=may_guess)
    names = frozenset(" ".join(as_list(links)).replace(",", " ").split())
    context = Context(runtime, catalog, checkout, None if release is None else str(release), names)
    return context.runtime.settled(context, sources)


def load_catalog(
    aten: StrPath | None = None, kernels: Iterable[StrPath] = (), checkout: Path | None = None
) -> Catalog:
    """What ATen, TorchScript, ExecuTorch's runtime and the given libraries offer.

    `aten` is the path of a `native_functions.yaml`, the word `none`, or None for an installed
    torchgen's, if there is one. `kernels` are kernel-library YAMLs, `.py` files of custom
    operators, and names of ExecuTorch's own libraries. Files that are named here are read at once,
    and raise SelbuildError with all their problems; the rest is read when it is first needed.
    """
    given = list(as_paths(kernels))
    names = {os.fspath(p) for p in given if os.fspath(p) in PLACES and not Path(p).is_file()}
    files = {os.path.realpath(path): path for path in given if os.fspath(path) not in names}
    libraries, declared, read = [], [], []
    with all_problems() as step:
        with step():
            named_aten = None if aten is None or aten == NO_ATEN else Aten(aten)
        for name in sorted(names):
            with step():
                library, sources = read_named_library(name, checkout)
                libraries.append(library)
                read += sources
                files.pop(os.path.realpath(library.path), None)
        for path in sorted(files.values(), key=os.fspath):
            with step():
                if os.fspath(path).lower().endswith(".py"):
                    from selbuild.catalog.custom_operators import read_custom_library

                    declared.append(read_custom_library(path))
                else:
                    libraries.append(read_kernel_library(path))
    others = [aten] if aten is not None and named_aten else []
    read += (Path(path) for path in (*files.values(), *others) if path != STDIN)
    libraries = with_overrides(libraries)
    return Catalog(named_aten, aten is None, libraries, declared, read, PRIM_OPERATORS)
