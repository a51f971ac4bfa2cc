"""Whether ExecuTorch kernel libraries hold exactly one kernel for each call of some models."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import count

from selbuild.catalog.library import Kernel
from selbuild.catalog.operators import Catalog
from selbuild.diagnostics import listed
from selbuild.executorch.kernels.libraries import STOCK_LIBRARIES, library_of
from selbuild.executorch.kernels.prim_ops import PRIM_OPERATORS, is_prim
from selbuild.model.call import Call
from selbuild.model.dtype import dtype_names
from selbuild.model.judgement import Gap, Problem, Unjudged
from selbuild.model.kernel_key import KernelKey, TensorType
from selbuild.model.operator import namespace_of
from selbuild.model.selection import Source
from selbuild.runtime import Context

# Each search goes through the whole of the libraries.
_MOST_NEAR_NAME_SEARCHES = 20


def judge_libraries(sources: Iterable[Source], context: Context) -> Iterator[Gap | Unjudged]:
    catalog, searches = context.catalog, count()
    unimplemented = cache(
        lambda name: _unimplemented(name, catalog, next(searches) < _MOST_NEAR_NAME_SEARCHES)
    )
    clashes = cache(lambda name: list(_clashes(name, catalog.kernels(name))))
    for source in sources:
        if source.selector.include_all_operators:
            for problem in (found for name in catalog.implemented for found in clashes(name)):
                yield Gap(problem, source, "include_all_operators")
        for entry, names in context.operators(source):
            # Which overload a family or a functional name will need is not known, so one will do.
            if not any(
                catalog.kernels(n) or is_prim(n) or namespace_of(n) == "prim" for n in names
            ):
                if context.links.isdisjoint(filter(None, map(library_of, names))):
                    yield Gap(unimplemented(entry.name), source)
                else:
                    yield Unjudged("the kernel, in a library known by name only, of", entry.name)
            for problem in (found for name in names for found in clashes(name)):
                yield Gap(problem, source, entry.name)
            kernels = catalog.kernels(entry.name)
            if kernels and all(kernel.key is not None for kernel in kernels):
                for call in source.selector.calls(entry.name) or ():
                    if unfit := _unfit(entry.name, call, kernels):
                        yield Gap(unfit, source)


def _unimplemented(name: str, catalog: Catalog, may_search: bool) -> Problem:
    others = [other for other in catalog.overloads(name) if catalog.kernels(other)]
    message = f"{name} is in no kernel library"
    fix = "pass its library with --kernels too, write a kernel, or export the model without it"
    if (library := library_of(name)) in STOCK_LIBRARIES:
        message += f" that was given; ExecuTorch has it in its {library} library"
        fix = f"link the {library} library, and pass it with --kernels too"
    elif others:
        message += f"; its other overloads are: {listed(others, 6)}"
    elif may_search and (near := catalog.near_names(name, catalog.implemented)):
        message += f"; near names are: {listed(near)}"
    return Problem("error", "no-kernel", name, message, fix)


def _clashes(name: str, kernels: tuple[Kernel, ...]) -> Iterator[Problem]:
    """The runtime aborts at start-up on a second kernel with the same name and key."""
    places: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for kernel in kernels:
        places[kernel.registered_key][f"{kernel.library}:{kernel.location.line}"] = None
        if name in PRIM_OPERATORS and kernel.key is None:
            places[kernel.registered_key]["the runtime itself"] = None
    for twice in dict.fromkeys(tuple(found) for found in places.values() if len(found) > 1):
        yield Problem(
            "error",
            "duplicate-kernel",
            name,
            f"{name} is registered by {' and by '.join(twice)}",
            "link one of them only, or join the libraries with ExecuTorch's merge_yaml",
        )
    keys = Counter(library for library, _ in {(k.library, k.registered_key) for k in kernels})
    for library in sorted(library for library in keys if keys[library] > 1):
        yield Problem(
            "error",
            "several-kernels",
            name,
            f"{name} has {keys[library]:,} kernels in {library}; ExecuTorch's generator takes one",
            "keep one kernel for the operator, with 'arg_meta: null', and choose inside it",
        )


def _unfit(name: str, call: Call | KernelKey, kernels: tuple[Kernel, ...]) -> Problem | None:
    """Why none of some specialised kernels takes `call`, if none does."""
    if isinstance(call, KernelKey):
        key = call
    else:
        # The runtime passes over tensor lists.
        key = KernelKey(tensors=tuple(a for a in call.arguments if isinstance(a, TensorType)))
    if str(key) in {kernel.registered_key for kernel in kernels}:
        return None
    offered = [kernel.key for kernel in kernels if kernel.key is not None]
    taken = frozenset().union(*(other.dtypes for other in offered))
    fix = "replace its kernels by one with 'arg_meta: null', which takes anything"
    if untaken := key.dtypes - taken:
        reason = f"{listed(dtype_names(untaken))}; its kernels take {listed(dtype_names(taken), 6)}"
    elif len(key.tensors) == 1 and not key.tensors[0].dim_order:
        return None  # A dtype's name in place of a key says nothing of the other tensors.
    else:
        reason = " ".join(map(str, key.tensors))
        if key in offered:
            fix = "write 'arg_meta: null' instead: the generator misspells one-dimensional keys"
        elif KernelKey(tensors=key.tensors[:-1]) in offered:
            fix = "repeat the last entry of arg_meta under a new name: a key also counts the result"
        elif any(_dtypes(other) == _dtypes(key) for other in offered):
            reason = f"the dim orders of {reason}"
    return Problem("error", "no-fitting-kernel", name, f"{name} has no kernel for {reason}", fix)


def _dtypes(key: KernelKey) -> list[str]:
    return [tensor.dtype.name for tensor in key.tensors]
