"""The smallest ExecuTorch build for a selection."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from selbuild.diagnostics import Diagnostic, counted, listed, note, warning
from selbuild.executorch.backends import selectable
from selbuild.executorch.build import ExecuTorchBuild, sealed
from selbuild.executorch.delegates import planned
from selbuild.executorch.dtypes.plan import COVERED_RELEASES, resolve_dtypes
from selbuild.executorch.dtypes.rules import EVERY_DTYPE
from selbuild.executorch.kernels import registry
from selbuild.executorch.kernels.libraries import is_backend, kernels_of
from selbuild.executorch.refusals import own_facts
from selbuild.executorch.release.facts import VERSION_FILE, numbers
from selbuild.executorch.release.stock import PORTABLE
from selbuild.model.build import DtypeTable
from selbuild.model.call import DEFAULT_KEY
from selbuild.model.selection import Selection, as_source, model_names
from selbuild.model.selector import Selector
from selbuild.runtime import Context, Plan


@dataclass(frozen=True)
class Found:
    """What a build system shows of the build that a plan is for."""

    registrants: registry.Registrants | None = None
    # The kernel libraries and backends that it links.
    links: frozenset[str] = frozenset()
    # The backends that it cannot cut, each with the reason.
    whole: Mapping[str, str] = field(default_factory=dict)
    # The labels that keep every dtype, whatever the models need; None for all.
    open_labels: frozenset[str] | None = frozenset()
    selects_prims: bool = True
    has_mve: bool | None = None
    # What it leaves out of libraries that are no backends.
    dropped: Mapping[str, frozenset[str]] = field(default_factory=dict)


def plan(selection: Selection, context: Context, found: Found | None = None) -> Plan:
    seen = found or Found()
    merged = selection.selector
    exact, diagnostics = context.exact(merged)
    selector, kernels = registered_selector(exact), kernels_of(context)
    dtypes = resolve_dtypes(selector, kernels.known)
    exists = {name: kernels.exists(name) for name in selector.operators}
    links = context.links | seen.links
    backends = selector.delegates.union(filter(is_backend, links))
    libraries = kernels.libraries(selector.operators) | (links - backends)
    inside = selectable(merged.delegates - seen.whole.keys())
    cuts = {backend.name: planned(backend, as_source(merged), context) for backend in inside}
    prims = registry.needed_prims(selector) if seen.selects_prims else None
    registrants = seen.registrants or registry.declared_registrants(selector, libraries, context)
    first, last = map(numbers, COVERED_RELEASES)
    table, release = DtypeTable(), context.release
    if release and not (context.checkout or first <= numbers(release) <= last):
        message = f"kept every dtype, because there are no rules for ExecuTorch {release}"
        diagnostics.append(note("unknown-release", message, help="pass it with --runtime-src"))
    elif not context.trace:
        diagnostics += dtypes.notes
        if seen.open_labels is not None:
            opened = dict.fromkeys(seen.open_labels & dtypes.table.labels.keys(), EVERY_DTYPE)
            table = dtypes.table.model_copy(update={"labels": dtypes.table.labels | opened})
    # Elsewhere, the header of prim operators may go unused.
    slots = registry.registry_size(selector, prims if found else None, registrants, context)
    build = ExecuTorchBuild(
        target="executorch",
        release=context.release,
        own_facts=own_facts(context, selector.operators),
        has_mve=seen.has_mve,
        models=model_names(selection.sources),
        selector=selector,
        dtypes=table,
        kernels=dict(dtypes.needs),
        is_fitted=kernels.sources is not None,
        is_tracing=context.trace,
        prim_operators=prims,
        registry_size=registry.slots_or_default(slots, diagnostics),
        libraries=frozenset(libraries).union([PORTABLE] * selector.include_all_operators),
        backends=backends,
        without_kernel=frozenset(name for name in exists if exists[name] is False),
        unconfirmed=frozenset(name for name in exists if exists[name] is None),
        dropped={name: parts for name, (parts, _) in cuts.items() if parts} | dict(seen.dropped),
        read_from="inputs",
    )
    if not found:
        diagnostics += _remarks(build, merged, context)
    diagnostics += (said for _, notes in cuts.values() for said in notes)
    read = [*(kernels.sources.files if kernels.sources else ()), *registrants.read]
    read += (file for backend in inside for file in backend.files_read(context))
    read += filter(Path.is_file, [context.checkout / VERSION_FILE] if context.checkout else ())
    return Plan(sealed(build), tuple(diagnostics), tuple(read))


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
    if lacking := [op.name for op, names in entries if build.without_kernel.issuperset(names)]:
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
    if build.libraries - {PORTABLE}:
        message = f"the app must link these kernel libraries: {', '.join(sorted(build.libraries))}"
        yield note("libraries", message)
    if build.backends:
        message = f"the app must also link these backends: {', '.join(sorted(build.backends))}"
        yield note("delegates", message)
