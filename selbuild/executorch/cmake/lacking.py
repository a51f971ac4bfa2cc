"""Why a CMake build cannot run a model, and what to turn on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from selbuild.diagnostics import Diagnostic, Location, error, listed, warning
from selbuild.executorch.build import ExecuTorchBuild
from selbuild.executorch.cmake.contents import BACKENDS, LIBRARIES, Contents
from selbuild.executorch.kernels.libraries import kernels_of, library_of
from selbuild.executorch.kernels.prim_ops import is_prim
from selbuild.model.selection import Source
from selbuild.runtime import Context


def lacking(
    contents: Contents, sources: Iterable[Source], context: Context
) -> Iterator[Diagnostic]:
    offered = contents.self_registered.union(
        *(contents.offered[n] for n in contents.shipped_libraries)
    )
    # What an unread library holds is not known, so it may hold anything.
    report = warning if set(contents.unread) & set(contents.shipped_libraries) else error

    def is_there(name: str) -> bool:
        if is_prim(name):
            return kernels_of(context).exists(name) is not False
        return name in offered or library_of(name) in context.links

    for source in sources:
        missing: defaultdict[str, list[str]] = defaultdict(list)
        for entry, names in context.operators(source):
            if not (context.catalog.is_instruction(entry.name) or any(map(is_there, names))):
                missing[_operator_advice(contents, names, context)].append(entry.name)
        for advice, operators in missing.items():
            message = f"no kernel library of this build has {listed(operators, 6)}"
            yield report("library-missing", message, Location(source.path), advice)
        for name in sorted(source.selector.delegates - contents.backends - context.links):
            advice = _turn_on(contents, *BACKENDS[name]) if name in BACKENDS else _declare(name)
            message = f"this build does not link the backend {name}"
            yield error("backend-missing", message, Location(source.path), advice)


def registered_twice(contents: Contents, build: ExecuTorchBuild) -> Iterator[Diagnostic]:
    """Libraries that held different selections of one YAML file now hold the same."""
    for app in contents.description.apps:
        holders = defaultdict(list)
        for library in sorted(contents.description.linked([app]) & contents.offered.keys()):
            for name in filter(build.has_operator, contents.offered[library]):
                holders[name].append(library)
        if twice := sorted(name for name, libraries in holders.items() if len(libraries) > 1):
            message = f"{app} links {listed(holders[twice[0]])}, which both register {twice[0]}"
            hint = "link only one of them: the runtime aborts on a second kernel of one name"
            yield warning("duplicate-kernel", message, help=hint)


def _operator_advice(contents: Contents, names: Collection[str], context: Context) -> str:
    for target, kernels in contents.offered.items():
        if not kernels.keys().isdisjoint(names):
            return _turn_on(contents, target, "")
    library = next(filter(None, map(library_of, names)), None)
    if library is None or all(kernels_of(context).exists(name) is False for name in names):
        return "this release has no such kernel: export the model without it, or write one"
    if library in LIBRARIES and LIBRARIES[library][0] not in contents.description.shipped:
        return _turn_on(contents, *LIBRARIES[library])
    return _declare(library)


def _turn_on(contents: Contents, target: str, option: str) -> str:
    link = f"link {target} into {listed(contents.description.apps) or 'the app'}"
    if target in contents.description.targets:
        return link
    turn_on = f"configure with -DEXECUTORCH_BUILD_{option}=ON"
    description = contents.description
    is_own = not all(
        description.is_in_checkout(description.targets[a].directory) for a in description.apps
    )
    return f"{turn_on}, and {link}" if is_own else turn_on


def _declare(name: str) -> str:
    return (
        "link the library that has it; if the app does so already, "
        f"say so with -DSELBUILD_OPTIONS=--links={name}"
    )
