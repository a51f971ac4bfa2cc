"""The smallest ExecuTorch build for a selection."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from selbuild.diagnostics import Diagnostic, counted, listed, note, quoted, warning
from selbuild.executorch.backends.xnnpack import BACKEND as XNNPACK
from selbuild.executorch.build import ExecuTorchBuild
from selbuild.executorch.dtypes.plan import resolve_dtypes
from selbuild.executorch.kernels.libraries import PORTABLE, is_backend, kernels_of
from selbuild.executorch.kernels.prim_header import needed_prims
from selbuild.executorch.kernels.registry import registry_size
from selbuild.model.build import DtypeTable
from selbuild.model.kernel_key import DEFAULT_KEY
from selbuild.model.selection import as_source
from selbuild.model.selector import Selector
from selbuild.runtime import Context, Plan


def plan(merged: Selector, context: Context) -> Plan:
    exact, diagnostics = context.exact(merged)
    selector, kernels = registered_selector(exact), kernels_of(context)
    dtypes = resolve_dtypes(selector, kernels.sources, kernels.replaced)
    registry = registry_size(selector, context.catalog, context.checkout, context.extra_kernels)
    found = {name: kernels.exists(name) for name in selector.operators}
    backends = selector.delegates.union(filter(is_backend, context.links))
    libraries = kernels.libraries(selector.operators) | (context.links - backends)
    xnnpack = _xnnpack(merged, context)
    build = ExecuTorchBuild(
        target="executorch",
        selector=selector,
        dtypes=DtypeTable() if context.trace else dtypes.table,
        kernels=dict(dtypes.needs),
        is_fitted=kernels.sources is not None,
        is_tracing=context.trace,
        prim_operators=needed_prims(selector),
        registry_size=registry.count,
        libraries=frozenset(
            libraries | {PORTABLE} if selector.include_all_operators else libraries
        ),
        backends=backends,
        without_kernel=frozenset(name for name, exists in found.items() if exists is False),
        unconfirmed=frozenset(name for name, exists in found.items() if exists is None),
        xnnpack_dropped=xnnpack.dropped,
    )
    diagnostics += () if context.trace else dtypes.notes
    diagnostics += (*registry.diagnostics, *_remarks(build, merged, context), *xnnpack.notes)
    read = (*(kernels.sources.files if kernels.sources else ()), *registry.files, *xnnpack.files)
    return Plan(build, tuple(diagnostics), read)


class _Xnnpack(NamedTuple):
    dropped: frozenset[str] = frozenset()
    notes: tuple[Diagnostic, ...] = ()
    files: tuple[Path, ...] = ()


def _xnnpack(merged: Selector, context: Context) -> _Xnnpack:
    if XNNPACK not in merged.delegates:
        return _Xnnpack()
    from selbuild.executorch.backends.xnnpack.coverage import openings
    from selbuild.executorch.backends.xnnpack.releases import COVERED, release_files
    from selbuild.executorch.backends.xnnpack.selection import dropped_functions

    files = tuple(release_files(context.checkout))
    if reasons := list(openings(merged, context.checkout)):
        notes = (
            note("xnnpack-whole", f"kept {reason.what}, because {reason.why}", help=reason.fix)
            for reason in reasons
        )
        return _Xnnpack(notes=tuple(notes), files=files)
    message = f"what is dropped from XNNPACK is right for ExecuTorch {COVERED} only"
    unchecked = note("xnnpack-release", message, help="pass --runtime-src to have yours checked")
    return _Xnnpack(dropped_functions(merged.nodes(XNNPACK)), () if files else (unchecked,), files)


def registered_selector(selector: Selector) -> Selector:
    """`selector`, merged and with its families written out, as the generator needs it.

    The generator registers only roots that have kernel keys, and passes over the rest silently.
    """
    operators = {
        name: operator.model_copy(update={"is_root_operator": True})
        for name, operator in selector.operators.items()
    }
    keys = {name: [DEFAULT_KEY] for name in operators} | selector.et_kernel_metadata
    keys = {} if selector.include_all_operators else dict(sorted(keys.items()))
    return selector.model_copy(update={"operators": operators, "et_kernel_metadata": keys})


def _remarks(build: ExecuTorchBuild, merged: Selector, context: Context) -> Iterator[Diagnostic]:
    entries = context.operators(as_source(merged)) if build.without_kernel else ()
    # Which of its overloads a typed name will need is not known, so one kernel will do.
    if lacking := [
        entry.name for entry, names in entries if build.without_kernel.issuperset(names)
    ]:
        yield warning(
            "no-kernel",
            f"the checkout has no kernel for {counted(len(lacking), 'operator')}, "
            f"so a model that calls one will not load: {listed(lacking, 8)}",
            help="export the model without it, move to a release that has it, "
            "or pass your own library with --kernels",
        )
    if build.prim_operators is None and not merged.include_all_operators:
        message = "kept every prim operator, because names alone do not show which export adds"
        yield note("all-prim-operators", message, help="pass the .pte files to keep fewer")
    yield from _misspelled_links(context)
    if build.libraries - {PORTABLE}:
        message = f"the app must link these kernel libraries: {', '.join(sorted(build.libraries))}"
        yield note("libraries", message)
    if build.backends:
        message = f"the app must also link these backends: {', '.join(sorted(build.backends))}"
        yield note("delegates", message)


def _misspelled_links(context: Context) -> Iterator[Diagnostic]:
    """Any name may be a vendor's, so only one that is nearly ExecuTorch's own is doubted."""
    stock = {_stem(name): name for names in context.runtime.stock_links.values() for name in names}
    for name in sorted(context.links.difference(stock.values())):
        from difflib import get_close_matches

        for near in get_close_matches(_stem(name), stock, n=1, cutoff=0.8):
            message = f"ExecuTorch has no backend or kernel library {quoted(name)}"
            yield warning("unknown-link", message, help=f"did you mean '{stock[near]}'?")


def _stem(name: str) -> str:
    return name.lower().replace("backend", "").strip("_")
