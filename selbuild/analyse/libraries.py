"""Whether ExecuTorch kernel libraries hold exactly one kernel for each call of some models."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache

from selbuild.analyse.findings import Findings, Problem, dtype_names
from selbuild.analyse.needs import Needs
from selbuild.catalog.kernel_library import Kernel
from selbuild.catalog.operators import Catalog
from selbuild.catalog.prim_ops import PRIM_OPERATORS
from selbuild.diagnostics import listed
from selbuild.model.call import Call
from selbuild.model.kernel_key import KernelKey, TensorType
from selbuild.model.operator import namespace_of
from selbuild.model.selection import Source

# Registered by the runtime itself, or no operators at all.
_NEED_NO_LIBRARY = ("executorch_prim", "prim")


def check_libraries(sources: Iterable[Source], needs: Needs, findings: Findings) -> None:
    catalog = needs.catalog
    unimplemented = cache(lambda name: _unimplemented(name, catalog))
    clashes = cache(lambda name: list(_clashes(name, catalog.kernels(name))))
    for source in sources:
        if source.selector.include_all_operators:
            for problem in (found for name in catalog.implemented for found in clashes(name)):
                findings.add(problem, source, "include_all_operators")
        for entry, names in needs.operators(source):
            # Which overload a family or a functional name will need is not known, so one will do.
            if not any(
                catalog.kernels(name)
                or name in PRIM_OPERATORS
                or namespace_of(name) in _NEED_NO_LIBRARY
                for name in names
            ):
                findings.add(unimplemented(entry.name), source)
            for problem in (found for name in names for found in clashes(name)):
                findings.add(problem, source, entry.name)
            kernels = catalog.kernels(entry.name)
            if kernels and all(kernel.key is not None for kernel in kernels):
                for call in source.selector.calls(entry.name) or ():
                    if unfit := _unfit(entry.name, call, kernels):
                        findings.add(unfit, source)


def _unimplemented(name: str, catalog: Catalog) -> Problem:
    others = [other for other in catalog.overloads(name) if catalog.kernels(other)]
    message = f"{name} is in no kernel library"
    if others:
        message += f"; its other overloads are: {listed(others, 6)}"
    elif near := catalog.near_names(name, catalog.implemented):
        message += f"; near names are: {listed(near)}"
    fix = "pass its library with --kernels too, write a kernel, or export the model without it"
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
    fix = "add a kernel for it, or one with 'arg_meta: null', which takes anything"
    if untaken := key.dtypes - taken:
        reason = f"{listed(dtype_names(untaken))}; its kernels take {listed(dtype_names(taken), 6)}"
    elif len(key.tensors) == 1 and not key.tensors[0].dim_order:
        return None  # A dtype's name in place of a key says nothing of the other tensors.
    else:
        reason = " ".join(map(str, key.tensors))
        if key in offered:
            fix = "add a kernel with 'arg_meta: null': the generator misspells one-dimensional keys"
        elif KernelKey(tensors=key.tensors[:-1]) in offered:
            fix = "repeat the last entry of arg_meta under a new name: a key also counts the result"
        elif any(_dtypes(other) == _dtypes(key) for other in offered):
            reason = f"the dim orders of {reason}"
    return Problem("error", "no-fitting-kernel", name, f"{name} has no kernel for {reason}", fix)


def _dtypes(key: KernelKey) -> list[str]:
    return [tensor.dtype.name for tensor in key.tensors]
