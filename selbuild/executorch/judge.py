"""Whether a runtime runs a model: the one comparison of what is held with what is needed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from selbuild.collect import grouped
from selbuild.diagnostics import listed
from selbuild.executorch.backends import selectable
from selbuild.executorch.build import ExecuTorchBuild
from selbuild.executorch.cortex_m import models as cortex_m
from selbuild.executorch.delegates import gaps
from selbuild.executorch.held import Holdings, Slot, Wanted
from selbuild.executorch.kernels.libraries import kernels_of
from selbuild.executorch.kernels.registry import needed_prims
from selbuild.executorch.needs import RESTRICT, dtype_gaps
from selbuild.executorch.refusals import Refusals, in_context, refusals_of
from selbuild.model.call import DEFAULT_KEY, Call, KernelKey, TensorType
from selbuild.model.dtype import dtype_names
from selbuild.model.finding import REBUILD, Answer, Finding, Unjudged, lacking_every_operator
from selbuild.model.selection import Source
from selbuild.runtime import Context


def judge(held: Holdings, sources: Iterable[Source], context: Context) -> Iterator[Answer]:
    # A clash stops the app as it starts, so it fails every model.
    clashes = [name for name in held.always_registered if any(_clashes(held.slots(name)))]
    sources = list(sources)
    if (releases := held.releases()) is None:
        releases = in_context(context, sources)
    if not releases:
        yield Unjudged("what its kernels refuse, since selbuild does not know its release")
    refusals = refusals_of(releases, held.is_optimized)
    for source in sources:
        for answer in _answers(held, refusals, clashes, source, context):
            yield replace(answer, source=source) if isinstance(answer, Unjudged) else answer


def _answers(
    held: Holdings, refusals: Refusals, clashes: list[str], source: Source, context: Context
) -> Iterator[Answer]:
    selector, replaced = source.selector, kernels_of(context).replaced
    yield from held.blind_spots(source)
    yield from (of_file := list(refusals.of_file(source)))
    yield from cortex_m.other_core(source, held.has_mve)
    if selector.include_all_operators and held.is_selective:
        yield lacking_every_operator(source)
    for name in clashes:
        yield from _registered_twice(name, held.slots(name), source, name)

    absent = set()
    for entry, names in context.operators(source):
        if context.catalog.is_instruction(entry.name):
            continue
        wanted = Wanted(source, entry, names)
        slots = {name: held.slots(name) for name in names}
        lacking = [name for name in names if not slots[name]]
        is_own = entry.name in replaced or (held.build and held.build.has_own_kernel(entry.name))
        if entry.name in selector.et_calls and not is_own:
            answer = _without_kernel(held, refusals, wanted, bool(lacking), context)
            yield from [answer] if answer else ()
            if isinstance(answer, Finding):
                absent.add(entry.name)
                continue
            yield from refusals.of_calls(source, entry.name)
        # Of a typed name's overloads, only a selection can lack one that has a kernel.
        if lacking and (held.is_selective or len(lacking) == len(names)):
            absent.add(entry.name)
            yield from held.without_operator(wanted, lacking)
            continue
        yield from held.flaws(wanted)
        yield from _specialised(wanted, slots.get(entry.name, ()), context)
        for name in names:
            if len(slots[name]) > 1 and name not in clashes:
                yield from _registered_twice(name, slots[name], source, entry.name)

    if held.build:
        # The dtypes of an operator that is not there at all are no news.
        yield from dtype_gaps(held.build, source, absent, context)
        yield from _prims(held.build, source)
    # Nor is it news that a build lacks a node which its release never had.
    never = {a.subject for a in of_file if isinstance(a, Finding)}
    for inside in _backends(held, source, context):
        if not (isinstance(inside, Finding) and inside.subject in never):
            yield inside


def _without_kernel(
    held: Holdings, refusals: Refusals, wanted: Wanted, is_lacking: bool, context: Context
) -> Answer | None:
    """Selecting an operator gives it no kernel, unless the release has one."""
    name = wanted.entry.name
    if name in held.always_registered or context.catalog.kernels(name):
        return None
    answer = refusals.without_kernel(wanted.source, name)
    return None if is_lacking and isinstance(answer, Unjudged) else answer


def _backends(held: Holdings, source: Source, context: Context) -> Iterator[Answer]:
    delegates = source.selector.delegates
    if source.may_hide_delegates:
        yield Unjudged("what is delegated, which only a .pte file shows, in", source.name)
    for name in sorted(delegates.difference(held.backends)):
        yield held.without_backend(source, name)
    yield from cortex_m.gaps(source, held.dropped.get(cortex_m.NAME, frozenset()))
    for backend in selectable(delegates.intersection(held.dropped)):
        yield from gaps(backend, source, held.dropped[backend.name], context, held.build)


def _prims(build: ExecuTorchBuild, source: Source) -> Iterator[Answer]:
    if build.prim_operators is None or source.selector.include_all_operators:
        return
    if needed_prims(source.selector) is not None:
        return
    if needed_prims(build.selector) is None:  # An older tool made it from names alone.
        yield Unjudged("the prim operators that export adds to", source.name)
        return
    message = "names alone may need any prim operator, and the build keeps only some"
    yield Finding("unrestricted", "prim operators", message, f"{RESTRICT}; or {REBUILD}", source)


def _clashes(slots: Sequence[Slot]) -> Iterable[tuple[str, ...]]:
    """The runtime aborts at start-up on a second kernel with the same name and key."""
    places = grouped((key, by) for by, key in dict.fromkeys(slots))
    return dict.fromkeys(tuple(found) for found in places.values() if len(found) > 1)


def _registered_twice(
    name: str, slots: Sequence[Slot], source: Source, mention: str
) -> Iterator[Finding]:
    for places in _clashes(slots):
        message = f"{name} is registered by {' and by '.join(places)}"
        fix = "link one of them only, or join the libraries with ExecuTorch's merge_yaml"
        yield Finding("duplicate-kernel", name, message, fix, source, mention)


def _specialised(wanted: Wanted, slots: Sequence[Slot], context: Context) -> Iterator[Answer]:
    """An operator may have only kernels that take certain dtypes and dim orders."""
    source, name = wanted.source, wanted.entry.name
    registered = {slot.key for slot in slots}
    if not slots or DEFAULT_KEY in registered:
        return
    calls, kernels = source.selector.calls(name), context.catalog.kernels(name)
    if calls is None:
        yield Unjudged("whether a specialised kernel fits", name)
    for key in dict.fromkeys(map(_looked_up_by, calls or ())):
        if kernels and all(k.registered_key not in (str(key), DEFAULT_KEY) for k in kernels):
            yield from _unfit(wanted, key, [kernel.key for kernel in kernels if kernel.key])
        elif str(key) not in registered:
            message = f"{name} needs its specialised kernel for {key}"
            yield Finding("kernel-missing", name, message, REBUILD, source)


def _looked_up_by(call: Call | KernelKey) -> KernelKey:
    """The runtime passes over tensor lists."""
    if isinstance(call, KernelKey):
        return call
    return KernelKey(tensors=tuple(a for a in call.arguments if isinstance(a, TensorType)))


def _unfit(wanted: Wanted, key: KernelKey, offered: Sequence[KernelKey]) -> Iterator[Finding]:
    """Why none of a library's specialised kernels takes `key`."""
    taken = frozenset().union(*(other.dtypes for other in offered))
    fix = "replace its kernels by one with 'arg_meta: null', which takes anything"
    if untaken := key.dtypes - taken:
        reason = f"{listed(dtype_names(untaken))}; its kernels take {listed(dtype_names(taken), 6)}"
    elif len(key.tensors) == 1 and not key.tensors[0].dim_order:
        return  # A dtype's name in place of a key says nothing of the other tensors.
    else:
        reason = " ".join(map(str, key.tensors))
        dtypes = [tensor.dtype for tensor in key.tensors]
        if key in offered:
            fix = "write 'arg_meta: null' instead: the generator misspells one-dimensional keys"
        elif KernelKey(tensors=key.tensors[:-1]) in offered:
            fix = "repeat the last entry of arg_meta under a new name: a key also counts the result"
        elif any([tensor.dtype for tensor in other.tensors] == dtypes for other in offered):
            reason = f"the dim orders of {reason}"
    source, name = wanted.source, wanted.entry.name
    yield Finding("no-fitting-kernel", name, f"{name} has no kernel for {reason}", fix, source)
